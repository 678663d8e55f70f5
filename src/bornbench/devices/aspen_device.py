"""Rigetti's Aspen chips."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import cirq

from bornbench.core.circuits import Circuit
from bornbench.core.errors import InputError
from bornbench.core.files import PathLike
from bornbench.core.graphs import Graph
from bornbench.devices.device import Device, cirq_ops
from bornbench.devices.gates import Op, aspen_ops, is_quarter_turns
from bornbench.devices.isa import read_isa
from bornbench.devices.lattices import labelled_graph

__all__ = ["AspenDevice"]


@attrs.frozen(eq=False, repr=False)
class AspenDevice(Device):
    """A chip that runs Rx by multiples of pi/2, Rz, and CZ on the edges of a graph.

    >>> import bornbench as bb
    >>> print(AspenDevice(bb.aspen(1)).compile(bb.lattice_ansatz(bb.aspen(1), 1), [math.pi]))
    0: ───Rx(0.5π)───Rz(π)───Rx(-0.5π)───M('m')───
    """

    graph: Graph

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.graph, Graph):
            raise InputError(f"Give a Graph, such as aspen(8); got {self.graph!r}.")

    @classmethod
    def from_isa(cls, isa: PathLike | Mapping[str, Any]) -> "AspenDevice":
        """The working qubits and CZ edges of an ISA from QCS or quilc: a JSON file, or its dict."""
        return cls(read_isa(isa, ["CZ"])[0])

    def sublattice(self, labels: Iterable[int]) -> Graph:
        """The part of the chip on these qubits, to build an ansatz on."""
        chosen, known = set(labels), self.graph.labels
        if absent := chosen - set(known):
            raise InputError(f"The chip has no qubit {min(absent)}.")
        return labelled_graph(chosen, ((known[a], known[b]) for a, b in self.graph.edges))

    @property
    def chip(self) -> Graph:
        return self.graph

    @property
    def native_gates(self) -> str:
        return "Rx by multiples of pi/2, Rz, CZ"

    def is_native(self, gate: cirq.Gate) -> bool:
        if isinstance(gate, cirq.XPowGate):
            return not cirq.is_parameterized(gate) and is_quarter_turns(gate.exponent * math.pi)
        return isinstance(gate, cirq.ZPowGate) or gate == cirq.CZ

    def labels_of(self, circuit: Circuit) -> Sequence[int]:
        return circuit.labels

    def translate(self, ops: Iterable[Op], qubits: Sequence[cirq.Qid]) -> Iterator[cirq.Operation]:
        return cirq_ops(aspen_ops(ops), qubits)

"""Hypothesis strategies for the library's values."""

import itertools
import math

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bornbench.core.ansatzes import ion_trap_ansatz, lattice_ansatz
from bornbench.core.circuits import Circuit, Fixed, Gate, Rotation, cz
from bornbench.core.distributions import Distribution, Samples, Table
from bornbench.core.graphs import Graph
from bornbench.core.protocols import Witness
from bornbench.core.values import Floats

_SEEDS = st.integers(0, 2**32 - 1)


def tables(n_bits: int) -> st.SearchStrategy[Table]:
    """Generate `Table` values, often with weights of zero.

    Args:
        n_bits: The number of bits in a string.
    """
    weights = arrays(np.float64, 2**n_bits, elements=st.just(0.0) | st.floats(0.01, 1))
    return weights.filter(np.any).map(Table)


def samples(n_bits: int, min_rows: int = 1, max_rows: int = 20) -> st.SearchStrategy[Samples]:
    """Generate `Samples` of equal weight, often with duplicate rows.

    Args:
        n_bits: The number of bits in a row.
        min_rows: The fewest rows.
        max_rows: The most rows.
    """
    shapes = st.tuples(st.integers(min_rows, max_rows), st.just(n_bits))
    return arrays(np.uint8, shapes, elements=st.integers(0, 1), fill=st.nothing()).map(Samples)


def distributions(n_bits: int) -> st.SearchStrategy[Distribution]:
    """Generate both `Table` and `Samples` values.

    Args:
        n_bits: The number of bits in a string.
    """
    return tables(n_bits) | samples(n_bits)


@st.composite
def witnesses(draw: st.DrawFn) -> Witness:
    """Generate fixed, irregular functions of bit strings of any width, valued from -1 to 1."""
    seed = draw(_SEEDS)

    def witness(at: Distribution) -> Floats:
        return np.cos(1 + at.bits @ np.random.default_rng(seed).uniform(0, 100, at.n_bits))

    return witness


@st.composite
def graphs(draw: st.DrawFn, min_nodes: int = 1, max_nodes: int = 6) -> Graph:
    """Generate any graphs, connected or not.

    Args:
        min_nodes: The fewest nodes.
        max_nodes: The most nodes.
    """
    n = draw(st.integers(min_nodes, max_nodes))
    return Graph(n, [pair for pair in itertools.combinations(range(n), 2) if draw(st.booleans())])


@st.composite
def lattice_circuits(draw: st.DrawFn, max_qubits: int = 6, max_layers: int = 4) -> Circuit:
    """Generate circuits of `lattice_ansatz`, on one graph or on one for each CZ layer.

    Args:
        max_qubits: The most qubits.
        max_layers: The most layers of Ry gates.
    """
    graph, layers = draw(graphs(1, max_qubits)), draw(st.integers(1, max_layers))
    if layers > 2 and draw(st.booleans()):
        return lattice_ansatz([draw(graphs(graph.n, graph.n)) for _ in range(layers - 1)])
    return lattice_ansatz(graph, layers)


def ion_trap_circuits(max_qubits: int = 6) -> st.SearchStrategy[Circuit]:
    """Generate circuits of `ion_trap_ansatz`.

    Args:
        max_qubits: The most qubits.
    """
    return st.integers(1, max_qubits).map(ion_trap_ansatz)


@st.composite
def general_circuits(draw: st.DrawFn, max_qubits: int = 6, max_gates: int = 12) -> Circuit:
    """Generate circuits of any Pauli rotations, among CZs and random unitaries.

    The rotations have shared, scaled and offset parameters.

    Args:
        max_qubits: The most qubits.
        max_gates: The most gates.
    """
    n, size = draw(st.integers(1, max_qubits)), draw(st.integers(1, max_gates))
    gates: list[Gate] = []
    n_params = 0
    for rotates in draw(st.permutations([True] + [draw(st.booleans()) for _ in range(size - 1)])):
        qubits = draw(st.permutations(range(n)))[: draw(st.integers(1, 3 if rotates else 2))]
        if rotates:
            paulis = draw(st.text("XYZ", min_size=len(qubits), max_size=len(qubits)))
            param = n_params - draw(st.integers(0, n_params))
            n_params = max(n_params, param + 1)
            scale, offset = draw(st.sampled_from([(1, 0), (math.pi, 0), (-0.5, 0.3), (2, -1)]))
            gates.append(Rotation(paulis, qubits, param, scale, offset))
        elif len(qubits) == 2 and draw(st.booleans()):
            gates.append(cz(*qubits))
        else:
            shape = (2, 2 ** len(qubits), 2 ** len(qubits))
            real, imaginary = np.random.default_rng(draw(_SEEDS)).normal(size=shape)
            gates.append(Fixed(np.linalg.qr(real + 1j * draw(st.booleans()) * imaginary).Q, qubits))
    return Circuit(n, gates)


def circuits(max_qubits: int = 6) -> st.SearchStrategy[Circuit]:
    """Generate lattice, ion-trap and general circuits.

    Args:
        max_qubits: The most qubits.
    """
    kinds = (lattice_circuits, ion_trap_circuits, general_circuits)
    return st.one_of(*(kind(max_qubits) for kind in kinds))


@st.composite
def parameters(draw: st.DrawFn, count: int) -> Floats:
    """Generate vectors of parameters, at times with the round values that make amplitudes vanish.

    Args:
        count: The length of each vector.
    """
    rng = np.random.default_rng(draw(_SEEDS))
    special = rng.choice([0, 0.5, 1, math.pi / 2, math.pi], count)
    share = draw(st.sampled_from([0, 0.5, 1]))
    return np.where(rng.random(count) < share, special, rng.uniform(-math.pi, math.pi, count))


@st.composite
def circuits_with_params(
    draw: st.DrawFn, kind: st.SearchStrategy[Circuit] | None = None
) -> tuple[Circuit, Floats]:
    """Generate pairs of a circuit and parameters for it.

    Args:
        kind: The strategy for the circuit, by default `circuits()`.
    """
    circuit = draw(circuits() if kind is None else kind)
    return circuit, draw(parameters(circuit.n_params))

"""A circuit's sweeps, run forwards for its table and backwards for a gradient."""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from bornbench.core.circuits import Circuit
from bornbench.core.values import Floats, floats, seal
from bornbench.kernels.amplitude_lanes import WIDTH
from bornbench.kernels.plane_rotations import advance, expectation, retreat
from bornbench.kernels.threads import map_threads
from bornbench.models.state_vector.cache_blocking import Sweep, sweeps
from bornbench.models.state_vector.pauli_frame import pauli_rotations
from bornbench.models.state_vector.turns import real_turns, widened

# A sweep is cut into at most so many parts for the threads, of at least so many blocks each.
_PARTS, _PART_BLOCKS = 16, 8
_NO_TABLE, _NO_WITNESS = np.empty(0), floats([])

Result = TypeVar("Result")


class Plan(NamedTuple):
    """Its methods take read-only vectors, whose lengths the caller has checked."""

    sweeps: list[Sweep]
    strings: int
    entries: int  # The length of a table, padded to a whole register.
    length: int  # The length of the state: twice as much if it is complex.

    def evolve(self, params: Floats) -> tuple[Floats, Floats]:
        """The final state, and its probabilities."""
        state, table = np.empty(self.length), np.empty(self.entries)
        self._advance(params, state, table)
        return state, table[: self.strings]

    def tables(self, population: Floats) -> Floats:
        """A row of probabilities for each row of parameters."""
        tables = np.empty((len(population), self.entries))
        state = np.empty(self.length) if self.length > self.entries else None
        for row in range(len(population)):
            table = tables[row]  # A real state fits there, and gives way to its squares.
            self._advance(population[row], table if state is None else state, table)
        return seal(tables)[:, : self.strings]

    def gradient(self, params: Floats, state: Floats, witness: Floats) -> Floats:
        """The gradient of the witness's mean. It uses up the state."""
        if self.strings < self.entries:
            witness = seal(np.resize(witness, self.entries))
        adjoint, shares = np.empty(self.sweeps[-1].filled), []
        for sweep in reversed(self.sweeps):
            shares += _in_parts(retreat, sweep, params, state, adjoint, witness)
            witness = _NO_WITNESS
        return functools.reduce(np.add, shares)

    def purity(self, state: Floats, bit: int) -> float:
        """(1 + <X>^2 + <Y>^2 + <Z>^2) / 2, for the qubit that this bit of a table's index holds."""
        imaginary = self.length > self.entries
        mask = widened(bit) if imaginary else bit
        axes = [(mask, 0), (0, mask)] + [(mask | WIDTH, mask | WIDTH)] * imaginary
        return (1 + sum(expectation(state, x, z) ** 2 for x, z in axes)) / 2

    def _advance(self, params: Floats, state: Floats, table: Floats) -> None:
        head, *rest = self.sweeps
        advance(*head, 0, 1, params, state, _NO_TABLE if rest else table)
        for sweep in rest:
            _in_parts(advance, sweep, params, state, table if sweep is rest[-1] else _NO_TABLE)


def plan(circuit: Circuit) -> Plan:
    turns, imaginary = real_turns(pauli_rotations(circuit))
    strings = 1 << int(circuit.n_qubits)
    entries = max(strings, WIDTH)
    return Plan(sweeps(turns, entries << imaginary), strings, entries, entries << imaginary)


def _in_parts(kernel: Callable[..., Result], sweep: Sweep, *arrays: Floats) -> list[Result]:
    blocks = len(sweep.corners)
    if blocks <= _PART_BLOCKS:
        return [kernel(*sweep, 0, blocks, *arrays)]
    step = max(_PART_BLOCKS, blocks // _PARTS)
    return map_threads(lambda at: kernel(*sweep, at, at + step, *arrays), range(0, blocks, step))

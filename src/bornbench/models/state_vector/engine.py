"""A Born machine simulated exactly, on its whole state."""

import functools
import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from bornbench.core.circuits import Circuit, Fixed
from bornbench.core.distributions import Samples, Table
from bornbench.core.errors import InputError, TooLargeError, check, format_bytes, require_choice
from bornbench.core.fingerprint import added_field
from bornbench.core.keys import Key
from bornbench.core.protocols import Carry, Forward, Witness
from bornbench.core.values import Complexes, Floats, floats, seal
from bornbench.kernels.measurement import draw_rows
from bornbench.models.circuit_model import CircuitModel
from bornbench.models.state_vector.adjoint import Plan, plan

__all__ = ["StateVector"]

MAX_QUBITS = 28
_PRECISIONS: dict[str, type[np.floating[Any]]] = {"double": np.float64, "single": np.float32}


@attrs.frozen(eq=False, repr=False)
class StateVector(CircuitModel):
    """A Born machine with exact probabilities and adjoint gradients, for up to 28 qubits.

    With `precision="single"` it is up to twice as fast, and right to about 1e-6.

    >>> from bornbench import Fitted, ion_trap_ansatz
    >>> Fitted(StateVector(ion_trap_ansatz(2)), [0, 0, 0, 0, 0.5]).table()
    Table(weights=[0.5, 0. , 0. , 0.5])
    """

    precision: str = attrs.field(
        default="double",
        validator=check(require_choice, _PRECISIONS),
        metadata=added_field(lambda _: "double"),
        kw_only=True,
    )

    def __attrs_post_init__(self) -> None:
        if (n := int(self.circuit.n_qubits)) > MAX_QUBITS:
            raise TooLargeError(
                f"A state vector of {n} qubits needs {format_bytes(8 << n)}; "
                f"the limit is {MAX_QUBITS} qubits. Use Contraction for a shallow circuit."
            )

    @property
    def exact(self) -> bool:
        return True

    def run(self, params: Floats, carry: Carry, key: Key, gradient: bool) -> Forward:
        vector = _checked("parameters", params, self.n_params)
        state, weights = self._plan.evolve(vector)
        table = Table.trusted(weights)

        def pullback(witness: Witness) -> Floats:
            values = _checked("witness values", witness(table), len(weights))
            return self._plan.gradient(vector, state, values)

        forward = Forward(table, pullback)
        return self._dropping.after(forward, key) if self._dropping else forward

    def table(self, params: Floats) -> Table:
        vector = _checked("parameters", params, self.n_params)
        table = Table.trusted(self._plan.table(vector))
        return self._dropping.of_table(table) if self._dropping else table

    def run_batch(self, population: Floats, key: Key) -> list[Table]:
        rows = _checked("parameters", population, len(population), self.n_params)
        if self._dropping:  # The caller has made room only for tables of the measured qubits.
            return list(map(self.table, rows))
        return list(map(Table.trusted, self._plan.tables(rows)))

    def sample(self, params: Floats, n: int, key: Key) -> Samples:
        rows = np.empty((n, self.n_bits), np.uint8)
        draw_rows(self.table(params).weights, key, rows)
        return Samples.trusted(rows)

    def amplitudes(self, params: Floats) -> tuple[Complexes, Callable[[Complexes], Floats]]:
        vector = _checked("parameters", params, self.n_params)
        state, _ = self._plan.evolve(vector)

        def pullback(cotangent: Complexes) -> Floats:
            return self._plan.overlap_gradient(vector, state, cotangent / self._phase)

        return self._plan.amplitudes(state) * self._phase, pullback

    @functools.cached_property
    def _phase(self) -> complex:
        """The plan leaves out the global phase of each fixed gate."""
        fixed = (gate.matrix for gate in self.circuit.gates if isinstance(gate, Fixed))
        return math.prod((_lost_phase(matrix.tobytes(), len(matrix)) for matrix in fixed), start=1)

    def purities(self, params: Floats) -> Floats:
        state, _ = self._plan.evolve(_checked("parameters", params, self.n_params))
        places = reversed(range(self.circuit.n_qubits))
        return np.array([self._plan.purity(state, 1 << k) for k in places])

    @functools.cached_property
    def _plan(self) -> Plan:
        return plan(self.circuit, _PRECISIONS[self.precision])


@functools.lru_cache(maxsize=1024)
def _lost_phase(content: bytes, size: int) -> complex:
    matrix = np.frombuffer(content, np.complex128).reshape(size, size)
    alone = plan(Circuit(size // 2, [Fixed(matrix, range(size // 2))]))
    return complex(np.vdot(alone.amplitudes(alone.evolve(floats([]))[0]), matrix[:, 0]))


def _checked(name: str, values: Floats, *shape: int) -> Floats:
    """A read-only view for the kernels, which check no bounds."""
    array = np.ascontiguousarray(values, np.float64)
    if array.shape != shape:
        raise InputError(f"Expected {shape[-1]} {name}; got shape {array.shape}.")
    return seal(array.view())

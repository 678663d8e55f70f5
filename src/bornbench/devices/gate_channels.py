"""Gate noise in Cirq."""

import functools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Protocol

import attrs
import cirq
import numpy as np

from bornbench.core.circuits import Circuit
from bornbench.core.values import Floats, floats
from bornbench.devices.device import Device
from bornbench.devices.gates import elementary

_IDENTITY = np.eye(4)


class Noise(Hashable, Protocol):
    def after_gate(self, qubits: Sequence[cirq.Qid]) -> Iterator[cirq.Operation]: ...


@attrs.frozen
class AfterEachGate(cirq.NoiseModel):
    noise: Noise

    def noisy_operation(self, operation: cirq.Operation) -> list[cirq.Operation]:
        if isinstance(operation.gate, cirq.ZPowGate | cirq.MeasurementGate | cirq.IdentityGate):
            return [operation]
        return [operation, *self.noise.after_gate(operation.qubits)]


def noisy_probabilities(device: Device, circuit: Circuit, angles: Floats, noise: Noise) -> Floats:
    """The circuit's output distribution, with noise after each of the device's native gates."""
    qubits = cirq.LineQubit.range(circuit.n_qubits)
    gates = device.translate(elementary(circuit, angles), qubits)
    fused = cirq.Circuit.from_moments(*map(cirq.Moment.from_ops, _fused(gates, noise)))
    # Keeping qubits apart until they meet pays only on larger matrices.
    simulator = cirq.DensityMatrixSimulator(
        dtype=np.complex128, split_untangled_states=len(qubits) > 6
    )
    state = simulator.simulate(fused, qubit_order=qubits).final_density_matrix
    return floats(state.diagonal().real.clip(0))


def _fused(gates: Iterable[cirq.Operation], noise: Noise) -> Iterator[cirq.Operation]:
    """One channel for each two-qubit gate, with the one-qubit gates before it and all the noise.

    Cirq would pass over the density matrix twice for each Kraus operator of each channel.
    """
    waiting: dict[cirq.Qid, np.ndarray] = {}
    for gate in gates:
        unitary = cirq.unitary(gate.gate)
        matrix = (unitary[:, None, :, None] * unitary.conj()[:, None, :]).reshape(unitary.size, -1)
        if not isinstance(gate.gate, cirq.ZPowGate):
            matrix = _superoperator(noise, len(gate.qubits)) @ matrix
        before = [waiting.pop(qubit, _IDENTITY) for qubit in gate.qubits]
        if len(before) == 1:
            waiting[gate.qubits[0]] = matrix @ before[0]
        else:
            both = np.einsum("abcd,efgh->aebfcgdh", *(m.reshape(2, 2, 2, 2) for m in before))
            yield _Channel(matrix @ both.reshape(16, 16)).on(*gate.qubits)
    yield from (_Channel(matrix).on(qubit) for qubit, matrix in waiting.items())


@functools.lru_cache(maxsize=16)
def _superoperator(noise: Noise, n_qubits: int) -> np.ndarray:
    qubits = cirq.LineQubit.range(n_qubits)
    steps = (cirq.Moment(op).expand_to(qubits) for op in noise.after_gate(qubits))
    matrices = (cirq.kraus_to_superoperator(cirq.kraus(step)) for step in steps)
    return functools.reduce(lambda done, matrix: matrix @ done, matrices, np.eye(4**n_qubits))


class _Channel(cirq.Gate):
    """A superoperator, which acts on the rows of a density matrix laid end to end."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._matrix = matrix

    def _num_qubits_(self) -> int:
        return 1 if len(self._matrix) == 4 else 2

    def _has_kraus_(self) -> bool:
        return True

    def _apply_channel_(self, args: cirq.ApplyChannelArgs) -> np.ndarray:
        axes, front = (*args.left_axes, *args.right_axes), range(2 * len(args.left_axes))
        state = np.moveaxis(args.target_tensor, axes, front)
        product = self._matrix @ state.reshape(len(self._matrix), -1)
        args.out_buffer[...] = np.moveaxis(product.reshape(state.shape), front, axes)
        return args.out_buffer

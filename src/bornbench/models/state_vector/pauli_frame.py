"""Any circuit as a list of Pauli rotations, for any device.

CZ, CNOT, SWAP, S and the like leave the all-zero state as it is. Moved to the start of the circuit
they vanish, and each rotation that they pass becomes a rotation about another Pauli product.
"""

from typing import NamedTuple

from bornbench.core.circuits import Circuit, Rotation
from bornbench.models.state_vector.gate_factors import Twist, factors


class PauliRotation(NamedTuple):
    """exp(-i t P / 2), at t = scale * param + offset.

    P is i^power X^x Z^z, with masks over the index of a table.
    """

    x: int
    z: int
    power: int
    param: int
    scale: float
    offset: float

    @property
    def half(self) -> float:
        """The angle by which it rotates a real vector, for each unit of t."""
        return -0.5 if self.power % 4 in (1, 2) else 0.5


_Pauli = tuple[int, int, int]


def pauli_rotations(circuit: Circuit) -> list[PauliRotation]:
    """The rotations in time order, each about its axis once the Clifford gates have passed."""
    bits = [1 << bit for bit in reversed(range(circuit.n_qubits))]
    frame = {"X": [(bit, 0, 0) for bit in bits], "Z": [(0, bit, 0) for bit in bits]}

    def moved(paulis: str, qubits: tuple[int, ...], negated: bool = False) -> _Pauli:
        x, z, power = 0, 0, paulis.count("Y") + 2 * negated  # Y is i X Z.
        for letter, qubit in zip(paulis, qubits, strict=True):
            for part in {"I": "", "Y": "XZ"}.get(letter, letter):
                more_x, more_z, more = frame[part][qubit]
                power += more + 2 * (z & more_x).bit_count()
                x, z = x ^ more_x, z ^ more_z
        return x, z, power % 4

    axes = []
    for gate in reversed(circuit.gates):
        if isinstance(gate, Rotation):
            axis = moved(gate.paulis, gate.qubits)
            axes.append(PauliRotation(*axis, gate.param, gate.scale, gate.offset))
            continue
        for factor in reversed(factors(gate.matrix)):
            if isinstance(factor, Twist):
                axes.append(PauliRotation(*moved(factor.paulis, gate.qubits), 0, 0.0, factor.angle))
                continue
            images = [moved(image.paulis, gate.qubits, image.negated) for image in factor]
            for image, pauli in zip(factor, images, strict=True):
                frame[image.letter][gate.qubits[image.slot]] = pauli
    return axes[::-1]

"""Any circuit as a list of turns of a real vector.

CZ, CNOT, SWAP, S and the like leave |0...0> as it is. Moved to the start of the circuit they
vanish, and each rotation that they pass becomes a rotation about another Pauli product.
"""

from typing import NamedTuple

from bornbench.core.circuits import Circuit, Rotation
from bornbench.kernels.amplitude_lanes import WIDTH
from bornbench.models.state_vector.gate_factors import Twist, factors


class Turn(NamedTuple):
    """v[j] becomes cos(h) v[j] + sin(h) (-1)^|j & z| v[j ^ x], at h = scale * param + offset."""

    x: int
    z: int
    param: int
    scale: float
    offset: float


# (x, z, k) is i^k X^x Z^z, with masks over the index of a table.
_Pauli = tuple[int, int, int]


def real_turns(circuit: Circuit) -> tuple[list[Turn], bool]:
    """The circuit's turns in time order, and whether its state needs imaginary parts."""
    axes = _axes(circuit)
    imaginary = any(power % 2 == 0 for (_, _, power), *_ in axes)
    turns = []
    for (x, z, power), param, scale, offset in axes:
        if imaginary:
            x, z = widened(x), widened(z)
        if power % 2 == 0:  # The generator -iP is imaginary, and i is XZ on the bit WIDTH.
            x, z = x | WIDTH, z | WIDTH
        half = -0.5 if power % 4 in (1, 2) else 0.5
        turns.append(Turn(x, z, param, half * scale, half * offset))
    return turns, imaginary


def widened(mask: int) -> int:
    """A mask over a complex state, in which the bit WIDTH tells imaginary parts from real ones."""
    return mask + (mask & -WIDTH)


def _axes(circuit: Circuit) -> list[tuple[_Pauli, int, float, float]]:
    """Each rotation's axis once the Clifford gates after it have passed, and its angle."""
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
            axes.append((moved(gate.paulis, gate.qubits), gate.param, gate.scale, gate.offset))
            continue
        for factor in reversed(factors(gate.matrix)):
            if isinstance(factor, Twist):
                axes.append((moved(factor.paulis, gate.qubits), 0, 0.0, factor.angle))
                continue
            images = [moved(image.paulis, gate.qubits, image.negated) for image in factor]
            for image, pauli in zip(factor, images, strict=True):
                frame[image.letter][gate.qubits[image.slot]] = pauli
    return axes[::-1]

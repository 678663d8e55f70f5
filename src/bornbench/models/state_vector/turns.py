"""Pauli rotations as rotations of a real vector, laid out for the processor's registers."""

from typing import NamedTuple

from bornbench.models.state_vector.pauli_frame import PauliRotation


class Turn(NamedTuple):
    """A Pauli rotation of a real vector v, by the angle `h = scale * params[param] + offset`.

    `v[j]` becomes `cos(h) v[j] + sin(h) (-1)^popcount(j & z) v[j ^ x]`.
    """

    x: int
    z: int
    param: int
    scale: float
    offset: float


def real_turns(rotations: list[PauliRotation], width: int) -> tuple[list[Turn], bool]:
    """The real rotations in time order, and whether the state needs imaginary parts."""
    imaginary = any(rotation.power % 2 == 0 for rotation in rotations)
    turns = []
    for rotation in rotations:
        (x, z, power, param, scale, offset), half = rotation, rotation.half
        if imaginary:
            x, z = widened(x, width), widened(z, width)
        if power % 2 == 0:  # The generator -iP is imaginary, and i is XZ on the bit `width`.
            x, z = x | width, z | width
        turns.append(Turn(x, z, param, half * scale, half * offset))
    return turns, imaginary


def widened(mask: int, width: int) -> int:
    """A mask over a complex state, whose bit `width` tells imaginary parts from real ones."""
    return mask + (mask & -width)

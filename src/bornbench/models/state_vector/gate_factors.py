"""Any fixed gate as a product of fixed rotations and of Clifford gates that keep the zero state."""

import functools
import itertools
import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bornbench.core.paulis import Matrix, pauli_matrix, pauli_terms

_ROUNDING = 1e-14


class Twist(NamedTuple):
    """The fixed rotation exp(-i angle P / 2). P has one of I, X, Y and Z for each qubit."""

    paulis: str
    angle: float


class Image(NamedTuple):
    """A Clifford gate takes `letter` on its qubit `slot` to `paulis`, perhaps negated."""

    letter: str
    slot: int
    paulis: str
    negated: bool


Clifford: TypeAlias = list[Image]
"""A Clifford gate, as the images of only those Pauli matrices that it changes."""
Factor: TypeAlias = Twist | Clifford
"""A fixed rotation or a Clifford gate."""


def factors(matrix: Matrix) -> list[Factor]:
    """The gate's factors in time order, up to a global phase."""
    return _factors(matrix.astype(np.complex128).tobytes(), len(matrix))


@functools.lru_cache(maxsize=1024)
def _factors(content: bytes, size: int) -> list[Factor]:
    matrix = np.frombuffer(content, np.complex128).reshape(size, size)
    if (clifford := _clifford(matrix)) is not None:
        return [clifford]
    if size == 2 and not matrix.imag.any() and np.linalg.det(matrix).real < 0:
        # Taking Z out of a reflection, such as H or X, keeps a real state real.
        return [*factors(pauli_matrix("Z")), *factors(matrix @ pauli_matrix("Z"))]
    twists = _commuting(matrix) or (_euler(matrix) if size == 2 else _cosine_sine(matrix))
    cliffords = (_clifford(_unitary(twist)) for twist in twists)
    return [twist if c is None else c for twist, c in zip(twists, cliffords, strict=True)]


def _clifford(matrix: Matrix) -> Clifford | None:
    if np.abs(matrix[1:, 0]).max() > _ROUNDING:
        return None
    width, images = len(matrix) // 2, []
    for letter, slot in itertools.product("XZ", range(width)):
        source = "I" * slot + letter + "I" * (width - slot - 1)
        terms = pauli_terms(matrix @ pauli_matrix(source) @ matrix.conj().T)
        if len(terms) != 1:
            return None
        [(paulis, weight)] = terms.items()
        if paulis != source or weight < 0:
            images.append(Image(letter, slot, paulis, weight < 0))
    return images


def _commuting(matrix: Matrix) -> list[Twist] | None:
    """The terms of the gate's logarithm, if they commute, as those of most named gates do."""
    values, vectors = np.linalg.eig(matrix)
    # Eigenvalues at -1 must all fall on one side of the logarithm's cut.
    phases = np.angle(values * np.exp(-1e-6j))
    terms = pauli_terms(vectors * phases @ np.linalg.inv(vectors))
    twists = [Twist(paulis, -2 * weight) for paulis, weight in terms.items() if paulis.strip("I")]
    twists.sort(key=lambda twist: twist.paulis.strip("IZ"))  # XX + YY commutes only with ZI + IZ.
    rest = functools.reduce(np.matmul, map(_unitary, twists), matrix.conj().T)
    return twists if np.abs(rest - rest[0, 0] * np.eye(len(rest))).max() < _ROUNDING else None


def _euler(matrix: Matrix) -> list[Twist]:
    """Rotations about Z, Y and Z, whose product is the gate over the root of its determinant."""
    top, bottom = matrix[:, 0] / np.exp(0.5j * _phase(matrix))
    plus, minus = -float(np.angle(top)), float(np.angle(bottom))
    tilt = 2 * math.atan2(abs(bottom), abs(top))
    return [Twist("Z", plus - minus), Twist("Y", tilt), Twist("Z", plus + minus)]


def _cosine_sine(matrix: Matrix) -> list[Twist]:
    """Three gates, each on one qubit and chosen by the other."""
    from scipy.linalg import cossin

    parts: Any = cossin(matrix, p=2, q=2, separate=True)
    after, (zero, one), before = parts
    return [*_chosen(*before), Twist("YI", zero + one), Twist("YZ", zero - one), *_chosen(*after)]


def _chosen(zero: Matrix, one: Matrix) -> list[Twist]:
    """The gate on the second qubit is `zero` or `one`, as the first qubit says."""
    twists = [Twist("ZI", (_phase(one) - _phase(zero)) / 2)]
    for (letter, a), (_, b) in zip(_euler(zero), _euler(one), strict=True):
        twists += [Twist("I" + letter, (a + b) / 2), Twist("Z" + letter, (a - b) / 2)]
    return twists


def _phase(matrix: Matrix) -> float:
    return float(np.angle(np.linalg.det(matrix)))


def _unitary(twist: Twist) -> Matrix:
    pauli, half = pauli_matrix(twist.paulis), twist.angle / 2
    return math.cos(half) * np.eye(len(pauli)) - 1j * math.sin(half) * pauli

"""Pauli products as matrices."""

import functools
import itertools
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Matrix: TypeAlias = NDArray[np.complex128]
"""A complex matrix, such as that of a gate."""

_LETTERS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
EIGENVECTORS = {
    "X": np.array([[1, 1], [1, -1]]) / 2**0.5,
    "Y": np.array([[1, 1], [1j, -1j]]) / 2**0.5,
    "Z": np.eye(2),
}
"""For each Pauli letter, the eigenvectors of +1 and of -1, as columns."""


@functools.cache
def pauli_matrix(paulis: str) -> Matrix:
    """The matrix of a Pauli product such as "XZ", with the first letter the most significant."""
    return np.asarray(functools.reduce(np.kron, map(_LETTERS.__getitem__, paulis)), np.complex128)


def pauli_terms(hermitian: Matrix, rounding: float = 1e-14) -> dict[str, float]:
    """The weight of each Pauli product that occurs in the matrix."""
    names = map("".join, itertools.product(_LETTERS, repeat=len(hermitian).bit_length() - 1))
    weights = {name: np.vdot(pauli_matrix(name), hermitian).real / len(hermitian) for name in names}
    return {name: float(weight) for name, weight in weights.items() if abs(weight) > rounding}


def commute(a: str, b: str) -> bool:
    """Whether two Pauli products on the same qubits commute."""
    return sum(x != y and "I" not in x + y for x, y in zip(a, b, strict=True)) % 2 == 0

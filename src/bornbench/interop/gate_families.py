"""What all importers share: a gate whose angles are linear in the parameters, as rotations."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bornbench.core.ansatzes import MAX_ROTATIONS
from bornbench.core.circuits import Fixed, Gate, Rotation
from bornbench.core.errors import TooLargeError
from bornbench.core.paulis import Matrix, commute, pauli_terms
from bornbench.core.values import Floats

# A wider gate, or one with more angles, goes to its framework's decomposition.
_MOST_QUBITS, _MOST_ANGLES = 4, 4
# Both signs and several sizes, so that a nonlinear angle cannot pass for a linear one.
_PROBES = (0.83, -2.41, 17.3, -43.7)


class Angle(NamedTuple):
    """An angle that is linear in the parameters: `offset + sum(scales[k] * params[k])`."""

    scales: dict[int, float]
    offset: float = 0.0


def rotations(paulis: str, qubits: Sequence[int], angle: Angle, factor: float = 1) -> list[Gate]:
    """The Pauli rotations for exp(-i factor angle P / 2), one for each parameter of the angle.

    The Pauli string P may hold the letter I.
    """
    acting = [qubit for letter, qubit in zip(paulis, qubits, strict=True) if letter != "I"]
    offset = factor * angle.offset / len(angle.scales)
    return [
        Rotation(paulis.replace("I", ""), acting, param, factor * scale, offset)
        for param, scale in angle.scales.items()
        if acting
    ]


def from_unitary(
    unitary: Callable[[Floats], Matrix], angles: Sequence[Angle], qubits: Sequence[int]
) -> list[Gate] | None:
    """Decompose a gate, given as a function from angles to its matrix, up to a global phase.

    That works if it is a fixed gate and then exp(-i t G) for each angle t, in some order, as for
    controlled rotations, powers, fSim and U3. Otherwise the result is None.
    """
    if len(qubits) > _MOST_QUBITS or len(angles) > _MOST_ANGLES:
        return None
    start = unitary(np.zeros(len(angles)))
    gates: list[Gate] = []
    if not _same(start, np.eye(len(start), dtype=np.complex128)):
        if len(qubits) > 2:
            return None
        gates.append(Fixed(start, qubits))
    generators = [_generator(unitary, start, axis) for axis in np.eye(len(angles))]
    points = [probe * np.sqrt(np.arange(1, len(angles) + 1)) for probe in _PROBES]
    expected = [unitary(point) for point in points]
    for order in itertools.permutations(range(len(angles))):
        products = (_product(start, [point[k] * generators[k] for k in order]) for point in points)
        if all(map(_same, products, expected)):
            parts = [_evolution(generators[k], qubits, angles[k]) for k in order]
            return None if None in parts else gates + [g for part in parts for g in part or ()]
    return None


def placeholder(gates: Sequence[Gate], n_params: int) -> list[Gate]:
    """A gate that does nothing, if the last parameter would otherwise be lost."""
    used = any(isinstance(gate, Rotation) and gate.param == n_params - 1 for gate in gates)
    return [] if used or not n_params else [Rotation("Y", [0], n_params - 1, scale=0)]


def limited(gates: Iterable[Gate]) -> list[Gate]:
    """Collect gates up to the limit. They are counted lazily, as nesting can give any number."""
    taken = list(itertools.islice(gates, MAX_ROTATIONS + 1))
    if len(taken) > MAX_ROTATIONS:
        raise TooLargeError(
            f"Written out, the circuit passes the limit of {MAX_ROTATIONS:,} gates."
        )
    return taken


def _generator(unitary: Callable[[Floats], Matrix], start: Matrix, axis: Floats) -> Matrix:
    from scipy.linalg import schur

    # A tiny step gives its size. The next is as long as it can be before phases wrap around.
    step = 1e-6
    for _ in range(2):
        values, vectors = schur(unitary(step * axis) @ start.conj().T, "complex")
        rates = -np.angle(values.diagonal()) / step
        step = 1 / max(1, np.abs(rates).max())
    return np.asarray(vectors * rates @ vectors.conj().T)


def _product(start: Matrix, exponents: list[Matrix]) -> Matrix:
    for values, vectors in map(np.linalg.eigh, exponents):
        start = vectors * np.exp(-1j * values) @ vectors.conj().T @ start
    return start


def _same(a: Matrix, b: Matrix) -> bool:
    return bool(np.abs(a * (np.vdot(a, b) / len(a)) - b).max() < 1e-10)


def _evolution(generator: Matrix, qubits: Sequence[int], angle: Angle) -> list[Gate] | None:
    terms = pauli_terms(generator, 1e-12)
    if all(itertools.starmap(commute, itertools.combinations(terms, 2))):
        # Rounding keeps a weight such as 1/4 exact.
        parts = (rotations(p, qubits, angle, round(2 * w, 13)) for p, w in terms.items())
        return [gate for part in parts for gate in part]
    if len(qubits) > 2:
        return None
    values, vectors = np.linalg.eigh(generator)
    diagonal = _evolution(np.diag(values + 0j), qubits, angle) or []
    return [Fixed(vectors.conj().T, qubits), *diagonal, Fixed(vectors, qubits)]

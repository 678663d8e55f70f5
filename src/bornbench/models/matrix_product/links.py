"""Any gates as steps of single qubits, joined by binary links that are summed over.

Many gates only read a qubit in the X or the Z basis, as CNOT reads its control. The link is then
that qubit's value, and all gates that read the same value share it. Any other rotation is
cos I - i sin P, with a link of its own, and any other fixed gate has a link for each two terms of
its operator Schmidt decomposition.
"""

import collections
import functools
import itertools
from collections.abc import Iterator

import numpy as np

from bornbench.core.circuits import Circuit, Fixed, Gate, Rotation
from bornbench.core.paulis import EIGENVECTORS, Matrix, pauli_matrix
from bornbench.models.qubit_paths import Step

# A qubit, and a number for a stretch of its gates that all commute with X, or all with Z.
_Value = tuple[int, int]
_ROUNDING = 1e-14


def linked_steps(circuit: Circuit) -> list[list[Step]]:
    """For each qubit, its steps in time order."""
    values = list(_values(circuit))
    readers = collections.Counter(value for read in values if len(read) > 1 for value in read)
    steps: list[list[Step]] = [[] for _ in range(circuit.n_qubits)]
    links: dict[_Value, int] = {}
    new_links, rotations = itertools.count(), itertools.count()

    def link_of(value: _Value | None, basis: str) -> int:
        assert value
        if value not in links:
            links[value] = next(new_links)
            projectors = [np.outer(vector, vector) for vector in EIGENVECTORS[basis].T]
            steps[value[0]].append(Step.fixed(projectors, (links[value],)))
        return links[value]

    for gate, read in zip(circuit.gates, values, strict=True):
        bases, rotation = _bases(gate), next(rotations) if isinstance(gate, Rotation) else -1
        shared = [readers[value] if value else 0 for value in read]
        target = shared.index(min(shared))
        sources = [k for k in range(len(read)) if k != target]
        if all(shared[k] for k in sources) and [shared[k] for k in sources].count(1) <= 1:
            controls = tuple(link_of(read[k], bases[k]) for k in sources)
            if isinstance(gate, Rotation):
                step = Step.turning(gate.paulis[target], rotation, controls)
            else:
                step = Step.fixed(_on_target(gate, target, bases), controls)
            steps[gate.qubits[target]].append(step)
        else:
            for qubit, step in zip(gate.qubits, _terms(gate, rotation, new_links), strict=True):
                steps[qubit].append(step)
    return steps


def _values(circuit: Circuit) -> Iterator[list[_Value | None]]:
    """For each gate and each of its qubits, the value that it only reads, if any."""
    current, count = [""] * circuit.n_qubits, [0] * circuit.n_qubits
    for gate in circuit.gates:
        for qubit, basis in zip(gate.qubits, _bases(gate), strict=True):
            count[qubit] += basis != current[qubit]
            current[qubit] = basis
        yield [(qubit, count[qubit]) if current[qubit] else None for qubit in gate.qubits]


def _bases(gate: Gate) -> tuple[str, ...]:
    """For each qubit, the one of X and Z that commutes with the gate. Y would make it complex."""
    if isinstance(gate, Rotation):
        return tuple(letter.strip("Y") for letter in gate.paulis)
    return _fixed_bases(gate.matrix.tobytes(), len(gate.qubits))


@functools.lru_cache(maxsize=1024)
def _fixed_bases(content: bytes, width: int) -> tuple[str, ...]:
    matrix = np.frombuffer(content, np.complex128).reshape(2 * width, -1)

    def commutes(letter: str, slot: int) -> bool:
        pauli = pauli_matrix("I" * slot + letter + "I" * (width - slot - 1))
        return bool(np.abs(pauli @ matrix - matrix @ pauli).max() < _ROUNDING)

    return tuple(next((b for b in "ZX" if commutes(b, slot)), "") for slot in range(width))


def _on_target(gate: Fixed, target: int, bases: tuple[str, ...]) -> list[Matrix]:
    """What the gate does to its target, for each value of its other qubit."""
    if len(gate.qubits) == 1:
        return [gate.matrix]
    path = "iajb,a,b->ij" if target == 0 else "aibj,a,b->ij"
    cube = gate.matrix.reshape(2, 2, 2, 2)
    return [np.einsum(path, cube, v, v) for v in EIGENVECTORS[bases[1 - target]].T]


def _terms(gate: Gate, rotation: int, new_links: Iterator[int]) -> list[Step]:
    """For each qubit, its factors in a sum of products."""
    if isinstance(gate, Rotation):
        link, zero = (next(new_links),), np.zeros((2, 2))
        # With -iY in place of each Y, a real gate has real factors.
        first, *others = (pauli_matrix(p) * (-1j if p == "Y" else 1) for p in gate.paulis)
        sine = first * (-1j, 1, 1j, -1)[gate.paulis.count("Y") % 4]
        head = Step([(zero, np.eye(2), zero), (zero, zero, sine)], link, (), rotation)
        return [head, *(Step.fixed([np.eye(2), factor], link) for factor in others)]
    paired = gate.matrix.reshape(2, 2, 2, 2).swapaxes(1, 2).reshape(4, 4)
    left, sizes, right = np.linalg.svd(paired if paired.imag.any() else paired.real)
    links = [(next(new_links),) for _ in range(int((sizes > _ROUNDING).sum() - 1).bit_length())]
    sides = (left * sizes).T, right
    return [Step.fixed(list(side.reshape(4, 2, 2)[: 1 << len(links)]), *links) for side in sides]

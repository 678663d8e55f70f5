"""Placing and routing a circuit on a chip. A cost is minus the logarithm of a fidelity."""

from collections.abc import Iterator

import attrs
import cirq
import networkx as nx
import numpy as np

from bornbench.core.circuits import Circuit, Fixed, Gate, Rotation
from bornbench.core.errors import UnsupportedError
from bornbench.core.graphs import Graph
from bornbench.core.values import Floats
from bornbench.devices.device import cirq_ops
from bornbench.devices.gates import elementary

_BEAM = 3000


def best_embedding(
    circuit: Circuit, uses: list[tuple[int, ...]], chip: Graph, readouts: Floats, edges: Floats
) -> list[int] | None:
    """A node of the chip for each qubit, such that each of the `uses` falls on an edge."""
    from scipy.sparse.csgraph import shortest_path

    counts = np.zeros((circuit.n_qubits,) * 2)
    for a, b in uses:
        counts[a, b] = counts[b, a] = counts[a, b] + 1
    costs, joined = _matrix(chip, edges), _matrix(chip, np.ones(len(edges)))
    # No two qubits can lie further apart than in the circuit, which rules out most places early.
    allowed, apart = (shortest_path(m, unweighted=True) for m in (counts, joined))
    np.fill_diagonal(apart, np.nan)
    order, places, totals = list[int](), np.zeros((1, 0), np.int64), np.zeros(1)
    for _ in counts:
        ties = 1000 * (counts[order] > 0).sum(axis=0) + (counts > 0).sum(axis=0)
        ties[order] = -1
        qubit = int(ties.argmax())
        fits = np.tile(joined.sum(axis=0) >= (counts[qubit] > 0).sum(), (len(places), 1))
        grown = totals[:, None] + readouts * (qubit in circuit.measured)
        for nodes, other in zip(places.T, order, strict=True):
            fits &= (apart <= allowed[qubit, other])[nodes]
            if counts[qubit, other]:
                grown = grown + counts[qubit, other] * costs[nodes]
        rows, nodes = fits.nonzero()
        if not len(rows):
            return None
        # Ties are spread over the partial placements, or one of them would fill the beam.
        kept = np.lexsort((np.arange(len(rows)) * 0.618 % 1, grown[rows, nodes]))[:_BEAM]
        rows, nodes, order = rows[kept], nodes[kept], [*order, qubit]
        places, totals = np.c_[places[rows], nodes], grown[rows, nodes]
    return list(map(int, places[0, np.argsort(order)]))


def routed(
    circuit: Circuit, chip: Graph, readouts: Floats, edges: Floats
) -> tuple[Circuit, list[int], int]:
    """The circuit routed on a good part of the chip, that part's nodes, and the SWAP count."""
    n, gates = circuit.n_qubits, [part for gate in circuit.gates for part in _on_pairs(gate)]
    nodes, qubits = _patch(n, chip, readouts, edges), cirq.LineQubit.range(n)
    place = dict(zip(nodes, qubits, strict=True))
    graph = nx.Graph((place[a], place[b]) for a, b in chip.edges if a in place and b in place)
    # The router sees only which qubits each gate touches, and a tag leads back to the gate.
    stand_ins = cirq.Circuit(
        cirq.I.on_each(qubits),
        [
            (cirq.X, cirq.CZ)[len(g.qubits) - 1](*(qubits[k] for k in g.qubits)).with_tags(tag)
            for tag, g in enumerate(gates)
        ],
    )
    found, first, swapped = cirq.RouteCQC(graph).route_circuit(stand_ins)
    moved: list[Gate] = []
    for operation in found.all_operations():
        on = [qubits.index(qubit) for qubit in operation.qubits]  # type: ignore[arg-type]
        if operation.tags:
            moved.append(attrs.evolve(gates[operation.tags[0]], qubits=on))  # type: ignore[call-overload]
        elif operation.gate == cirq.SWAP:
            moved.append(Fixed(cirq.unitary(cirq.SWAP), on))
    measured = [qubits.index(swapped[first[qubits[k]]]) for k in circuit.measured]  # type: ignore[arg-type]
    return Circuit(n, moved, measured=measured), nodes, len(moved) - len(gates)


def _on_pairs(gate: Gate) -> Iterator[Gate]:
    if len(gate.qubits) <= 2:
        yield gate
        return
    assert isinstance(gate, Rotation)
    alone = Circuit(max(gate.qubits) + 1, [gate])
    ops = list(elementary(alone, np.zeros(1)))
    for op, made in zip(ops, cirq_ops(ops, cirq.LineQubit.range(alone.n_qubits)), strict=True):
        turning = attrs.evolve(gate, paulis="XX", qubits=op.qubits) if op.trained else None
        yield turning or Fixed(cirq.unitary(made), op.qubits)


def _patch(size: int, chip: Graph, readouts: Floats, edges: Floats) -> list[int]:
    """Connected nodes, grown from each start by those with the most and the best edges."""
    worth, found = _matrix(chip, np.exp(-10 * edges)), []
    for start in range(chip.n):
        nodes, total = [start], -10 * readouts[start]
        while len(nodes) < size:
            gains = worth[nodes].sum(axis=0)
            gains = np.where(gains > 0, gains - 10 * readouts, -np.inf)
            gains[nodes] = -np.inf
            nodes, total = [*nodes, int(gains.argmax())], total + gains.max()
        found.append((total, sorted(nodes)))
    if max(found)[0] == -np.inf:
        raise UnsupportedError(f"No {size} working qubits of the chip are connected.")
    return max(found)[1]


def _matrix(chip: Graph, values: Floats) -> Floats:
    matrix = np.zeros((chip.n, chip.n))
    for (a, b), value in zip(chip.edges, values, strict=True):
        matrix[a, b] = matrix[b, a] = value
    return matrix

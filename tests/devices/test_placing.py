import itertools

import numpy as np
import pytest

import bornbench as bb
from tests.devices.oracles import square_isa


def test_the_best_place_is_that_of_brute_force():
    device = bb.RigettiDevice.from_isa(square_isa(3, "ISWAP"))
    assert (device.gate, device.graph.n, len(device.graph.edges)) == ("ISWAP", 8, 10)
    errors = dict(zip(device.graph.edges, device.gate_errors, strict=True))

    def fidelity(nodes):
        edges = [1 - errors.get(tuple(sorted(pair)), 1) for pair in itertools.pairwise(nodes)]
        return np.prod(edges) ** 4 * np.prod(1 - device.readout_errors[list(nodes)])

    placed = device.place(bb.lattice_ansatz(bb.aspen(4), 3))
    best = max(map(fidelity, itertools.permutations(range(8), 4)))
    assert placed.fidelity == pytest.approx(best) == fidelity(placed.circuit.labels)


@pytest.mark.parametrize("n", [8, 12, 28])
def test_the_papers_lattices_fit_a_square_chip_without_routing(n):
    device = bb.RigettiDevice.from_isa(square_isa(10, "CZ"))
    device.require_fit(device.place(bb.lattice_ansatz(bb.aspen(n))).circuit)


def test_routing_happens_only_when_asked():
    device = bb.RigettiDevice.from_isa(square_isa(3, "CZ"))
    with pytest.raises(bb.UnsupportedError, match="route=True"):
        device.place(bb.ion_trap_ansatz(3))
    assert device.place(bb.ion_trap_ansatz(3), route=True)[1:3] == (1, 3)
    with pytest.raises(bb.TooLargeError, match="8 working qubits"):
        device.place(bb.ion_trap_ansatz(9))


@pytest.mark.parametrize(
    ("counts", "shots"),
    [
        ({"10 1": 3.0, "01 1": 1.0}, None),
        ({"0x5": 3, "0b11": 1}, None),
        ({(1, 0, 1): 3, (0, 1, 1): 1}, None),
        ({"5": 3, "3": 1}, None),
        ({"5": 0.75, "3": 0.25}, 4),
    ],
)
def test_histograms_as_the_vendors_give_them(counts, shots):
    rows = bb.from_counts(counts, 3, bit_order="little", shots=shots)
    assert sorted(rows.bits.tolist()) == [[1, 0, 1]] * 3 + [[1, 1, 0]]


def test_an_ambiguous_histogram_is_refused():
    with pytest.raises(bb.InputError, match="decimal keys, give shots"):
        bb.from_counts({"11": 2}, 4, bit_order="big")
    with pytest.raises(bb.InputError, match="For shares, give shots"):
        bb.from_counts({"11": 0.5}, 2, bit_order="big")
    with pytest.raises(bb.InputError, match="add up to 1"):
        bb.from_counts({"11": 0.5}, 2, bit_order="big", shots=10)

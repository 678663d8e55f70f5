"""A user's kernel for Mmd, and cost for Sinkhorn."""

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

import bornbench as bb

P, Q = map(bb.Table, np.random.default_rng(0).random((2, 16)))


def squared_gap(a, b):
    """Between the strings as whole numbers."""
    places = 2.0 ** -np.arange(a.shape[1])
    return (a @ places)[:, None] ** 2 + (b @ places) ** 2 - 2 * np.outer(a @ places, b @ places)


def polynomial(a, b):
    return (1 + a @ b.T) ** 2


@pytest.mark.parametrize("loss", [bb.Mmd(kernel=polynomial), bb.Sinkhorn(cost=squared_gap)])
def test_the_witness_is_the_derivative(loss):
    bb.testing.check_loss(loss)


@pytest.mark.parametrize(
    "sides", [(P, Q), (P, Q.sample(50, seed=0)), [P.sample(n, seed=n) for n in (40, 50)]]
)
def test_our_own_geometry_gives_our_values(sides):
    def hamming(a, b):
        return cdist(a, b, "cityblock")

    kernel = bb.Mmd(kernel=lambda a, b: np.exp(-hamming(a, b) / 2))
    for own, ours in (kernel, bb.Mmd(1)), (bb.Sinkhorn(cost=hamming), bb.Sinkhorn()):
        assert bb.distance(*sides, own) == pytest.approx(bb.distance(*sides, ours), abs=1e-6)


def test_a_kernel_without_a_unit_diagonal_is_unbiased():
    a, b = (side.sample(30, seed=0).bits.astype(float) for side in (P, Q))
    own = sum(polynomial(x, x)[~np.eye(30, dtype=bool)].mean() for x in (a, b))
    found = bb.distance(bb.Samples(a), bb.Samples(b), bb.Mmd(kernel=polynomial))
    assert found == pytest.approx(own - 2 * polynomial(a, b).mean())


@pytest.mark.parametrize("epsilon", [0.5, 0.02])
def test_a_cost_against_pot(epsilon):
    costs = squared_gap(P.bits, P.bits)

    def transport(p, q):
        plan = ot.sinkhorn(p, q, costs, epsilon, "sinkhorn_log", 10**5, stopThr=1e-10)
        return (plan * costs).sum() + epsilon * (plan * np.log(plan / np.outer(p, q))).sum()

    p, q = np.array(P.weights), np.array(Q.weights)
    expected = transport(p, q) - transport(p, p) / 2 - transport(q, q) / 2
    assert bb.distance(P, Q, bb.Sinkhorn(epsilon, cost=squared_gap)) == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize(
    ("loss", "sides", "message"),
    [
        (bb.Mmd(kernel=lambda a, b: a), (P, Q), r"shape \(16, 16\)"),
        (bb.Mmd(kernel=lambda a, b: a[:, :1] + 0 * b[:, 0]), (P, Q), "symmetric"),
        (bb.Sinkhorn(cost=polynomial), (P, Q), "0 between equal"),
        (bb.Mmd(kernel=polynomial), [bb.Table(np.ones(2**14))] * 2, "limit is"),
    ],
)
def test_refusals(loss, sides, message):
    with pytest.raises(bb.InputError, match=message):
        bb.distance(*sides, loss)


def test_an_own_kernel_takes_many_repeated_rows_and_no_distance():
    def apart(a, b):
        return abs(a[:, None] - b).sum(axis=2)

    many, law = bb.Table([1, 2, 3, 4]).sample(9000, seed=0), bb.Table([4, 1, 1, 1])
    own = bb.Mmd(kernel=lambda a, b: np.exp(-apart(a, b) / 2))
    assert bb.distance(law, many, own) == pytest.approx(bb.distance(law, many, bb.Mmd([1])))
    with pytest.raises(bb.InputError, match="a distance"):
        bb.distance(law, many, bb.Mmd(kernel=apart))

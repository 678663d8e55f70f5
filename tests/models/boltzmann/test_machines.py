import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import bornbench as bb
from bornbench.testing import check_value
from tests.models.boltzmann.oracle import TANGLE, at_random, law, strings


@pytest.mark.parametrize("sampler", [bb.Exact(), bb.Gibbs(), bb.Sqa()])
@pytest.mark.parametrize(("n", "m"), [(4, 3), (2, 9), (9, 0), (1, 1), (17, 2)])
def test_an_rbm_takes_visible_biases_then_hidden_biases_then_rows_of_weights(n, m, sampler):
    fitted, v = at_random(bb.rbm(n, m, sampler)), strings(n)
    a, b, w = np.split(fitted.params, [n, n + m])
    logs = v @ a + np.logaddexp(0, b + v @ w.reshape(n, m)).sum(axis=1)
    assert_allclose(fitted.log_prob(v), logs - logsumexp(logs), rtol=1e-12)
    assert_allclose(fitted.table().weights, np.exp(logs - logsumexp(logs)), rtol=1e-12)


def test_log_prob_is_normalised():
    fitted = bb.Fitted(bb.rbm(4, 2), np.zeros(14))
    assert_allclose(fitted.log_prob(strings(4)), -4 * np.log(2), rtol=1e-14)


@pytest.mark.parametrize("connections", [3000, 900])
def test_a_wide_rbm_is_exact_through_its_smaller_layer(connections):
    machine = bb.prune(bb.rbm(300, 10, bb.Gibbs()), connections)
    fitted, h = at_random(machine, scale=3), strings(10)
    a, b, w = fitted.params[:300], fitted.params[300:310], np.zeros((300, 10))
    w[machine.edges[:, 0], machine.edges[:, 1] - 300] = fitted.params[310:]
    v = np.random.default_rng(0).integers(0, 2, (5, 300))
    log_partition = logsumexp(h @ b + np.logaddexp(0, a + h @ w.T).sum(axis=1))
    expected = v @ a + np.logaddexp(0, b + v @ w).sum(axis=1) - log_partition
    assert_allclose(fitted.log_prob(v), expected, rtol=1e-12)


def test_large_parameters_do_not_overflow():
    fitted = at_random(bb.Boltzmann(4, 3, TANGLE), scale=1e4)
    assert_allclose(fitted.table().weights, law(fitted).weights, atol=1e-9)
    assert np.isfinite(fitted.log_prob(strings(4))).all()


def test_parameters_past_single_precision_are_refused():
    with pytest.raises(bb.InputError, match="below 1e"):
        bb.Fitted(bb.rbm(1, 1, bb.Gibbs()), [0, 0, 1e40]).sample(1, seed=0)


def test_the_chosen_coefficients_are_trained_and_the_rest_stay_fixed():
    edges, fixed = [(0, 1), (1, 2)], [1, 2, 3, 4, 5]
    for train, expected in [
        ("biases", [0, 0, 0, 4, 5]),
        ("weights", [1, 2, 3, 0, 0]),
        ([3, 0], [0, 2, 3, 0, 5]),
    ]:
        machine = bb.Boltzmann(2, 1, edges, train=train, fixed=fixed)
        assert machine.coefficients(np.zeros(machine.n_params)).tolist() == expected
    assert bb.Boltzmann(2, 1, edges, train=[3, 0]).coefficients([7, 8]).tolist() == [8, 0, 0, 7, 0]


def test_the_fixed_weights_of_an_rbm_have_a_scale_and_a_seed():
    def weights(**options):
        return bb.rbm(50, 50, train="biases", **options).fixed[100:]

    assert weights().std() == pytest.approx(2, rel=0.1)
    assert_allclose(weights(weight_scale=6), 3 * weights())
    assert not np.allclose(weights(seed=1), weights())


def test_edges_come_as_a_graph_a_list_an_array_or_a_frame():
    pairs = [(0, 1), (1, 2)]
    forms = [bb.Graph(3, pairs), iter(pairs), np.array(pairs), pd.DataFrame(pairs)]
    assert all(bb.Boltzmann(3, 0, form) == bb.Boltzmann(3, 0, pairs) for form in forms)


def test_pruning_keeps_random_connections_with_their_weights():
    whole = bb.rbm(5, 4, bb.Gibbs(), "biases")
    pruned = bb.prune(whole, 7)
    known = dict(zip(map(tuple, whole.edges), whole.fixed[9:], strict=True))
    assert [known[tuple(edge)] for edge in pruned.edges] == pruned.fixed[9:].tolist()
    assert (len(pruned.edges), pruned.n_params, pruned.sampler) == (7, 9, bb.Gibbs())
    assert pruned == bb.prune(whole, 7) != bb.prune(whole, 7, seed=1)
    assert bb.prune(whole, 20) == whole
    assert bb.prune(bb.rbm(5, 4), 0).n_params == 9


def test_pruning_keeps_a_chosen_weight_trained():
    machine = bb.Boltzmann(4, 0, [(0, 1), (1, 2), (2, 3)], train=[6])
    for seed in range(6):
        pruned = bb.prune(machine, 2, seed)
        trained = pruned.edges[pruned.trained - 4].tolist()
        assert trained == [edge for edge in pruned.edges.tolist() if edge == [2, 3]]


@pytest.mark.parametrize(
    "machine",
    [
        bb.rbm(3, 2, bb.Sqa(device="cuda"), "biases"),
        bb.Boltzmann(4, 3, TANGLE, bb.Gibbs(), [0, 8], 2),
        bb.Boltzmann(2, 0, []),
    ],
)
def test_machines_are_values_that_can_be_stored(machine, tmp_path):
    check_value(machine)
    bb.save(machine, tmp_path / "machine")
    assert bb.load(tmp_path / "machine") == machine


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bb.rbm(0, 2), "n_visible"),
        (lambda: bb.rbm(2, -1), "n_hidden"),
        (lambda: bb.rbm(2, 2, train="weights"), "train must be one of"),
        (lambda: bb.rbm(2, 2, bb.Gibbs), "sampler must be"),
        (lambda: bb.rbm(2, 2, train="biases", weight_scale=-1), "weight_scale"),
        (lambda: bb.rbm(2, 2, weight_scale=1), "stay fixed"),
        (lambda: bb.Boltzmann(2, 1, [(0, 3)]), r"\(0, 3\) leaves the machine"),
        (lambda: bb.Boltzmann(2, 1, [(0, 1, -1)]), "count from 0"),
        (lambda: bb.Boltzmann(2, 1, [(1,)]), "two or more different"),
        (lambda: bb.Boltzmann(2, 1, [(1, 2, 1)]), "two or more different"),
        (lambda: bb.Boltzmann(2, 1, [(0, 1), (0, 1, 2), (1, 0)]), r"\(1, 0\) is given twice"),
        (lambda: bb.Boltzmann(2, 1, [(0, 1.5)]), "whole numbers"),
        (lambda: bb.Boltzmann(2, 1, 3), "edges must be"),
        (lambda: bb.Boltzmann(2, 1, [], beta=0), "beta"),
        (lambda: bb.Boltzmann(2, 1, [], train=[0, 0]), "different coefficients"),
        (lambda: bb.Boltzmann(2, 1, [], train=[3]), "from 0 to 2"),
        (lambda: bb.Boltzmann(2, 1, [], train=[10**30]), "from 0 to 2"),
        (lambda: bb.Boltzmann(2, 1, [], train=[[0], [1, 2]]), "whole numbers"),
        (lambda: bb.Boltzmann(2, 1, [], train=[True, False, True]), "not a mask"),
        (lambda: bb.Boltzmann(2, 1, [], fixed=[1]), "all 3 coefficients"),
        (lambda: bb.Boltzmann(2, 1, [], fixed=[1, np.nan, 0]), "finite"),
        (lambda: bb.prune(bb.rbm(2, 2), 5), "the machine has 4"),
        (lambda: bb.prune(at_random(bb.rbm(2, 2)), 1), "not Fitted"),
        (lambda: bb.Gibbs(method="fast"), "method must be one of"),
        (lambda: bb.Gibbs(device="gpu"), "device must be one of"),
        (lambda: bb.Sqa(slices=0), "slices"),
        (lambda: bb.Sqa(gamma_end=0), "gamma_end"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(bb.InputError, match=message):
        build()


def likelihood(machine):
    objective = bb.Likelihood(machine, bb.Samples(np.eye(machine.n_bits)))
    return bb.value_and_grad(objective, np.zeros(machine.n_params))


@pytest.mark.parametrize("kind", [bb.Gibbs, bb.Sqa])
def test_small_integer_types_do_not_wrap_around(kind):
    def gradient(whole):
        machine = bb.rbm(whole(200), whole(100), kind(whole(2), whole(255), whole(2)))
        assert bb.Boltzmann(whole(200), whole(100), []).n_params == 300
        return likelihood(machine)[1]

    assert np.array_equal(gradient(np.uint8), gradient(int))


@pytest.mark.parametrize(
    "work",
    [
        lambda: bb.rbm(10**5, 10**5),
        lambda: at_random(bb.rbm(29, 2)).table(),
        lambda: at_random(bb.rbm(25, 25, bb.Gibbs())).log_prob([0] * 25),
        lambda: at_random(bb.rbm(25, 25)).sample(1, seed=0),
        lambda: at_random(bb.Boltzmann(2, 30, itertools.combinations(range(32), 2))).table(),
        lambda: at_random(bb.rbm(2, 2, bb.Sqa(slices=10**9))).sample(1, seed=0),
        lambda: at_random(bb.rbm(2, 2, bb.Sqa(sweeps=10**12))).sample(1, seed=0),
        lambda: bb.Gibbs(burn_in=10**30),
        lambda: bb.Gibbs(sweeps=10**30),
        lambda: likelihood(bb.rbm(64, 64)),
        lambda: likelihood(bb.rbm(2, 2, bb.Gibbs(chains=10**12))),
    ],
)
def test_work_past_a_limit_is_refused(work):
    with pytest.raises(bb.TooLargeError):
        work()


def test_a_users_sampler_is_taken():
    class AllOnes:
        exact, run, likelihood = False, None, None

        def sample(self, layout, params, n, key):
            return np.ones((n, len(layout.visible)), np.uint8)

    assert bb.Fitted(bb.rbm(2, 1, AllOnes()), np.zeros(5)).sample(3, seed=0).bits.all()

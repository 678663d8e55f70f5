import itertools
import subprocess
import sys

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import bornbench as bb
from bornbench.models.boltzmann import gibbs, marginal_weights
from bornbench.testing import check_resumes
from tests.models.boltzmann.oracle import TANGLE, at_random, features, law, log_weights

TARGET = bb.Table(np.random.default_rng(1).dirichlet(np.ones(16) / 2))
METHODS = ["resampled", "pcd", "cd"]
# Eight hidden units that all meet are too many to sum over for each row.
CLIQUE = bb.Boltzmann(4, 8, itertools.combinations(range(12), 2), beta=0.4)


def first_bit(p, target):
    return float(p.weights @ p.bits[:, 0]), lambda at: at.bits[:, 0].astype(float)


@pytest.mark.parametrize(
    "sampler",
    [
        bb.Gibbs(chains=20_000, burn_in=100),
        bb.Gibbs(100, 20_000, method="cd"),
        bb.Sqa(2, 300, 20_000),
    ],
)
@pytest.mark.parametrize("machine", [bb.rbm(4, 3), bb.Boltzmann(4, 3, TANGLE, beta=0.8), CLIQUE])
def test_sampled_gradients_approach_the_exact_one(machine, sampler, device):
    """By Hoeffding's bound, 0.03 holds but for a chance far below one in a million."""
    params, sampled = at_random(machine).params, attrs.evolve(sampler, device=device)
    # Sampled hidden units get a chain a row, so a batch gives them as many as the model has.
    estimate = bb.Likelihood(attrs.evolve(machine, sampler=sampled), TARGET, 20_000)
    exact = bb.value_and_grad(bb.Likelihood(machine, TARGET), params)[1]
    assert_allclose(bb.value_and_grad(estimate, params)[1], exact, atol=0.03)
    assert np.abs(exact).max() > 0.1


@pytest.mark.parametrize("sampler", [bb.Gibbs(chains=20_000, burn_in=100), bb.Sqa(2, 300, 20_000)])
def test_the_sampled_score_function_approaches_the_exact_one(sampler, device):
    machine = bb.Boltzmann(4, 3, TANGLE)
    sampled = attrs.evolve(machine, sampler=attrs.evolve(sampler, device=device))
    exact, estimate = (
        bb.value_and_grad(bb.Divergence(m, TARGET, first_bit), at_random(machine).params)[1]
        for m in (machine, sampled)
    )
    assert_allclose(estimate, exact, atol=0.02)
    assert np.abs(exact).max() > 0.1


def test_cd_1_is_one_sweep_from_the_data():
    fitted = at_random(bb.rbm(4, 2, bb.Gibbs(chains=100_000, method="cd")), scale=2)
    logs = log_weights(fitted)
    hidden, visible = softmax(logs, axis=1), softmax(logs, axis=0)
    moved = visible @ (TARGET.weights @ hidden)
    expected = ((moved - TARGET.weights)[:, None] * hidden).ravel() @ features(
        6, fitted.model.edges
    )
    estimate, exact = (
        bb.value_and_grad(bb.Likelihood(machine, TARGET), fitted.params)[1]
        for machine in (fitted.model, bb.rbm(4, 2))
    )
    assert_allclose(estimate, expected, atol=0.01)
    assert np.abs(exact - expected).max() > 0.02


@pytest.mark.parametrize(("method", "follows"), [("resampled", True), ("pcd", False)])
def test_only_resampled_chains_keep_up_with_a_move_between_modes(method, follows):
    machine = bb.rbm(3, 3, bb.Gibbs(chains=20_000, burn_in=3000, method=method))
    before = bb.Fitted(machine, np.concatenate([np.full(6, -4.5), np.full(9, 3.0)]))
    after = bb.Fitted(machine, before.params + 0.5 * (np.arange(15) < 3))
    carry = machine.run(before.params, None, 1, False).carry
    rows = machine.run(after.params, carry, 2**60, False).distribution
    assert (np.abs(rows.table().weights - law(after).weights).max() < 0.03) == follows


@pytest.mark.parametrize(
    "sampler", [bb.Exact(), bb.Sqa(sweeps=20), *(bb.Gibbs(3, method=m) for m in METHODS)]
)
def test_training_learns_the_target_and_resumes(sampler):
    objective = bb.Likelihood(bb.rbm(4, 6, sampler), TARGET)
    run = bb.fit(objective, bb.Adam(), 400)
    assert bb.distance(bb.Table(np.ones(16)), TARGET, bb.Kl()) > 0.5
    assert bb.distance(run.fitted.table(), TARGET, bb.Kl()) < 0.15
    check_resumes(objective, bb.Adam())


@pytest.mark.parametrize("sampler", [bb.Gibbs(burn_in=50), bb.Sqa(2, 10)])
def test_wide_rbms_learn_the_marginals(sampler, device):
    rates = np.linspace(0.05, 0.95, 70)
    data = bb.Samples(np.random.default_rng(0).random((2000, 70)) < rates)
    machine = bb.rbm(70, 30, attrs.evolve(sampler, device=device))
    fitted = bb.fit(bb.Likelihood(machine, data, 250), bb.Adam(0.01), 150).fitted
    assert np.abs(fitted.sample(2000, seed=0).bits.mean(axis=0) - rates).mean() < 0.04


@pytest.mark.parametrize("method", METHODS)
def test_a_step_is_the_same_in_one_kernel_and_in_threads(method, monkeypatch):
    sampler = bb.Gibbs(2, 70, 5, method)
    objective = bb.Likelihood(bb.Boltzmann(4, 3, TANGLE, sampler), TARGET)
    fused = bb.fit(objective, bb.Adam(), 10)
    monkeypatch.setattr(gibbs, "PART_WORK", 0)
    assert bb.fit(objective, bb.Adam(), 10) == fused


@pytest.mark.parametrize("machine", [bb.rbm(4, 5), bb.Boltzmann(4, 3, TANGLE)])
def test_exact_sums_are_the_same_in_parts(machine, monkeypatch):
    objectives = bb.Likelihood(machine, TARGET), bb.Divergence(machine, TARGET, bb.Kl())
    params = at_random(machine).params
    whole = [np.hstack(bb.value_and_grad(objective, params)) for objective in objectives]
    monkeypatch.setattr(marginal_weights, "_PART_BITS", 1)
    parts = [np.hstack(bb.value_and_grad(objective, params)) for objective in objectives]
    assert_allclose(parts, whole, atol=1e-13)


def test_training_does_not_depend_on_what_the_process_did_before():
    script = """
import bornbench as bb, numpy as np
machine, target = bb.rbm(6, 5), bb.Table(np.arange(64) % 7)
{}
print(bb.fit(bb.Likelihood(machine, target), bb.Adam(), 20).fitted.params.tolist())
"""
    fresh, used = (
        subprocess.check_output([sys.executable, "-c", script.format(before)])
        for before in ("", "bb.Fitted(machine, np.zeros(41)).table()")
    )
    assert fresh == used


def test_cd_needs_the_data():
    objective = bb.Divergence(bb.rbm(4, 2, bb.Gibbs(method="cd")), TARGET, first_bit)
    with pytest.raises(bb.UnsupportedError, match="Use Likelihood"):
        bb.fit(objective, bb.Adam())

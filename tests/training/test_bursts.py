import numpy as np
import pytest
from scipy.special import expit

import bornbench as bb
from bornbench.training.bursts import burst_of

TARGET = bb.Table(np.random.default_rng(0).random(32) ** 4)
OBJECTIVE = bb.Likelihood(bb.rbm(5, 3, bb.Gibbs(2, 2048, 50, "pcd")), TARGET)
START = np.random.default_rng(1).normal(size=23)


def test_a_step_follows_the_data_and_its_chains():
    assert burst_of(OBJECTIVE, bb.Sgd())
    first = bb.fit(OBJECTIVE, bb.Sgd(0.3), 1, start=START)
    second = bb.fit(OBJECTIVE, bb.Sgd(0.3), 2, start=first)
    a, b, w = np.split(first.fitted.params, [5, 8])

    def moments(rows):
        v, odds = rows.bits * rows.weights[:, None], b + rows.bits @ w.reshape(5, 3)
        value = v.sum(axis=0) @ a + rows.weights @ np.logaddexp(0, odds).sum(axis=1)
        return np.r_[value, v.sum(axis=0), rows.weights @ expit(odds), (v.T @ expit(odds)).ravel()]

    chains = bb.Samples(second.carry[0])
    expected = moments(chains) - moments(TARGET.support)
    moved = (first.fitted.params - second.fitted.params) / 0.3
    np.testing.assert_allclose([second.losses[1], *moved], expected, atol=1e-5)


def test_its_chains_draw_the_machine():
    run = bb.fit(OBJECTIVE, bb.Sgd(1e-12), 100, start=START)
    bb.testing.check_samples(chains := bb.Samples(run.carry[0]), run.fitted.table())
    with pytest.raises(AssertionError):
        bb.testing.check_samples(chains, bb.Fitted(OBJECTIVE.model, START / 2).table())


@pytest.mark.parametrize("rate", [0.2, bb.Decay(0.5, 60), lambda done: 1 / (1 + done)])
def test_callbacks_and_resuming_change_nothing(rate):
    whole = bb.fit(OBJECTIVE, bb.Sgd(rate), 60)
    watched = bb.fit(OBJECTIVE, bb.Sgd(rate), 60, monitor=lambda _: 0, monitor_every=7)
    resumed = bb.fit(OBJECTIVE, bb.Sgd(rate), 60, start=bb.fit(OBJECTIVE, bb.Sgd(rate), 23))
    stepped = bb.fit(OBJECTIVE, bb.Sgd(rate), 60, on_step=lambda _: None)
    assert whole == resumed == stepped
    assert (whole.fitted, watched.history["monitor"].count()) == (watched.fitted, 8)

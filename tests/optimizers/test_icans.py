import numpy as np
import pytest

import bornbench as bb

CIRCUIT = bb.lattice_ansatz(bb.aspen(3), 2)
TARGET = bb.Table([5, 0, 1, 0, 0, 1, 0, 3])
MEASURED = bb.Divergence(bb.Shots(CIRCUIT, 256), TARGET, bb.Sinkhorn())
EXACT = bb.Divergence(bb.StateVector(CIRCUIT), TARGET, bb.Sinkhorn())


def test_it_learns_and_takes_more_shots_as_the_gradient_falls():
    run = bb.fit(MEASURED, bb.Icans(), 400)
    first = bb.value_and_grad(EXACT, bb.fit(MEASURED, bb.Icans(), 0).fitted.params)[0]
    assert bb.value_and_grad(EXACT, run.fitted.params)[0] < first / 4
    spent = np.diff(run.history["shots"], prepend=0)
    assert spent.sum() == run.shots
    assert spent[0] == 256 + 12 * 4
    assert 2 * spent[:10].mean() < spent[-50:].mean() <= 13 * 256


def test_its_derivatives_are_unbiased_and_it_knows_their_variance():
    """Five standard errors raise a false alarm in 1 of 300,000 runs; a halved gradient fails."""
    params, values = np.linspace(0.3, 2, 6), np.arange(8.0)
    shots = np.array([4, 4, 8, 8, 16, 64])

    def witness(at):
        return values[at.bits @ [4, 2, 1]]

    def mean(at):
        return bb.Fitted(EXACT.model, at).table().weights @ values

    true = np.array(
        [(mean(params + step) - mean(params - step)) / 2e-5 for step in 1e-5 * np.eye(6)]
    )
    draws = [MEASURED.model.run_with_shots(params, shots, k).pullback(witness) for k in range(600)]
    gradients, variances, _ = np.array(draws).transpose(1, 0, 2)
    errors = gradients.std(axis=0) / 600**0.5
    assert (abs(gradients.mean(axis=0) - true) < 5 * errors).all()
    assert (abs(gradients.mean(axis=0) / 2 - true) > 5 * errors).any()
    np.testing.assert_allclose(variances.mean(axis=0) / shots, gradients.var(axis=0), rtol=0.3)


def test_it_resumes_exactly():
    bb.testing.check_resumes(MEASURED, bb.Icans())


def test_it_needs_shots():
    with pytest.raises(bb.UnsupportedError, match="Shots"):
        bb.fit(EXACT, bb.Icans())


def test_any_history_counts_shots_and_curves_can_use_them():
    history = bb.fit(MEASURED, bb.Adam(), 3).history
    assert list(history["shots"]) == [13 * 256, 26 * 256, 39 * 256]
    (line,) = bb.plot_curves(history, "loss", x="shots").lines
    assert list(line.get_xdata()) == list(history["shots"])

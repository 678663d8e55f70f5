import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bornbench as bb
from bornbench.testing import check_gradient
from bornbench.testing.strategies import distributions, parameters
from tests.models.boltzmann.oracle import log_law, strings


@st.composite
def machines_with_params(draw):
    n_visible = draw(st.sampled_from([2, 3, 4, 9]))
    n_units = n_visible + draw(st.integers(0, 4))
    edge = st.lists(st.integers(0, n_units - 1), min_size=2, max_size=4, unique=True)
    edges = draw(st.lists(edge, max_size=14, unique_by=frozenset))
    count = n_units + len(edges)
    train = draw(st.just("all") | st.lists(st.integers(0, count - 1), min_size=1, unique=True))
    beta, fixed = draw(st.sampled_from([1, 0.3, 2])), draw(parameters(count))
    machine = bb.Boltzmann(n_visible, n_units - n_visible, edges, bb.Exact(), train, beta, fixed)
    return bb.Fitted(machine, draw(parameters(machine.n_params)))


@given(machines_with_params())
def test_probabilities_equal_brute_force(fitted):
    rows = strings(fitted.n_bits)
    assert_allclose(fitted.table().weights, np.exp(log_law(fitted)), rtol=1e-11)
    assert_allclose(fitted.log_prob(rows[::-1]), log_law(fitted)[::-1], atol=1e-11)


@given(machines_with_params(), st.data())
def test_the_likelihood_is_the_mean_log_probability_and_has_its_gradient(fitted, data):
    target = data.draw(distributions(fitted.n_bits))
    objective = bb.Likelihood(fitted.model, target)
    value, _ = bb.value_and_grad(objective, fitted.params)
    assert_allclose(value, -target.table().weights @ log_law(fitted), atol=1e-11)
    check_gradient(objective, fitted.params)


@given(machines_with_params(), st.data())
def test_the_score_function_equals_finite_difference(fitted, data):
    target = data.draw(distributions(fitted.n_bits))
    check_gradient(bb.Divergence(fitted.model, target, bb.Mmd()), fitted.params)

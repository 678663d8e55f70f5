import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import bornbench as bb
from bornbench.core.keys import branch, generator
from bornbench.kernels.sparse_mps import BLOCK
from bornbench.testing import strategies


@st.composite
def shuffled_lattices(draw):
    """Ry and CZ gates in any order, with repeats and with shared, scaled parameters."""
    circuit = draw(strategies.lattice_circuits(max_qubits=4, max_layers=2))
    extra = bb.Rotation("Y", [0], 0, scale=-2, offset=0.4)
    gates = draw(st.permutations([*circuit.gates, *circuit.gates[::2], extra]))
    return bb.Circuit(circuit.n_qubits, gates)


cases = strategies.circuits_with_params(strategies.lattice_circuits() | shuffled_lattices())


@given(cases)
def test_probabilities_and_purities_equal_those_of_the_state_vector(case):
    circuit, params = case
    contraction, state_vector = bb.Contraction(circuit), bb.StateVector(circuit)
    table = state_vector.table(params)
    probabilities = np.exp(bb.Fitted(contraction, params).log_prob(table.bits))
    np.testing.assert_allclose(probabilities, table.weights, rtol=0, atol=1e-10)
    np.testing.assert_allclose(
        contraction.purities(params), state_vector.purities(params), atol=1e-10
    )


@given(cases)
def test_each_bit_is_drawn_from_its_exact_conditional(case):
    """Inverting the state vector's conditionals at the same uniform numbers gives the same rows."""
    circuit, params = case
    contraction, table = bb.Contraction(circuit), bb.StateVector(circuit).table(params)
    rows, strings = contraction.sample(params, BLOCK, 0).bits, table.bits
    uniforms = generator(branch(0, 0)).random((circuit.n_qubits, BLOCK))
    chances = np.tile(table.weights, (BLOCK, 1))
    for qubit, points in zip(contraction.network.sites.qubits, uniforms, strict=True):
        expected = points * chances.sum(axis=1) < chances @ strings[:, qubit]
        np.testing.assert_array_equal(rows[:, qubit], expected)
        chances *= strings[:, qubit] == expected[:, None]


@given(cases)
def test_the_derivative_of_every_probability_equals_that_of_the_state_vector(case):
    circuit, params = case
    contraction, state_vector = bb.Contraction(circuit), bb.StateVector(circuit)
    table = state_vector.table(params)
    for row, indicator in zip(
        map(bb.Samples, table.bits[:, None]), np.eye(len(table.weights)), strict=True
    ):
        surprise, slope, _ = contraction.likelihood(params, row, None, 0)
        expected = state_vector.run(params, None, 0, True).pullback(lambda _, f=indicator: f)
        np.testing.assert_allclose(-np.exp(-surprise) * slope, expected, rtol=0, atol=1e-10)

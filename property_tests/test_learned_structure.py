"""Matrix product states, fixed counts of ones and grown circuits, against brute force and Cirq."""

import functools

import cirq
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import bornbench as bb
from bornbench.testing import check_gradient, strategies

seeds = st.integers(0, 2**32).map(np.random.default_rng)


def cirq_law(circuit, params):
    qubits = cirq.LineQubit.range(circuit.n_qubits)
    program = bb.to_cirq(circuit, params, qubits=qubits)
    return abs(cirq.final_state_vector(program, qubit_order=qubits, dtype=np.complex128)) ** 2


@st.composite
def states(draw):
    n = draw(st.integers(1, 5))
    model = bb.MatrixProduct(n, draw(st.integers(1, 4)), draw(st.none() | st.integers(0, n)))
    return bb.Fitted(model, draw(seeds).normal(size=model.n_params))


@st.composite
def chains(draw):
    n = draw(st.integers(2, 6))
    model = bb.CountChain(draw(st.permutations(range(n))), draw(st.integers(1, n - 1)))
    return bb.Fitted(model, draw(seeds).uniform(-3, 3, model.n_params))


@given(states())
def test_a_state_is_its_products_of_matrices_squared(fitted):
    model, table = fitted.model, fitted.table()
    shapes = [(2, *pair) for pair in zip(model.bonds, model.bonds[1:], strict=False)]
    parts = np.split(fitted.params, np.cumsum([np.prod(shape) for shape in shapes]))
    tensors = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)]
    weights = np.array(
        [
            functools.reduce(np.matmul, map(np.ndarray.__getitem__, tensors, row)).item() ** 2
            * (model.ones in (None, row.sum()))
            for row in table.bits
        ]
    )
    np.testing.assert_allclose(table.weights, weights / weights.sum(), atol=1e-10)


@given(states() | chains())
def test_the_circuit_has_the_law_in_cirq(fitted):
    circuit = bb.as_circuit(fitted)
    law = cirq_law(circuit.model.circuit, circuit.params)
    np.testing.assert_allclose(fitted.table().weights, law, atol=1e-10)
    pure = bb.Fitted(bb.StateVector(circuit.model.circuit), circuit.params)
    assert abs(bb.meyer_wallach(fitted) - bb.meyer_wallach(pure)) < 1e-9


@given(states() | chains(), seeds)
def test_gradients_equal_finite_differences(fitted, random):
    law = fitted.table().weights
    target = bb.Table((law > 0.01 * law.max()) * random.uniform(0.1, 1, len(law)))
    check_gradient(bb.Likelihood(fitted.model, target), fitted.params)
    check_gradient(bb.Divergence(fitted.model, target, bb.Mmd()), fitted.params)


@given(states(), seeds)
def test_a_staircase_equals_the_state_vector(fitted, random):
    circuit = bb.as_circuit(fitted).model.circuit
    params, target = random.normal(size=circuit.n_params), bb.Table(random.random(2**fitted.n_bits))
    for wrap in (lambda model: model), bb.Noisy:
        (a, slope), (b, expected) = (
            bb.value_and_grad(bb.Likelihood(wrap(engine(circuit)), target), params)
            for engine in (bb.Staircase, bb.StateVector)
        )
        np.testing.assert_allclose([a, *slope], [b, *expected], rtol=1e-5, atol=1e-8)


@given(strategies.graphs(max_nodes=4), seeds)
def test_a_grown_circuit_keeps_to_its_graph_and_reports_cirqs_loss(graph, random):
    target = bb.Table(random.uniform(0.1, 1, 2**graph.n))
    run = bb.grow_circuit(target, graph.n + 3, graph)
    circuit = run.fitted.model.circuit
    assert {gate.qubits for gate in circuit.gates if gate.qubits[1:]} <= set(graph.edges)
    loss = -target.weights @ np.log(cirq_law(circuit, run.fitted.params))
    assert abs(run.losses[-1] - loss) < 1e-3
    assert (np.diff(run.losses) < 1e-12).all()


@given(st.integers(1, 4), seeds)
def test_a_grown_machine_reports_its_own_loss_and_has_its_gradient(n, random):
    target = bb.Table(random.uniform(0.1, 1, 2**n))
    run = bb.grow_boltzmann(target, n + 4)
    objective, params = bb.Likelihood(run.fitted.model, target), run.fitted.params
    value, slope = bb.value_and_grad(objective, params)
    assert abs(value - run.losses[-1]) + abs(slope).max() < 1e-4
    check_gradient(bb.Divergence(run.fitted.model, target, bb.Mmd()), params + 0.3)


@given(strategies.graphs(max_nodes=4), st.integers(1, 3), seeds)
def test_the_hardware_efficient_ansatz_has_cirqs_law(graph, layers, random):
    circuit = bb.hardware_efficient_ansatz(graph, layers)
    assert circuit.n_params == graph.n * (2 * layers - 1)
    fitted = bb.Fitted(bb.StateVector(circuit), random.normal(size=circuit.n_params))
    np.testing.assert_allclose(fitted.table().weights, cirq_law(circuit, fitted.params), atol=1e-10)

import cirq
import numpy as np
import pytest
import sympy
from scipy import stats

import bornbench as bb
from bornbench.testing import check_resumes, check_samples, check_value


def shared_symbol():
    a, b = sympy.symbols("a b")
    q = cirq.LineQubit.range(3)
    first = [cirq.ry(a)(q[0]), cirq.rx(-2 * a + 0.3)(q[1]), cirq.H(q[2]), cirq.CNOT(q[0], q[2])]
    return bb.from_cirq(cirq.Circuit(first, cirq.XX(q[1], q[2]) ** b, cirq.Y(q[0]) ** (a / 2)))


LATTICE = bb.lattice_ansatz(bb.aspen(3), 2)
CIRCUITS = {"lattice": LATTICE, "ion trap": bb.ion_trap_ansatz(3), "shared": shared_symbol()}
TARGET = bb.Table([8, 1, 0, 2, 1, 0, 3, 5])


def start(circuit):
    return np.random.default_rng(1).uniform(-1, 1, circuit.n_params)


def estimates(model, repeats):
    objective = bb.Divergence(model, TARGET, bb.Mmd())
    return np.array([bb.value_and_grad(objective, start(model), k)[1] for k in range(repeats)])


def adjoint(circuit):
    objective = bb.Divergence(bb.StateVector(circuit), TARGET, bb.Mmd())
    return bb.value_and_grad(objective, start(circuit))[1]


@pytest.mark.parametrize("circuit", CIRCUITS.values(), ids=CIRCUITS)
def test_mmd_gradients_are_unbiased_from_three_shots(circuit):
    draws, exact = estimates(bb.Shots(circuit, shots=3), 2000), adjoint(circuit)
    # A false alarm has probability 1e-4.
    bound = stats.norm.isf(0.5e-4 / len(exact)) * stats.sem(draws)
    assert (np.abs(draws.mean(axis=0) - exact) < bound).all()
    assert not (np.abs(draws.mean(axis=0) - 2 * exact) < bound).all()


@pytest.mark.parametrize("circuit", CIRCUITS.values(), ids=CIRCUITS)
def test_the_error_falls_as_the_root_of_the_shots(circuit):
    few, many = (
        np.sqrt(np.mean((estimates(bb.Shots(circuit, shots), 100) - adjoint(circuit)) ** 2))
        for shots in (25, 2500)
    )
    # The ratio is 10. Even with one parameter, it leaves these bounds with probability 1e-4.
    assert 6.7 < few / many < 15


SAMPLERS = {
    "default": lambda circuit: None,
    "contraction": bb.Contraction,
    "cirq": lambda circuit: cirq.Simulator(),
}


@pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)
def test_every_sampler_follows_the_law_and_resumes_exactly(sampler):
    model, state = bb.Shots(LATTICE, 20, sampler(LATTICE)), np.random.get_state()[1:3]  # noqa: NPY002
    rows = bb.Fitted(model, start(model)).sample(20_000, seed=0)
    check_samples(rows, bb.Fitted(bb.StateVector(LATTICE), start(model)).table())
    with pytest.raises(AssertionError):
        check_samples(rows, bb.Fitted(bb.StateVector(LATTICE), 1.1 * start(model)).table())
    check_resumes(bb.Divergence(model, TARGET, bb.Mmd(), batch=20), bb.Adam(), steps=2)
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002


def test_large_sparse_tables_are_drawn_in_blocks_without_bias():
    circuit = bb.lattice_ansatz(bb.aspen(12), 1)
    params = np.array([1, 0, 0, np.pi, 0, 0, 2, 0, 0, 1, 0, 2])
    batch = bb.Shots(circuit, shots=10).run_batch(np.tile(params, (1000, 1)), 0)
    rows = bb.Samples(np.vstack([samples.bits for samples in batch]))
    check_samples(rows, bb.Fitted(bb.StateVector(circuit), params).table())


@pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)
def test_equal_circuits_get_independent_shots(sampler):
    a, b = bb.Shots(LATTICE, 4000, sampler(LATTICE)).run_batch(np.full((2, 6), 1.5), 0)
    # Each correlation has a standard deviation of 0.016, so a false alarm is below 1e-6.
    assert np.abs(np.corrcoef(a.bits.T, b.bits.T)[:3, 3:]).max() < 0.09


class Recording(cirq.Simulator):
    def __init__(self):
        super().__init__()
        self.batches = []

    def run_batch(self, programs, **options):
        self.batches.append(programs)
        return super().run_batch(programs, **options)


def test_a_step_is_one_batch_and_one_call_of_the_witness():
    sampler, witnessed = Recording(), []

    def loss(p, q):
        return 0.0, lambda at: witnessed.append(len(at)) or at.bits[:, 0].astype(float)

    device = bb.AspenDevice(bb.aspen(3))
    run = bb.fit(bb.Divergence(bb.Shots(LATTICE, 10, sampler, device), TARGET, loss), bb.Sgd(), 2)
    assert [len(batch) for batch in sampler.batches] == [13, 13]
    assert witnessed == [120, 120]
    assert (run.circuits, run.shots) == (26, 260)
    device.validate_circuit(sampler.batches[0][1])


@pytest.mark.parametrize("sampler", [None, cirq.Simulator()], ids=["default", "cirq"])
@pytest.mark.parametrize("labels", [(1, 2, 10, 11, 16), (16, 2, 1, 11, 10)])
def test_bits_keep_their_order_whatever_the_labels(sampler, labels):
    circuit = bb.lattice_ansatz(bb.Graph(5, [], labels), 1)
    rows = bb.Fitted(bb.Shots(circuit, sampler=sampler), [0, 0, np.pi, 0, 0]).sample(1, seed=0)
    assert rows.bits.tolist() == [[0, 0, 1, 0, 0]]


def test_contraction_supplies_the_shots_of_a_wide_circuit():
    model = bb.Shots(bb.lattice_ansatz(bb.aspen(40), 2), shots=20)
    objective = bb.Divergence(model, bb.Samples(np.zeros((2, 40))), bb.Mmd())
    run = bb.fit(objective, bb.Adam(0.2), 8, start=np.full(80, 0.6))
    assert run.losses[-1] < run.losses[0] / 2


def test_it_is_a_value_and_a_stored_one_never_swaps_its_sampler(tmp_path):
    check_value(bb.Shots(LATTICE, sampler=bb.Noisy(bb.StateVector(LATTICE))))
    bb.save(bb.Fitted(bb.Shots(LATTICE, sampler=cirq.Simulator()), np.zeros(6)), tmp_path / "model")
    with pytest.raises(bb.UnsupportedError, match="lost its sampler"):
        bb.load(tmp_path / "model").sample(1, seed=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shots": 0}, "shots"),
        ({"sampler": "qpu"}, "cirq.Sampler"),
        ({"sampler": bb.StateVector(bb.ion_trap_ansatz(3))}, "another circuit"),
        ({"device": "aspen"}, "AspenDevice"),
        ({"device": bb.AspenDevice(bb.Graph(3, [(0, 1)]))}, "no edge between qubits 1 and 2"),
    ],
)
def test_bad_input_is_refused_at_once(options, message):
    with pytest.raises(bb.InputError, match=message):
        bb.Shots(LATTICE, **options)


def test_too_many_shots_are_refused_before_allocating():
    with pytest.raises(bb.TooLargeError):
        estimates(bb.Shots(LATTICE, shots=10**12), 1)

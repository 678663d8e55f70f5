"""Wide lattice circuits."""

import itertools

import numpy as np

import bornbench as bb
from perf.case import Race, case

DRAWS = 5000


def chain(n):
    return bb.Graph(n, itertools.pairwise(range(n)))


def angles_for(circuit):
    return np.random.default_rng(0).uniform(-3, 3, circuit.n_params)


def quimb_draws(circuit, params):
    """quimb's samplers draw a row at a time. All at once from its tensors is 500 times faster.

    It is given our order of the qubits for free, since its own leads to far larger bonds.
    """
    import quimb.tensor

    network = bb.Contraction(circuit).network
    order = getattr(network, "sites", network).qubits.tolist()

    def draw():
        state = quimb.tensor.CircuitMPS(circuit.n_qubits)
        for gate in circuit.gates:
            if isinstance(gate, bb.Rotation):
                named = "RY", params[gate.param]
            else:
                named = ("CZ" if gate.is_cz else "CX",)
            state.apply_gate(*named, *map(order.index, gate.qubits))
        tensors = state.psi.right_canonicalize()
        tensors.permute_arrays("lpr")
        rng, left = np.random.default_rng(0), np.ones((DRAWS, 1))
        rows = np.empty((DRAWS, circuit.n_qubits), np.uint8)
        for site, qubit in enumerate(order):
            both = (left @ tensors[site].data.reshape(left.shape[1], -1)).reshape(DRAWS, 2, -1)
            chances = np.einsum("sxr,sxr->sx", both.view(float), both.view(float))
            rows[:, qubit] = rng.random(DRAWS) * chances.sum(axis=1) < chances[:, 1]
            left = both[np.arange(DRAWS), rows[:, qubit]]
        return rows

    return draw


QUIMB = {"quimb with numpy": quimb_draws}


def same_correlations(ours, theirs):
    """Each of some 2,000 moments within 6 standard errors: a false-alarm rate below 1e-5."""
    a, b = (rows.T.astype(float) @ rows / DRAWS for rows in (ours, theirs))
    np.testing.assert_allclose(a, b, rtol=0, atol=6 * np.sqrt(0.5 / DRAWS))


def drawing(graph, layers, peers, ansatz=bb.lattice_ansatz):
    circuit = ansatz(graph, layers)
    params = angles_for(circuit)
    return Race(
        lambda: bb.Fitted(bb.Contraction(circuit), params).sample(DRAWS, seed=0).bits,
        {name: lambda peer=peer: peer(circuit, params) for name, peer in peers.items()},
        same_correlations,
        lambda rows: np.random.default_rng(0).permuted(rows, axis=0),  # Right bits, independent.
    )


@case("contraction: 5,000 draws with set-up, Aspen", [16, 28, 64], "qubits", goal=10, gate=64)
def aspen_draws(n):
    return drawing(bb.aspen(n), 2, QUIMB)


def real_amplitudes(graph, layers):
    """Qiskit's template: layers of Ry, with CNOTs along the edges in reverse between them."""
    cnots = [bb.Fixed(np.eye(4)[[0, 1, 3, 2]], edge) for edge in reversed(graph.edges)]
    rows = ([bb.Rotation("Y", [k], i * graph.n + k) for k in range(graph.n)] for i in range(layers))
    return bb.Circuit(graph.n, [gate for row in rows for gate in cnots + row][len(cnots) :])


@case("contraction: 5,000 draws with set-up, RealAmplitudes", [30, 100], "qubits", goal=5)
def template_draws(n):
    return drawing(chain(n), 4, QUIMB, real_amplitudes)


@case("contraction: 5,000 draws with set-up, 28 qubits", [3, 4, 5], "layers")
def deep_draws(layers):
    return drawing(bb.aspen(28), layers, QUIMB if layers < 4 else {})


@case("contraction: 5,000 draws with set-up, chain", [64, 640, 6400], "qubits")
def chain_draws(n):
    return drawing(chain(n), 2, QUIMB if n == 64 else {})


@case("contraction: likelihood and gradient, 4,000 rows", [28, 64, 640], "qubits", gate=64)
def likelihood(n):
    model = bb.Contraction(bb.lattice_ansatz(bb.aspen(n), 2))
    params = angles_for(model.circuit)
    objective = bb.Likelihood(model, bb.Fitted(model, params + 0.1).sample(4000, seed=0))
    return Race(lambda: bb.value_and_grad(objective, params))


@case("contraction: 100 Sinkhorn steps on a chain", [64, 640, 6400], "qubits")
def chain_run(n):
    model = bb.Contraction(bb.lattice_ansatz(chain(n), 2))
    data = bb.Fitted(model, angles_for(model.circuit)).sample(4000, seed=0)
    return Race(
        lambda: bb.fit(bb.Divergence(model, data, bb.Sinkhorn(), batch=250), bb.Adam(), 100)
    )


@case(
    "contraction: 300 Sinkhorn steps on FX",
    [28, 64],
    "qubits",
    seconds={28: 10, 64: 20},
    megabytes={28: 1000, 64: 1000},
)
def journal_run(n):
    returns = bb.log_returns(bb.fx_prices())
    data = bb.fit_code(returns, bits=n // 4).encode(returns)
    model = bb.born_machine(bb.lattice_ansatz(bb.aspen(n), 2))
    return Race(lambda: bb.fit(bb.Divergence(model, data, bb.Sinkhorn(), batch=250), bb.Adam()))

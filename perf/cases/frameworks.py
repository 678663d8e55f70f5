"""The bridge to JAX, and moments of commuting circuits."""

import itertools

import numpy as np

import bornbench as bb
from bornbench.models.commuting import Subsets
from perf.case import Race, case


def tutorial(probabilities):
    """PennyLane's Born machine tutorial: 100 Adam steps of MMD on 3x3 bars and stripes."""
    import jax
    import optax

    jax.config.update("jax_enable_x64", True)
    rows = np.array(list(itertools.product((0, 1), repeat=3)))
    images = np.vstack([rows.repeat(3, axis=1), np.tile(rows, 3)])
    target = np.isin(np.arange(512), images @ 2 ** np.arange(9)) / 14
    gaps = np.subtract.outer(*[np.arange(512)] * 2) ** 2
    kernel = np.mean([np.exp(-gaps / (2 * width**2)) for width in (0.25, 0.5, 1)], axis=0)
    start, adam = np.random.default_rng(0).random((6, 9, 3)), optax.adam(0.1)

    def train():
        jax.clear_caches()  # Compiling counts.
        circuit = probabilities(start)

        def loss(weights):
            gap = circuit(weights) - target
            return gap @ kernel @ gap

        @jax.jit
        def step(weights, state):
            value, slopes = jax.value_and_grad(loss)(weights)
            updates, state = adam.update(slopes, state)
            return optax.apply_updates(weights, updates), state, value

        weights, state = start, adam.init(start)
        for _ in range(100):
            weights, state, value = step(weights, state)
        return float(value)

    return train


@case("PennyLane's Born machine tutorial, with compilation", [9], "qubits", goal=10)
def pennylane_tutorial(n):
    import pennylane as qml

    def node(device="default.qubit"):
        @qml.qnode(qml.device(device, wires=n))
        def circuit(weights):
            qml.StronglyEntanglingLayers(weights, ranges=[1] * 6, wires=range(n))
            return qml.probs()

        return circuit

    def bridged(start):
        function = bb.jax_function(bb.StateVector(bb.from_pennylane(node(), start)))
        return lambda weights: function(weights.ravel())

    return Race(
        tutorial(bridged),
        {"PennyLane with jax.jit": lambda: tutorial(lambda _: node())},
        lambda ours, theirs: np.testing.assert_allclose(ours, theirs, rtol=1e-3),
    )


@case("gradient of 1,000 IQP moments", [100, 200, 500], "qubits", goal=10)
def iqp_moments(n):
    """We are exact. The peer gets just enough samples for a gradient that is right to 20%."""
    random, circuit = np.random.default_rng(0), bb.iqp_ansatz(n)
    params = random.normal(0, n**-0.5, circuit.n_params)
    masks, weights = random.random((1000, n)) < 2 / n, random.random(1000)
    sets = Subsets(masks.nonzero()[1].copy(), np.cumsum([0, *masks.sum(axis=1)]))
    model, (a, b) = bb.Commuting(circuit), np.triu_indices(n, 1)

    def estimator():
        """The mean over random signs of a cosine, in single precision.

        The usual code multiplies by a matrix of all generators. This form uses that they are pairs,
        and that the sets are small, and is far faster.
        """
        import jax
        import jax.numpy as jnp

        width = masks.sum(axis=1).max()
        members = np.argsort(~masks, axis=1, kind="stable")[:, :width]
        held = np.take_along_axis(masks, members, axis=1).astype(np.float32)

        @jax.jit
        @jax.grad
        def gradient(x, key):
            theta = jnp.zeros((n, n)).at[a, b].set(x[n:])
            theta, signs = theta + theta.T, jax.random.rademacher(key, (n, 1000), jnp.float32)
            fields = (theta @ signs + x[:n, None]) * signs
            inside, own = (
                theta[members[:, :, None], members[:, None]],
                signs[members] * held[..., None],
            )
            twice = jnp.einsum("aij,ais,ajs->as", inside, own, own)
            return weights @ jnp.cos(masks.astype(np.float32) @ fields - twice).mean(axis=1)

        def mean(batches):
            return np.mean([gradient(params, jax.random.key(k)) for k in range(batches)], axis=0)

        exact = model.moments(params, sets, 16, 0, weights)[1]
        error = np.linalg.norm(mean(1) - exact) / np.linalg.norm(exact)
        assert error < 3, "No number of samples would mend that."
        return lambda: mean(int((error / 0.19) ** 2) + 1)

    def agree(ours, theirs):
        assert np.linalg.norm(ours - theirs) < 0.2 * np.linalg.norm(ours)

    return Race(
        lambda: model.moments(params, sets, 16, 0, weights)[1],
        {"Monte Carlo in JAX": estimator},
        agree,
        lambda ours: 1.4 * ours,
    )

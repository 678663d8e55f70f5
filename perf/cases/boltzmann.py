"""Boltzmann machines. An RBM here has as many hidden units as visible ones, unless it says not."""

import functools
import itertools

import numpy as np

import bornbench as bb
from perf.case import Race, case

CHAINS, SWEEPS = 250, 100
ROWS, BATCH, RATE, EPOCHS = 5000, 250, 0.05, 5
PRECISIONS = {"scikit-learn": np.float64, "scikit-learn, float32": np.float32}


def random_fitted(machine):
    rng = np.random.default_rng(machine.n_bits)
    # The weights outweigh the biases, so that a sampler which ignored them would show.
    weights = rng.normal(0, 2 * machine.n_bits**-0.5, machine.n_params - machine.n_units)
    return bb.Fitted(machine, np.concatenate([rng.normal(0, 0.3, machine.n_units), weights]))


def without_couplings(fitted):
    params = fitted.params * (np.arange(fitted.n_params) < fitted.model.n_units)
    return lambda _: bb.Fitted(fitted.model, params).sample(CHAINS, seed=0).bits


def layers(fitted):
    n = fitted.n_bits
    return fitted.params[:n], fitted.params[n : 2 * n], fitted.params[2 * n :].reshape(n, n)


def same_means(ours, theirs):
    """Within five standard errors of the difference, whatever the means are."""
    assert np.abs(ours.mean(axis=0) - theirs.mean(axis=0)).max() < 5 * (0.5 / len(ours)) ** 0.5


def sparse_rows(n, count):
    rng = np.random.default_rng(0)
    return (rng.random((count, n)) < rng.uniform(0.05, 0.6, n)).astype(np.uint8)


def scikit_gibbs(fitted, dtype):
    from sklearn.neural_network import BernoulliRBM

    peer = BernoulliRBM(fitted.n_bits, random_state=0)
    a, b, w = (np.array(part.T, dtype, order="C") for part in layers(fitted))
    peer.intercept_visible_, peer.intercept_hidden_, peer.components_ = a, b, w
    start = sparse_rows(fitted.n_bits, CHAINS).astype(dtype)
    return lambda: functools.reduce(lambda rows, _: peer.gibbs(rows), range(SWEEPS), start)


@case(
    f"Gibbs, {CHAINS} chains of {SWEEPS} sweeps",
    [12, 28, 64, 256],
    "visible units",
    goal={12: 4, 28: 4},
    gate=28,
)
def gibbs(n):
    fitted = random_fitted(bb.rbm(n, n, bb.Gibbs(burn_in=SWEEPS)))
    peers = {name: functools.partial(scikit_gibbs, fitted, d) for name, d in PRECISIONS.items()}
    return Race(
        lambda: fitted.sample(CHAINS, seed=0).bits, peers, same_means, without_couplings(fitted)
    )


def scikit_pcd(rows, dtype):
    from sklearn.neural_network import BernoulliRBM

    peer = BernoulliRBM(
        rows.shape[1], learning_rate=RATE, batch_size=BATCH, n_iter=EPOCHS, random_state=0
    )
    data = rows.astype(dtype)

    def train():
        peer.fit(data)
        return peer.intercept_visible_ + peer.components_.sum(axis=0) / 2

    return train


@case(
    f"PCD, {EPOCHS} epochs of {ROWS:,} rows in batches of {BATCH}",
    [12, 28, 64, 256],
    "visible units",
    gate=28,
)
def pcd(n):
    rows = sparse_rows(n, ROWS)
    # scikit-learn's start: small weights, no biases, and no burn-in.
    machine = bb.rbm(n, n, bb.Gibbs(chains=BATCH, burn_in=0, method="pcd"))
    start = np.concatenate([np.zeros(2 * n), np.random.default_rng(0).normal(0, 0.01, n * n)])

    def train():
        objective = bb.Likelihood(machine, bb.Samples(rows), BATCH)
        run = bb.fit(objective, bb.Sgd(RATE), EPOCHS * ROWS // BATCH, start=start)
        a, _, w = layers(run.fitted)
        return a + w.sum(axis=1) / 2

    def same_fields(ours, theirs):
        assert np.corrcoef(ours, theirs)[0, 1] > 0.98
        assert abs(ours @ theirs / (theirs @ theirs) - 1) < 0.03

    peers = {name: functools.partial(scikit_pcd, rows, d) for name, d in PRECISIONS.items()}
    return Race(train, peers, same_fields)


def quadratic_model(fitted):
    import dimod

    biases, weights = np.split(-fitted.params, [fitted.model.n_units])
    pairs = (*fitted.model.edges.T, weights)
    return dimod.BQM.from_numpy_vectors(biases, pairs, 0.0, "BINARY")


def visible_rows(reads, n):
    return reads.record.sample[:, [reads.variables.index(unit) for unit in range(n)]]


def openjij_sqa(fitted):
    import openjij

    model, sampler = quadratic_model(fitted), openjij.SQASampler()
    options = {"beta": 1, "gamma": 3, "trotter": 8, "num_sweeps": SWEEPS, "num_reads": CHAINS}
    return lambda: visible_rows(sampler.sample(model, sparse=False, **options), fitted.n_bits)


def dwave_sqa(fitted):
    from dwave.samplers import PathIntegralAnnealingSampler

    model, sampler = quadratic_model(fitted), PathIntegralAnnealingSampler()
    options = {"Hp_field": np.ones(SWEEPS), "Hd_field": np.linspace(3, 1e-20, SWEEPS), "seed": 0}
    options |= {"beta_schedule_type": "custom", "num_reads": CHAINS}
    return lambda: visible_rows(sampler.sample(model, **options), fitted.n_bits)


@case(f"SQA, {CHAINS} reads of {SWEEPS} sweeps", [12, 28, 64], "visible units", goal=8, gate=12)
def sqa(n):
    fitted = random_fitted(bb.rbm(n, n, bb.Sqa()))

    def alike_means(ours, theirs):
        # OpenJij gives the slice of least energy, so its law is colder than the machine's.
        # It can only vouch for the pattern, and long Gibbs chains vouch for the values.
        same_means(
            ours, bb.Fitted(bb.rbm(n, n, bb.Gibbs()), fitted.params).sample(CHAINS, seed=1).bits
        )
        assert np.corrcoef(ours.mean(axis=0), theirs.mean(axis=0))[0, 1] > 0.9

    peers = {"OpenJij": lambda: openjij_sqa(fitted), "dwave-samplers": lambda: dwave_sqa(fitted)}
    return Race(
        lambda: fitted.sample(CHAINS, seed=0).bits, peers, alike_means, without_couplings(fitted)
    )


@case("Gibbs, 5,000 samples at the defaults", [8, 28, 64], "visible units", all_cores=True)
def default_samples(n):
    fitted = random_fitted(bb.rbm(n, n, bb.Gibbs()))
    return Race(lambda: fitted.sample(5000, seed=0))


@case("Exact RBM gradient, 5,000 rows of 64 bits", [4, 12, 16], "hidden units", gate=12)
def exact_gradient(n):
    fitted = random_fitted(bb.rbm(64, n))
    objective = bb.Likelihood(fitted.model, bb.Samples(sparse_rows(64, ROWS)))
    return Race(lambda: bb.value_and_grad(objective, fitted.params))


@case("Gibbs on all triples, 250 chains of 100 sweeps", [6, 16, 32], "units")
def hyperedges(n):
    triples = itertools.combinations(range(n), 3)
    fitted = random_fitted(bb.Boltzmann(n, 0, triples, bb.Gibbs(burn_in=SWEEPS)))
    return Race(lambda: fitted.sample(CHAINS, seed=0))

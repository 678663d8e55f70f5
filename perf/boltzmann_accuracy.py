"""The tables of docs/boltzmann.md: python -m perf.boltzmann_accuracy."""

import attrs
import numpy as np

import bornbench as bb

DRAWS = 100_000
TRAININGS = {"Adam": (bb.Adam(), 3000), "L-BFGS": (bb.Lbfgs(), 1000)}


def fx(pairs, bits):
    train, _ = bb.split(bb.log_returns(bb.fx_prices().iloc[:, :pairs]))
    return bb.fit_code(train, bits).encode(train)


def show(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def distance(fitted, sampler):
    sampled = bb.Fitted(attrs.evolve(fitted.model, sampler=sampler), fitted.params)
    return 1 - 2 * bb.bayes_error(sampled.sample(DRAWS, seed=0).table(), fitted.table())


def variance_ratio(fitted, rows=1000, repeats=300):
    annealed = bb.Fitted(attrs.evolve(fitted.model, sampler=bb.Sqa()), fitted.params)
    exact = fitted.table().weights @ fitted.table().bits
    means = [annealed.sample(rows, seed=seed).bits.mean(axis=0) for seed in range(repeats)]
    return (rows * np.square(means - exact).mean(axis=0) / (exact * (1 - exact))).max()


def sampler_bias():
    """The largest total variation from the exact law, under Exact, Gibbs and both anneals.

    Last comes the largest variance of a bit's mean under Sqa, over that of independent rows.
    """

    def row(name, machines):
        samplers = bb.Exact(), bb.Gibbs(), bb.Sqa(), bb.Sqa(method="plain")
        cells = [f"{max(distance(m, s) for m in machines):.3f}" for s in samplers]
        show(name, *cells, f"{max(map(variance_ratio, machines)):.1f}")

    random = (np.random.default_rng(seed).normal(size=19) for seed in range(5))
    row("random", [bb.Fitted(bb.rbm(4, 3), params) for params in random])
    for name, training in TRAININGS.items():
        for pairs, bits in (2, 2), (2, 4), (4, 2):
            objective = bb.Likelihood(bb.rbm(pairs * bits, pairs * bits), fx(pairs, bits))
            runs = (bb.fit(objective, *training, seed=seed) for seed in range(3))
            row(f"({pairs},{bits}), {name}", [run.fitted for run in runs])


def training_methods():
    """The median negative log-likelihood after training, by each method of Gibbs."""
    for pairs, bits, hidden in (2, 4, 8), (4, 3, 12), (4, 7, 14), (4, 16, 14):
        data, cells = fx(pairs, bits), []
        for method in "resampled", "pcd", "cd":
            machine = bb.rbm(data.n_bits, hidden, bb.Gibbs(method=method))
            objective = bb.Likelihood(machine, data, 250)
            runs = (bb.fit(objective, bb.Adam(0.01), 1500, seed=seed) for seed in range(3))
            cells.append(f"{np.median([-run.fitted.log_prob(data).mean() for run in runs]):.2f}")
        show(f"({pairs},{bits})", str(hidden), *cells)


def weight_scales():
    """The median error of the best discriminator against a bias-only RBM, by weight scale."""
    for pairs, bits in (2, 2), (2, 4), (4, 2), (2, 6), (4, 3):
        data, cells = fx(pairs, bits), []
        for scale in 1, 2, 4, 8, None:
            options = {"train": "biases", "weight_scale": scale}
            machines = (bb.rbm(data.n_bits, data.n_bits, seed=seed, **options) for seed in range(7))
            runs = (bb.fit(bb.Likelihood(machine, data), bb.Lbfgs(), 20) for machine in machines)
            errors = [bb.bayes_error(run.fitted.table(), data.table()) for run in runs]
            cells.append(f"{np.median(errors):.2f}")
        show(f"({pairs},{bits})", *cells)


if __name__ == "__main__":
    for table in sampler_bias, training_methods, weight_scales:
        print(f"\n{table.__doc__}\n")
        table()

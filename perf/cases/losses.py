"""Losses and discriminators, against POT, general simulators, scipy and scikit-learn."""

import functools

import numpy as np

import bornbench as bb
from perf import simulators
from perf.case import Race, case

EPSILON = 0.5
SIGMAS = (0.25, 10, 1000)


@functools.cache
def returns():
    return bb.log_returns(bb.fx_prices())


def encoded(series, bits):
    chosen = returns().iloc[:, :series]
    return bb.fit_code(chosen, bits).encode(chosen)


def real_and_fake_returns(rows):
    """Real days, blurred a little so that any number of them differ, and a Gaussian fit."""
    rng, real = np.random.default_rng(0), returns().to_numpy()
    days = rng.choice(real, rows, replace=rows > len(real))
    fake = rng.multivariate_normal(real.mean(axis=0), np.cov(real.T), rows)
    return days + rng.normal(0, 2e-4, days.shape), fake


def real_and_fake_bits(rows, n_bits):
    """Encoded days, and independent bits with the same means."""
    real = bb.fit_code(returns(), n_bits // 4).encode(real_and_fake_returns(rows)[0])
    return real, bb.Samples(np.random.default_rng(1).random((rows, n_bits)) < real.bits.mean(0))


def hamming(x, y):
    from scipy.spatial.distance import cdist

    return cdist(x, y, "hamming") * x.shape[1]


def within(gap):
    return functools.partial(np.testing.assert_allclose, rtol=0, atol=gap)


def own_potential(apply, p, w, tolerance):
    """The averaged update, which converges in a few steps where POT's own can need thousands."""
    while p @ np.abs(w * (sums := apply(p * w)) - 1) > tolerance:
        w = np.sqrt(w / sums)
    return np.sqrt(w / sums)


def pot_potentials(ot, p, q, cost, tolerance):
    """POT's tolerance is on the L2 norm of the marginal's error, so it is looser than ours."""
    options = {"stopThr": tolerance, "numItermax": 10**6, "log": True}
    log = ot.sinkhorn(p, q, cost, EPSILON, **options)[1]
    return np.log(log["u"]), np.log(log["v"])


def adam_losses(run, loss, params, steps):
    """Train on a peer simulator, where `loss` gives a value and a witness."""
    mean, square, losses = 0, 0, []
    for step in range(1, steps + 1):
        table, pullback = run(params)
        value, witness = loss(table)
        gradient = pullback(witness)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        scale = np.sqrt(square / (1 - 0.999**step)) + 1e-8
        params = params - 0.05 * mean / (1 - 0.9**step) / scale
        losses.append(value)
    return np.array(losses)


def training(n, loss, steps):
    """Two FX pairs on two layers: our whole run, and what a peer needs to repeat it."""
    circuit, data = bb.lattice_ansatz(bb.aspen(n), 2), encoded(2, n // 2)
    model, start = bb.StateVector(circuit), np.random.default_rng(0).uniform(-3, 3, 2 * n)

    def ours():
        return bb.fit(bb.Divergence(model, data, loss), bb.Adam(), steps, start=start).losses

    return ours, circuit, data, start


def kronecker(n, width):
    """Multiplies a table by exp(-Hamming distance / width), as two small factors."""
    bits = bb.Table(np.ones(2 ** (n // 2))).bits
    half = np.exp(-hamming(bits, bits) / width)
    return lambda values: (half @ values.reshape(len(half), -1) @ half).ravel()


def on_each_simulator(peer, name):
    simulator = {"Qulacs": simulators.qulacs, "Lightning": simulators.lightning}
    return {f"{k} with {name}": functools.partial(peer, each) for k, each in simulator.items()}


def sinkhorn_training(n, tolerance, steps, gap):
    ours, circuit, data, start = training(n, bb.Sinkhorn(EPSILON, tolerance), steps)

    def with_numpy(simulator):
        """POT needs a dense matrix of costs, and is twenty times slower than this at 12 qubits."""
        run, q, apply = simulator(circuit), data.table().weights, kronecker(n, EPSILON)
        constant = q @ np.log(own_potential(apply, q, np.ones(len(q)), tolerance))

        def train():
            w, v = np.ones((2, 2**n))

            def loss(p):
                nonlocal w, v
                w, u = own_potential(apply, p, w, tolerance), 1 / apply(q * v)
                while q @ np.abs(v * (sums := apply(p * u)) - 1) > tolerance:
                    v = 1 / sums
                    u = 1 / apply(q * v)
                witness = EPSILON * np.log(u / w)
                return p @ witness + EPSILON * (q @ np.log(v) - constant), witness

            return adam_losses(run, loss, start, steps)

        return train

    return Race(ours, on_each_simulator(with_numpy, "numpy"), within(gap))


@case("Sinkhorn, 50 steps at 1e-6", (4, 8, 12, 16), "qubits", gate=12)
def sinkhorn_steps(n):
    return sinkhorn_training(n, 1e-6, 50, 1e-4)


@case("Sinkhorn, 5 steps", (20,), "qubits", goal=15)
def wide_sinkhorn_steps(n):
    return sinkhorn_training(n, 1e-3, 5, 0.01)


@case("Sinkhorn between two tables", (8, 12, 16), "bits")
def sinkhorn_tables(n):
    p, q = (bb.Table(row) for row in np.random.default_rng(0).random((2, 2**n)) ** 8)

    def with_ott():
        import jax
        from ott.geometry.grid import Grid
        from ott.solvers import linear

        jax.config.update("jax_enable_x64", True)
        grid = Grid(x=[jax.numpy.array([0.0, 1.0])] * n, epsilon=EPSILON)

        def cost(a, b, **options):
            options |= {"lse_mode": False, "threshold": 1e-6, "inner_iterations": 2}
            return linear.solve(grid, a, b, **options).reg_ot_cost

        own = {"parallel_dual_updates": True, "momentum": linear.acceleration.Momentum(value=0.5)}
        solve = jax.jit(lambda a, b: cost(a, b) - (cost(a, a, **own) + cost(b, b, **own)) / 2)
        return lambda: float(solve(p.weights, q.weights))

    return Race(
        lambda: bb.distance(p, q, bb.Sinkhorn(EPSILON)), {"OTT's Grid": with_ott}, within(1e-4)
    )


@case(
    "two threads",
    [
        f"{work}, {n}"
        for work in ("probabilities", "gradient", "Sinkhorn", "MMD")
        for n in (18, 20, 22)
    ],
    "qubits",
    goal=1.7,
    all_cores=True,
)
def threaded(size):
    """The peer is ourselves on one thread, on a lattice of five layers."""
    work, n = size.split(", ")
    model, data = bb.StateVector(bb.lattice_ansatz(bb.aspen(int(n)), 5)), encoded(2, int(n) // 2)
    loss, params = {"Sinkhorn": bb.Sinkhorn(), "MMD": bb.Mmd()}.get(work), model.init(0)
    objective = bb.Divergence(model, data, loss) if loss else bb.Likelihood(model, data)

    def on(threads):
        with bb.threads(threads):
            if work == "probabilities":
                return 1e9 * model.table(params).weights[:100]
            if work == "gradient":
                return bb.value_and_grad(objective, params)[1]
            return bb.fit(objective, bb.Adam(), 10, start=params).losses

    return Race(lambda: on(2), {"one thread": lambda: lambda: on(1)})


@case("Sinkhorn, a run of 300 steps", (8, 12), "qubits")
def sinkhorn_run(n):
    return sinkhorn_training(n, 1e-3, 300, 0.02)


def sinkhorn_on_samples(rows, n_bits):
    a, b = (side.bits for side in real_and_fake_bits(rows, n_bits))

    def pot():
        import ot

        return lambda: divergence(ot)

    def divergence(ot):
        weights = np.full(rows, 1 / rows)
        logs = pot_potentials(ot, weights, weights, hamming(a, b), 1e-6)
        own = (
            own_potential(np.exp(-hamming(x, x) / EPSILON).dot, weights, np.ones(rows), 1e-6)
            for x in (a, b)
        )
        return EPSILON * weights @ (sum(logs) - sum(np.log(weights * w) for w in own))

    return Race(
        lambda: bb.distance(bb.Samples(a), bb.Samples(b), bb.Sinkhorn(EPSILON)),
        {"POT with scipy": pot} if rows <= 5000 else {},
        within(1e-4),
    )


for width, sizes in ((28, (250, 5000, 15_000)), (64, (250, 5000))):
    register = case(f"Sinkhorn on {width} bits", sizes, "rows", gate=250, megabytes={15_000: 500})
    register(functools.partial(sinkhorn_on_samples, n_bits=width))


def gaussians(distances):
    lookup = np.mean([np.exp(-np.arange(65) / (2 * sigma)) for sigma in SIGMAS], axis=0)
    return lookup[distances.round().astype(np.int16)]


@case("MMD, 10 steps", (8, 12, 20), "qubits", gate=12, megabytes={20: 1000})
def mmd_steps(n):
    ours, circuit, data, start = training(n, bb.Mmd(SIGMAS), 10)

    def with_numpy(simulator):
        run, q = simulator(circuit), data.table().weights
        kernels = [kronecker(n, 2 * sigma) for sigma in SIGMAS]

        def loss(p):
            smoothed = sum(apply(p - q) for apply in kernels) / len(kernels)
            return (p - q) @ smoothed, 2 * smoothed

        return lambda: adam_losses(run, loss, start, 10)

    peers = on_each_simulator(with_numpy, "numpy")
    return Race(ours, peers, within(1 / len(data)))  # Our estimate drops the rows' own pairs.


@case("MMD on 64 bits", (250, 5000, 50_000), "rows", gate=250, megabytes={50_000: 500})
def mmd_on_samples(rows):
    a, b = (side.bits for side in real_and_fake_bits(rows, 64))

    def scipy():
        own = sum(gaussians(hamming(x, x)).sum() - rows for x in (a, b)) / (rows * (rows - 1))
        return own - 2 * gaussians(hamming(a, b)).mean()

    return Race(
        lambda: bb.distance(bb.Samples(a), bb.Samples(b), bb.Mmd(SIGMAS)),
        {"scipy": lambda: scipy} if rows <= 5000 else {},
    )


@case("Wasserstein", (8, 10, 12), "bits")
def wasserstein(n):
    a, b = map(bb.Table, np.random.default_rng(0).random((2, 2**n)))

    def pot():
        import ot

        weights = np.array(a.weights), np.array(b.weights)
        return lambda: ot.emd2(*weights, hamming(a.bits, b.bits), numItermax=10**8)

    return Race(lambda: bb.wasserstein(a, b), {"POT": pot})


@case("KL and bayes_error", (8, 16, 20), "bits")
def overlap(n):
    a, b = map(bb.Table, np.random.default_rng(0).random((2, 2**n)))
    return Race(lambda: (bb.distance(a, b, bb.Kl()), bb.bayes_error(a, b)))


@case("Adversarial, 10 steps", (4, 12, 16), "qubits")
def adversarial_steps(n):
    return Race(training(n, bb.Adversarial(), 10)[0])


def discrimination(a, b, trees):
    """scikit-learn's forest under the same protocol, whose random splits differ from ours."""

    def scikit_learn():
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.model_selection import cross_val_score

        labels = np.repeat([0, 1], len(a))
        if isinstance(a, bb.Samples):
            forest, rows = RandomForestClassifier(trees, random_state=0), np.r_[a.bits, b.bits]
            return lambda: 1 - cross_val_score(forest, rows, labels, cv=4).mean()
        forest = RandomForestClassifier(trees, min_samples_leaf=5, oob_score=True, random_state=0)
        return lambda: 1 - forest.fit(np.r_[a, b], labels).oob_score_

    ours = functools.partial(bb.discriminator_error, a, b, trees)
    # A forest that has learned nothing errs half of the time.
    return Race(ours, {"scikit-learn": scikit_learn}, within(1 / np.sqrt(len(a))), lambda _: 0.5)


@case("Discriminator on 1,250 rows, 200 trees", (8, 28, 64), "bits", gate=8)
def discriminator_on_bits(n):
    return discrimination(*real_and_fake_bits(1250, n), 200)


@case("Discriminator on returns, 100 trees", (125, 1250, 12_500), "rows", gate=1250)
def discriminator_on_returns(rows):
    real, fake = real_and_fake_returns(rows)
    # Unrelated series, since 125 days cannot be told from their Gaussian fit.
    return discrimination(real, np.random.default_rng(0).permuted(fake, axis=0), 100)

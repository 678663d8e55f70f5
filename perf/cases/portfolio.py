"""Portfolios, Markowitz targets, the two optimisers, and the benchmark built on them."""

import itertools

import numpy as np

import bornbench as bb
from perf.case import Race, case
from perf.commands import command

LEVEL = 0.001


def market(assets, days=None):
    """Daily returns with one common factor, whose means lie on both sides of the level."""
    random = np.random.default_rng(assets)
    noise = random.normal(0, 0.015, (days or 45, assets + 1))
    returns = noise[:, 1:] + 0.6 * noise[:, :1]
    return returns - returns.mean(axis=0) + random.permutation(np.linspace(-3, 4, assets)) / 1000


def clarabel_risk():
    import clarabel
    from scipy import sparse

    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.max_threads = 1

    def risk(mean, covariance):
        n = len(mean)
        solution = clarabel.DefaultSolver(
            sparse.csc_matrix(np.triu(covariance) / covariance.diagonal().mean()),
            np.zeros(n),
            sparse.csc_matrix(np.vstack([np.ones(n), mean / LEVEL, -np.eye(n)])),
            np.r_[1, 1, np.zeros(n)],
            [clarabel.ZeroConeT(2), clarabel.NonnegativeConeT(n)],
            settings,
        ).solve()
        return np.sqrt(solution.x @ covariance @ solution.x)

    return risk


def slsqp_risk():
    from scipy.optimize import minimize

    def risk(mean, covariance):
        n, scaled = len(mean), covariance / covariance.diagonal().mean()
        rows = np.vstack([np.ones(n), mean / LEVEL])
        weights = minimize(
            lambda w: (w @ scaled @ w, 2 * scaled @ w),
            np.full(n, 1 / n),
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * n,
            constraints={"type": "eq", "fun": lambda w: rows @ w - 1, "jac": lambda w: rows},
            options={"ftol": 1e-9, "maxiter": 1000},
        ).x
        return np.sqrt(weights @ covariance @ weights)

    return risk


def with_each_solver(work):
    def peer(load):
        risk = load()
        return lambda: work(risk)

    return {"Clarabel": lambda: peer(clarabel_risk), "SLSQP": lambda: peer(slsqp_risk)}


def nearly(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)


@case("min_risk_portfolio", [10, 50, 500], "assets")
def min_risk(assets):
    returns = market(assets, 2 * assets)
    mean, covariance = returns.mean(axis=0), np.cov(returns.T)
    peers = with_each_solver(lambda risk: risk(mean, covariance))
    return Race(lambda: bb.min_risk_portfolio(mean, covariance, LEVEL).risk, peers, nearly)


@case("markowitz_target", [6, 12, 16], "assets", gate=12)
def markowitz_target(assets):
    returns = market(assets)

    def by_subset(risk):
        mean, covariance, weights = returns.mean(axis=0), np.cov(returns.T), np.zeros(2**assets)
        for held in map(list, itertools.combinations(range(assets), assets // 2)):
            if mean[held].min() <= LEVEL <= mean[held].max():
                least = risk(mean[held], covariance[np.ix_(held, held)])
                index = sum(1 << assets - 1 - k for k in held)
                weights[index] = np.exp(-least / np.sqrt(covariance.mean()))
        return weights / weights.sum()

    return Race(
        lambda: bb.markowitz_target(returns, assets // 2, LEVEL).weights,
        with_each_solver(by_subset),
        nearly,
    )


@case("efficient_frontier", [4, 20, 200], "assets")
def frontier(assets):
    returns = market(assets, 2 * assets)
    return Race(lambda: bb.efficient_frontier(returns.mean(axis=0), np.cov(returns.T)))


@case("min_cvar_portfolio", [45, 1000, 10_000], "days of 10 assets")
def cvar(days):
    returns = market(10, days)
    return Race(lambda: bb.min_cvar_portfolio(returns, LEVEL))


def no_worse(ours, theirs):
    assert ours <= theirs, f"The median KL is {ours:.3f}, and the peer's {theirs:.3f}."


@case("portfolio_born, best of 3 by L-BFGS", [10], "assets, 5 times", goal=30)
def born(assets):
    """One start only ties with CMA-ES, so the time to be no worse is that of three."""
    target = bb.markowitz_target(market(assets), assets // 2, LEVEL)

    def median_kl(optimizer, starts):
        runs = [bb.portfolio_born(target, seed, optimizer) for seed in range(5 * starts)]
        return np.median(np.reshape([run.losses[-1] for run in runs], (5, starts)).min(axis=1))

    peers = {"one run of our CmaEs": lambda: lambda: median_kl("cma-es", 1)}
    return Race(
        lambda: median_kl("lbfgs", 3),
        peers,
        no_worse,
        lambda _: bb.distance(bb.Table(np.ones(2**assets)), target, bb.Kl()),
    )


@case("portfolio_rbm", [4, 10, 14], "assets")
def rbm(assets):
    target = bb.markowitz_target(market(assets), assets // 2, LEVEL)
    return Race(lambda: bb.portfolio_rbm(target))


@case("bootstrap_median", [30, 300, 3000], "values", gate=30)
def bootstrap(count):
    values = np.linspace(0, 1, count)

    def scipy_peer():
        from scipy import stats

        options = {"n_resamples": 10_000, "confidence_level": 0.9, "method": "percentile"}
        return lambda: stats.bootstrap((values,), np.median, rng=0, **options).confidence_interval

    def agree(ours, theirs):
        np.testing.assert_allclose(ours, theirs, atol=0.02)

    return Race(lambda: bb.bootstrap_median(values)[1:], {"scipy": scipy_peer}, agree)


@case("generalisation", [1000, 100_000, 1_000_000], "rows")
def generalisation(rows):
    valid = bb.markowitz_target(market(16), 8, LEVEL)
    drawn = bb.Table(np.ones(2**16)).sample(rows, seed=0).bits
    training = valid.sample(100, seed=1)
    return Race(lambda: bb.generalisation(drawn, training, valid))


@case("bornbench portfolio", [1, 11], "repeats", seconds={11: 180}, all_cores=True)
def benchmark(repeats):
    return Race(lambda: command("portfolio", f"--repeats={repeats}"))

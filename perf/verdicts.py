"""The figures of docs/compare.md and docs/who-wins.md: python -m perf.verdicts PART."""

import itertools
import sys
from functools import partial

import numpy as np
import pandas as pd

import bornbench as bb
from bornbench.benchmarks.intervals import paired_interval


class Reseeded:
    """The same law with other draws, so that a model can meet itself."""

    def __init__(self, model):
        self.model = model

    def sample(self, n, seed):
        return self.model.sample(n, seed=seed + 1)


def twin(data, seed):
    return Reseeded(bb.gaussian_copula(data, seed))


def calibration(trials=200):
    """Each trial takes 1,000 consecutive days of two pairs, so that data and seeds both vary."""
    returns = bb.log_returns(bb.fx_prices(["EURUSD", "GBPUSD"]))
    counts = pd.Series(0, ["twin", "independent-series"])
    for seed, first in enumerate(np.linspace(0, len(returns) - 1000, trials, dtype=int)):
        days, models = returns[first : first + 1000], ["gaussian-copula", "independent-series"]
        results = bb.compare(days, {"twin": twin}, models=models, trees=30, seed=seed, workers=1)
        for rival in counts.index:
            pair = results.periods["model"].isin(["gaussian-copula", rival])
            counts[rival] += bb.verdict(results.periods[pair]).winner is not None
    yield {"trials": trials, **counts}


def most_likely(data, seed, layers, graphs):
    """The best fit to the training rows, over the graphs and two starts each of two kinds."""
    runs = []
    for graph, attempt in itertools.product(graphs, (2 * seed, 2 * seed + 1)):
        circuit = bb.lattice_ansatz(graph, layers)
        model = bb.born_machine(circuit)
        # With the marginals in the first layer instead, CZ would hide each bit in a parity.
        coins = np.random.default_rng(attempt).normal(0, 0.1, circuit.n_params)
        coins[-data.n_bits :] += 2 * np.arcsin(data.bits.mean(axis=0).clip(0.01, 0.99) ** 0.5)
        mmd = bb.Divergence(model, data, bb.Mmd(), None if model.exact else 250)
        for start in (coins, bb.fit(mmd, bb.Adam(0.1), 100, seed=attempt).fitted.params):
            runs.append(bb.fit(bb.Likelihood(model, data), bb.Adam(), 200, start=start))
    return min(runs, key=lambda run: run.losses[-1]).fitted


def chip_and_placed(data):
    chip = bb.aspen(data.n_bits)
    return chip, bb.place_bits(chip, data)


def placement():
    """Held-out nats a row over five splits, in the chip's order and placed."""
    returns = bb.log_returns(bb.fx_prices())
    for bits, layers in ((3, 2), (3, 3), (7, 2)):
        for bins, gray in (("tails", True), ("uniform", False)):
            scores = np.zeros((5, 2))
            for seed in range(5):
                training, held_out = bb.split(returns, seed=seed)
                code = bb.fit_code(training, bits, bins, gray)
                data = code.encode(training)
                fits = (most_likely(data, seed, layers, [graph]) for graph in chip_and_placed(data))
                scores[seed] = [fitted.log_prob(code.encode(held_out)).mean() for fitted in fits]
            low, high = paired_interval(scores[:, 1] - scores[:, 0], overlap=1 / 3)
            means = dict(zip(("chip", "placed"), scores.mean(axis=0), strict=True))
            yield {"qubits": 4 * bits, "layers": layers, "bins": bins, **means, "gain": (low, high)}


def tuned_born(data, seed, layers):
    return most_likely(data, seed, layers, chip_and_placed(data))


def sizes():
    """The better of two Born machines against the best classical model of no more parameters."""
    returns = bb.log_returns(bb.fx_prices())
    for series, bits, layers in ((2, 2, 2), (2, 4, 2), (4, 3, 2), (4, 7, 2), (2, 4, 5), (4, 3, 7)):
        rivals = ["rbm-matched", "chow-liu", *["autoregressive"] * (2 * layers > series * bits)]
        for code in ("uniform", "tails-gray"):
            options = {"bits": bits, "layers": layers, "code": code}
            tuned = {"born-tuned": partial(tuned_born, layers=layers)}
            models = ["born", *rivals]
            results = bb.compare(returns.iloc[:, :series], tuned, models=models, **options)
            errors = results.set_index("model")["error"]
            born, rival = errors[["born", *tuned]].idxmax(), errors[rivals].idxmax()
            pairs = bb.verdict(results).pairs
            pair = pairs[pairs[["model", "against"]].isin([born, rival]).all(axis=1)].iloc[0]
            ends = (1 if pair["model"] == born else -1) * pair[["low", "high"]]
            yield {"series": series, **options, **errors, "lead": sorted(ends)}


if __name__ == "__main__":
    for row in {"calibration": calibration, "placement": placement, "sizes": sizes}[sys.argv[1]]():
        shown = {name: v if isinstance(v, str) else np.round(v, 3) for name, v in row.items()}
        print(*(f"{name}={value}" for name, value in shown.items()), flush=True)

"""The figures of docs/generators.md: python -m perf.generators PART [STOCK_PRICES.csv.gz]."""

import sys
import time

import numpy as np
import pandas as pd

import bornbench as bb
from bornbench.benchmarks.intervals import paired_interval

MODELS = (
    "born",
    "born-deep",
    "no-circuit",
    "born-unwhitened",
    "gaussian-copula",
    "student-t-copula",
)
CURRENCIES = ("EUR", "GBP", "JPY", "CAD", "CHF", "AUD", "SEK", "NOK", "NZD", "SGD")


def against_the_dollar(*currencies):
    return bb.log_returns(bb.fx_prices([f"USD{currency}" for currency in currencies]))


def data_sets(stock_file=None):
    sets = {
        "four pairs": bb.log_returns(bb.fx_prices()),
        "CHF AUD SEK NOK": against_the_dollar("CHF", "AUD", "SEK", "NOK"),
    }
    if stock_file:
        prices = pd.read_csv(stock_file, index_col=0, parse_dates=True)
        sets["JPM BAC XOM CVX"] = bb.log_returns(prices[["JPM", "BAC", "XOM", "CVX"]])
    return sets


def forest(sets):
    """Ten 75/25 splits, and 100 trees with leaves of 5, out of bag. Each split has five draws."""
    for name, returns in sets.items():
        errors = {model: np.zeros(10) for model in MODELS}
        for seed in range(10):
            training, held_out = bb.split(returns, seed=seed)
            for model in MODELS:
                generator = bb.fit_generator(training, model, seed)
                for draw in range(5 * seed, 5 * seed + 5):
                    fake = generator.sample(len(held_out), seed=draw)
                    errors[model][seed] += bb.discriminator_error(fake, held_out, 100, draw) / 5
        for model, error in errors.items():
            low, high = paired_interval(errors["born"] - error, overlap=1 / 3)
            yield {"data": name, "model": model, "error": error.mean(), "low": low, "high": high}


def risk(sets):
    """100,000 draws against the training rows."""
    for name, returns in {**sets, "ten currencies": against_the_dollar(*CURRENCIES)}.items():
        training, _ = bb.split(returns)
        for model in MODELS:
            began = time.process_time()
            generator = bb.fit_generator(training, model)
            seconds = time.process_time() - began
            report = bb.risk_report(generator.sample(100_000, seed=1), training)
            report = report.set_index(["metric", "of"]).sort_index()
            gap = report["synthetic"] - report["real"]
            share = gap / report["real"]
            yield {
                "data": name,
                "model": model,
                "seconds": seconds,
                "spearman": gap["spearman"].abs().max(),
                "removed": 1 - gap["spearman"].abs().sum() / report["real"]["spearman"].abs().sum(),
                "var": share["var"][list(returns)].abs().max(),
                "es equal": share["es", "equal-weight"],
                "es long-short": share["es", "long-short"],
                **{f"tails {side}": report[side]["joint_tail"].mean() for side in report},
            }


if __name__ == "__main__":
    part = {"forest": forest, "risk": risk}[sys.argv[1]]
    print(pd.DataFrame(part(data_sets(*sys.argv[2:]))).round(3).to_string(index=False))

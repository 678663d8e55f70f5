"""How a generator, trained on the earlier days, does on the later ones."""

import functools
from collections.abc import Mapping
from pathlib import Path

import attrs
import pandas as pd

from bornbench.benchmarks.verdict import REFERENCE, verdict
from bornbench.commands.compare import compare
from bornbench.commands.market_model import MarketModel
from bornbench.commands.standings import Standings
from bornbench.data.market import Market
from bornbench.metrics.backtest import var_backtest
from bornbench.metrics.fidelity import risk_errors
from bornbench.metrics.risk import Weights

__all__ = ["Validation"]

DRAWS = 100_000
RUNS = 5
TREES = 100
_MOST_JUDGED = 2500
_LEVELS = (0.95, 0.99)


@attrs.frozen(eq=False)
class Validation:
    """What `train_model` gives: the `model`, trained on all rows, and the evidence for it.

    `candidates` are the same recipe, first, and its baselines, trained without the held-out days.
    """

    model: MarketModel
    market: Market = attrs.field(repr=False)
    candidates: Mapping[str, MarketModel] = attrs.field(repr=False)
    training: pd.DataFrame = attrs.field(repr=False)
    held_out: pd.DataFrame = attrs.field(repr=False)
    weights: Weights = attrs.field(repr=False)
    seed: int = 0
    page: Path | None = None

    @functools.cached_property
    def standings(self) -> Standings:
        """`compare` of the candidates. Each run draws new rows and grows a new forest."""
        every = -(-len(self.held_out) // _MOST_JUDGED)
        earlier, later = self.training[::every], self.held_out[::every]
        returns = pd.concat([earlier, later])
        return compare(
            returns,
            {name: functools.partial(_as_trained, one) for name, one in self.candidates.items()},
            models=(),
            bits=1,
            runs=RUNS,
            trees=TREES,
            split="date",
            held_out=len(later) / len(returns),
            seed=self.seed,
            workers=1,
        )

    @functools.cached_property
    def draws(self) -> dict[str, pd.DataFrame]:
        """Rows of each candidate, and under "data" the training rows."""
        drawn = {name: one.sample(DRAWS, seed=self.seed) for name, one in self.candidates.items()}
        return drawn | {REFERENCE: self.training}

    @functools.cached_property
    def results(self) -> pd.DataFrame:
        """A row for each candidate: the forest's error, and the worst errors of `risk_errors`."""
        table = pd.DataFrame(self.standings[["model", "parameters", "error", "error_sd"]])
        if self.model.kind == "bits":
            return table
        risks = [risk_errors(self.draws[name], self.held_out) for name in table["model"]]
        return table.join(pd.DataFrame(risks).dropna(axis=1, how="all"))

    @functools.cached_property
    def backtest(self) -> pd.DataFrame:
        """`var_backtest` of each candidate on held-out days. "data" is historical simulation."""
        return pd.DataFrame(
            {"model": name, "level": level} | var_backtest(rows, self.held_out, self.weights, level)
            for level in _LEVELS
            for name, rows in self.draws.items()
        )

    @functools.cached_property
    def leads(self) -> pd.DataFrame:
        """The model's lead in the forest's error over each baseline, with a 95% interval."""
        name, pairs = next(iter(self.candidates)), verdict(self.standings).pairs
        rows = [
            (pair["against"], pair["difference"], pair["low"], pair["high"])
            if pair["model"] == name
            else (pair["model"], -pair["difference"], -pair["high"], -pair["low"])
            for _, pair in pairs.iterrows()
            if name in (pair["model"], pair["against"])
        ]
        return pd.DataFrame(rows, columns=["against", "lead", "low", "high"])

    @property
    def sentences(self) -> list[str]:
        """For each baseline, whether it does better than the model."""
        name = next(iter(self.candidates))
        if self.leads.empty:
            return [verdict(self.standings).sentence]
        return [_sentence(name, *row) for row in self.leads.itertuples(index=False)]

    @property
    def legend(self) -> str:
        return (
            f"Trained on the first {len(self.training):,} rows and judged on the last "
            f"{len(self.held_out):,}. error is how often a forest confuses a model's rows with "
            "those: 0.5 is best and 0 is worst. In any later columns, lower is better. data is "
            "the earlier rows themselves."
        )


def _as_trained(model: MarketModel, data: object, seed: int) -> MarketModel:
    return model


def _sentence(name: str, baseline: str, lead: float, low: float, high: float) -> str:
    if lead < 0:
        name, baseline, lead, low, high = baseline, name, -lead, -high, -low
    margin = f"by {lead:.3f} (95% interval {low:.3f} to {high:.3f})"
    if low > 0:
        return f"{name} does better than {baseline}, {margin}."
    return f"{name} is ahead of {baseline} {margin}, which is within the noise."

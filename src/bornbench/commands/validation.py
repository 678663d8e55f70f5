"""How a generator, trained on the earlier days, does on the later ones."""

import functools
from collections.abc import Mapping
from pathlib import Path

import attrs
import pandas as pd

from bornbench.benchmarks import tasks
from bornbench.benchmarks.benchmark import crossed
from bornbench.benchmarks.results import Results
from bornbench.benchmarks.verdict import REFERENCE
from bornbench.commands.market_model import MarketModel
from bornbench.contenders.baselines import RealRows
from bornbench.contenders.contender import Contender
from bornbench.core.distributions import Distribution, Samples
from bornbench.data.market import Market
from bornbench.metrics.against_held_out import forest
from bornbench.metrics.backtest import var_backtest
from bornbench.metrics.return_fidelity import risk_errors
from bornbench.metrics.risk import Weights
from bornbench.training.trained import Trained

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
    def benchmarked(self) -> Results:
        """The candidates before the forest. Each run draws new rows and grows a new forest."""
        every = -(-len(self.held_out) // _MOST_JUDGED)
        earlier, later = self.training[::every], self.held_out[::every]
        if self.model.kind == "bits":
            task = tasks.bits(earlier.to_numpy(), later.to_numpy())
        else:
            both = pd.concat([earlier, later])
            task = tasks.returns(both, 1, split="date", held_out=len(later) / len(both))
        task = attrs.evolve(task, metrics=forest(TREES), judges=(("error",),))
        field: dict[str, Contender] = {k: _Given(one) for k, one in self.candidates.items()}
        results, failure = crossed(
            task, field | {REFERENCE: RealRows()}, RUNS, self.seed, workers=1
        )
        if failure:
            raise failure
        return results

    @functools.cached_property
    def draws(self) -> dict[str, pd.DataFrame]:
        """Rows of each candidate, and under "data" the training rows."""
        drawn = {name: one.sample(DRAWS, seed=self.seed) for name, one in self.candidates.items()}
        return drawn | {REFERENCE: self.training}

    @functools.cached_property
    def results(self) -> pd.DataFrame:
        """A row for each candidate: the forest's error, and the worst errors of `risk_errors`."""
        spread = self.benchmarked.runs.groupby("model", sort=False)["error"].std().to_numpy()
        table = self.benchmarked.table[["model", "parameters", "error"]].assign(error_sd=spread)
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
        leads = self.benchmarked.verdict().leads(next(iter(self.candidates)))
        named = leads.rename(columns={"difference": "lead"}).reset_index(drop=True)
        return named[["against", "lead", "low", "high"]]

    @property
    def sentences(self) -> list[str]:
        """For each baseline, whether it does better than the model."""
        name = next(iter(self.candidates))
        if self.leads.empty:
            return [self.benchmarked.verdict().sentence]
        return [_sentence(name, *row) for row in self.leads.itertuples(index=False)]

    @property
    def legend(self) -> str:
        return (
            f"Trained on the first {len(self.training):,} rows and judged on the last "
            f"{len(self.held_out):,}. error is how often a forest confuses a model's rows with "
            "those: 0.5 is best and 0 is worst. In any later columns, lower is better. data is "
            "the earlier rows themselves."
        )


@attrs.frozen
class _Given(Contender):
    """A candidate that is already trained."""

    model: MarketModel

    def train(self, data: Distribution, seed: int) -> Trained:
        return Trained(self, self.model.n_params)

    def sample(self, n: int, *, seed: int) -> Samples | pd.DataFrame:
        rows = self.model.sample(n, seed=seed)
        return Samples(rows) if self.model.kind == "bits" else rows


def _sentence(name: str, baseline: str, lead: float, low: float, high: float) -> str:
    if lead < 0:
        name, baseline, lead, low, high = baseline, name, -lead, -high, -low
    margin = f"by {lead:.3f} (95% interval {low:.3f} to {high:.3f})"
    if low > 0:
        return f"{name} does better than {baseline}, {margin}."
    return f"{name} is ahead of {baseline} {margin}, which is within the noise."

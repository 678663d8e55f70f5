"""What `benchmark` gives."""

import copy
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

from bornbench.benchmarks.latex import latex_table
from bornbench.benchmarks.results_page import write_results
from bornbench.benchmarks.task import COSTS
from bornbench.benchmarks.verdict import Verdict, decide, direction, finest_table, interval
from bornbench.core.errors import InputError, UnsupportedError, require_choice, require_share
from bornbench.core.files import PathLike
from bornbench.core.values import Value
from bornbench.metrics.metric import Best
from bornbench.metrics.replays import replayers

__all__ = ["Results"]


@attrs.frozen(eq=False, repr=False)
class Results(Value):
    """The scores of every run, and the trained models. Each table that it gives is a copy."""

    title: str
    _runs: pd.DataFrame
    _periods: pd.DataFrame
    _tables: dict[str, pd.DataFrame]
    generators: tuple[Any, ...]  # One for each row of `runs`.
    _bests: dict[str, Best]
    judges: tuple[tuple[str, ...], ...]
    labels: tuple[str, ...]
    contests: tuple[str, ...]
    _failures: pd.DataFrame
    _settings: dict[str, Any]

    def __repr__(self) -> str:
        table = self.table.to_string(index=False, float_format="{:.4g}".format, na_rep="-")
        return f"Results of {self.title}:\n{table}"

    @property
    def table(self) -> pd.DataFrame:
        """A row for each `model`, with its costs and the mean of each metric."""
        keys = [*self.contests, "model"]
        costs = self._runs.groupby(keys, sort=False).agg(COSTS)
        means = self._units[-1].groupby(keys, sort=False)[list(self.bests)].mean()
        return costs[["parameters"]].join([means, costs.iloc[:, 1:]]).reset_index()

    @property
    def runs(self) -> pd.DataFrame:
        """A row for each model and run."""
        return self._runs.copy()

    @property
    def periods(self) -> pd.DataFrame:
        """The metrics that have a value for each stretch of the held-out rows."""
        return self._periods.copy()

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that metrics gave, such as "curves" for `plot_curves`."""
        return {name: table.copy() for name, table in self._tables.items()}

    @property
    def failures(self) -> pd.DataFrame:
        """A row for each run that raised. Such a contender takes no part in the verdict."""
        return self._failures.copy()

    @property
    def settings(self) -> dict[str, Any]:
        """Those of the task and the benchmark. "contenders" says what each name stood for."""
        return copy.deepcopy(self._settings)

    @property
    def bests(self) -> dict[str, Best]:
        return dict(self._bests)

    @property
    def legend(self) -> str:
        """Which way each metric is better."""
        names: dict[str, list[str]] = {}
        for name, best in self.bests.items():
            names.setdefault(direction(best), []).append(name)
        return " ".join(f"{way.capitalize()}: {', '.join(some)}." for way, some in names.items())

    def verdict(
        self,
        metric: str | None = None,
        *,
        higher_is_better: bool | None = None,
        level: float = 0.95,
    ) -> Verdict:
        """Who won, by `metric` or else by the sharpest judge that all contenders have."""
        failed = list(dict.fromkeys(self.failures["model"]))
        tables = [table[~table["model"].isin(failed)] for table in self._units]
        if failed and tables[-1].empty:
            raise InputError("Every contender failed in some run; see .failures.")
        judges = self.judges if metric is None else [[metric]]
        bests: dict[str, Best] = {**dict.fromkeys(COSTS, "lowest"), **self.bests}
        judged = decide(tables, judges, bests, higher_is_better, level, self.contests)
        return attrs.evolve(judged, sentence=judged.sentence + self._caveats)

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """For each model and `metric`, the `mean` and the `low` and `high` end of its interval."""
        require_share("level", level)
        keys, found = [*self.contests, "model"], []
        for metric in self.bests:
            for group, rows in finest_table(self._units, metric).groupby(keys, sort=False):
                found.append(
                    (*group, metric, rows[metric].mean(), *interval(rows, rows[metric], level))
                )
        return pd.DataFrame(found, columns=[*keys, "metric", "mean", "low", "high"])

    def fitted(self, name: str, run: int = 0, **case: Any) -> Any:
        """The model that a contender trained. On returns it is a `ReturnGenerator`.

        In a task of several cases, give the labels of one as keywords.
        """
        rows = self._runs
        for column, value in {"model": name, "run": run, **case}.items():
            require_choice("A label", column, ["model", "run", *self.labels])
            require_choice(column, value, rows[column].unique().tolist())
            rows = rows[rows[column] == value]
        if len(rows) > 1:
            raise InputError(f"Say which case, with the keywords {', '.join(self.labels)}.")
        if (model := self.generators[rows.index[0]]) is None:
            raise UnsupportedError(
                f"The model of {name} was not kept. That takes keep_models=True and, unless it "
                "runs with workers=1 and no store, a model that can be pickled and stored."
            )
        return model

    def to_latex(self, level: float = 0.95) -> str:
        """The table with intervals, for a document that need load no package."""
        caption = f"{self.title}: means, with {100 * level:g}% intervals. {self.legend}"
        flagged = ", ".join(replayers(self._runs))
        caption += (
            f" Flagged for replaying training rows: {flagged}." * bool(flagged) + self._caveats
        )
        return latex_table(self.table, self.intervals(level), caption)

    def write_page(self, out: PathLike, force: bool = False) -> Path:
        """Write a page to this folder or .html file, with its tables and pictures beside it."""
        return write_results(self, self.table, self.legend, out, force)["page"]

    @property
    def _caveats(self) -> str:
        failed, budget = (
            ", ".join(self._failures["model"].unique()),
            self._settings.get("parameters"),
        )
        sizes = self._runs.groupby("model", sort=False)["parameters"].max()
        over = ", ".join(f"{k} ({size:g})" for k, size in sizes.items() if budget and size > budget)
        notes = {"Failed, and left out": failed, f"Over the budget of {budget} parameters": over}
        return "".join(f" {note}: {names}." for note, names in notes.items() if names)

    @property
    def _units(self) -> list[pd.DataFrame]:
        """The tables for intervals, the finest first, in which a `run` is an independent unit."""
        if not (repeats := [label for label in self.labels if label not in self.contests]):
            return [self._periods, self._runs]
        return [by_repeat(self._runs.drop(columns="run"), self.contests, repeats)]


def by_repeat(runs: pd.DataFrame, contests: Any, repeats: list[str]) -> pd.DataFrame:
    """A case counts by the median of its runs, and a repeat by the mean of its cases."""
    cases = runs.groupby([*contests, *repeats, "model"], sort=False).median()
    means = cases.groupby([*contests, repeats[0], "model"], sort=False).mean()
    return means.reset_index().rename(columns={repeats[0]: "run"})

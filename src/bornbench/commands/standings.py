"""The result of `compare`."""

from pathlib import Path
from typing import Any

import pandas as pd

from bornbench.benchmarks.verdict import FLAG_COLUMNS

__all__ = ["Standings"]

_NESTED = ["on_bits", "on_returns", "history", "quantiles"]


class Standings(pd.DataFrame):
    """The table of `compare`, a row a model, which also holds the tidy tables behind it.

    `runs` has a row for each model and run, and `periods` the forest's error on each stretch of
    held-out days. `curves` is for `plot_curves`, and `quantiles` for `plot_qq`. `files` has the
    paths of the "page" and the "picture". A table derived from this one is a plain DataFrame.
    """

    _metadata = ["runs", "periods", "curves", "quantiles", "settings", "files"]  # noqa: RUF012

    runs: pd.DataFrame
    periods: pd.DataFrame
    curves: pd.DataFrame
    quantiles: pd.DataFrame
    settings: dict[str, Any]
    files: dict[str, Path]

    @property
    def legend(self) -> str:
        """How to read the table."""
        return (
            f"error is how often a forest confuses a model's {self.settings['judged_on']} with "
            "held-out ones: 0.5 is best and 0 is worst. data is real rows against real rows."
        )


def standings(cells: pd.DataFrame, settings: dict[str, Any]) -> Standings:
    """Gather the rows of `Trial`. Errors on bits compare only under one code, and among bits."""
    swept = cells["code"].nunique() > 1
    judged_on = "returns" if swept or cells["on_bits"].isna().any() else "bits"
    keys = ["code", "model"] if swept else ["model"]
    by_period = cells[f"on_{judged_on}"]
    runs = cells[[*keys, "run"]].assign(error=[errors.mean() for errors in by_period])
    runs = runs.join(cells.drop(columns=["code", "model", "run", *_NESTED]))

    results = Standings(
        runs.groupby(keys, sort=False, as_index=False).agg(
            parameters=("parameters", "max"),
            error=("error", "mean"),
            error_sd=("error", "std"),
            seconds=("seconds", "median"),  # The first run of each worker also loads code.
        )
    )
    labels = runs[[*keys, "run"]]
    errors = [pd.DataFrame({"period": range(len(e)), "error": e}) for e in by_period]
    results.runs = runs
    results.periods = _stacked(labels.join(runs[FLAG_COLUMNS]), errors)
    results.curves = _stacked(labels, cells["history"])
    results.quantiles = _stacked(labels, cells["quantiles"])
    results.settings = settings | {"judged_on": judged_on}
    return results


def _stacked(labels: pd.DataFrame, tables: Any) -> pd.DataFrame:
    """Each table under its row of labels."""
    present = {row: table for row, table in enumerate(tables) if table is not None}
    stacked = pd.concat(present).droplevel(1) if present else pd.DataFrame()
    return labels.join(stacked, how="inner").reset_index(drop=True)

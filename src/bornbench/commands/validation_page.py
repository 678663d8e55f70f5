"""The page of `bornbench train --report`."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bornbench.benchmarks.claims import Claim
from bornbench.benchmarks.html_page import Section, page_files, write_page
from bornbench.commands.validation import DRAWS, RUNS, TREES, Validation
from bornbench.core.files import PathLike
from bornbench.data.quotes import format_date
from bornbench.metrics.return_fidelity import qq, risk_report
from bornbench.metrics.risk import portfolio_returns
from bornbench.plots.curves import plot_qq
from bornbench.plots.style import GREY, axes, colour, dashes, panels, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TABLES = ("claims", "files", "gaps", "dropped", "dropped-returns", "holdout", "risk", "backtest")
_PICTURES = ("qq", "breaches")
_SERIES_DRAWN = 9
_LIMITS = (
    "Days are drawn independently of each other, so there is no volatility clustering, and risk "
    "over several days may be understated.",
    "No series' draw passes the smallest or the largest of its training values. A combination of "
    "series can be worse than any day on record.",
    "The stored model was trained again on all rows. The figures here are those of the same recipe "
    "without the held-out rows.",
)


def report_files(out: PathLike) -> list[Path]:
    """Every file that the report may write."""
    return page_files(out, _TABLES, _PICTURES)


def write_validation(result: Validation, out: PathLike, force: bool) -> Path:
    name, model = next(iter(result.candidates)), result.model
    claims = [
        Claim(
            f"{name} beats {other}.", "Its lead in the forest's error", lead, (low, high), above=0
        )
        for other, lead, low, high in result.leads.itertuples(index=False)
    ]
    risk = [] if model.kind == "bits" else [_risk(result, name), _backtest(result)]
    return write_page(
        out,
        f"Validation of a model of {', '.join(map(str, model.series))}",
        summary=result.sentences,
        claims=claims,
        sections=[_data(result), _holdout(result), *risk, Section("Limits", _LIMITS)],
        settings={
            "model": name,
            "kind": model.kind,
            "bits": model.generator.code.bits,
            "seed": result.seed,
            "fingerprint": model.fingerprint,
            "draws": DRAWS,
            "forests": f"{RUNS} of {TREES} trees",
        },
        force=force,
    )


def _data(result: Validation) -> Section:
    market = result.market
    files = [(file.name, *file.lines, _sha256(file.path)) for file in market.files]
    dropped = market.dropped.assign(date=market.dropped["date"].map(format_date))
    gaps = dropped.groupby("missing")["date"].agg(rows="size", first="first", last="last")
    tables = {
        "files": pd.DataFrame(files, columns=["file", "first_line", "last_line", "sha256"]),
        "gaps": gaps.reset_index(),
    }
    text = [
        *market.notes,
        f"The fingerprint of the series' names and returns is {result.model.fingerprint}. The "
        "stored model carries it too.",
        f"Rows dropped because a series has no value: {len(market.dropped):,}.",
    ]
    shown = {stem: table for stem, table in tables.items() if len(table)}
    return Section(
        "Data",
        text,
        tables=shown,
        data={"dropped": dropped, "dropped-returns": market.dropped_returns},
    )


def _sha256(path: Path | None) -> str | None:
    if path is None or not path.is_file():  # A pipe cannot be read twice.
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _holdout(result: Validation) -> Section:
    first, last = (format_date(result.held_out.index[k]) for k in (0, -1))
    text = [
        f"The held-out rows run from {first} to {last}. {result.legend}",
        "Markets change, so even the earlier rows differ from the later ones. A model that scores "
        "like data has learned all that its training rows could teach.",
    ]
    return Section("Holdout by date", text, tables={"holdout": result.results})


def _risk(result: Validation, name: str) -> Section:
    reports = {
        model: risk_report(rows, result.held_out, result.weights)
        for model, rows in result.draws.items()
    }
    table = reports[name].drop(columns="synthetic").rename(columns={"real": "held_out"})
    table = table.assign(**{model: report["synthetic"] for model, report in reports.items()})
    quantiles = qq(result.draws[name], result.held_out)
    series = result.model.series[:_SERIES_DRAWN]
    figure, places = panels(len(series), columns=2 if len(series) == 4 else 3)
    for one, ax in zip(series, places, strict=True):
        plot_qq(quantiles, one, ax)
    text = (
        "VaR and expected shortfall are losses over one day at 99%. A QQ plot sets the model's "
        "percentiles against those of the held-out rows, and the diagonal is perfect."
    )
    return Section("Risk figures", text, figures={"qq": figure}, tables={"risk": table})


def _backtest(result: Validation) -> Section:
    series = list(result.model.series)
    weights = portfolio_returns(pd.DataFrame(np.eye(len(series)), columns=series), result.weights)
    held = ", ".join(f"{name} {weight:.4g}" for name, weight in zip(series, weights, strict=True))
    text = [
        f"The portfolio's weights are {held}. Its VaR is fixed at the end of the training rows.",
        "A breach is a held-out day that loses more. p_rate below 0.05 says that there were too "
        "many or too few, and p_clusters below 0.05 that they came in runs. data is historical "
        "simulation.",
    ]
    figures, tables = {"breaches": _breaches(result)}, {"backtest": result.backtest}
    return Section("VaR backtest", text, figures=figures, tables=tables)


def _breaches(result: Validation) -> "Figure":
    figure, (place,) = panels(1, size=(9, 3.4))
    ax = axes(place, "held-out day", "portfolio's return")
    days = result.held_out
    ax.plot(days.index, portfolio_returns(days, result.weights), ".", color=GREY, markersize=3)
    strictest = result.backtest[result.backtest["level"] == 0.99]
    for k, (model, var) in enumerate(zip(strictest["model"], strictest["var"], strict=True)):
        ax.axhline(-var, color=colour(k), linestyle=dashes(k), linewidth=1, label=plain(model))
    ax.legend(title="99% VaR", frameon=False, fontsize="small", bbox_to_anchor=(1, 1), loc=2)
    return figure

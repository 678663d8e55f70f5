"""The page and the picture of `compare`."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from bornbench.benchmarks.claims import Claim
from bornbench.benchmarks.html_page import Section, beside, write_page
from bornbench.benchmarks.verdict import RISK_COLUMNS, verdict
from bornbench.commands.standings import Standings
from bornbench.contenders.machines import WEIGHT_SCALES
from bornbench.core.files import PathLike
from bornbench.plots.curves import plot_curves, plot_qq
from bornbench.plots.style import panels, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SERIES_DRAWN = 8
_RECONSTRUCTIONS = (
    "The default returns are those of the ECB's reference rates from 1999-01-04 to 2019-03-15.",
    "The uniform code cuts each series into bins of equal width, fitted on the training rows.",
    "The lattices of up to 12 qubits, which Coyle et al. show only in figures, are ours.",
    "The Born machine has no noise. Its gradients are exact where it has a table, and otherwise "
    "come from 250 model rows and 250 data rows a step.",
    f"rbm-biases tries the weight scales {WEIGHT_SCALES} and keeps the best on the training rows.",
    "RBMs train exactly by L-BFGS while their smaller layer has at most 12 units, and otherwise by "
    "Adam on persistent Gibbs chains. Coyle et al. used simulated quantum annealing.",
    "The number of steps, the held-out share and the forest's settings are ours.",
)


def write_comparison(results: Standings, out: PathLike, force: bool) -> dict[str, Path]:
    """Write the page, and return its path and that of the first picture."""
    judged = verdict(results)
    codes = results.settings["code"]
    stems = {code: "curves" if len(codes) == 1 else f"curves-{code}" for code in codes}
    keys = [name for name in ("code", "model") if name in results]
    measures = [*RISK_COLUMNS, "log_likelihood", "copied", "copied_by_chance", "shots"]
    sections = [
        Section("Results", results.legend, tables={"results": results}),
        Section(
            "Training curves and QQ plots",
            "bayes_error is the error of the best discriminator against the training rows; 0.5 is "
            "best. Past 12 bits each model shows its own loss, which for Gibbs chains only stands "
            "in for the likelihood. Bands span one standard deviation over the runs. A QQ plot "
            "sets a model's percentiles against those of the held-out returns, and the diagonal "
            "is perfect.",
            figures={stem: _picture(results, code) for code, stem in stems.items()},
            data={"curves": results.curves, "quantiles": results.quantiles},
        ),
        Section(
            "Risk, likelihood and cost",
            "Means over the runs, against the held-out rows. Each error is the worst over series, "
            "pairs and portfolios, at 99%; lower is better, and the row data shows what noise "
            "alone gives. The log-likelihood is in nats a row, and compares only under one code.",
            tables={"risk": results.runs.groupby(keys, sort=False)[measures].mean().reset_index()},
            data={"runs": results.runs, "periods": results.periods},
        ),
    ]
    page = write_page(
        out,
        f"Models of {', '.join(map(str, results.settings['series']))}",
        summary=judged.sentence.splitlines(),
        claims=[_claim(pair) for _, pair in judged.pairs.iterrows()],
        sections=sections,
        settings=results.settings,
        reconstructions=_RECONSTRUCTIONS,
        force=force,
    )
    return {"page": page, "picture": beside(out, f"{stems[codes[0]]}.png")}


def comparison_files(out: PathLike) -> list[Path]:
    """The files that the page writes under one code."""
    tables = ("claims", "results", "curves", "quantiles", "risk", "runs", "periods")
    return [beside(out, "curves.png"), *(beside(out, f"{stem}.csv") for stem in tables)]


def _claim(pair: "pd.Series[float]") -> Claim:
    under = f" under the code {pair['code']}" if "code" in pair else ""
    statement = f"{pair['model']} beats {pair['against']}{under}."
    interval = pair["low"], pair["high"]
    return Claim(statement, "Its lead in the forest's error", pair["difference"], interval, above=0)


def _picture(results: Standings, code: str) -> "Figure":
    models = pd.CategoricalDtype(results["model"].unique())
    curves, quantiles = (
        (table[table["code"] == code] if "code" in table else table).astype({"model": models})
        for table in (results.curves, results.quantiles)
    )
    followed = curves.dropna(subset="bayes_error") if "bayes_error" in curves else curves[:0]
    # Losses are on scales of their own, so each model without a common measure gets a panel.
    others = curves[~curves["model"].isin(followed["model"])].groupby("model", observed=True)
    drawn = [(followed, "bayes_error", "Training: 0.5 is best")] if len(followed) else []
    drawn += [(rows, "loss", f"Training of {name}") for name, rows in others]
    series = results.settings["series"][:_SERIES_DRAWN]
    count = len(drawn) + len(series)
    figure, axes = panels(count, columns=2 if count == 4 else 3)
    for (rows, y, title), ax in zip(drawn, axes, strict=False):
        plot_curves(rows, y, ax).set_title(plain(title))
    for name, ax in zip(series, axes[len(drawn) :], strict=True):
        plot_qq(quantiles, name, ax).set_title(plain(f"QQ plot of {name}"))
    return figure

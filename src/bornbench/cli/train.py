"""`bornbench train`."""

from pathlib import Path
from typing import Any

import click

import bornbench as bb
from bornbench.cli.data import Source, data_options
from bornbench.cli.output import Listed, force_option, json_option, seed_option, show


def _weights(parts: tuple[str, ...] | None) -> list[float] | dict[str, float] | None:
    if parts is None:
        return None
    names, _, numbers = zip(*(part.rpartition("=") for part in parts), strict=True)
    weights = [click.FLOAT.convert(number, None, None) for number in numbers]
    if any(names) and not (all(names) and len(set(names)) == len(names)):
        raise click.BadParameter("name every series once, or none.")
    return dict(zip(names, weights, strict=True)) if any(names) else weights


@click.command("train")
@data_options
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), required=True, help="The model's file."
)
@click.option(
    "--model",
    default="born",
    help="born is our best Born machine. Any model of compare works too, such as student-t-copula.",
)
@click.option("--bits", type=click.IntRange(min=1), default=3, help="Bits for each series.")
@click.option("--held-out", type=float, default=0.25, help="The share of latest days to judge on.")
@click.option(
    "--report",
    type=click.Path(path_type=Path),
    help="Write a page for model validation to this folder or .html file.",
)
@click.option(
    "--weights",
    type=Listed(),
    callback=lambda _context, _parameter, parts: _weights(parts),
    help="The portfolio of the VaR backtest, as 0.6,0.4 or gold=1,eurusd=-1. Equal by default.",
)
@force_option
@seed_option
@json_option
def command(source: Source, output: Path, as_json: bool, **options: Any) -> None:
    """Train a generator of synthetic returns, judge it beside classical baselines, and save it.

    FILES hold prices. Without any, --series names currency pairs, by default the paper's four.
    """
    from bornbench.data.fx import PAPER_PAIRS

    market = source.read(PAPER_PAIRS)
    result = bb.train_model(market, output, **options)
    saved = f"Saved the model, trained again on all rows, to {output}."
    page = [f"Saved the report to {result.page}."] if result.page else []
    show(
        result.results,
        [*market.notes, result.legend, *result.sentences, saved, *page],
        as_json,
        verdict=" ".join(result.sentences),
        output=output,
        page=result.page,
        fingerprint=result.model.fingerprint,
        **market.facts,
    )

"""`bornbench benchmark`."""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import bornbench as bb
from bornbench.cli.data import Source, data_options
from bornbench.cli.output import Listed, json_option, seed_option, show
from bornbench.cli.studies import device_option, study_options

if TYPE_CHECKING:
    from bornbench.benchmarks.task import Task
    from bornbench.data.market import Market

_COUNT = click.IntRange(min=1)
_MODELS = "born,born-mps,rbm,chow-liu,autoregressive"
_FORECASTERS = "born,dcc-t,scale-regression"  # Those with a likelihood, the sharpest judge.
_TASKS = {
    "bars-and-stripes": (3, 3),
    "parity": (8,),
    "cardinality": (8, 4),
    "gaussian-mixture": (8,),
    "markowitz": (),
    "returns": (),
    "forecast": (),
}


@click.command("benchmark")
@data_options
@click.option(
    "--models",
    "--contenders",
    type=Listed(),
    show_default=_MODELS,
    help="Built-in contenders. A wrong name gets the list of all.",
)
@click.option("--parameters", type=_COUNT, help="The most that each contender may have.")
@click.option("--trials", type=_COUNT, default=5, help="Tuning trials for each contender.")
@click.option("--runs", type=_COUNT, default=5, help="Runs, each with its own rows and seed.")
@click.option("--rows", type=_COUNT, show_default="1000", help="Training rows of a standard task.")
@click.option("--bits", type=_COUNT, show_default="4", help="Bits for each series of returns.")
@click.option("--code", type=Listed(), show_default="uniform", help="The encoding, as in compare.")
@click.option("--latex", is_flag=True, help="Print the table as LaTeX, with intervals.")
@seed_option
@device_option
@study_options("benchmark")
@json_option
def command(
    source: Source, out: Path, force: bool, as_json: bool, latex: bool, **options: Any
) -> None:
    """Train models on a task or on your files, and say who won.

    FILES hold rows of bits, or prices. In their place, name a task, with its size if you like:
    bars-and-stripes:3x3, parity:8, cardinality:8,4, gaussian-mixture:8, markowitz, returns
    or forecast. The last three also take FILES.
    """
    from bornbench.benchmarks.html_page import page_files, page_path
    from bornbench.benchmarks.results_page import FILES, PICTURES

    given = {k: value for k in ("rows", "bits", "code") if (value := options.pop(k)) is not None}
    task, notes = _task(source, given)
    source.protect(out, FILES)
    page_path(out, page_files(out, FILES, PICTURES), force)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\d+ of \d+ cells failed")  # They are told below.
        models = options.pop("models") or (_FORECASTERS if "fz0" in task.bests else _MODELS).split(
            ","
        )
        results = bb.benchmark(task, models, keep_models=False, **options)
    verdict, page = results.verdict(), results.write_page(out, force)
    if latex and not as_json:
        click.echo(results.to_latex(), nl=False)
    else:
        lines = [*notes, results.legend, f"Saved the page {page}."]
        facts: dict[str, Any] = {
            "winner": verdict.winner,
            "verdict": verdict.sentence,
            "flagged": verdict.flagged,
        }
        facts |= {"settings": results.settings, "page": page}
        show(results.table, lines, as_json, [verdict.sentence], **facts)
    if failed := [
        f"{k} failed: {why}" for k, why in results.failures[["model", "failure"]].to_numpy()
    ]:
        raise click.ClickException(" ".join(dict.fromkeys(failed)))


def _task(source: Source, given: dict[str, Any]) -> tuple["Task", list[str]]:
    first, *others = source.files or [Path()]
    name, _, size = str(first).replace("_", "-").partition(":")
    if name in _TASKS and not first.is_file():
        source = source._replace(files=tuple(others))
    elif source.files and (others or first.suffix or first.expanduser().exists()):
        name, size = "returns", ""
    else:
        raise click.UsageError(f"Give files that exist, or one of the tasks {', '.join(_TASKS)}.")
    numbers = [int(part) if part.isdecimal() else 0 for part in re.split("[x,]", size) if size]
    if not all(numbers) or len(numbers) not in (0, len(_TASKS[name])):
        example = ",".join(map(str, _TASKS[name]))
        raise click.UsageError(f"Write the task as {name}{':' * bool(example)}{example}.")
    if wrong := given.keys() - (
        {"bits", "code"} if name == "returns" else {"rows"} if name != "forecast" else set()
    ):
        raise click.UsageError(f"--{min(wrong)} does not apply to {name}.")
    if name == "returns":
        return _of_files(source, given)
    if name == "forecast":
        market = _market(source)
        return bb.tasks.forecast(market.returns), market.notes
    if name == "markowitz":
        prices = source.read().all_prices if source.files else bb.sp500_prices(source.series)
        days = {k: source.options[k] for k in ("start", "end", "jumps")}
        return bb.tasks.markowitz(prices, **days, **given), []
    if source.files or any(source.options[k] for k in ("series", "start", "end")):
        raise click.UsageError(f"{name} takes no files, series or dates.")
    return getattr(bb.tasks, name.replace("-", "_"))(*numbers or _TASKS[name], **given), []


def _of_files(source: Source, given: dict[str, Any]) -> tuple["Task", list[str]]:
    market = _market(source)
    if market.kind == "bits" and given:
        raise click.UsageError(f"--{min(given)} is for returns, and the files hold bits.")
    if market.kind == "bits":
        return bb.tasks.bits(market.returns.to_numpy()), market.notes
    return bb.tasks.returns(market.returns, **given), market.notes


def _market(source: Source) -> "Market":
    """No prices are written in zeros and ones alone, so bits need no --kind."""
    if not source.files or source.options["kind"] != "prices":
        return source.read(("EURUSD", "GBPUSD"))
    errors = {}
    for kind in "bits", "prices":
        try:
            return source._replace(options=source.options | {"kind": kind}).read()
        except bb.InputError as error:
            errors[str(error)] = f"Read as {kind}: {error}"
    raise bb.InputError(" ".join(errors.values() if len(errors) > 1 else errors))

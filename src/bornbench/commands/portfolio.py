"""`portfolio`, and `few_samples`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bornbench.benchmarks import tasks
from bornbench.benchmarks.benchmark import crossed, named
from bornbench.benchmarks.claims import claim_table
from bornbench.benchmarks.html_page import Section, page_files, page_path, write_page
from bornbench.benchmarks.task import Task
from bornbench.commands import portfolio_page as page
from bornbench.commands.portfolio_results import PortfolioResults, summarise
from bornbench.contenders.contender import Contender
from bornbench.contenders.presets import RBM_STEPS, alcazar_born, alcazar_rbm
from bornbench.contenders.registry import ContenderLike, listed
from bornbench.core.errors import require_count
from bornbench.core.files import PathLike
from bornbench.data.frames import Tabular

__all__ = ["few_samples", "portfolio"]

YARDSTICKS = ("uniform", "uniform-cardinality")
MODELS = ("born", "rbm", *YARDSTICKS, "born-cardinality")
ALL = (*MODELS, "independent-given-count", "independent-bits", "chow-liu", "autoregressive")


def portfolio(
    prices: Tabular | None = None,
    contenders: Mapping[str, ContenderLike] | None = None,
    *,
    models: str | Sequence[str] = MODELS,
    sizes: Sequence[int] | None = None,
    levels: Sequence[float] | None = None,
    universes: int = 5,
    repeats: int = 11,
    start: str | None = None,
    end: str | None = None,
    jumps: str = "refuse",
    optimizer: str = "lbfgs",
    ansatz: str = "ion-trap",
    training: str = "pcd",
    sweeps: int = 1,
    steps: int = RBM_STEPS,
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    device: str = "cpu",
    workers: int | None = None,
    store: PathLike | None = None,
    scheduler: Any = None,
) -> PortfolioResults:
    """Train each model on Markowitz targets, and summarise its KL divergence as Alcazar et al. do.

    The result is a DataFrame with a row for each number of `assets` and each `model`. A lower `kl`
    is better. Its `.verdicts` say who won, and `.instances` and `.runs` hold the details.

    `prices` are by default `sp500_prices()`, and `start` and `end` choose their days. `jumps`
    is as in `log_returns`. An instance
    is one of `universes` random sets of stocks, of one of the `sizes`, at one of the return
    `levels`. `contenders` maps names to your own functions of (target, seed), which join the
    built-in `models`. `optimizer` and `ansatz` go to `portfolio_born`, and `training`, `sweeps`
    and `steps` to `portfolio_rbm`. With `out`, a page is written to that folder, and only with
    `force` over files that are not an earlier page's. The last three options
    are those of `study`.
    """
    born, rbm = alcazar_born(optimizer, ansatz), alcazar_rbm(training, sweeps, steps)
    field = _field(models, contenders, born, rbm)
    days: dict[str, Any] = {"start": start, "end": end, "jumps": jumps}
    task = tasks.markowitz(
        prices, sizes=sizes, levels=levels, universes=universes, seed=seed, **days
    )
    if out is not None:
        page_path(out, page_files(out, page.FILES), force)
    settings = {"optimizer": optimizer, "ansatz": ansatz, "training": training}
    settings |= {"sweeps": sweeps, "steps": steps}  # type: ignore[dict-item]
    where = {"device": device, "workers": workers, "store": store, "scheduler": scheduler}
    results = summarised(task, field, repeats, seed, settings, **where)
    if out is not None:
        results.files = {"page": _write(out, task, results, list(field), force)}
    return results


def few_samples(
    prices: Tabular | None = None,
    contenders: Mapping[str, ContenderLike] | None = None,
    *,
    models: str | Sequence[str] = ("born", "rbm", "uniform-cardinality"),
    rows: Sequence[int] = (10, 30, 100, 300, 1000),
    queries: int = 1000,
    sizes: Sequence[int] = (10,),
    levels: Sequence[float] | None = None,
    universes: int = 5,
    repeats: int = 3,
    jumps: str = "refuse",
    seed: int = 0,
    workers: int | None = None,
    store: PathLike | None = None,
    scheduler: Any = None,
) -> PortfolioResults:
    """Run `portfolio` on training sets of a few `rows` drawn from each target.

    `kl` is still against the whole target. `exploration`, `fidelity`, `rate` and `coverage` are
    those of `generalisation` on `queries` draws, averaged over the instances.
    """
    field = _field(models, contenders, alcazar_born(), alcazar_rbm())
    options: dict[str, Any] = {"rows": rows, "queries": queries, "jumps": jumps, "seed": seed}
    task = tasks.markowitz(prices, sizes=sizes, levels=levels, universes=universes, **options)
    return summarised(
        task, field, repeats, seed, {}, workers=workers, store=store, scheduler=scheduler
    )


def summarised(
    task: Task, field: Mapping[str, Contender], repeats: int, seed: int, settings: Any, **where: Any
) -> PortfolioResults:
    require_count("repeats", repeats)
    results, failure = crossed(task, field, repeats, seed, settings=settings, **where)
    if failure:
        failure.results = summarise(results)
        raise failure
    return summarise(results)


def _field(
    models: str | Sequence[str],
    contenders: Mapping[str, ContenderLike] | None,
    born: Contender,
    rbm: Contender,
) -> dict[str, Contender]:
    aliases = {"born": born, "rbm": rbm}
    return named({name: aliases.get(name, name) for name in listed(models, ALL)}) | named(
        contenders or {}
    )


def _write(
    out: PathLike, task: Task, results: PortfolioResults, models: list[str], force: bool
) -> Path:
    sections = [page.results_section("Results", results.verdicts, results, models)]
    if trained := [model for model in models[1:] if model not in YARDSTICKS]:
        text = "A point is an instance's median over the repeats, and a square the median of those."
        figures = {"wins": page.wins_figure(results, models[0], trained)}
        sections.append(Section("Instance by instance", text, figures))
    return write_page(
        out,
        "The portfolio benchmark",
        summary=results.notes,
        claims=claim_table(results.claims),
        sections=[*sections, page.example_section("One instance", task)],
        settings=results.settings,
        reconstructions=page.RECONSTRUCTIONS,
        force=force,
    )

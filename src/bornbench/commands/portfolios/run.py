"""`portfolio`, and `few_samples`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bornbench.benchmarks.html_page import Section, page_path, write_page
from bornbench.commands.portfolios import page
from bornbench.commands.portfolios.benchmark import (
    MODELS,
    YARDSTICKS,
    Benchmark,
    draw_benchmark,
    entered,
)
from bornbench.commands.portfolios.statistics import PortfolioResults, summarise
from bornbench.contenders.alcazar import (
    ANSATZES,
    OPTIMIZERS,
    RBM_STEPS,
    TRAININGS,
    portfolio_born,
    portfolio_rbm,
)
from bornbench.contenders.contenders import Contender
from bornbench.core.bits import require_sample_size
from bornbench.core.errors import require_choice, require_count
from bornbench.core.files import PathLike
from bornbench.data.frames import Tabular
from bornbench.metrics.generalisation import Generalisation
from bornbench.portfolios.universes import distinct

__all__ = ["few_samples", "portfolio"]


def portfolio(
    prices: Tabular | None = None,
    contenders: Mapping[str, Contender] | None = None,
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
    require_choice("optimizer", optimizer, OPTIMIZERS)
    require_choice("ansatz", ansatz, ANSATZES)
    require_choice("training", training, TRAININGS)
    require_count("sweeps", sweeps)
    require_count("steps", steps)
    born = partial(portfolio_born, optimizer=optimizer, ansatz=ansatz)
    rbm = partial(portfolio_rbm, training=training, sweeps=sweeps, steps=steps)
    field = entered(models, contenders, born, rbm)
    benchmark = draw_benchmark(prices, sizes, levels, universes, repeats, seed, start, end, jumps)
    if out is not None:
        page_path(out, page.page_files(out), force)

    runs = benchmark.run(field, workers=workers, store=store, scheduler=scheduler)
    results = summarise(runs, benchmark.settings | born.keywords | rbm.keywords)
    if out is not None:
        results.files = {"page": _write(out, benchmark, results, list(field), force)}
    return results


def few_samples(
    prices: Tabular | None = None,
    contenders: Mapping[str, Contender] | None = None,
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
    require_count("queries", queries)
    for count in (counts := distinct("rows", rows)):
        require_count("rows", count)
    field = entered(models, contenders, portfolio_born, portfolio_rbm)
    benchmark = draw_benchmark(prices, sizes, levels, universes, repeats, seed, jumps=jumps)
    require_sample_size(max(queries, *counts), max(benchmark.universes))
    variants = [{"rows": count, "queries": queries} for count in counts]
    runs = benchmark.run(field, variants, workers=workers, store=store, scheduler=scheduler)
    settings = benchmark.settings | {"rows": counts, "queries": queries}
    return summarise(runs.drop(columns="queries"), settings, *Generalisation._fields)


def _write(
    out: PathLike, benchmark: Benchmark, results: PortfolioResults, models: list[str], force: bool
) -> Path:
    sections = [page.results_section("Results", results, models)]
    if trained := [model for model in models[1:] if model not in YARDSTICKS]:
        text = "A point is an instance's median over the repeats, and a square the median of those."
        figures = {"wins": page.wins_figure(results, models[0], trained)}
        sections.append(Section("Instance by instance", text, figures))
    return write_page(
        out,
        "The portfolio benchmark",
        summary=results.notes,
        claims=results.claims,
        sections=[*sections, page.example_section("One instance", benchmark)],
        settings=results.settings,
        reconstructions=page.RECONSTRUCTIONS,
        force=force,
    )

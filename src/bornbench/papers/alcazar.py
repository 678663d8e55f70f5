"""Figures 2 to 4 of Alcazar et al., and their claims."""

from typing import Any

import pandas as pd

from bornbench.benchmarks import tasks
from bornbench.benchmarks.benchmark import named
from bornbench.benchmarks.claims import Claim
from bornbench.benchmarks.html_page import Section, write_page
from bornbench.commands import portfolio_page as page
from bornbench.commands.portfolio import YARDSTICKS, summarised
from bornbench.commands.portfolio_results import (
    by_model,
    main_claims,
    mean_claim,
    nearly_all_claim,
    share_claim,
)
from bornbench.contenders.presets import RBM_STEPS, alcazar_born, alcazar_rbm
from bornbench.core.files import PathLike

_LONG_CHAINS = {"rbm-10": 10, "rbm-100": 100}
_QUICK: dict[str, Any] = {"levels": (0.0015, 0.0025), "universes": 2}
_NEAR_UNIFORM = 0.8
_MODELS = (
    "born trains by CMA-ES, and born-lbfgs by L-BFGS. rbm trains by PCD with K = 1, and rbm-10 and "
    "rbm-100 with K = 10 and 100. The claims on parity and on uniform-cardinality are ours."
)


def reproduce_alcazar(
    out: PathLike, *, quick: bool, seed: int, force: bool = False, **where: Any
) -> list[Claim]:
    """Write the page to `out`. `where` goes to `study`."""
    task = tasks.markowitz(seed=seed, **(_QUICK if quick else {}))
    steps, repeats = (RBM_STEPS // 8, 1) if quick else (RBM_STEPS, 11)
    field = {"born": alcazar_born("cma-es"), "rbm": alcazar_rbm(steps=steps), **named(YARDSTICKS)}
    field |= {name: alcazar_rbm(sweeps=k, steps=steps) for name, k in _LONG_CHAINS.items()}
    field["born-lbfgs"] = alcazar_born()
    results = summarised(task, field, repeats, seed, {"steps": steps, "quick": quick}, **where)
    # The paper's claims were chosen beforehand, so each has an interval of its own.
    claims = [*main_claims(results.instances, together=False), *_further_claims(results.instances)]
    longer = {
        "scaling-k": page.scaling_figure(results, ["born", "born-lbfgs", "rbm", *_LONG_CHAINS]),
        "wins-k": page.wins_figure(results, "born", list(_LONG_CHAINS)),
    }
    wins = {"wins": page.wins_figure(results, "born", ["rbm"])}
    sections = [
        page.example_section("Figure 2: from frontiers to a target", task),
        page.results_section("Figure 3a: scaling", (), results, ["born", "rbm", *YARDSTICKS]),
        Section("Figure 3b to e: instance by instance", "born wins below the diagonal.", wins),
        Section("Figure 4: longer Gibbs chains", figures=longer),
    ]
    warning = ["This is a quick run, too short for its verdicts to count."] if quick else []
    write_page(
        out,
        "Alcazar et al., Classical versus Quantum Models in Machine Learning",
        summary=[*warning, _MODELS, *results.notes],
        claims=claims,
        sections=sections,
        settings=results.settings,
        reconstructions=page.RECONSTRUCTIONS,
        force=force,
    )
    return claims


def _further_claims(instances: pd.DataFrame) -> list[Claim]:
    smallest, largest = (instances["assets"] == instances["assets"].agg(f) for f in ("min", "max"))
    small, large = by_model(instances[smallest]), by_model(instances[largest])
    claims = [nearly_all_claim(instances[smallest])]
    for rbm in _LONG_CHAINS:
        statement = f"At the smallest size, {rbm} beats born on most instances."
        measure = f"The share won, of {len(small)} instances"
        claims.append(share_claim(statement, measure, small[rbm] < small["born"], above=0.5))
        claims.append(nearly_all_claim(instances[~smallest], rbm))
    limit = mean_claim(
        "At the largest size, rbm is little better than uniform.",
        "Its mean KL as a share of uniform's",
        large["rbm"] / large["uniform"],
        above=_NEAR_UNIFORM,
    )
    return [*claims, limit]

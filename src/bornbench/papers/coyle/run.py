"""The reproduction from start to end."""

from typing import Any

import pandas as pd

from bornbench.benchmarks.claims import Claim
from bornbench.core.files import PathLike
from bornbench.data.fx import fx_prices
from bornbench.data.returns import log_returns
from bornbench.papers.coyle import plan
from bornbench.papers.coyle.claims import claims_of
from bornbench.papers.coyle.page import write_coyle
from bornbench.papers.coyle.trials import CANDIDATES, Trials
from bornbench.studies.study import study


def reproduce_coyle(
    out: PathLike, *, quick: bool, seed: int, force: bool = False, **where: Any
) -> list[Claim]:
    """Tune the RBMs, train everything and write the page. `where` goes to `study`."""
    effort, prices = plan.QUICK if quick else plan.FULL, fx_prices()
    trials = Trials(log_returns(prices), effort, seed)
    candidates = [
        {"problem": problem, "model": model, "tuned": tuned, "run": run}
        for problem, model in plan.entries()
        if isinstance(model, plan.Rbm)
        for tuned in CANDIDATES[model.train]
        for run in range(effort.pilots)
    ]
    pilots = _named(study(trials.pilot, candidates, **where))
    means = pilots.groupby(["problem", "model", "tuned"])["error"].mean()
    best = means.unstack().idxmax(axis="columns").to_dict()
    grid = [
        {
            "problem": problem,
            "model": model,
            "tuned": best.get((str(problem), str(model))),
            "run": run,
        }
        for problem, model in plan.entries()
        for run in range(effort.runs)
    ]
    problems = {"problem": [plan.LARGEST, *plan.SIMULATED], "run": range(effort.runs)}
    halves = study(trials.halves, problems, **where).assign(model="real rows")
    cells = _named(pd.concat([study(trials.run, grid, **where), halves], ignore_index=True))
    claims = claims_of(cells)
    write_coyle(out, claims, prices, cells, pilots, effort, seed, force)
    return claims


def _named(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(problem=table["problem"].map(str), model=table["model"].map(str))

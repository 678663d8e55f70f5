"""The reproduction from start to end."""

from typing import Any

import pandas as pd

from bornbench.benchmarks.benchmark import crossed
from bornbench.benchmarks.claims import Claim
from bornbench.benchmarks.results import Results
from bornbench.contenders.baselines import RealRows
from bornbench.contenders.contender import Contender
from bornbench.core.files import PathLike
from bornbench.core.keys import root_key, seed_for
from bornbench.data.fx import fx_prices
from bornbench.data.returns import log_returns
from bornbench.papers.coyle import plan
from bornbench.papers.coyle.claims import claims_of
from bornbench.papers.coyle.page import write_coyle
from bornbench.papers.coyle.trials import CANDIDATES, contender_of, task_of


def reproduce_coyle(
    out: PathLike, *, quick: bool, seed: int, force: bool = False, **where: Any
) -> list[Claim]:
    """Tune the RBMs, train everything and write the page. `where` goes to `study`."""
    effort, prices = plan.QUICK if quick else plan.FULL, fx_prices()
    parts = [_problem(prices, k, effort, seed, where) for k in (plan.LARGEST, *plan.SIMULATED)]
    tables = {
        name: pd.concat([part[name] for part in parts if name in part], ignore_index=True)
        for name in ("runs", "curve", "quantiles", "pilots")
    }
    claims = claims_of(tables["runs"], tables["curve"])
    write_coyle(out, claims, prices, tables, effort, seed, force)
    return claims


def _problem(
    prices: pd.DataFrame, problem: plan.Problem, effort: plan.Effort, seed: int, where: Any
) -> dict[str, pd.DataFrame]:
    """Pilots on seeds of their own choose each RBM's setting, and then all the recipes run."""

    def run(field: dict[str, Contender], pilot: bool) -> Results:
        task = task_of(log_returns(prices), problem, effort, pilot)
        runs, own = (
            (effort.pilots, seed_for(root_key(seed), "pilot")) if pilot else (effort.runs, seed)
        )
        results, failure = crossed(task, field, runs, own, **where)
        if failure:
            raise failure
        return results

    recipes = [recipe for each, recipe in plan.entries() if each == problem]
    rbms = [recipe for recipe in recipes if isinstance(recipe, plan.Rbm)]
    tried = {
        f"{k}: {value}": contender_of(k, effort, value, True)
        for k in rbms
        for value in CANDIDATES[k.train]
    }
    pilots = run(tried, pilot=True).runs[["model", "run", "error"]]
    pilots[["model", "tuned"]] = pilots["model"].str.rsplit(": ", n=1, expand=True)
    pilots = pilots.astype({"tuned": float})
    best = pilots.groupby(["model", "tuned"])["error"].mean().unstack().idxmax(axis="columns")
    field = {str(k): contender_of(k, effort, best.get(str(k), 0)) for k in recipes}
    results = run(field | {"real rows": RealRows()}, pilot=False)
    runs = results.runs.assign(tuned=results.runs["model"].map(best))
    tables = {"runs": runs, "pilots": pilots, **results.tables}
    return {name: table.assign(problem=str(problem)) for name, table in tables.items()}

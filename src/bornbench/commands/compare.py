"""Born machines against classical models, on held-out returns."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from bornbench.benchmarks.html_page import page_path
from bornbench.benchmarks.verdict import REFERENCE
from bornbench.commands.compare_page import comparison_files, write_comparison
from bornbench.commands.standings import Standings, standings
from bornbench.commands.trial import CODES, Trial
from bornbench.contenders.catalogue import built_in
from bornbench.contenders.contenders import Contender, require_contenders
from bornbench.contenders.machines import paper_machine
from bornbench.core.errors import InputError, TooLargeError, require_choice, require_count
from bornbench.core.files import PathLike
from bornbench.core.keys import root_key
from bornbench.data.frames import Tabular, as_frame, checked_returns, real_returns
from bornbench.data.fx import fx_prices
from bornbench.data.returns import log_returns
from bornbench.studies.study import study

__all__ = ["compare"]

MAX_BITS = 256
FEWEST_HELD_OUT = 10


def compare(
    returns: Tabular | None = None,
    contenders: Mapping[str, Contender] | None = None,
    *,
    models: str | Sequence[str] = ("born", "rbm-biases", "rbm"),
    series: str | Sequence[str] | None = None,
    bits: int = 4,
    layers: int = 2,
    steps: int = 300,
    runs: int = 5,
    trees: int | None = None,
    code: str | Sequence[str] = "uniform",
    split: str = "random",
    held_out: float = 0.25,
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    workers: int | None = None,
    store: PathLike | None = None,
    scheduler: Any = None,
) -> Standings:
    """Train each model `runs` times, and see how often a forest mistakes its rows for real ones.

    The result is a DataFrame with a row a model, whose `error` is 0.5 at best and 0 at worst.
    `verdict` of it says who won, and its `.runs` has the risk metrics of every run.

    `returns` are by default those of EURUSD and GBPUSD, or of the currency pairs in `series`.
    `contenders` maps names to your own functions of (data, seed), which join the built-in
    `models`. `models` and `code` take a name, several names or "all". `split` is "random" or
    "date". `trees` is 300 up to 28 bits in all, and 1,000 above. With `out`, a page and a picture
    are written to that folder, and only with `force` over files that are not an earlier page's. The
    last three options are those of `study`.
    """
    for name, count in {"bits": bits, "layers": layers, "steps": steps, "runs": runs}.items():
        require_count(name, count)
    entered = _entered(_names("models", models, built_in()), contenders, layers, steps)
    codes = _names("code", code, CODES)
    frame = _chosen_returns(returns, series)
    if trees is None:  # Within 0.005 of the paper's 1,000 trees; docs/losses.md has the figures.
        trees = 300 if frame.shape[1] * bits <= 28 else 1000
    trial = Trial(frame, entered, bits, trees, split, held_out, root_key(seed))
    _refuse_early(trial, layers if "born" in entered.keys() - (contenders or {}) else 1)
    if out is not None:
        page_path(out, comparison_files(out), force)

    grid = {"code": codes, "run": range(runs), "model": [*entered, REFERENCE]}
    cells = study(trial, grid, workers=workers, store=store, scheduler=scheduler)
    settings = {"series": list(frame.columns), "days": len(frame), "bits": bits, "code": codes}
    settings |= {"layers": layers, "steps": steps, "runs": runs, "trees": trees}
    results = standings(cells, settings | {"split": split, "held_out": held_out, "seed": seed})
    results.files = {} if out is None else write_comparison(results, out, force)
    return results


def _names(option: str, given: str | Sequence[str], known: Collection[Any]) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        require_choice(option, name, [*known, "all"])
    return list(known if "all" in names else dict.fromkeys(names))


def _entered(
    models: list[str], contenders: Mapping[str, Contender] | None, layers: int, steps: int
) -> dict[str, Contender]:
    own = {} if contenders is None else contenders
    require_contenders(own)
    if REFERENCE in own:
        raise InputError(f"The name {REFERENCE!r} is that of the real rows; rename the contender.")
    if not (models or own):
        raise InputError("There is nothing to compare. Give models or contenders.")
    ours = built_in(layers, steps)
    return {**{name: ours[name] for name in models}, **own}


def _chosen_returns(returns: Tabular | None, series: str | Sequence[str] | None) -> pd.DataFrame:
    if returns is None:
        return checked_returns(log_returns(fx_prices(series or ("EURUSD", "GBPUSD"))))
    if series is not None:
        frame = as_frame(returns, "returns")
        returns = frame[_names("series", series, frame.columns)]
    return real_returns(returns)


def _refuse_early(trial: Trial, layers: int) -> None:
    """Raise once, and before any training, what every run would raise."""
    require_count("trees", trial.trees)
    width = trial.returns.shape[1] * trial.bits
    if width > MAX_BITS:
        raise TooLargeError(
            f"{trial.returns.shape[1]} series at {trial.bits} bits make {width} bits; the limit "
            f"is {MAX_BITS}. Choose fewer series or bits."
        )
    if (rows := len(trial.data("uniform", 0)[1])) < FEWEST_HELD_OUT:
        raise InputError(
            f"Too few rows: {len(trial.returns)} leave {rows} to judge on, and the forest needs "
            f"{FEWEST_HELD_OUT}. Give a longer history."
        )
    paper_machine(width, layers)

"""One call for each paper."""

from typing import Any

import pandas as pd

from bornbench.benchmarks.claims import claim_table
from bornbench.benchmarks.html_page import beside, page_path
from bornbench.core.errors import require_choice, require_count
from bornbench.core.files import PathLike
from bornbench.papers.alcazar import reproduce_alcazar
from bornbench.papers.coyle.run import reproduce_coyle

__all__ = ["reproduce"]

_PAPERS: dict[str, Any] = {"coyle": reproduce_coyle, "alcazar": reproduce_alcazar}


def reproduce(
    paper: str,
    *,
    out: PathLike | None = None,
    force: bool = False,
    quick: bool = False,
    seed: int = 0,
    workers: int | None = None,
    store: PathLike | None = None,
    scheduler: Any = None,
) -> pd.DataFrame:
    """Rerun the paper "coyle" or "alcazar", write its page, and return its claims with verdicts.

    `out` is bornbench-reproduce/<paper> by default, and `.attrs["page"]` is the page's path.
    Finished runs go to `store`, by default the folder cells beside the page, so that a second
    call continues. `quick` draws every figure from short runs, whose verdicts do not count. Only
    `force` replaces files that are not an earlier page's.
    """
    require_choice("paper", paper, _PAPERS)
    require_count("seed", seed, 0)
    out = f"bornbench-reproduce/{paper}" if out is None else out
    page, store = page_path(out, force=force), beside(out, "cells") if store is None else store
    where = {"workers": workers, "store": store, "scheduler": scheduler}
    claims = claim_table(_PAPERS[paper](out, force=force, quick=quick, seed=seed, **where))
    claims.attrs["page"] = str(page)
    return claims

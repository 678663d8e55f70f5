"""Training every contender on every instance."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from bornbench.contenders.alcazar import ones_counts, uniform, uniform_cardinality
from bornbench.contenders.baselines import autoregressive, chow_liu, independent_bits
from bornbench.contenders.contenders import (
    Contender,
    draw_rows,
    exact_table,
    require_contenders,
    train,
)
from bornbench.core.distributions import Samples, Table, draw
from bornbench.core.errors import InputError, require_choice, require_count
from bornbench.core.keys import Key, branch, root_key
from bornbench.data.frames import Tabular
from bornbench.data.quotes import format_date
from bornbench.data.sp500 import sp500_prices
from bornbench.losses.distance import distance
from bornbench.losses.kl import Kl
from bornbench.metrics.generalisation import generalisation
from bornbench.portfolios.markowitz import markowitz_target
from bornbench.portfolios.universes import checked_levels, checked_sizes, draw_universes, stock_pool
from bornbench.studies.study import study

MODELS = ("born", "rbm", "uniform", "uniform-cardinality")
YARDSTICKS: dict[str, Contender] = {"uniform": uniform, "uniform-cardinality": uniform_cardinality}
_BASELINES: dict[str, Contender] = {
    "independent-bits": independent_bits,
    "chow-liu": chow_liu,
    "autoregressive": autoregressive,
}
# A model with no table is judged on this many rows for each string, which adds about 0.005 nats
# to the KL of the uniform law, and less to that of a better one.
_ROWS_A_STRING = 100
_FEWEST_ROWS, _MOST_ROWS = 20_000, 20_000_000


@attrs.frozen(eq=False)
class Benchmark:
    """The returns of each size's universes, and how they came to be chosen."""

    universes: dict[int, list[pd.DataFrame]]
    levels: tuple[float, ...]
    repeats: int
    key: Key
    settings: dict[str, Any]

    def target(self, assets: int, universe: int, level: float) -> Table:
        return markowitz_target(self.universes[assets][universe], assets // 2, level)

    def run(
        self,
        contenders: Mapping[str, Contender],
        variants: Sequence[Mapping[str, int]] = ({},),
        **where: Any,
    ) -> pd.DataFrame:
        """A row for each instance, variant, model and repeat. `where` goes to `study`."""
        grid = [
            {"assets": assets, "universe": universe, "level": level, **variant, "model": model}
            for assets, universes in self.universes.items()
            for universe in range(len(universes))
            for level in self.levels
            for variant in variants
            for model in contenders
        ]
        return study(functools.partial(_repeats, self, contenders), grid, **where)


def draw_benchmark(
    prices: Tabular | None,
    sizes: Sequence[int] | None,
    levels: Sequence[float] | None,
    universes: int,
    repeats: int,
    seed: int,
    start: str | None = None,
    end: str | None = None,
    jumps: str = "refuse",
) -> Benchmark:
    require_count("repeats", repeats)
    key = root_key(seed)
    pool = stock_pool(sp500_prices() if prices is None else prices, start, end, jumps)
    sizes, levels = checked_sizes(sizes, pool), checked_levels(levels, pool)
    drawn = {
        size: draw_universes(pool.returns, size, levels, universes, branch(key, f"stocks {size}"))
        for size in sizes
    }
    days = pool.returns.index
    settings = {
        "stocks": pool.returns.shape[1],
        "left_out": list(pool.left_out),
        "days_skipped": pool.days_skipped,
        "returns": len(days),
        "first_return": format_date(days[0]),
        "last_return": format_date(days[-1]),
        "sizes": list(sizes),
        "universes": [len(found) for found in drawn.values()],
        "levels": list(levels),
        "repeats": int(repeats),
        "seed": int(seed),
    }
    return Benchmark(drawn, levels, repeats, key, settings)


def entered(
    models: str | Sequence[str],
    contenders: Mapping[str, Contender] | None,
    born: Contender,
    rbm: Contender,
) -> dict[str, Contender]:
    """The built-in models that are named, and then the user's own."""
    ours = {"born": born, "rbm": rbm, **YARDSTICKS, **_BASELINES}
    names, own = [models] if isinstance(models, str) else models, contenders or {}
    require_contenders(own)
    for name in names:
        require_choice("models", name, [*ours, "all"])
    if not (names or own):
        raise InputError("There is nothing to compare. Give models or contenders.")
    return {**{name: ours[name] for name in (ours if "all" in names else names)}, **own}


def _repeats(
    benchmark: Benchmark,
    contenders: Mapping[str, Contender],
    assets: int,
    universe: int,
    level: float,
    model: str,
    rows: int | None = None,
    queries: int = 0,
) -> list[dict[str, float]]:
    """With `rows`, a contender sees only so many draws from the target, the same for each."""
    target, results = benchmark.target(assets, universe, level), []
    for repeat in range(benchmark.repeats):
        key = branch(benchmark.key, f"{assets} {universe} {level} {repeat}")
        # Other libraries take seeds of 31 bits at most.
        seed, judge_seed = (branch(key, use) % 2**31 for use in ("train", "judge"))
        data = target if rows is None else draw(target, rows, branch(key, "rows"))
        trained = train(contenders[model], data, seed)
        law = _law(trained.model, assets, judge_seed)
        row = {"repeat": repeat, "parameters": trained.parameters, **_scores(law, target)}
        if rows is not None:
            row |= generalisation(law.sample(queries, seed=judge_seed), data, target)._asdict()
        results.append(row | {"seconds": trained.seconds})
    return results


def _law(model: Any, n_bits: int, seed: int) -> Table:
    if (table := exact_table(model)) is not None:
        return table
    count = min(max(_ROWS_A_STRING << n_bits, _FEWEST_ROWS), _MOST_ROWS)
    drawn = draw_rows(model, count, seed, n_bits)
    if not isinstance(drawn, Samples) or drawn.n_bits != n_bits:
        raise InputError(f"The contender's .sample must give rows of {n_bits} bits, one an asset.")
    return drawn.table()


def _scores(law: Table, target: Table) -> dict[str, float]:
    right_parity = ones_counts(law.n_bits) % 2 == law.n_bits // 2 % 2
    kept, shares = law.weights * right_parity, target.support.weights
    return {
        "kl": distance(law, target, Kl()),
        "kl_given_parity": distance(Table(kept) if kept.any() else law, target, Kl()),
        "parity": float(kept.sum()),
        # The KL of the uniform law on the feasible strings.
        "unevenness": float(shares @ np.log(shares)) + math.log(len(shares)),
    }

"""Who won, and whether the data can tell."""

import itertools
from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd

from bornbench.benchmarks.intervals import paired_interval
from bornbench.core.errors import InputError, require_share
from bornbench.core.values import Value

__all__ = ["Verdict", "verdict"]

REFERENCE = "data"  # Real rows against real rows: a yardstick, and no contender.
FLAG_COLUMNS = ["copied", "copied_by_chance", "rows", "parameters"]
RISK_COLUMNS = ["ks", "spearman_error", "joint_tail_error", "var_error", "es_error"]
_LOWER_IS_BETTER = {*RISK_COLUMNS, "kl", "loss", "seconds", "shots", "parameters", "copied"}
_PAIR_COLUMNS = ["model", "against", "difference", "low", "high", "verdict"]
_FEWEST_REPLAYED_ROWS = 10
_PAIRS_TOLD = 10  # More would drown the sentence, and are all in the table of pairs.


@attrs.frozen(eq=False, repr=False)
class Verdict(Value):
    """The model that beats every other, or None, and the reasons. `str` gives the sentence.

    In `pairs`, `model` leads `against` by `difference`, and the verdict is "better" or "undecided".
    `flagged` names the models that replay their training rows; they take no part.
    """

    winner: str | None
    flagged: tuple[str, ...]
    sentence: str
    pairs: pd.DataFrame

    def __str__(self) -> str:
        return self.sentence


def verdict(
    results: pd.DataFrame,
    score: str = "error",
    *,
    higher_is_better: bool | None = None,
    level: float = 0.95,
) -> Verdict:
    """Compare all pairs of models, with intervals that hold together at `level` (Bonferroni).

    `results` is what `compare` returns, or a table with the columns `model`, `run` or `seed`, and
    `score`. A column `period` lets the intervals count the noise of the data, and a column `code`
    gives a verdict for each code. By default a higher score is better, except for the risk errors
    and costs of `compare`, `kl` and `loss`.

    >>> table = pd.DataFrame({"model": [*"aaabbb"], "run": [0, 1, 2] * 2})
    >>> verdict(table.assign(error=[0.49, 0.48, 0.50, 0.30, 0.31, 0.30])).winner
    'a'
    """
    require_share("level", level)
    table = _scores(results, score)
    if higher_is_better is None:
        higher_is_better = score not in _LOWER_IS_BETTER
    groups = dict(list(table.groupby("code", sort=False))) if "code" in table else {None: table}
    flagged = {code: _replayers(rows) for code, rows in groups.items()}
    entered = {code: rows[~rows["model"].isin(flagged[code])] for code, rows in groups.items()}
    sizes = [rows["model"].nunique() for rows in entered.values()]
    each = 1 - (1 - level) / max(1, sum(size * (size - 1) // 2 for size in sizes))

    winners, sentences, tables = set(), [], []
    for code, rows in entered.items():
        ranked = rows.groupby("model")[score].mean().sort_values(ascending=not higher_is_better)
        pairs = _pairs(rows, list(ranked.index), score, 1 if higher_is_better else -1, each)
        winner, said = _outcome(pairs, score, level)
        if flagged[code]:
            said += f" Flagged for replaying training rows, and left out: {_listed(flagged[code])}."
        winners.add(winner)
        sentences.append(said if code is None else f"Code {code!s}: {said}")
        tables.append(pairs if code is None else pairs.assign(code=code))
    if len(groups) > 1:
        sentences.append(f"The outcome {'changes' if len(winners) > 1 else 'stays'} with the code.")
    return Verdict(
        winners.pop() if len(winners) == 1 else None,
        tuple(dict.fromkeys(itertools.chain(*flagged.values()))),
        "\n".join(sentences),
        pd.concat([pairs for pairs in tables if len(pairs)] or tables, ignore_index=True),
    )


def _scores(results: pd.DataFrame, score: str) -> pd.DataFrame:
    """The finest table that `results` has of this score, with no reference rows."""
    if not isinstance(results, pd.DataFrame):
        raise InputError(f"results must be a DataFrame, not {type(results).__name__}.")
    held = (vars(results).get(name, ()) for name in ("periods", "runs"))
    table: pd.DataFrame = next((inner for inner in held if score in inner), results)
    table = table if "run" in table else table.rename(columns={"seed": "run"})
    if missing := [name for name in ("model", "run", score) if name not in table]:
        raise InputError(
            f"A verdict needs a row for each model and run, and the column {missing[0]!r} is "
            "missing. Pass the result of compare as it is, or rows of its .periods."
        )
    keys = [name for name in ("code", "model", "run", "period") if name in table]
    if table.duplicated(keys).any():
        raise InputError(f"Several rows share their {_listed(keys)}. Judge one setting at a time.")
    table = table[table["model"] != REFERENCE].astype({"model": str})
    if (wrong := ~np.isfinite(table[score].astype(float))).any():
        raise InputError(f"{table['model'][wrong].iloc[0]} has no finite {score}; leave it out.")
    if table.empty:
        raise InputError("The results hold no model.")
    return table


def _replayers(rows: pd.DataFrame) -> list[str]:
    """Models whose rows are in the training set far more often than held-out rows are.

    The share of replayed rows that is tolerated grows from 0.1, where chance copies nothing, to
    0.95, where the code is so short that a good model also repeats nearly every row.
    """
    if not {*FLAG_COLUMNS} <= {*rows.columns}:
        return []
    by_model = rows.groupby("model", sort=False)
    chance = by_model["copied_by_chance"].mean()
    excess = by_model["copied"].mean() - chance
    replays = excess > (0.1 + 0.85 * chance) * (1 - chance)
    # Where most rows repeat anyway, a parametric fit can be the training table and do no wrong.
    replays &= (chance < 0.5) | (by_model["parameters"].count() == 0)
    return list(chance.index[replays & (excess * by_model["rows"].sum() >= _FEWEST_REPLAYED_ROWS)])


def _pairs(
    rows: pd.DataFrame, ranked: list[str], score: str, sign: int, level: float
) -> pd.DataFrame:
    cells = ["run", "period"] if "period" in rows else ["run"]
    wide = rows.pivot(index=cells, columns="model", values=score).astype(float)
    runs = rows["run"].nunique()
    if wide.isna().any(axis=None) or len(wide) != rows[cells].nunique().prod():
        raise InputError(f"Pairing needs every model to have a row for each {_listed(cells)}.")
    share = rows["held_out"].max() if "held_out" in rows else 0.0
    table = []
    for model, against in itertools.combinations(ranked, 2):
        differences = sign * (wide[model] - wide[against]).to_numpy().reshape(runs, -1)
        low, high = paired_interval(differences, level, share / (1 - share))
        said = "better" if low > 0 else "undecided"
        table.append((model, against, differences.mean(), low, high, said))
    return pd.DataFrame(table, columns=_PAIR_COLUMNS)


def _outcome(pairs: pd.DataFrame, score: str, level: float) -> tuple[str | None, str]:
    """The winner and the sentence. The first pair is that of the two leaders."""
    if pairs.empty:
        return None, "The verdict is undecided: it takes two models."
    best, second, lead, low, high, _ = pairs.iloc[0]
    if not np.isfinite(low):
        return None, f"The verdict is undecided: {best} leads, but one run cannot show the noise."
    margin = f"by {lead:.3f} in {score} ({100 * level:g}% interval {low:.3f} to {high:.3f})"
    level_with = pairs["against"][(pairs["model"] == best) & (pairs["verdict"] == "undecided")]
    beaten = pairs[pairs["verdict"] == "better"].groupby("model", sort=False)["against"]
    ranking = "; ".join(f"{model} beats {_listed(list(others))}" for model, others in beaten)
    rest = f" In all, {ranking}." if ranking and 1 < len(pairs) <= _PAIRS_TOLD else ""
    if level_with.empty:
        return best, f"{best} wins: it leads {second} {margin}.{rest}"
    tied = _listed([best, *level_with])
    return None, f"The verdict is undecided between {tied}: {best} leads {second} {margin}.{rest}"


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

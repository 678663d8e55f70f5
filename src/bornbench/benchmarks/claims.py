"""Claims, and the verdict that follows from a figure's interval."""

import math
from collections.abc import Iterable

import attrs
import pandas as pd

__all__ = ["Claim"]


@attrs.frozen
class Claim:
    """A statement, with a measured figure, its interval and the verdict that follows.

    The statement is true if the quantity `measure` lies between `above` and `below`.

    >>> Claim("A beats B.", "A's error minus B's", 0.04, (0.01, 0.07), above=0).verdict
    'holds'
    """

    statement: str
    measure: str
    figure: float
    interval: tuple[float, float]
    above: float = attrs.field(default=-math.inf, kw_only=True)
    below: float = attrs.field(default=math.inf, kw_only=True)

    @property
    def verdict(self) -> str:
        """It is decided only if the whole interval lies on one side."""
        low, high = self.interval
        if (low > self.above or self.above == -math.inf) and (
            high < self.below or self.below == math.inf
        ):
            return "holds"
        return "does not hold" if high < self.above or low > self.below else "undecided"

    @property
    def criterion(self) -> str:
        bounds = {"above": self.above, "below": self.below}
        return " and ".join(f"{side} {at:.3g}" for side, at in bounds.items() if math.isfinite(at))


def claim_table(claims: Iterable[Claim]) -> pd.DataFrame:
    rows = [(c.statement, c.measure, c.figure, *c.interval, c.criterion, c.verdict) for c in claims]
    columns = ["claim", "measure", "figure", "low", "high", "holds_if", "verdict"]
    return pd.DataFrame(rows, columns=columns)

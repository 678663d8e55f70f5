"""Whether a model finds valid strings that it was never shown (Gili et al., arXiv 2201.08770)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bornbench.core.distributions import Distribution, Samples, Table, require_same_width

__all__ = ["generalisation"]


class Generalisation(NamedTuple):
    exploration: float
    fidelity: float
    rate: float
    coverage: float


def generalisation(
    drawn: Samples | ArrayLike, training: Distribution | ArrayLike, valid: Distribution | ArrayLike
) -> Generalisation:
    """Exploration, fidelity, rate and coverage. Each lies between 0 and 1, and higher is better.

    A drawn row is new if `training` lacks it, and valid if `valid` gives it weight. `exploration`
    is the share of the rows that are new, and `rate` the share that are new and valid. `fidelity`
    is the share of the new rows that are valid, and `coverage` the share of the unseen valid
    strings that were drawn. A share of nothing is NaN.

    >>> generalisation([[0, 1], [1, 0], [1, 0], [1, 1]], [[0, 1]], Table([0, 1, 1, 0])).rate
    0.5
    """
    rows, seen, allowed = (_distinct(side) for side in (drawn, training, valid))
    for other in (seen, allowed):
        require_same_width(rows, other)
    unseen = np.count_nonzero(~_among(allowed, seen))
    return generalisation_among(rows, seen, _among(rows, allowed), int(unseen))


def generalisation_among(
    rows: Samples, seen: Samples, valid: NDArray[np.bool_], unseen: float
) -> Generalisation:
    """The same for distinct rows, given which are valid and how many valid strings are unseen."""
    new = ~_among(rows, seen)
    found = new & valid
    exploration, rate = float(rows.weights[new].sum()), float(rows.weights[found].sum())
    return Generalisation(
        exploration=exploration,
        fidelity=rate / exploration if exploration else math.nan,
        rate=rate,
        coverage=int(found.sum()) / unseen if unseen else math.nan,
    )


def _distinct(side: Distribution | ArrayLike) -> Samples:
    support = (side if isinstance(side, Table | Samples) else Samples(side)).support
    kept = np.flatnonzero(support.weights)
    return Samples.trusted(support.bits_at(kept), support.weights[kept])


def _among(rows: Samples, others: Samples) -> NDArray[np.bool_]:
    """For each of some distinct rows, whether the others, also distinct, include it."""
    both = Samples.trusted(np.concatenate([rows.bits, others.bits])).merged
    return np.asarray(both.counts[both.inverse[: len(rows)]] == 2)

"""A user's kernel or cost, as a matrix between the outcomes of two distributions."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bornbench.core.distributions import Distribution, Table
from bornbench.core.errors import InputError, TooLargeError
from bornbench.core.values import Floats, floats

PairFunction: TypeAlias = Callable[[Floats, Floats], ArrayLike]
"""A user's kernel or cost, which gives a matrix with a value for each pair of rows.

Its arguments are two matrices of rows of bits, as floats.
"""

MAX_PAIRS = 2**25
"""The most pairs of strings on which a user's kernel or cost is evaluated."""
_KEPT = 3


def require_function(name: str, value: object) -> None:
    """Refuse a value that is neither None nor a function."""
    if value is not None and (isinstance(value, type) or not callable(value)):
        raise InputError(f"{name} must be a function of two matrices of bits, not {value!r}.")


class Pairwise:
    """Evaluates a `PairFunction` and caches the latest matrices.

    The cache pays because a table's outcomes and the target's never change.
    """

    def __init__(self, function: PairFunction) -> None:
        self._function = function
        self._kept: dict[tuple[int, int], tuple[Floats, object]] = {}

    def between(self, rows: Distribution, columns: Distribution) -> Floats:
        """The matrix with a row for each outcome of `rows`, and a column for each of `columns`."""
        sides = [None if isinstance(side, Table) else side for side in (rows, columns)]
        key = id(sides[0]), id(sides[1])
        # Holding the sides keeps their ids from being used again.
        self._kept[key] = (
            self._kept.pop(key) if key in self._kept else (self._computed(rows, columns), sides)
        )
        if len(self._kept) > _KEPT:
            del self._kept[next(iter(self._kept))]
        return self._kept[key][0]

    def _computed(self, rows: Distribution, columns: Distribution) -> Floats:
        shape = len(rows.weights), len(columns.weights)
        if shape[0] * shape[1] > MAX_PAIRS:
            raise TooLargeError(
                f"Your kernel or cost would be needed for {shape[0]:,} by {shape[1]:,} strings; "
                f"the limit is {MAX_PAIRS:,} pairs. Use a sampled model, and a batch."
            )
        matrix = floats(self._function(rows.bits.astype(float), columns.bits.astype(float)))
        if matrix.shape != shape or not np.isfinite(matrix).all():
            got = "NaN or infinity" if matrix.shape == shape else matrix.shape
            raise InputError(
                f"A kernel or cost must give a finite matrix of shape {shape}; got {got}."
            )
        if rows is columns and not np.allclose(matrix, matrix.T):
            raise InputError("A kernel or cost must be symmetric in its two strings.")
        return matrix

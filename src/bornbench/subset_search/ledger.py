"""The one way in which a method of search asks for costs."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from bornbench.core.errors import TooLargeError, format_bytes
from bornbench.core.keys import Key, generator
from bornbench.core.values import Floats, Ints
from bornbench.kernels.subset_ledger import enter, swapped

# Fills in the cost of each row of subsets, in order.
Costs: TypeAlias = Callable[[Ints, Floats], None]

_MAX_BYTES = 2**31
_IDLE = 1000  # Requests in a row without a new subset, after which a search is frozen.


class Spent(Exception):  # noqa: N818
    """Ends a method's loop."""


class Ledger:
    """Each subset is evaluated once. `costs` is NaN where it is not yet known.

    With `patience`, the search ends after so many evaluations without a gain, or twice as many as
    its best took if that is more.
    """

    def __init__(self, fill: Costs, n: int, k: int, room: int, key: Key, patience: int = 0) -> None:
        if (size := 8 * room * (k + 5)) > _MAX_BYTES:
            raise TooLargeError(
                f"{room:,} subsets of {k} need {format_bytes(size)}; the limit is "
                f"{format_bytes(_MAX_BYTES)}. Allow fewer evaluations."
            )
        self.n, self.k, self.count, self.best, self.random = n, k, 0, 0, generator(key)
        self.subsets, self.costs = np.empty((room, k), np.int64), np.full(room, np.nan)
        self.fill, self._slots = fill, np.zeros(2 << room.bit_length(), np.int64)
        self._patience, self._key, self._idle = patience or room, key >> 1, 0

    def key(self) -> Key:
        """A new one for each call of a kernel, which takes up to 2^24 words from it."""
        self._key = (self._key + (0x9E3779B97F4A7C15 << 24)) % 2**63
        return self._key

    def ask(self, batch: Ints, vary: bool = False) -> Ints:
        """The place of each sorted row. With `vary`, one that was seen also brings a new one."""
        first = self.count
        waited = first - self.best > max(self._patience, 2 * self.best)
        if first == len(self.costs) or self._idle > _IDLE or waited:
            raise Spent
        places, self.count = enter(
            batch, self.subsets, self._slots, first, self.n * vary, self.key()
        )
        self._idle = 0 if self.count > first else self._idle + 1
        if self.count > first:
            self.fill(self.subsets[first : self.count], new := self.costs[first : self.count])
            if new[least := new.argmin()] < self.costs[self.best]:
                self.best = first + int(least)
        if len(places) < len(batch):
            raise Spent
        return places

    def near(self, place: int, swaps: int = 1, count: int = 1) -> Ints:
        return swapped(self.subsets[place], self.n, swaps, count, self.key())

    def top(self, scores: Floats) -> Ints:
        """For each row of scores, the subset of the highest."""
        return np.sort(np.argpartition(-scores, self.k - 1)[:, : self.k])

    def any(self, count: int) -> Ints:
        return self.top(self.random.random((count, self.n)))

    def elite(self, size: int) -> Ints:
        """The places of the best so far, and then -1."""
        places, known = np.full(size, -1), self.costs[: self.count].argsort(kind="stable")[:size]
        places[: len(known)] = known
        return places

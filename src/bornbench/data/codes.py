"""Codes between returns and bits."""

import functools
from collections.abc import Callable

import attrs
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bornbench.core.bits import require_sample_size
from bornbench.core.distributions import Samples, Table
from bornbench.core.errors import InputError, TooLargeError, check, require_choice, require_count
from bornbench.core.keys import branch, generator, root_key
from bornbench.core.values import Floats, Ints, Value, floats, seal
from bornbench.data.frames import Name, Tabular, checked_returns, plain_names
from bornbench.kernels.binning import write_bin_bits

__all__ = ["Code", "fit_code"]

MAX_BITS = 20


def _quantiles(ordered: Floats, levels: Floats) -> Floats:
    """Return k of n sits at the level (k + 1/2) / n, so that the extremes keep their weight."""
    places = (levels * len(ordered) - 0.5).clip(0, len(ordered) - 1)
    below = places.astype(np.int64)
    gaps = np.diff(ordered, append=ordered[-1])
    return np.asarray(ordered.take(below) + (places - below) * gaps.take(below))


# For one series' sorted returns, the edge that lies a share u of the way through the bins.
BINS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "uniform": lambda ordered, u: ordered[0] + u * (ordered[-1] - ordered[0]),
    "quantile": _quantiles,
    "tails": lambda ordered, u: _quantiles(ordered, 0.3 * u + 0.7 * np.sin(np.pi * u / 2) ** 2),
}


CODES = {bins + "-gray" * gray: (bins, gray) for bins in BINS for gray in (False, True)}


@attrs.frozen(eq=False, repr=False)
class Code(Value):
    """Turns a row of returns into `bits` bits a series, and back. See `fit_code`.

    `marginals` has a row for each series: its training returns, sorted.
    """

    columns: tuple[Name, ...] = attrs.field(converter=plain_names)
    marginals: Floats = attrs.field(converter=floats, repr=False)
    bits: int = attrs.field(validator=check(require_count))
    bins: str = attrs.field(validator=check(require_choice, tuple(BINS)))
    gray: bool = attrs.field(converter=bool)

    def __attrs_post_init__(self) -> None:
        if self.bits > MAX_BITS:
            raise TooLargeError(f"A code has at most {MAX_BITS} bits a series; got {self.bits}.")

    @property
    def n_bits(self) -> int:
        return int(self.bits) * len(self.columns)

    @functools.cached_property
    def edges(self) -> Floats:
        """A row of 2^bits + 1 edges for each series. A bin includes its lower edge."""
        shares = np.linspace(0, 1, 2 ** int(self.bits) + 1)
        edges = np.array([BINS[self.bins](ordered, shares) for ordered in self.marginals])
        edges[:, -1] = self.marginals[:, -1]
        return seal(edges)

    def encode(self, returns: Tabular) -> Samples:
        """The bits of each row. Returns past the training range go to the end bins."""
        series = checked_returns(returns, self.columns, varied=False).to_numpy().T
        require_sample_size(series.shape[1], self.n_bits)
        rows = np.empty((series.shape[1], len(series), self.bits), np.uint8)
        write_bin_bits(seal(np.ascontiguousarray(series)), self.edges, self.gray, rows)
        return Samples.trusted(rows.reshape(-1, self.n_bits))

    def decode(self, samples: Samples | ArrayLike, *, seed: int) -> pd.DataFrame:
        """A row of returns for each row of bits, drawn within its bins as the training rows lie."""
        bins = self.bin_numbers(samples).T
        values = generator(branch(root_key(seed), "decode")).random(bins.shape[::-1]).T.copy()
        for k, (ordered, levels) in enumerate(zip(self.marginals, self._levels, strict=True)):
            low, high = levels.take(bins[k]), levels[1:].take(bins[k])
            drawn = _quantiles(ordered, low + values[k] * (high - low))
            # Rounding must not carry a draw over an edge.
            values[k] = drawn.clip(self.edges[k].take(bins[k]), self._tops[k].take(bins[k]))
        return pd.DataFrame(values.T, columns=list(self.columns), copy=False)

    def quantiles(self, levels: Tabular) -> pd.DataFrame:
        """The training returns at these levels between 0 and 1, with a column for each series."""
        series = checked_returns(levels, self.columns, varied=False).to_numpy().T
        values = np.array(list(map(_quantiles, self.marginals, series)))
        return pd.DataFrame(values.T, columns=list(self.columns), copy=False)

    def bin_numbers(self, samples: Samples | ArrayLike) -> Ints:
        """For each row of bits and each series, its bin, counted from the lowest returns."""
        if isinstance(samples, Table):
            raise InputError("A Table has no rows to decode. Draw some with .sample(n, seed=).")
        rows = samples if isinstance(samples, Samples) else Samples(np.atleast_2d(samples))
        if rows.n_bits != self.n_bits:
            raise InputError(
                f"The widths differ: the code has {self.n_bits} bits, the rows {rows.n_bits}."
            )
        bins = np.zeros((len(self.columns), len(rows)), np.int64)
        for bit in range(self.bits):
            digit = rows.bits[:, bit :: self.bits].T
            bins = 2 * bins + (digit ^ (bins & 1) if self.gray else digit)
        return bins.T

    @functools.cached_property
    def _levels(self) -> Floats:
        """The share of the interpolated training returns that lies below each edge."""
        n = self.marginals.shape[1]
        levels = np.ones_like(self.edges)
        for level, ordered, edges in zip(levels, self.marginals, self.edges[:, :-1], strict=True):
            above = ordered.searchsorted(edges).clip(1, n - 1)
            gap = ordered[above] - ordered[above - 1]
            short = (ordered[above] - edges) / np.where(gap > 0, gap, 1)
            level[:-1] = np.where(edges > ordered[0], (above + 0.5 - short) / n, 0)
        return seal(levels)

    @functools.cached_property
    def _tops(self) -> Floats:
        """The largest value in each bin. A bin that ties have left without width has its edge."""
        tops = np.nextafter(self.edges[:, 1:], self.edges[:, :-1])
        tops[:, -1] = self.edges[:, -1]
        return seal(tops)


def fit_code(returns: Tabular, bits: int, bins: str = "uniform", gray: bool = False) -> Code:
    """Cut each series into 2^bits bins, and write a bin's number with its top bit first.

    "uniform" bins have equal widths from the minimum to the maximum, as in Coyle et al.
    "quantile" bins hold equally many returns, and "tails" bins hold fewer towards both ends.
    With `gray`, neighbouring bins differ in one bit.

    >>> fit_code([0.0, 1.0], bits=2).encode([0.1, 0.6, 7.0]).bits.tolist()
    [[0, 0], [1, 0], [1, 1]]
    """
    frame = checked_returns(returns)
    return Code(frame.columns, np.sort(frame.to_numpy().T), bits, bins, gray)

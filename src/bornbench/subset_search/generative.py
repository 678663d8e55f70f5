"""Searches that fit a model to the best subsets so far, and draw the next ones from it."""

import itertools
from collections.abc import Iterator

import attrs
import numpy as np

from bornbench.contenders.contender import Contender
from bornbench.contenders.registry import as_contender
from bornbench.core.distributions import Samples
from bornbench.core.errors import InputError, check, require_count, require_positive, require_share
from bornbench.core.values import Ints
from bornbench.kernels.subset_ledger import keep_best
from bornbench.kernels.subset_mps import learn_and_draw
from bornbench.subset_search.ledger import Ledger

_NOISE = 0.02


@attrs.frozen(kw_only=True)
class _Generative:
    """It learns from the `elite` best, weighted by rank, and then evaluates so many `draws`.

    After `restart` times k n draws without a gain, it starts afresh.
    """

    elite: int = attrs.field(default=5, validator=check(require_count))
    draws: int = attrs.field(default=5, validator=check(require_count))
    restart: float = attrs.field(default=1.0, validator=check(require_positive))

    def __call__(self, ledger: Ledger) -> None:
        elite, patience = ledger.elite(self.elite), self.restart * ledger.k * ledger.n / self.draws
        while True:
            waited = 0
            for batch in self._batches(ledger, elite):
                gained = keep_best(elite, ledger.ask(batch, True), ledger.costs)
                if (waited := 0 if gained else waited + 1) > patience:
                    break
            elite[:] = -1

    def _batches(self, ledger: Ledger, elite: Ints) -> Iterator[Ints]:
        """From a new model, which sees `elite` change."""
        raise NotImplementedError


@attrs.frozen(kw_only=True)
class BornSearch(_Generative):
    """A matrix product state of bond 2 with exactly k ones.

    Between draws, an index's chance moves at a `rate` towards its share of the elite, of which a
    share `floor` is even. What ties indices together follows the likelihood at a `pace`, and a
    share `fading` of it is forgotten.
    """

    rate: float = attrs.field(default=1.0, validator=check(require_share))
    pace: float = attrs.field(default=0.03, validator=check(require_share))
    fading: float = attrs.field(default=0.4, validator=check(require_share))
    floor: float = attrs.field(default=0.01, validator=check(require_share))

    def _batches(self, ledger: Ledger, elite: Ints) -> Iterator[Ints]:
        state, drawn = np.zeros((2, 4, ledger.n)), np.empty((self.draws, ledger.k), np.int64)
        state[0] = ledger.random.normal([[1], [0], [0], [1]], _NOISE, (4, ledger.n))
        rates = np.array([self.rate, self.pace, self.fading, self.floor], float)
        while True:
            learn_and_draw(state, ledger.subsets, elite, rates, ledger.key(), drawn)
            yield drawn


@attrs.frozen(kw_only=True)
class CrossEntropy(_Generative):
    """Each index has a chance, which moves at a `rate` towards its share of the elite.

    A share `floor` of the chances stays even.
    """

    restart: float = attrs.field(default=0.5, validator=check(require_positive))
    rate: float = attrs.field(default=1.0, validator=check(require_share))
    floor: float = attrs.field(default=0.01, validator=check(require_share))

    def _batches(self, ledger: Ledger, elite: Ints) -> Iterator[Ints]:
        even = ledger.k / ledger.n
        chances = np.full(ledger.n, even)
        while True:
            if kept := int((elite >= 0).sum()):
                shares = np.bincount(
                    ledger.subsets[elite[:kept]].ravel(), _ranks(kept).repeat(ledger.k), ledger.n
                )
                chances += self.rate * (shares + self.floor * (even - shares) - chances)
            # Pareto sampling holds each index with nearly its chance (Rosen, 1997).
            odds = np.log(chances + 1e-12) - np.log(1 + 1e-12 - chances)
            yield ledger.top(odds + ledger.random.logistic(size=(self.draws, ledger.n)))


@attrs.frozen(kw_only=True)
class ModelSearch(_Generative):
    """Any `contender` of bits, trained afresh for each batch. Its draws are mended to k ones."""

    contender: Contender = attrs.field(converter=as_contender, kw_only=False)
    elite: int = attrs.field(default=20, validator=check(require_count))
    draws: int = attrs.field(default=50, validator=check(require_count))

    def _batches(self, ledger: Ledger, elite: Ints) -> Iterator[Ints]:
        if elite[0] < 0:
            yield ledger.any(max(self.draws, self.elite))
        for seed in itertools.count(int(ledger.random.integers(2**30))):
            bits = np.zeros((int((elite >= 0).sum()), ledger.n), np.uint8)
            np.put_along_axis(bits, ledger.subsets[elite[: len(bits)]], 1, axis=1)
            rows = Samples(bits.repeat(np.arange(len(bits), 0, -1) // 4 + 1, axis=0))
            self.contender.check(rows)
            drawn = self.contender.train(rows, seed).generator.sample(self.draws, seed=seed)
            if not isinstance(drawn, Samples):
                raise InputError("A contender that searches must draw bits.")
            yield ledger.top(drawn.bits + ledger.random.random(drawn.bits.shape))


def _ranks(count: int) -> np.ndarray:
    return np.arange(count, 0, -1) * 2 / (count * (count + 1))

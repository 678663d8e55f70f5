"""The classical searches that move from subset to subset."""

import math

import attrs
import numpy as np

from bornbench.core.errors import check, require_count, require_positive, require_share
from bornbench.kernels.subset_ledger import keep_best
from bornbench.subset_search.ledger import Ledger


@attrs.frozen
class RandomDraws:
    """Subsets drawn evenly."""

    def __call__(self, ledger: Ledger) -> None:
        while True:
            ledger.ask(ledger.any(64), True)


@attrs.frozen(kw_only=True)
class Swaps:
    """Takes the first swap that gains. Where none does, it goes on `kick` swaps from the best.

    It tries a share `thorough` of the swaps, in random order, before it gives a subset up.
    """

    kick: int = attrs.field(default=3, validator=check(require_count))
    thorough: float = attrs.field(default=1.0, validator=check(require_share))

    def __call__(self, ledger: Ledger) -> None:
        place, swaps = _first(ledger), ledger.k * (ledger.n - ledger.k)
        while True:
            held = ledger.subsets[place]
            others = np.delete(np.arange(ledger.n), held)
            for swap in ledger.random.permutation(swaps)[: math.ceil(self.thorough * swaps)]:
                row = held.copy()
                row[swap % ledger.k] = others[swap // ledger.k]
                if ledger.costs[tried := ledger.ask(np.sort(row)[None])[0]] < ledger.costs[place]:
                    place = tried
                    break
            else:
                place = ledger.ask(ledger.near(ledger.best, self.kick), True)[-1]


@attrs.frozen(kw_only=True)
class Annealing:
    """Metropolis steps of one swap, in rounds of `length` times k n steps.

    In each, the temperature falls from `heat` times the typical rise to a thousandth of that.
    """

    heat: float = attrs.field(default=0.01, validator=check(require_positive))
    length: float = attrs.field(default=0.5, validator=check(require_positive))

    def __call__(self, ledger: Ledger) -> None:
        place, typical = _first(ledger), 0.0
        while True:
            steps = math.ceil(self.length * ledger.k * ledger.n)
            for step in range(steps):
                tried = ledger.ask(ledger.near(place), step % 16 == 0)[-1]
                rise = float(ledger.costs[tried]) - float(ledger.costs[place])
                if 0 < rise < math.inf:  # A running median.
                    typical = typical * (1.1 if rise > typical else 1 / 1.1) or rise
                temperature = self.heat * typical * 1e-3 ** (step / steps)
                if not rise > temperature * ledger.random.exponential():
                    place = tried


@attrs.frozen(kw_only=True)
class GeneticSearch:
    """Keeps a `population` of the best. A child has what both parents hold, and some of the rest.

    A share `mutation` of the `children` also takes in one index from outside. After `restart` times
    k n children without a gain, it starts afresh.
    """

    population: int = attrs.field(default=8, validator=check(require_count))
    children: int = attrs.field(default=1, validator=check(require_count))
    mutation: float = attrs.field(default=0.3, validator=check(require_share))
    restart: float = attrs.field(default=1.0, validator=check(require_positive))

    def __call__(self, ledger: Ledger) -> None:
        elite, random, rows = ledger.elite(self.population), ledger.random, np.arange(self.children)
        while True:
            keep_best(elite, ledger.ask(ledger.any(self.population), True), ledger.costs)
            waited = 0
            while waited < self.restart * ledger.k * ledger.n:
                scores = random.random((self.children, ledger.n))
                for ranks in random.integers((elite >= 0).sum(), size=(2, 2, self.children)):
                    scores[rows[:, None], ledger.subsets[elite[ranks.min(axis=0)]]] += 1
                mutants = rows[random.random(self.children) < self.mutation]
                scores[mutants, random.integers(ledger.n, size=len(mutants))] = 9
                gained = keep_best(elite, ledger.ask(ledger.top(scores), True), ledger.costs)
                waited = 0 if gained else waited + self.children
            elite[:] = -1


def _first(ledger: Ledger) -> int:
    return ledger.best if ledger.count else int(ledger.ask(ledger.any(1))[0])

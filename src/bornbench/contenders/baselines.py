"""Classical baselines on bits."""

from typing import Any, ClassVar, NamedTuple

import attrs
import numpy as np

from bornbench.contenders.contender import Contender, require_budget, require_width
from bornbench.core.bits import ones_counts, require_table_size
from bornbench.core.distributions import Distribution, Samples, Table, observations
from bornbench.core.errors import check, require_choice, require_positive
from bornbench.core.keys import generator
from bornbench.core.values import Floats
from bornbench.metrics.information import mutual_information
from bornbench.models.bit_network import BitNetwork
from bornbench.training.trained import Trained

# A Table is an exact law, so it outweighs the prior like this many rows.
_CONVERGED = 1e-10  # The share of the cost that a step may still promise.
_STALE = 1e-5  # Below this share, the last curvature is good enough.


@attrs.frozen
class Logistic(Contender):
    """A logistic regression of each bit on its `parents`: "none", one in a "tree", or "all" before.

    The tree is the most likely one (Chow and Liu, 1968). Past a budget of `parameters`, the weakest
    couplings go. A normal prior on each coefficient keeps unseen strings possible.
    """

    parents: str = attrs.field(validator=check(require_choice, ("none", "tree", "all")))
    prior_variance: float = attrs.field(default=9.0, validator=check(require_positive))
    parameters: int | None = None

    seeded: ClassVar[bool] = False

    def sized(self, parameters: int) -> "Logistic":
        return attrs.evolve(self, parameters=parameters)

    def search_space(self, data: Distribution) -> list[dict[str, Any]]:
        return [{"prior_variance": self.prior_variance * k} for k in (1, 0.1, 10, 0.01, 0.001)]

    def check(self, data: Distribution) -> None:
        require_budget(self.parameters, data)
        if self.parents == "all":
            require_width(data)

    def train(self, data: Distribution, seed: int) -> Trained:
        n = data.n_bits
        parents = {bit: list(range(bit * (self.parents == "all"))) for bit in range(n)}
        network = self._fitted(data, _tree(data) if self.parents == "tree" else parents)
        if self.parameters and network.n_params > self.parameters:
            places = np.argsort(-np.abs(network.couplings), axis=None)[: self.parameters - n]
            bits, kept = np.divmod(places[network.couplings.flat[places] != 0], n)
            network = self._fitted(data, {k: list(kept[bits == k]) for k in network.order.tolist()})
        return Trained(network, network.n_params)

    def _fitted(self, data: Distribution, parents: dict[int, list[int]]) -> BitNetwork:
        """`parents` lists the bits in the order of drawing."""
        spins = 2.0 * np.ascontiguousarray(data.support.bits.T) - 1
        rows = observations(data)
        biases, couplings = np.zeros(data.n_bits), np.zeros((data.n_bits, data.n_bits))
        for bit, given in parents.items():
            inputs = spins[[bit, *given]]
            inputs[1:] *= spins[bit]
            found = _logistic_regression(inputs.T, data.support.weights * rows, self.prior_variance)
            biases[bit], couplings[bit, given] = found[0], found[1:]
        count = sum(len(given) + 1 for given in parents.values())
        return BitNetwork(list(parents), biases, couplings, count)


@attrs.frozen
class Uniform(Contender):
    """A yardstick: uniform on all strings, or on those with the data's commonest count of ones."""

    cardinality: bool = False

    seeded: ClassVar[bool] = False

    def check(self, data: Distribution) -> None:
        if self.cardinality:
            require_table_size(data.n_bits, "Leave this contender out.")

    def train(self, data: Distribution, seed: int) -> Trained:
        n, rows = data.n_bits, data.support
        if not self.cardinality:
            return Trained(BitNetwork(range(n), np.zeros(n), np.zeros((n, n)), 0), 0)
        ones = np.bincount(rows.bits.sum(axis=1, dtype=np.int64), rows.weights).argmax()
        return Trained(Table(ones_counts(n) == ones), 0)


@attrs.frozen
class RealRows(Contender):
    """A yardstick: training rows against held-out ones show what a perfect model scores."""

    def train(self, data: Distribution, seed: int) -> Trained:
        assert isinstance(data, Samples)
        return Trained(_Shuffled(data), 0)


class _Shuffled(NamedTuple):
    rows: Samples

    def sample(self, n: int, *, seed: int) -> Samples:
        return self.rows.take(np.resize(generator(seed).permutation(len(self.rows)), n))


def _tree(data: Distribution) -> dict[int, list[int]]:
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    # Lengths stay positive, since scipy reads a zero as a missing edge.
    tree = minimum_spanning_tree(np.triu(1 - mutual_information(data), 1))
    order, parent = breadth_first_order(tree, 0, directed=False)
    return {int(bit): [int(parent[bit])] if bit else [] for bit in order}


def _logistic_regression(signed_inputs: Floats, counts: Floats, variance: float) -> Floats:
    """The most probable coefficients, by Newton's method. Each row carries its outcome's sign."""

    def cost_and_misses(at: Floats) -> tuple[float, Floats]:
        margins = signed_inputs @ at
        surprise = np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0)
        return float(counts @ surprise + at @ at / 2 / variance), -np.expm1(-surprise)

    coefficients = np.zeros(signed_inputs.shape[1])
    prior = np.eye(len(coefficients)) / variance
    lowest, misses = cost_and_misses(coefficients)
    curvature = prior
    while True:
        slope = (counts * misses) @ signed_inputs - prior @ coefficients
        step = np.linalg.solve(curvature, slope)
        if slope @ step > _STALE * lowest:
            scaled = signed_inputs.T * np.sqrt(counts * misses * (1 - misses))
            curvature = scaled @ scaled.T + prior
            step = np.linalg.solve(curvature, slope)
        while slope @ step > _CONVERGED * lowest:
            reached, misses = cost_and_misses(coefficients + step)
            if reached < lowest:
                break
            step /= 2
        else:
            return coefficients + step
        coefficients, lowest = coefficients + step, reached

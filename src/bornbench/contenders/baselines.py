"""Classical baselines on bits. Each draws its bits in turn, given some of the earlier ones."""

import attrs
import numpy as np
from numpy.typing import ArrayLike

from bornbench.core.bits import require_sample_size, require_table_size
from bornbench.core.distributions import Distribution, Samples, Table, require_same_width
from bornbench.core.errors import require_count
from bornbench.core.keys import generator, root_key
from bornbench.core.values import Floats, Ints, Value, floats, ints
from bornbench.metrics.information import mutual_information

__all__ = ["BitNetwork", "autoregressive", "chow_liu", "independent_bits"]

# A normal prior on each coefficient keeps strings that training never saw possible.
_PRIOR_VARIANCE = 9.0
# A Table is an exact law, so it outweighs the prior like this many rows.
_ROWS_IN_A_TABLE = 1e9
_CONVERGED = 1e-10  # The share of the cost that a step may still promise.
_STALE = 1e-5  # Below this share, the last curvature is good enough.


@attrs.frozen(eq=False, repr=False)
class BitNetwork(Value):
    """Bits drawn in `order`, each with log-odds biases[k] + couplings[k] . (2 bits - 1)."""

    order: Ints = attrs.field(converter=ints)
    biases: Floats = attrs.field(converter=floats)
    couplings: Floats = attrs.field(converter=floats)
    n_params: int

    @property
    def n_bits(self) -> int:
        return len(self.order)

    def sample(self, n: int, *, seed: int) -> Samples:
        require_count("n", n)
        require_sample_size(n, self.n_bits)
        random = generator(root_key(seed))
        spins = np.zeros((self.n_bits, n), np.int8)
        for bit in self.order:
            odds = self.biases[bit] + random.logistic(size=n)
            for parent in np.flatnonzero(self.couplings[bit]):
                odds += self.couplings[bit, parent] * spins[parent]
            spins[bit] = np.where(odds > 0, 1, -1)
        return Samples(spins.T > 0)

    def log_prob(self, bits: Samples | ArrayLike) -> Floats:
        rows = bits if isinstance(bits, Samples) else Samples(np.atleast_2d(bits))
        require_same_width(Samples([np.zeros(self.n_bits)]), rows)
        spins = 2.0 * rows.bits - 1
        odds = self.biases + spins @ self.couplings.T
        return np.asarray(-np.logaddexp(0, -spins * odds).sum(axis=1))

    def table(self) -> Table:
        require_table_size(self.n_bits)
        log_weights = np.zeros((2,) * self.n_bits)
        spins = np.meshgrid(*[[-1.0, 1.0]] * self.n_bits, indexing="ij", sparse=True)
        for spin, bias, couplings in zip(spins, self.biases, self.couplings, strict=True):
            odds = bias + sum(couplings[k] * spins[k] for k in np.flatnonzero(couplings))
            log_weights -= np.logaddexp(0, -spin * odds)
        return Table(np.exp(log_weights).ravel())


def independent_bits(data: Distribution, seed: int = 0) -> BitNetwork:
    """A contender in which every bit is a coin of its own: n parameters.

    >>> independent_bits(Table([0.5, 0, 0, 0.5])).table()
    Table(weights=[0.25, 0.25, 0.25, 0.25])
    """
    return _fit_network(data, {bit: [] for bit in range(data.n_bits)})


def chow_liu(data: Distribution, seed: int = 0) -> BitNetwork:
    """A contender: the most likely tree of bits (Chow and Liu, 1968), with 2n - 1 parameters."""
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    # Lengths stay positive, since scipy reads a zero as a missing edge.
    tree = minimum_spanning_tree(np.triu(1 - mutual_information(data), 1))
    order, parent = breadth_first_order(tree, 0, directed=False)
    return _fit_network(data, {int(bit): [int(parent[bit])] if bit else [] for bit in order})


def autoregressive(data: Distribution, seed: int = 0) -> BitNetwork:
    """A contender: a logistic regression of each bit on all before it, n(n + 1)/2 parameters."""
    return _fit_network(data, {bit: list(range(bit)) for bit in range(data.n_bits)})


def _fit_network(data: Distribution, parents: dict[int, list[int]]) -> BitNetwork:
    """`parents` lists the bits in the order of drawing."""
    spins = 2.0 * np.ascontiguousarray(data.support.bits.T) - 1
    counts = data.support.weights * (len(data) if isinstance(data, Samples) else _ROWS_IN_A_TABLE)
    biases, couplings = np.zeros(data.n_bits), np.zeros((data.n_bits, data.n_bits))
    for bit, given in parents.items():
        inputs = spins[[bit, *given]]
        inputs[1:] *= spins[bit]
        coefficients = _logistic_regression(inputs.T, counts)
        biases[bit], couplings[bit, given] = coefficients[0], coefficients[1:]
    return BitNetwork(list(parents), biases, couplings, sum(len(p) + 1 for p in parents.values()))


def _logistic_regression(signed_inputs: Floats, counts: Floats) -> Floats:
    """The most probable coefficients, by Newton's method. Each row carries its outcome's sign."""

    def cost_and_misses(at: Floats) -> tuple[float, Floats]:
        margins = signed_inputs @ at
        surprise = np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0)
        return float(counts @ surprise + at @ at / 2 / _PRIOR_VARIANCE), -np.expm1(-surprise)

    coefficients = np.zeros(signed_inputs.shape[1])
    prior = np.eye(len(coefficients)) / _PRIOR_VARIANCE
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

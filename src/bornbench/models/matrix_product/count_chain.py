"""The circuit of `cardinality_ansatz`, at any width.

Each string has one path through the circuit, so nothing interferes. Its law is that of a Markov
chain on the number of ones that are left, and each angle sets one of the chain's chances.
"""

import functools

import attrs
import numpy as np

from bornbench.core.ansatzes import cardinality_ansatz, cardinality_choices
from bornbench.core.circuits import Circuit
from bornbench.core.distributions import Samples
from bornbench.core.errors import InputError, check, require_count
from bornbench.core.fitted import checked_params
from bornbench.core.graphs import whole_numbers
from bornbench.core.keys import Key, generator
from bornbench.core.values import Floats, Ints, Value, floats, ints, seal
from bornbench.models.matrix_product.dense import DenseState
from bornbench.models.matrix_product.tensor_model import Built, TensorModel

__all__ = ["CountChain"]


@attrs.frozen(eq=False, repr=False)
class CountChain(Value, TensorModel):
    """An exact engine for `cardinality_ansatz(len(order), ones, order)`, which is its `circuit`."""

    order: tuple[int, ...] = attrs.field(converter=whole_numbers)
    ones: int = attrs.field(validator=check(require_count))
    shots: int = attrs.field(default=250, validator=check(require_count, 2))

    def __attrs_post_init__(self) -> None:
        if sorted(self.order) != list(range(self.n_bits)):
            raise InputError(f"order must list each of the {self.n_bits} qubits once.")
        _ = self._choices

    @property
    def n_bits(self) -> int:
        return len(self.order)

    @property
    def n_params(self) -> int:
        return len(self._choices)

    @functools.cached_property
    def circuit(self) -> Circuit:
        return cardinality_ansatz(self.n_bits, self.ones, self.order)

    def init(self, key: Key) -> Floats:
        return self.likeliest(None) + generator(key).normal(0, 0.1, self.n_params)

    def likeliest(self, rows: Samples | None, prior: float = 1.0) -> Floats:
        """The best angles, if each chance also has the weight `prior` from the uniform law."""
        site, left = self._choices.T
        counts = prior * np.array([1 - left / (self.n_bits - site), left / (self.n_bits - site)])
        if rows is not None:
            bits = rows.bits[:, self.order].astype(np.int64)
            places = bits, np.arange(self.n_bits), self.ones - bits.cumsum(axis=1) + bits
            seen = np.zeros((2, self.n_bits, self.ones + 1))
            np.add.at(seen, places, rows.weights[:, None])
            counts += seen[:, site, left]
        return np.asarray(np.arctan2(*np.sqrt(counts)))

    def build(self, params: Floats) -> Built:
        angles, (bonds, forced, places) = checked_params(params, self.n_params), self._layout
        flat = forced.copy()
        flat[places] = np.sin(angles), np.cos(angles)

        def pullback(gradient: Floats) -> Floats:
            return floats(
                gradient[places[0]] * np.cos(angles) - gradient[places[1]] * np.sin(angles)
            )

        return DenseState(seal(flat), bonds, ints(self.order)), pullback

    @functools.cached_property
    def _choices(self) -> Ints:
        return ints(cardinality_choices(self.n_bits, self.ones))

    @functools.cached_property
    def _layout(self) -> tuple[Ints, Floats, Ints]:
        """The bonds, the entries that no angle moves, and the places of each angle's two."""
        n, cuts = self.n_bits, np.arange(self.n_bits + 1)
        fewest, most = np.maximum(self.ones - cuts, 0), np.minimum(self.ones, n - cuts)
        bonds = most - fewest + 1
        starts = np.cumsum([0, *(2 * bonds[:-1] * bonds[1:])])

        def place(site: Ints, left: Ints | int, bit: int) -> Ints:
            row = bit * bonds[site] + left - fewest[site]
            return ints(starts[site] + row * bonds[site + 1] + left - bit - fewest[site + 1])

        site, left = self._choices.T
        forced, full = np.zeros(starts[-1]), cuts[n - self.ones : -1]
        forced[place(cuts[self.ones : -1], 0, 0)] = forced[place(full, n - full, 1)] = 1
        return ints(bonds), forced, ints([place(site, left, bit) for bit in (0, 1)])

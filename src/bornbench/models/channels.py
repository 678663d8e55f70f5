"""What lies between a circuit's qubits and a model's bits: some are dropped, and some misread."""

import abc
from typing import Any

import attrs
import numpy as np

from bornbench.core.distributions import Distribution, Samples, Table
from bornbench.core.gpu import Dense, GpuTable, multiplied
from bornbench.core.keys import Key, branch
from bornbench.core.protocols import Forward, Witness
from bornbench.core.values import Bits, Floats
from bornbench.kernels.kronecker import apply_kronecker
from bornbench.kernels.measurement import flip_bits


class Channel(abc.ABC):
    """A random map from strings to strings. It keeps a table exact."""

    @abc.abstractmethod
    def of_weights(self, weights: Floats) -> Floats: ...

    @abc.abstractmethod
    def of_bits(self, bits: Bits, key: Key) -> Bits: ...

    @abc.abstractmethod
    def means(self, values: Floats) -> Floats:
        """For each string that goes in, the mean of `values` over those that come out."""

    def of_table(self, table: Table) -> Table:
        return Table.trusted(self.of_weights(table.weights))

    def of_rows(self, rows: Samples, key: Key) -> Samples:
        return Samples.trusted(self.of_bits(rows.bits, key), rows.weights)

    def of(self, given: Distribution, key: Key) -> Distribution:
        return self.of_table(given) if isinstance(given, Table) else self.of_rows(given, key)

    def after(self, forward: Forward, key: Key) -> Forward:
        clean, pullback, carry = forward
        seen = self.of(clean, key)

        def through(witness: Witness) -> Floats:
            def before(at: Distribution) -> Floats:
                values = witness(seen if at is clean else self.of(at, branch(key, "witness")))
                return self.means(values) if isinstance(at, Table) else values

            return pullback(before)

        return Forward(seen, through, carry)


@attrs.frozen(eq=False)
class Misreading(Channel):
    """`confusion[k, read, held]` is the chance of each reading of bit k."""

    confusion: Floats

    def of_weights(self, weights: Floats) -> Floats:
        return apply_kronecker(weights, self.confusion)

    def of_table(self, table: Table) -> Table:
        if not isinstance(table, GpuTable):
            return Channel.of_table(self, table)
        misread = multiplied(table.vector, self.confusion)
        return GpuTable(table.n_bits, lambda: misread)

    def of_bits(self, bits: Bits, key: Key) -> Bits:
        misread = bits.copy()
        flip_bits(misread, np.array([self.confusion[:, 1, 0], self.confusion[:, 0, 1]]), key)
        return misread

    def means(self, values: Any) -> Any:
        backwards = self.confusion.transpose(0, 2, 1)
        if isinstance(values, Dense):
            return Dense(multiplied(values.vector, backwards))
        return apply_kronecker(values, backwards)


@attrs.frozen
class Dropping(Channel):
    """Of `width` qubits, those `kept` give the bits, in that order."""

    width: int
    kept: tuple[int, ...]

    def of_weights(self, weights: Floats) -> Floats:
        cube = np.moveaxis(weights.reshape((2,) * self.width), self.kept, range(len(self.kept)))
        return np.asarray(cube.reshape(1 << len(self.kept), -1).sum(axis=1))

    def of_bits(self, bits: Bits, key: Key) -> Bits:
        return bits.take(self.kept, axis=-1)

    def means(self, values: Floats) -> Floats:
        cube = values.repeat(1 << self.width - len(self.kept)).reshape((2,) * self.width)
        return np.moveaxis(cube, range(len(self.kept)), self.kept).ravel()

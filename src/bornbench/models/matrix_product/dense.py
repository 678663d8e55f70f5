"""A matrix product state as plain tensors, for all that the sparse kernel does not do.

To score a row, the state meets its own copy. At each site the pair is summed over the qubit's
values, each weighted by the chance that it is read as the row says. That allows for misread and
for unmeasured qubits, and costs the cube of the bond for each qubit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bornbench.core.keys import Key, generator
from bornbench.core.values import Bits, Floats, Ints

_ENTRIES = 2**21  # The entries of left environments that are held at once.
_FLOOR = 1e-300  # Keeps a string that cannot be read from dividing by zero.


class DenseState(NamedTuple):
    """A real state of norm 1. `tensors[k][value, left, right]` is that of qubit `qubits[k]`."""

    tensors: list[Floats]
    qubits: Ints

    def sample(self, n: int, key: Key) -> Bits:
        """Rows of all the qubits."""
        bits, random = np.empty((n, len(self.qubits)), np.uint8), generator(key)
        vectors = np.ones((n, 1))
        for qubit, tensor, right in zip(self.qubits, self.tensors, self._rights(), strict=True):
            both = vectors @ tensor
            zero, one = ((both @ right) * both).sum(axis=2)
            bits[:, qubit] = drawn = random.random(n) * (zero + one) >= zero
            vectors = np.where(drawn[:, None], both[1], both[0])
            vectors /= np.sqrt(np.where(drawn, one, zero))[:, None]
        return bits

    def log_prob(
        self,
        bits: Bits,
        measured: Sequence[int],
        confusion: Floats | None = None,
        shares: Floats | None = None,
    ) -> tuple[Floats, list[Floats]]:
        """Each row's log-probability, and the tensors' gradient of their sum weighted by `shares`.

        Bit k is read from qubit `measured[k]`, with the chances `confusion[k, read, held]`.
        Without `shares`, the gradient is zero.
        """
        confusion = np.tile(np.eye(2), (len(measured), 1, 1)) if confusion is None else confusion
        slopes = [np.zeros(tensor.shape) for tensor in self.tensors]
        log_probs, sites = np.empty(len(bits)), self.qubits.argsort().take(measured)
        size = max(1, _ENTRIES // sum(tensor.shape[1] ** 2 for tensor in self.tensors))
        for first in range(0, len(bits), size):
            part = slice(first, first + size)
            chances = np.ones((len(self.tensors), 2, len(bits[part])))  # By site, value and row.
            chances[sites] = confusion[np.arange(len(sites)), bits[part]].transpose(1, 2, 0)
            lefts, scales = _from_the_left(self.tensors, chances)
            with np.errstate(divide="ignore"):
                log_probs[part] = np.log(scales).sum(axis=0)
            if shares is not None:
                chances /= scales.clip(_FLOOR)[:, None]
                _add_slopes(self.tensors, chances, lefts, shares[part], slopes)
        return log_probs, slopes

    def purities(self) -> Floats:
        purities, left = np.empty(len(self.qubits)), np.ones((1, 1))
        for qubit, tensor, right in zip(self.qubits, self.tensors, self._rights(), strict=True):
            opened = left @ tensor
            purities[qubit] = (
                ((opened @ right).reshape(2, -1) @ tensor.reshape(2, -1).T) ** 2
            ).sum()
            left = (tensor.swapaxes(1, 2) @ opened).sum(axis=0)
        return purities

    def _rights(self) -> list[Floats]:
        """For each site, the Gram matrix of all that lies after it."""
        rights = [np.ones((1, 1))]
        for tensor in self.tensors[:0:-1]:
            rights.append((tensor @ rights[-1] @ tensor.swapaxes(1, 2)).sum(axis=0))
        return rights[::-1]


def _from_the_left(tensors: list[Floats], chances: Floats) -> tuple[list[Floats], Floats]:
    """The environments before each site, of unit trace, and the traces that were divided out.

    Rows are the last axis, so that each product is one large multiplication of matrices.
    """
    lefts, scales = [np.ones((1, 1, chances.shape[2]))], np.empty_like(chances[:, 0])
    for tensor, chance, scale in zip(tensors, chances, scales, strict=True):
        left = _closed(tensor.swapaxes(1, 2), _opened(tensor.swapaxes(1, 2), lefts[-1], chance))
        scale[:] = np.trace(left).clip(0)
        lefts.append(left / scale.clip(_FLOOR))
    return lefts[:-1], scales


def _add_slopes(
    tensors: list[Floats], chances: Floats, lefts: list[Floats], shares: Floats, out: list[Floats]
) -> None:
    right = shares[None, None]
    for site in reversed(range(len(tensors))):
        opened, left = _opened(tensors[site], right, chances[site]), lefts[site]
        # The state and its copy give equal halves of the derivative.
        out[site] += 2 * (left @ opened.swapaxes(2, 3)).sum(axis=1)
        right = _closed(tensors[site], opened)


def _opened(tensor: Floats, environment: Floats, chance: Floats) -> Floats:
    """The state's tensor on an environment, for each true bit."""
    product = tensor @ environment.reshape(len(environment), -1)
    opened: Floats = product.reshape(2, -1, *environment.shape[1:]) * chance[:, None, None]
    return opened


def _closed(tensor: Floats, opened: Floats) -> Floats:
    """The copy's tensor on that, summed over the true bit."""
    closed: Floats = tensor[0] @ opened[0] + tensor[1] @ opened[1]
    return closed

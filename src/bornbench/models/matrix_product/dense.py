"""The exact chance of reading a string from a matrix product state under readout noise.

The state meets its own copy. At each site the pair is summed over the true bit, weighted by the
chance that it is read as the row says. A row costs the cube of the bond for each qubit.
"""

import numpy as np

from bornbench.core.values import Bits, Floats
from bornbench.models.matrix_product.sparse import Network

_ENTRIES = 2**21  # The entries of left environments that are held at once.
_FLOOR = 1e-300  # Keeps a string that cannot be read from dividing by zero.


def score_misread(
    network: Network, angles: Floats, confusion: Floats, bits: Bits, shares: Floats | None
) -> tuple[Floats, Floats]:
    """Each row's log-probability, and the gradient in the angles of their sum weighted by `shares`.

    `confusion[k, read, held]` is the readout of bit k. Without `shares`, the gradient is zero.
    """
    tensors, qubits = network.tensors(angles), network.sites.qubits
    slopes = [np.zeros(tensor.shape) for tensor in tensors]
    log_probs = np.empty(len(bits))
    size = max(1, _ENTRIES // int(network.sites.bonds @ network.sites.bonds))
    for first in range(0, len(bits), size):
        part = slice(first, first + size)
        # By site, true bit and row.
        chances = confusion[qubits, bits[part][:, qubits]].transpose(1, 2, 0).copy()
        lefts, scales = _from_the_left(tensors, chances)
        with np.errstate(divide="ignore"):
            log_probs[part] = np.log(scales).sum(axis=0)
        if shares is not None:
            chances /= scales.clip(_FLOOR)[:, None]
            _add_slopes(tensors, chances, lefts, shares[part], slopes)
    return log_probs, network.angle_gradient(angles, network.weight_gradient(slopes))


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

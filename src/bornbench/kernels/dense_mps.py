"""Normalising and sampling a real matrix product state of any norm.

`flat` holds each site's tensor in turn, by bit, left bond and right bond, and `bonds` the size of
each cut. With `shift` 1, only strings with a given number of ones count. `grams[k, c]` is then the
Gram matrix of the sites from k on, over their strings with c ones. With `shift` 0, c is always 0.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bornbench.kernels.jit import kernel
from bornbench.kernels.splitmix import splitmix

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bits = NDArray[np.uint8]


@kernel
def fill_grams(flat: Floats, bonds: Ints, shift: int, grams: Floats, scales: Floats) -> None:
    """`grams` start at zero. Each cut's are divided by its entry of `scales`."""
    n, most, at = len(bonds) - 1, grams.shape[1] - 1, len(flat)
    half = np.empty(grams.shape[2])
    grams[n, 0, 0, 0] = 1
    for k in range(n - 1, -1, -1):
        left, right, scale = bonds[k], bonds[k + 1], 1e-300
        at -= 2 * left * right
        for c in range(max(0, most - k), most + 1):
            for x in range(2 if c >= shift else 1):
                for i in range(left):
                    for s in range(right):
                        half[s] = 0
                        for r in range(right):
                            half[s] += (
                                flat[at + (x * left + i) * right + r]
                                * grams[k + 1, c - x * shift, s, r]
                            )
                    for j in range(left):
                        for s in range(right):
                            grams[k, c, i, j] += half[s] * flat[at + (x * left + j) * right + s]
                    scale = max(scale, grams[k, c, i, i])
        scales[k] = scale
        for c in range(most + 1):
            for i in range(left):
                for j in range(left):
                    grams[k, c, i, j] /= scale


@kernel
def norm_gradient(flat: Floats, bonds: Ints, shift: int, grams: Floats, scales: Floats) -> Floats:
    """The gradient of the logarithm of the squared norm."""
    most, at, gradient = grams.shape[1] - 1, 0, np.zeros(len(flat))
    lefts, half = np.zeros(grams.shape[1:]), np.empty(grams.shape[2])
    lefts[most, 0, 0] = 1 / grams[0, most, 0, 0]
    for k in range(len(bonds) - 1):
        left, right, after = bonds[k], bonds[k + 1], np.zeros(grams.shape[1:])
        for c in range(max(0, most - k), min(most, len(bonds) - 1 - k) + 1):
            for x in range(2 if c >= shift else 1):
                for i in range(left):
                    row = at + (x * left + i) * right
                    for s in range(right):
                        half[s] = 0
                        for j in range(left):
                            half[s] += (
                                lefts[c, i, j] * flat[at + (x * left + j) * right + s] / scales[k]
                            )
                    for r in range(right):
                        for s in range(right):
                            gradient[row + r] += 2 * half[s] * grams[k + 1, c - x * shift, r, s]
                            after[c - x * shift, r, s] += flat[row + r] * half[s]
        lefts, at = after, at + 2 * left * right
    return gradient


@kernel
def draw_rows(
    flat: Floats, bonds: Ints, columns: Ints, shift: int, grams: Floats, key: int, bits: Bits
) -> None:
    vector, both, weights = np.empty(bonds.max()), np.empty((2, bonds.max())), np.empty(2)
    for row in range(len(bits)):
        vector[0], at, c = 1.0, 0, grams.shape[1] - 1
        for k in range(len(columns)):
            left, right = bonds[k], bonds[k + 1]
            for x in range(2):
                weights[x] = 0
                for r in range(right):
                    both[x, r] = 0
                for j in range(left):
                    for r in range(right):
                        both[x, r] += vector[j] * flat[at + (x * left + j) * right + r]
                for r in range(right if c >= x * shift else 0):
                    bent = 0.0
                    for s in range(right):
                        bent += grams[k + 1, c - x * shift, r, s] * both[x, s]
                    weights[x] += both[x, r] * bent
            uniform = (splitmix(key, row * len(columns) + k) >> np.uint64(11)) * 2.0**-53
            x = int(uniform * (weights[0] + weights[1]) >= weights[0] and weights[1] > 0)
            scale = 1 / math.sqrt(weights[x])
            for r in range(right):
                vector[r] = both[x, r] * scale
            bits[row, columns[k]], at, c = x, at + 2 * left * right, c - x * shift

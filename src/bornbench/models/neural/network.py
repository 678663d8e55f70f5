"""What the networks share: their weights as one flat vector, and torch's gradient in it."""

import abc
import math
from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

import attrs
import numpy as np

from bornbench.core.distributions import Samples
from bornbench.core.errors import check, require_count
from bornbench.core.extras import load_torch, serial_torch
from bornbench.core.keys import Key, generator
from bornbench.core.protocols import Carry, Forward, Witness
from bornbench.core.score_function import centred_weights
from bornbench.core.values import Bits, Floats, Value, floats

Tensor: TypeAlias = Any
"""A torch tensor, left untyped because torch is optional."""

ROWS_A_STEP = 250
"""The rows that a network draws for each step of a `Divergence`."""
_PART = 4096


@attrs.frozen(eq=False, repr=False)
class Network(Value, abc.ABC):
    """The base of neural models of `n_bits` bits, with `hidden` hidden units."""

    n_bits: int = attrs.field(validator=check(require_count))
    hidden: int = attrs.field(validator=check(require_count))

    exact: ClassVar[bool] = False

    @property
    @abc.abstractmethod
    def shapes(self) -> list[tuple[int, ...]]:
        """The shapes of its weights. The last is one bias for each bit."""

    @abc.abstractmethod
    def log_probs(self, weights: list[Tensor], rows: Tensor) -> Tensor:
        """The log-probability of each row, differentiable in the weights."""

    @abc.abstractmethod
    def draw(self, weights: list[Tensor], n: int, random: np.random.Generator) -> Bits:
        """Draw `n` rows of bits."""

    @property
    def n_params(self) -> int:
        """The number of weights and biases."""
        return sum(map(math.prod, self.shapes))

    def init(self, key: Key) -> Floats:
        """Draw normal weights, with biases of zero. See `Model.init`."""
        random = generator(key)
        parts = [
            random.normal(0, shape[-1] ** -0.5 * (len(shape) > 1), shape) for shape in self.shapes
        ]
        return np.concatenate(parts, axis=None)

    def run(self, params: Floats, carry: Carry, key: Key, gradient: bool) -> Forward:
        """Draw rows, with a score-function gradient. See `Model.run`."""
        rows = self.sample(params, ROWS_A_STEP, key)

        def pullback(witness: Witness) -> Floats:
            shares = centred_weights(rows, witness)
            return self.gradient(
                params, lambda w: self.log_probs(w, tensor(rows.bits)) @ tensor(shares)
            )[1]

        return Forward(rows, pullback)

    @serial_torch()
    def sample(self, params: Floats, n: int, key: Key) -> Samples:
        """Draw independent rows. See `Model.sample`."""
        weights, random = self._split(tensor(params)), generator(key)
        parts = [self.draw(weights, min(_PART, n - done), random) for done in range(0, n, _PART)]
        return Samples(np.concatenate(parts))

    @serial_torch()
    def log_prob(self, params: Floats, rows: Samples) -> Floats:
        """Score each distinct row once. See `HasLogProb.log_prob`."""
        weights, distinct = self._split(tensor(params)), rows.merged
        parts = (
            self.log_probs(weights, part) for part in tensor(distinct.distinct.bits).split(_PART)
        )
        return floats(np.concatenate([part.numpy() for part in parts])[distinct.inverse])

    @serial_torch()
    def gradient(
        self, params: Floats, of: Callable[[list[Tensor]], Tensor]
    ) -> tuple[float, Floats]:
        """The value and the gradient at `params` of `of`, a function of the list of weights."""
        value = of(self._split(flat := tensor(params).requires_grad_()))
        return value.item(), floats(load_torch().autograd.grad(value, flat)[0].numpy())

    def _split(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split(list(map(math.prod, self.shapes)))
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]


def tensor(values: Any) -> Tensor:
    """Copy values into a float64 torch tensor."""
    return load_torch().from_numpy(np.array(values, np.float64))


def bernoulli_logs(logits: Tensor, rows: Tensor) -> Tensor:
    """The log-probability of each row of independent bits with these log-odds."""
    return (rows * logits - load_torch().nn.functional.softplus(logits)).sum(-1)

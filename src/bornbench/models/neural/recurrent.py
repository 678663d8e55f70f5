"""An autoregressive recurrent network."""

from typing import ClassVar

import attrs
import numpy as np

from bornbench.core.distributions import Samples
from bornbench.core.extras import load_torch
from bornbench.core.keys import Key
from bornbench.core.protocols import Carry
from bornbench.core.values import Bits, Floats
from bornbench.models.neural.network import Network, Tensor, bernoulli_logs, tensor


@attrs.frozen(eq=False, repr=False)
class Recurrent(Network):
    """A GRU reads the bits so far, and gives the log-odds of the next, with a bias for each place.

    With `own_readouts`, each place also has its own weights on the GRU's state.
    """

    own_readouts: bool = False

    exact_likelihood: ClassVar[bool] = True

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The shapes of the GRU's weights and bias, of the readouts, and of the bits' biases."""
        size, readouts = self.hidden, self.n_bits - 1 if self.own_readouts else 1
        return [(3 * size, 1), (3 * size, size), (3 * size,), (readouts, size), (self.n_bits,)]

    def log_probs(self, weights: list[Tensor], rows: Tensor) -> Tensor:
        """The log-probability of each row, as a sum over its bits given the earlier ones."""
        torch, (*_, readouts, biases) = load_torch(), weights
        pulls = [rows.new_zeros(len(rows), 1)]
        if self.n_bits > 1:
            states = self._read(weights, rows[:, :-1], rows.new_zeros(1, len(rows), self.hidden))[0]
            pulls.append((states * readouts).sum(-1))
        return bernoulli_logs(torch.cat(pulls, 1) + biases, rows)

    def draw(self, weights: list[Tensor], n: int, random: np.random.Generator) -> Bits:
        """Draw `n` rows, one bit after another."""
        *_, readouts, biases = weights
        bits, state = np.empty((n, self.n_bits), np.uint8), biases.new_zeros(1, n, self.hidden)
        for k in range(self.n_bits):
            odds = biases[k] + (state[0] @ readouts[(k - 1) % len(readouts)] if k else 0)
            bits[:, k] = odds.numpy() + random.logistic(size=n) > 0
            state = self._read(weights, tensor(bits[:, k : k + 1]), state)[1]
        return bits

    def likelihood(
        self, params: Floats, data: Samples, carry: Carry, key: Key
    ) -> tuple[float, Floats, Carry]:
        """Score the data exactly. See `HasLikelihood.likelihood`."""
        rows, shares = tensor(data.support.bits), tensor(data.support.weights)
        return *self.gradient(params, lambda weights: -self.log_probs(weights, rows) @ shares), None

    def _read(self, weights: list[Tensor], bits: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The states after each bit, and the last. torch's second bias would add nothing."""
        torch, (inputs, recurrent, bias, *_) = load_torch(), weights
        cell = torch.nn.GRU(1, self.hidden, batch_first=True, device="meta", dtype=bias.dtype)
        own = dict(zip(cell.state_dict(), (inputs, recurrent, bias, 0 * bias), strict=True))
        states, last = torch.func.functional_call(cell, own, (2 * bits[..., None] - 1, state))
        return states, last

"""The generator of a VAE or a GAN: a network from normal noise to the odds of each bit."""

import functools
from typing import ClassVar

import attrs
import numpy as np

from bornbench.core.distributions import Samples
from bornbench.core.errors import check, require_count
from bornbench.core.extras import load_torch
from bornbench.core.keys import Key, branch, generator
from bornbench.core.protocols import Carry, Forward, Witness
from bornbench.core.score_function import centred_weights
from bornbench.core.values import Bits, Floats, floats
from bornbench.models.neural.network import ROWS_A_STEP, Network, Tensor, bernoulli_logs, tensor

_POINTS = 1024
_DRAWS = 10


@attrs.frozen(eq=False, repr=False)
class Decoder(Network):
    """A network of one hidden layer, from `latent` noise values to the log-odds of each bit.

    The noise is one of 1,024 evenly spread points, which makes the likelihood exact.
    """

    latent: int = attrs.field(validator=check(require_count))

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The shapes of the hidden layer's weights and biases, and then of the output's."""
        return [
            (self.hidden, self.latent),
            (self.hidden,),
            (self.n_bits, self.hidden),
            (self.n_bits,),
        ]

    def logits(self, weights: list[Tensor], noise: Tensor) -> Tensor:
        """The log-odds of each bit, for each row of noise."""
        first, shift, second, biases = weights[-4:]
        return (noise @ first.T + shift).tanh() @ second.T + biases

    def run(self, params: Floats, carry: Carry, key: Key, gradient: bool) -> Forward:
        """Draw rows, and score each given its own noise, which costs far less. See `Model.run`."""
        noise = tensor((random := generator(key)).choice(self._points, 2 * ROWS_A_STEP))
        rows = Samples(self._drawn(self._split(tensor(params)), noise, random))

        def pullback(witness: Witness) -> Floats:
            bits, shares = tensor(rows.bits), tensor(centred_weights(rows, witness))
            return self.gradient(
                params, lambda w: bernoulli_logs(self.logits(w, noise), bits) @ shares
            )[1]

        return Forward(rows, pullback)

    def log_probs(self, weights: list[Tensor], rows: Tensor) -> Tensor:
        """The log-probability of each row, with the noise summed out."""
        logits = self.logits(weights, tensor(self._points))
        given = rows @ logits.T - load_torch().nn.functional.softplus(logits).sum(-1)
        return given.logsumexp(-1) - np.log(_POINTS)

    def draw(self, weights: list[Tensor], n: int, random: np.random.Generator) -> Bits:
        """Draw noise, and then `n` rows of bits given it."""
        return self._drawn(weights, tensor(random.choice(self._points, n)), random)

    def _drawn(self, weights: list[Tensor], noise: Tensor, random: np.random.Generator) -> Bits:
        logits = self.logits(weights, noise).numpy()
        return np.asarray(logits + random.logistic(size=logits.shape) > 0, np.uint8)

    @functools.cached_property
    def _points(self) -> Floats:
        from scipy.special import ndtri
        from scipy.stats import qmc

        return floats(ndtri(qmc.Sobol(self.latent, scramble=False).random(_POINTS) + 0.5 / _POINTS))


@attrs.frozen(eq=False, repr=False)
class Autoencoder(Decoder):
    """A decoder behind an encoder, whose `likelihood` is the bound of Burda et al. (2016)."""

    encoder: int = 32

    exact_likelihood: ClassVar[bool] = False

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The shapes of the encoder's weights and biases, and then of the decoder's."""
        wide, codes = self.encoder, 2 * self.latent
        return [(wide, self.n_bits), (wide,), (codes, wide), (codes,), *super().shapes]

    def likelihood(
        self, params: Floats, data: Samples, carry: Carry, key: Key
    ) -> tuple[float, Floats, Carry]:
        """Estimate the importance-weighted bound. See `HasLikelihood.likelihood`."""
        rows = tensor(data.bits)
        noise = tensor(
            generator(branch(key, "noise")).normal(size=(_DRAWS, len(rows), self.latent))
        )

        def loss(weights: list[Tensor]) -> Tensor:
            first, shift, second, offset = weights[:4]
            mean, log_sd = (((2 * rows - 1) @ first.T + shift).tanh() @ second.T + offset).chunk(
                2, -1
            )
            code = mean + log_sd.exp() * noise
            fit = bernoulli_logs(self.logits(weights, code), rows)
            logs = fit + ((noise**2 - code**2) / 2 + log_sd).sum(-1)
            return (np.log(_DRAWS) - logs.logsumexp(0)) @ tensor(data.weights)

        return *self.gradient(params, loss), None

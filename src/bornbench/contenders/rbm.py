"""Restricted Boltzmann machines."""

from typing import Any, Literal

import attrs
import numpy as np

from bornbench.contenders.machine import BATCH, Machine
from bornbench.core.distributions import Distribution
from bornbench.core.errors import check, require_positive
from bornbench.core.keys import branch, generator, root_key
from bornbench.core.protocols import Optimizer
from bornbench.core.values import Floats
from bornbench.devices.lattices import aspen
from bornbench.models.boltzmann.exact import Exact
from bornbench.models.boltzmann.gibbs import Gibbs
from bornbench.models.boltzmann.machine import Boltzmann
from bornbench.models.boltzmann.restricted import prune, rbm
from bornbench.models.boltzmann.sampler import BoltzmannSampler
from bornbench.optimizers.adam import Adam
from bornbench.optimizers.decay import Decay
from bornbench.optimizers.lbfgs import Lbfgs
from bornbench.optimizers.sgd import Sgd
from bornbench.training.objectives import Likelihood
from bornbench.training.trained import Trained

WEIGHT_SCALES = (4, 2, 8, 1, 16)
_ENUMERATED_UNITS = 12
# What an RBM gets for each step of the Born machine, so that it is trained to the end.
_ITERATIONS_PER_STEP = 5
_UPDATES_PER_STEP = 10


@attrs.frozen(kw_only=True)
class Rbm(Machine):
    """A restricted Boltzmann machine (RBM), trained by maximum likelihood.

    Args:
        layers: Sets a parameter budget equal to that of a lattice circuit of this depth.
        parameters: A parameter budget. With `layers` too, the smaller applies. Under a budget, a
            machine that is too large is trained, pruned of its weakest connections, and trained
            again.
        steps: The length of training. With a `sampler`, it counts optimiser steps. Without one,
            each step is 5 L-BFGS iterations or 10 Adam updates.
        hidden: Hidden units for each bit. Under a budget, the budget sets their number instead.
        biases_only: Train only the biases, and keep the weights fixed at random values.
        weight_scale: The standard deviation of normal weights: the fixed ones with `biases_only`,
            where it is 4 by default, and otherwise the initial ones.
        spare: Under a budget, how many more hidden units than necessary to train before pruning.
        sparse: Keep only as many connections as an Aspen lattice has edges.
        sampler: Estimates the model's side of the gradient. With None, training is exact while the
            smaller layer has at most 12 units, and otherwise uses persistent Gibbs chains.
        optimizer: Used only with a `sampler`. "falling" is gradient descent whose rate decays to 0.
        batch: Data rows a step, or None for all. The automatic Gibbs chains always use 250.
        monitored: Record `bayes_error` against the training data in the training curve, if the
            model is exact and small enough to tabulate.
        checkpoints: Earlier step counts, in rising order, at which `train` also keeps the run.
    """

    hidden: float = attrs.field(default=1, validator=check(require_positive))
    biases_only: bool = False
    weight_scale: float | None = None
    spare: int = 0
    sparse: bool = False
    sampler: BoltzmannSampler | None = None
    optimizer: Optimizer | Literal["falling"] = "falling"
    batch: int | None = None

    def search_space(self, data: Distribution) -> list[dict[str, Any]]:
        """Five training lengths, or under a budget up to three numbers of hidden units.

        With `biases_only` it is five scales of the weights. See `Contender.search_space`.
        """
        n, budget = data.n_bits, self._budget(data.n_bits)
        if self.biases_only:
            return [{"weight_scale": scale} for scale in WEIGHT_SCALES]
        if budget:  # Only where an exact likelihood can choose among them.
            room = min((budget - n) // 3, _ENUMERATED_UNITS) - _fewest_hidden(n, budget)
            return [{"spare": spare} for spare in range(1 + max(0, min(room, 2)))]
        return [{"steps": max(1, self.steps // k)} for k in (1, 10, 30, 3, 100)]

    def train(self, data: Distribution, seed: int) -> Trained:
        """Build the machine, prune it to any budget, and fit it. See `Contender.train`."""
        n, budget = data.n_bits, self._budget(data.n_bits)
        hidden, sampler = int(self.hidden * n), self.sampler or Exact()
        if budget:
            hidden = budget - n if self.biases_only else _fewest_hidden(n, budget) + self.spare
        if self.biases_only:
            scale = self.weight_scale or WEIGHT_SCALES[0]
            machine = rbm(n, hidden, sampler, "biases", weight_scale=scale, seed=seed)
        else:
            machine = rbm(n, hidden, sampler)
        if self.sparse:
            machine = prune(machine, len(aspen(n).edges), seed)
        start = None if self.biases_only or self.sparse else self._start(n, hidden, seed)
        if budget and machine.n_params > budget:
            whole = self._likeliest(machine, data, seed, 1 + self.steps // 10, start).run
            assert whole is not None
            biases, weights = np.split(whole.fitted.params, [machine.n_units])
            kept = np.sort(np.argsort(-np.abs(weights))[: budget - machine.n_units])
            machine = attrs.evolve(machine, edges=machine.edges[kept])
            start = np.concatenate([biases, weights[kept]])
        return self._likeliest(machine, data, seed, self.steps, start)

    def _start(self, n: int, hidden: int, seed: int) -> Floats | None:
        if self.weight_scale is None:
            return None
        weights = generator(branch(root_key(seed), "start")).normal(
            0, self.weight_scale, (n, hidden)
        )
        # These biases leave every unit on half of the time.
        return np.concatenate([-weights.sum(axis=1) / 2, -weights.sum(axis=0) / 2, weights.ravel()])

    def _likeliest(
        self, machine: Boltzmann, data: Distribution, seed: int, steps: int, start: Floats | None
    ) -> Trained:
        optimizer, batch, n = self.optimizer, self.batch, data.n_bits
        if self.sampler is None and min(n, machine.n_hidden) <= _ENUMERATED_UNITS:
            optimizer = Lbfgs(_ITERATIONS_PER_STEP, tolerance=1e-8)
        elif self.sampler is None:
            # At a higher rate the chains lag behind the weights, the more so for wide data.
            optimizer = Adam(0.02 if self.biases_only else 0.13 / n)
            machine, batch = attrs.evolve(machine, sampler=Gibbs()), BATCH
            steps *= _UPDATES_PER_STEP
        elif isinstance(optimizer, str):
            # At a fixed rate PCD never settles.
            # With one sweep a step, a small machine soon grows weights that stop mixing.
            chains = self.sampler if isinstance(self.sampler, Gibbs) else None
            slow = chains and (chains.method, chains.sweeps) == ("pcd", 1)
            optimizer = Sgd(Decay(min(n / 6, 1.0) if slow else 1.5, steps))
        return self._fit(Likelihood(machine, data, batch), data, optimizer, steps, seed, start)


def _fewest_hidden(n: int, budget: int) -> int:
    return -(-(budget - n) // (n + 1))

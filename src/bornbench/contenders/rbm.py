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
    """An RBM with `hidden` units for each bit, or else as large as its budget.

    With `biases_only` its weights are fixed, and normal with the deviation `weight_scale`; without
    it, they may start so. Under a budget, a machine with `spare` units more than it needs is
    trained, and loses its weakest connections. `sparse` keeps only as many as an Aspen lattice has.

    Without a `sampler` it trains exactly while its smaller layer has at most 12 units, and
    otherwise on persistent chains. With one, it takes `steps` steps of the `optimizer`.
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
        n, budget = data.n_bits, self._budget(data.n_bits)
        if self.biases_only:
            return [{"weight_scale": scale} for scale in WEIGHT_SCALES]
        if budget:  # Only where an exact likelihood can choose among them.
            room = min((budget - n) // 3, _ENUMERATED_UNITS) - _fewest_hidden(n, budget)
            return [{"spare": spare} for spare in range(1 + max(0, min(room, 2)))]
        return [{"steps": max(1, self.steps // k)} for k in (1, 10, 30, 3, 100)]

    def train(self, data: Distribution, seed: int) -> Trained:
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
            # Weights that grow any faster leave the chains behind, and the wider the sooner.
            optimizer = Adam(0.02 if self.biases_only else 0.13 / n)
            machine, batch = attrs.evolve(machine, sampler=Gibbs()), BATCH
            steps *= _UPDATES_PER_STEP
        elif isinstance(optimizer, str):
            # At a fixed rate PCD never settles.
            # With one sweep a step, a small machine soon grows weights that stop its chains.
            chains = self.sampler if isinstance(self.sampler, Gibbs) else None
            slow = chains and (chains.method, chains.sweeps) == ("pcd", 1)
            optimizer = Sgd(Decay(min(n / 6, 1.0) if slow else 1.5, steps))
        return self._fit(Likelihood(machine, data, batch), data, optimizer, steps, seed, start)


def _fewest_hidden(n: int, budget: int) -> int:
    return -(-(budget - n) // (n + 1))

"""The Born machine and the Boltzmann machines of Coyle et al., as contenders."""

import functools
from typing import Any

import attrs
import numpy as np

from bornbench.contenders.placement import place_bits
from bornbench.core.ansatzes import lattice_ansatz
from bornbench.core.distributions import Distribution
from bornbench.core.protocols import Model, Optimizer
from bornbench.core.values import Floats
from bornbench.devices.lattices import aspen
from bornbench.losses.sinkhorn import Sinkhorn
from bornbench.metrics.discriminator import discriminator_error
from bornbench.metrics.overlap import bayes_error
from bornbench.models.boltzmann.gibbs import Gibbs
from bornbench.models.boltzmann.machine import Boltzmann
from bornbench.models.boltzmann.restricted import rbm
from bornbench.models.born_machine import born_machine
from bornbench.optimizers.adam import Adam
from bornbench.optimizers.lbfgs import Lbfgs
from bornbench.training.fit import fit
from bornbench.training.objectives import Divergence, Likelihood, Objective
from bornbench.training.run import Run

__all__ = ["bias_rbm", "full_rbm", "matched_rbm", "paper_born", "placed_born"]

WEIGHT_SCALES = (1, 2, 4, 8, 16)
_BATCH = 250  # The journal's.
_ENUMERATED_UNITS = 12
# What an RBM gets for each step of the Born machine, so that it is trained to the end.
_ITERATIONS_PER_STEP = 5
_UPDATES_PER_STEP = 10
_CURVE_POINTS = 50


def paper_machine(n_bits: int, layers: int) -> Model:
    return born_machine(lattice_ansatz(aspen(n_bits), layers), _BATCH)


def paper_born(data: Distribution, seed: int = 0, layers: int = 2, steps: int = 300) -> Run:
    """A contender: the lattice circuit of Coyle et al., trained by Adam on Sinkhorn."""
    return _train_born(paper_machine(data.n_bits, layers), data, seed, steps)


def placed_born(data: Distribution, seed: int = 0, layers: int = 2, steps: int = 300) -> Run:
    """A contender: `paper_born`, with its bits placed on the lattice by `place_bits`."""
    circuit = lattice_ansatz(place_bits(aspen(data.n_bits), data, seed), layers)
    return _train_born(born_machine(circuit, _BATCH), data, seed, steps)


def bias_rbm(data: Distribution, seed: int = 0, layers: int = 2, steps: int = 300) -> Run:
    """A contender: the paper's RBM, whose only parameters are as many biases as the circuit has.

    Its random weights are tried at several scales, and the one that is hardest to tell from the
    training rows is kept.
    """
    n = data.n_bits
    machine = functools.partial(rbm, n, n * (layers - 1), train="biases", seed=seed)
    runs = [_train_rbm(machine(weight_scale=s), data, seed, steps, 0.02) for s in WEIGHT_SCALES]
    if n <= _ENUMERATED_UNITS:
        return max(runs, key=lambda run: bayes_error(run.fitted.table(), data.table()))
    rows = data.sample(2 * _BATCH, seed=seed)
    drawn = [run.fitted.sample(len(rows), seed=seed) for run in runs]
    return runs[np.argmax([discriminator_error(fake, rows, 50, seed) for fake in drawn])]


def full_rbm(data: Distribution, seed: int = 0, steps: int = 300) -> Run:
    """A contender: an RBM with a hidden unit for each bit, and everything trained."""
    return _train_rbm(rbm(data.n_bits, data.n_bits), data, seed, steps)


def matched_rbm(data: Distribution, seed: int = 0, layers: int = 2, steps: int = 300) -> Run:
    """A contender: an RBM with everything trained, and exactly as many parameters as the circuit.

    A whole RBM is trained, loses its weakest connections, and trains again. The three smallest
    that have enough parameters are tried, where an exact likelihood can choose among them.
    """
    n, budget = data.n_bits, data.n_bits * layers
    fewest = -(-(budget - n) // (n + 1))
    most = max(fewest, min(fewest + 2, (budget - n) // 3, _ENUMERATED_UNITS))
    runs = [_pruned(rbm(n, h), budget, data, seed, steps) for h in range(fewest, most + 1)]
    return min(runs, key=lambda run: run.losses[-1])


def _pruned(whole: Boltzmann, budget: int, data: Distribution, seed: int, steps: int) -> Run:
    params = _train_rbm(whole, data, seed, 1 + steps // 10).fitted.params
    biases, weights = np.split(params, [whole.n_units])
    kept = np.sort(np.argsort(-np.abs(weights))[: budget - whole.n_units])
    pruned = attrs.evolve(whole, edges=whole.edges[kept])
    return _train_rbm(pruned, data, seed, steps, start=np.concatenate([biases, weights[kept]]))


def _train_born(model: Model, data: Distribution, seed: int, steps: int) -> Run:
    objective = Divergence(model, data, Sinkhorn(), None if model.exact else _BATCH)
    return _followed(objective, data, Adam(), steps, seed=seed)


def _train_rbm(
    machine: Boltzmann,
    data: Distribution,
    seed: int,
    steps: int,
    rate: float | None = None,
    start: Floats | None = None,
) -> Run:
    """Exactly while the smaller layer can be enumerated, and otherwise by persistent chains."""
    if min(machine.n_visible, machine.n_hidden) <= _ENUMERATED_UNITS:
        optimizer = Lbfgs(_ITERATIONS_PER_STEP, tolerance=1e-8)
        return _followed(Likelihood(machine, data), data, optimizer, steps, seed=seed, start=start)
    sampled = Likelihood(attrs.evolve(machine, sampler=Gibbs()), data, _BATCH)
    # Weights that grow any faster leave the chains behind, and the wider the machine the sooner.
    rate = rate or 0.13 / data.n_bits
    return fit(sampled, Adam(rate), steps * _UPDATES_PER_STEP, seed=seed, start=start)


def _followed(
    objective: Objective, data: Distribution, optimizer: Optimizer, steps: int, **options: Any
) -> Run:
    """Train, and follow `bayes_error` against the training rows where tables are cheap."""
    if data.n_bits <= _ENUMERATED_UNITS:
        target = data.table()
        options["monitor"] = {"bayes_error": lambda fitted: bayes_error(fitted.table(), target)}
    return fit(objective, optimizer, steps, monitor_every=max(1, steps // _CURVE_POINTS), **options)

"""The Born machine, the RBM and the yardsticks of Alcazar et al., as contenders."""

from typing import ClassVar, TypeAlias

import attrs
import numpy as np

from bornbench.core.ansatzes import ion_trap_ansatz, lattice_ansatz
from bornbench.core.distributions import Distribution, Table
from bornbench.core.errors import require_choice, require_count
from bornbench.core.keys import Key, branch, generator, root_key
from bornbench.core.protocols import Evaluate, Needs, Optimizer, Point
from bornbench.core.values import Floats
from bornbench.devices.lattices import aspen
from bornbench.losses.kl import Kl
from bornbench.models.boltzmann.gibbs import Gibbs
from bornbench.models.boltzmann.restricted import rbm
from bornbench.models.state_vector.engine import StateVector
from bornbench.optimizers.cma_es import CmaEs
from bornbench.optimizers.lbfgs import Lbfgs
from bornbench.training.fit import fit
from bornbench.training.objectives import Divergence, Likelihood
from bornbench.training.run import Run

__all__ = ["portfolio_born", "portfolio_rbm"]

# Each optimiser, and the most steps that it may take.
OPTIMIZERS: dict[str, tuple[Optimizer, int]] = {
    "lbfgs": (Lbfgs(tolerance=1e-7), 40),
    "cma-es": (CmaEs(sigma=0.05, tolerance=1e-4), 3000),
}
ANSATZES = ("ion-trap", "lattice")
TRAININGS = ("pcd", "cd", "exact")
RBM_STEPS = 8000
RBM_CHAINS = 128
_PAIR_SPREAD = 0.05
_WEIGHT_SPREAD = 0.5


def portfolio_born(
    data: Distribution, seed: int = 0, optimizer: str = "lbfgs", ansatz: str = "ion-trap"
) -> Run:
    """A contender: the Born machine of Alcazar et al., trained on the clipped KL divergence.

    `optimizer` is "lbfgs" or "cma-es". The "lattice" ansatz has as many layers as fit in the
    ion trap's count of parameters.
    """
    require_choice("optimizer", optimizer, OPTIMIZERS)
    require_choice("ansatz", ansatz, ANSATZES)
    n, lattice = data.n_bits, ansatz == "lattice"
    circuit = lattice_ansatz(aspen(n), (n + 3) // 2) if lattice else ion_trap_ansatz(n)
    start = circuit.random_params(branch(root_key(seed), "start"))
    if not lattice:
        start[2 * n :] *= _PAIR_SPREAD  # Weak entangling gates lead to better minima.
    objective = Divergence(StateVector(circuit), data.table(), Kl())
    return fit(objective, *OPTIMIZERS[optimizer], start=start, seed=seed)


def portfolio_rbm(
    data: Distribution,
    seed: int = 0,
    training: str = "pcd",
    sweeps: int = 1,
    steps: int = RBM_STEPS,
) -> Run:
    """A contender: the RBM of Alcazar et al., with half as many hidden units as visible ones.

    `training` is "pcd" or "cd", each with `sweeps` Gibbs sweeps a step, or "exact".
    """
    require_choice("training", training, TRAININGS)
    require_count("steps", steps)
    n, hidden = data.n_bits, data.n_bits // 2
    weights = generator(branch(root_key(seed), "start")).normal(0, _WEIGHT_SPREAD, (n, hidden))
    # These biases leave every unit on half of the time.
    start = np.concatenate([-weights.sum(axis=1) / 2, -weights.sum(axis=0) / 2, weights.ravel()])
    machine = rbm(n, hidden)
    if training != "exact":
        machine = rbm(n, hidden, Gibbs(sweeps, RBM_CHAINS, burn_in=100, method=training))
    # With one sweep a step, a small machine soon grows weights that stop its chains from mixing.
    rate = min(n / 6, 1.0) if (training, sweeps) == ("pcd", 1) else 1.5
    return fit(Likelihood(machine, data), _Annealed(rate, steps), steps, start=start, seed=seed)


def uniform(data: Distribution, seed: int = 0) -> Table:
    return Table(np.ones(2**data.n_bits))


def uniform_cardinality(data: Distribution, seed: int = 0) -> Table:
    """Uniform on the strings in which half the bits are 1."""
    return Table(ones_counts(data.n_bits) == data.n_bits // 2)


def ones_counts(n_bits: int) -> Floats:
    """The number of ones in each string of a table."""
    counts = np.zeros(1)
    for _ in range(n_bits):
        counts = np.concatenate([counts, counts + 1])
    return counts


_State: TypeAlias = tuple[Floats, int]


@attrs.frozen
class _Annealed:
    """Gradient descent whose rate falls in a line to 0. At a fixed rate PCD never settles."""

    rate: float
    steps: int

    needs: ClassVar[Needs] = Needs()

    def init(self, params: Floats, key: Key) -> _State:
        return params, 0

    def step(self, state: _State, evaluate: Evaluate, key: Key) -> tuple[_State, Point]:
        params, done = state
        loss, gradient = evaluate(params)
        params = params - self.rate * (1 - done / self.steps) * gradient
        return (params, done + 1), Point(params, loss)

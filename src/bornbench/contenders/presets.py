"""The contenders as the papers and the commands run them, and each as a plain function."""

from typing import cast

import attrs

from bornbench.contenders.born import Born
from bornbench.contenders.contender import Contender
from bornbench.contenders.deep import DeepBorn
from bornbench.contenders.encoded import Encoded
from bornbench.contenders.machine import Machine
from bornbench.contenders.rbm import Rbm
from bornbench.contenders.registry import NAMED, ContenderLike, as_contender
from bornbench.contenders.return_generator import ReturnGenerator
from bornbench.contenders.tuned import Tuned
from bornbench.core.distributions import Distribution
from bornbench.core.errors import require_choice, require_count
from bornbench.core.protocols import Optimizer
from bornbench.data.frames import Tabular
from bornbench.metrics.against_held_out import bayes_error, forest
from bornbench.models.boltzmann.exact import Exact
from bornbench.models.boltzmann.gibbs import Gibbs
from bornbench.optimizers.cma_es import CmaEs
from bornbench.optimizers.lbfgs import Lbfgs
from bornbench.training.run import Run

# Each optimiser of the portfolio benchmark, and the most steps that it may take.
OPTIMIZERS: dict[str, tuple[Optimizer, int]] = {
    "lbfgs": (Lbfgs(tolerance=1e-7), 40),
    "cma-es": (CmaEs(sigma=0.05, tolerance=1e-4), 3000),
}
RBM_STEPS = 8000

independent_bits, chow_liu = NAMED["independent-bits"], NAMED["chow-liu"]
autoregressive, without_circuit = NAMED["autoregressive"], NAMED["no-circuit"]
independent_series = NAMED["independent-series"]
gaussian_copula, student_t_copula = NAMED["gaussian-copula"], NAMED["student-t-copula"]


def on_returns(name: str, layers: int = 2, steps: int = 300) -> Contender:
    """A named contender with the depth and the steps of Coyle et al., where it is one of theirs."""
    contender = as_contender(name, "model")
    if isinstance(contender, Machine) and (contender.layers or name == "rbm"):
        contender = attrs.evolve(contender, layers=contender.layers and layers, steps=steps)
    if name == "rbm-biases":  # A forest will judge it, so the like of one picks its scale.
        return Tuned(contender, judges=(bayes_error, forest(50)))
    return Tuned(contender) if name == "rbm-matched" else contender


def alcazar_born(optimizer: str = "lbfgs", ansatz: str = "ion-trap") -> Born:
    require_choice("optimizer", optimizer, OPTIMIZERS)
    require_choice("ansatz", ansatz, ("ion-trap", "lattice"))
    method, steps = OPTIMIZERS[optimizer]
    born = cast("Born", NAMED["born-ion-trap"])
    return attrs.evolve(born, ansatz=ansatz, optimizer=method, steps=steps, monitored=False)


def alcazar_rbm(training: str = "pcd", sweeps: int = 1, steps: int = RBM_STEPS) -> Rbm:
    require_choice("training", training, ("pcd", "cd", "exact"))
    require_count("sweeps", sweeps)
    rbm = cast("Rbm", NAMED["rbm-pcd"])
    chains = cast("Gibbs", rbm.sampler)
    sampler = (
        Exact() if training == "exact" else attrs.evolve(chains, sweeps=sweeps, method=training)
    )
    return attrs.evolve(rbm, sampler=sampler, steps=steps, monitored=False)


def fit_generator(
    returns: Tabular, model: ContenderLike = "born", seed: int = 0, *, bits: int = 3
) -> ReturnGenerator:
    """Train a generator of independent days like those of history: our best Born machine, or any.

    `model` is a contender or its name, and here "born" is "born-memoryless". A model of bits
    learns a Gray code of `bits` bits a series, with bins crowded into the tails.

    >>> fit_generator([[1, 5], [2, 7], [4, 6]], "gaussian-copula").sample(1000, seed=1).shape
    (1000, 2)
    """
    require_count("seed", seed, 0)
    if isinstance(model, str):
        model = on_returns("born-memoryless" if model == "born" else model)
    return Encoded(model, bits=bits)(returns, seed)


def paper_born(data: Distribution, seed: int = 0, layers: int = 2, steps: int = 300) -> Run:
    """The contender "born-paper": the lattice circuit of Coyle et al., by Adam on Sinkhorn."""
    return cast("Run", on_returns("born-paper", layers, steps)(data, seed))


def placed_born(data: Distribution, seed: int = 0, layers: int = 2, steps: int = 300) -> Run:
    """The contender "born-placed": `paper_born`, with its bits placed by `place_bits`."""
    return cast("Run", on_returns("born-placed", layers, steps)(data, seed))


def bias_rbm(data: Distribution, seed: int = 0, layers: int = 2, steps: int = 300) -> Run:
    """The contender "rbm-biases": as many biases as the circuit has parameters, and fixed weights.

    Their scale is the one of five that is hardest to tell from validation rows.
    """
    return cast("Run", on_returns("rbm-biases", layers, steps)(data, seed))


def full_rbm(data: Distribution, seed: int = 0, steps: int = 300) -> Run:
    """The contender "rbm": a hidden unit for each bit, and everything trained."""
    return cast("Run", Rbm(steps=steps)(data, seed))


def matched_rbm(data: Distribution, seed: int = 0, layers: int = 2, steps: int = 300) -> Run:
    """The contender "rbm-matched": everything trained, and as many parameters as the circuit.

    Validation rows choose among up to three numbers of hidden units.
    """
    return cast("Run", on_returns("rbm-matched", layers, steps)(data, seed))


def portfolio_born(
    data: Distribution, seed: int = 0, optimizer: str = "lbfgs", ansatz: str = "ion-trap"
) -> Run:
    """The contender "born-ion-trap": that of Alcazar et al., on the clipped KL divergence.

    `optimizer` is "lbfgs" or "cma-es". The "lattice" ansatz has as many layers as fit in the
    ion trap's count of parameters.
    """
    return cast("Run", alcazar_born(optimizer, ansatz)(data, seed))


def portfolio_rbm(
    data: Distribution,
    seed: int = 0,
    training: str = "pcd",
    sweeps: int = 1,
    steps: int = RBM_STEPS,
) -> Run:
    """The contender "rbm-pcd": that of Alcazar et al., with a hidden unit for every two bits.

    `training` is "pcd" or "cd", each with `sweeps` Gibbs sweeps a step, or "exact".
    """
    return cast("Run", alcazar_rbm(training, sweeps, steps)(data, seed))


def deep_born(data: Distribution, seed: int = 0, whiten: bool = True) -> ReturnGenerator:
    """The contender "born-deep", or without `whiten` "born-unwhitened"."""
    return cast("ReturnGenerator", DeepBorn(whiten)(data, seed))

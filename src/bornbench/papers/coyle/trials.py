"""One training run on the paper's protocol, and how it is judged."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd

from bornbench.core.ansatzes import lattice_ansatz
from bornbench.core.distributions import Samples
from bornbench.core.fitted import Fitted
from bornbench.core.keys import branch, generator, root_key
from bornbench.core.protocols import Loss, Optimizer
from bornbench.data.codes import Code, fit_code
from bornbench.devices.lattices import aspen
from bornbench.losses.adversarial import Adversarial
from bornbench.losses.mmd import Mmd
from bornbench.losses.sinkhorn import Sinkhorn
from bornbench.metrics.discriminator import discriminator_error
from bornbench.metrics.entanglement import meyer_wallach
from bornbench.metrics.fidelity import qq
from bornbench.models.boltzmann.restricted import prune, rbm
from bornbench.models.boltzmann.sqa import Sqa
from bornbench.models.born_machine import born_machine
from bornbench.models.measurement.density_matrix import DensityMatrix
from bornbench.models.measurement.noisy import Noisy
from bornbench.models.measurement.shots import Shots
from bornbench.optimizers.adam import Adam
from bornbench.optimizers.genetic import Genetic
from bornbench.optimizers.sgd import Sgd
from bornbench.papers.coyle.plan import P26, SAMPLES, Born, Effort, Problem, Rbm, Recipe
from bornbench.training.fit import fit
from bornbench.training.objectives import Divergence, Likelihood, Objective

# What the pilots choose from: the scale of fixed weights, or the rate if the weights are trained.
CANDIDATES = {"biases": (1.0, 2.0, 4.0, 8.0, 16.0), "all": (0.15, 0.4, 1.0)}
BIAS_OPTIMIZERS: dict[str, Optimizer] = {"SGD": Sgd(1.0), "Adam": Adam(0.2)}
PILOT_READS = 64
GATE_NOISE_QUBITS = 8

METHODS: dict[str, tuple[Loss, Optimizer]] = {
    "Sinkhorn": (Sinkhorn(), Adam()),
    "MMD": (Mmd(), Adam()),
    "adversarial": (Adversarial(), Adam()),
    "genetic": (Sinkhorn(), Genetic()),
}


@attrs.frozen(eq=False)
class Trials:
    """The cells of the reproduction."""

    returns: pd.DataFrame
    effort: Effort
    seed: int

    def pilot(self, problem: Problem, model: Rbm, tuned: float, run: int) -> dict[str, float]:
        """A cheaper run on seeds of its own, to choose an RBM's setting."""
        data, seed = self._encoded(problem)[1], self._seeds("pilot", run)
        training = _rbm_training(model, data, tuned, seed("weights"), PILOT_READS)
        fitted = fit(*training, self.effort.steps, seed=seed("fit")).fitted
        return {"error": self._error(fitted, data, self.effort.checkpoint_trees, seed("judge"))}

    def run(self, problem: Problem, model: Recipe, tuned: float, run: int) -> dict[str, Any]:
        """The forest's error at each checkpoint, and the other measures at both ends."""
        (code, data), seed = self._encoded(problem), self._seeds("run", run)
        if isinstance(model, Born):
            training, steps = _born_training(model, data), self._checkpoints(model.short)
        else:
            training = _rbm_training(model, data, tuned, seed("weights"), SAMPLES)
            steps = self._checkpoints(short=False)
        runs = [fit(*training, 0, seed=seed("fit"))]
        for step in steps[1:]:
            runs.append(fit(*training, step, start=runs[-1]))
        trees = [self.effort.checkpoint_trees] * (len(steps) - 1) + [self.effort.trees]
        errors = [
            self._error(done.fitted, data, count, seed(f"judge {done.steps}"))
            for done, count in zip(runs, trees, strict=True)
        ]
        ends = {"initial": runs[0].fitted, "final": runs[-1].fitted}
        row = {
            "parameters": runs[0].fitted.n_params,
            "circuits": runs[-1].circuits,
            "initial_error": errors[0],
            "error": errors[-1],
            "curve": pd.DataFrame({"step": steps, "forest_error": errors}),
        }
        if problem == P26:
            row |= self._quantiles(code, ends, seed("qq"))
        return row | self._quantum(ends, data, seed("gates")) if isinstance(model, Born) else row

    def halves(self, problem: Problem, run: int) -> dict[str, float]:
        """The yardstick: one half of the real rows against the other."""
        data, seed = self._encoded(problem)[1], self._seeds("halves", run)("judge")
        a, b = map(Samples, np.array_split(generator(seed).permutation(data.bits), 2))
        return {"error": discriminator_error(a, b, self.effort.trees, seed)}

    def _encoded(self, problem: Problem) -> tuple[Code, Samples]:
        returns = self.returns.iloc[:, : problem.pairs]
        code = fit_code(returns, problem.bits)
        return code, code.encode(returns)

    def _seeds(self, stage: str, run: int) -> Callable[[str], int]:
        return lambda use: branch(root_key(self.seed), f"{stage} {run} {use}")

    def _checkpoints(self, short: bool) -> list[int]:
        """They crowd towards the start, where the error moves fastest."""
        last = self.effort.steps // 3 if short else self.effort.steps
        return sorted({round(last * u**2) for u in np.linspace(0, 1, self.effort.checkpoints + 1)})

    def _error(self, fitted: Fitted, data: Samples, trees: int, seed: int) -> float:
        fake = fitted.sample(round(self.effort.judged_share * len(data)), seed=seed)
        return discriminator_error(fake, data, trees, seed)

    def _quantiles(self, code: Code, ends: dict[str, Fitted], seed: int) -> dict[str, Any]:
        real = self.returns[list(code.columns)]
        tables = {
            stage: qq(code.decode(fitted.sample(len(real), seed=seed), seed=seed), real)
            for stage, fitted in ends.items()
        }
        gaps = tables["final"]["synthetic"] - tables["final"]["real"]
        quantiles = pd.concat([table.assign(stage=stage) for stage, table in tables.items()])
        return {"qq_gap": float(gaps.abs().mean() / real.std().mean()), "quantiles": quantiles}

    def _quantum(self, ends: dict[str, Fitted], data: Samples, seed: int) -> dict[str, float]:
        final: Any = ends["final"]
        circuit = final.model.circuit
        row = {
            f"{stage}_entanglement": meyer_wallach(Fitted(born_machine(circuit), fitted.params))
            for stage, fitted in ends.items()
        }
        if circuit.n_qubits <= GATE_NOISE_QUBITS and isinstance(final.model.sampler, Noisy):
            decaying = Fitted(Noisy(DensityMatrix(circuit)), final.params)
            row["gate_noise_error"] = self._error(decaying, data, self.effort.trees, seed)
        return row


def _born_training(model: Born, data: Samples) -> tuple[Objective, Optimizer]:
    circuit = lattice_ansatz(aspen(data.n_bits), model.layers)
    shots = Shots(circuit, SAMPLES, Noisy(born_machine(circuit)) if model.noisy else None)
    loss, optimizer = METHODS[model.method]
    return Divergence(shots, data, loss, SAMPLES), optimizer


def _rbm_training(
    model: Rbm, data: Samples, tuned: float, seed: int, reads: int
) -> tuple[Objective, Optimizer]:
    n, sampler = data.n_bits, Sqa(reads=reads, method="plain")
    hidden = n * (model.layers - 1)
    if model.train == "all":
        return Likelihood(rbm(n, hidden, sampler), data, SAMPLES), Sgd(tuned)
    machine = rbm(n, hidden, sampler, "biases", weight_scale=tuned, seed=seed)
    if model.pruned:
        machine = prune(machine, len(aspen(n).edges), seed)
    return Likelihood(machine, data, SAMPLES), BIAS_OPTIMIZERS[model.optimizer]

"""Born machines of a fixed ansatz."""

from typing import Any

import attrs
import numpy as np

from bornbench.contenders.machine import BATCH, OPTIONAL_COUNT, Machine
from bornbench.contenders.placement import place_bits
from bornbench.core.ansatzes import ion_trap_ansatz, lattice_ansatz
from bornbench.core.circuits import Circuit
from bornbench.core.distributions import Distribution
from bornbench.core.errors import check, require_choice
from bornbench.core.fingerprint import added_field
from bornbench.core.gpu import DEVICES
from bornbench.core.keys import branch, generator, root_key
from bornbench.core.protocols import Loss, LossFunction, Model, Optimizer
from bornbench.core.values import Floats
from bornbench.devices.lattices import aspen
from bornbench.devices.noise import ReadoutNoise
from bornbench.losses.kl import Kl
from bornbench.losses.mmd import Mmd
from bornbench.losses.sinkhorn import Sinkhorn
from bornbench.models.born_machine import born_machine
from bornbench.models.measurement.noisy import Noisy
from bornbench.models.measurement.shots import Shots
from bornbench.models.state_vector.engine import StateVector
from bornbench.optimizers.adam import Adam
from bornbench.training.fit import fit, require_compatible
from bornbench.training.objectives import Divergence, Likelihood, Objective
from bornbench.training.trained import Trained

_ANSATZES = ("lattice", "placed", "ion-trap")
_PAIR_SPREAD = 0.05


@attrs.frozen
class Born(Machine):
    """A Born machine, by default that of Coyle et al.: two layers, and Adam on Sinkhorn.

    `ansatz` is an Aspen "lattice", the same with its bits "placed" by `place_bits`, or "ion-trap".
    A lattice has `layers`, or as many as fit in `parameters`, or in those of the ion trap. With
    `loss=None` it trains by likelihood. With `shots` it is measured, and trains by parameter shift.
    With `warm` it starts from a short fit on MMD. On the `device` "cuda" its engine is always a
    state vector.
    """

    ansatz: str = attrs.field(default="lattice", validator=check(require_choice, _ANSATZES))
    loss: Loss | LossFunction | None = attrs.Factory(Sinkhorn)
    optimizer: Optimizer = attrs.Factory(Adam)
    shots: int | None = None
    readout: ReadoutNoise | None = None
    warm: bool = False
    layers: int | None = attrs.field(default=2, validator=OPTIONAL_COUNT, kw_only=True)
    device: str = attrs.field(
        default="cpu",
        validator=check(require_choice, DEVICES),
        metadata=added_field(lambda _: "cpu"),
        kw_only=True,
    )

    def on_gpu(self) -> "Born":
        return attrs.evolve(self, device="cuda")

    def sized(self, parameters: int) -> "Born":
        return self if self.ansatz == "ion-trap" else super().sized(parameters)

    def search_space(self, data: Distribution) -> list[dict[str, Any]]:
        if self.loss is None and self.ansatz == "placed":  # Here the start matters most.
            return [{"ansatz": k, "warm": w} for k in ("placed", "lattice") for w in (False, True)]
        if not isinstance(adam := self.optimizer, Adam) or callable(adam.rate):
            return [{}]
        return [{"optimizer": attrs.evolve(adam, rate=adam.rate * k)} for k in (1, 2, 0.4, 4, 0.2)]

    def check(self, data: Distribution) -> None:
        super().check(data)
        require_compatible(self._objective(self._circuit(data, None), data), self.optimizer)

    def train(self, data: Distribution, seed: int) -> Trained:
        circuit = self._circuit(data, seed)
        objective, start = self._objective(circuit, data), self._start(circuit, data, seed)
        if self.warm:
            mmd = attrs.evolve(self, loss=Mmd())._objective(circuit, data)
            start = fit(mmd, Adam(0.1), 100, seed=seed).fitted.params
        return self._fit(objective, data, self.optimizer, self.steps, seed, start)

    def _circuit(self, data: Distribution, seed: int | None) -> Circuit:
        n = data.n_bits
        if self.ansatz == "ion-trap":
            return ion_trap_ansatz(n)
        placed = self.ansatz == "placed" and seed is not None
        graph = place_bits(aspen(n), data, seed or 0) if placed else aspen(n)
        return lattice_ansatz(graph, (self._budget(n) or n * (n + 3) // 2) // n)

    def _objective(self, circuit: Circuit, data: Distribution) -> Objective:
        tables = isinstance(self.loss, Kl)
        whole = tables or self.device == "cuda"
        engine = StateVector(circuit, device=self.device) if whole else born_machine(circuit, BATCH)
        read = Noisy(engine, self.readout) if self.readout else None
        model: Model = read or engine
        if self.shots:
            model = Shots(circuit, self.shots, model if read or self.device == "cuda" else None)
        if self.loss is None:
            return Likelihood(model, data)
        target = data.table() if tables else data
        return Divergence(model, target, self.loss, None if model.exact else BATCH)

    def _start(self, circuit: Circuit, data: Distribution, seed: int) -> Floats:
        key, n = branch(root_key(seed), "start"), data.n_bits
        start = circuit.random_params(key)
        if self.ansatz == "ion-trap":
            start[2 * n :] *= _PAIR_SPREAD  # Weak entangling gates lead to better minima.
        elif self.loss is None:
            # With the marginals in the first layer instead, CZ would hide each bit in a parity.
            means = data.support.weights @ data.support.bits
            start = generator(key).normal(0, 0.1, len(start))
            start[-n:] += 2 * np.arcsin(np.sqrt(means.clip(0.01, 0.99)))
        return start

"""Readout noise on any engine."""

import functools
from collections.abc import Callable

import attrs

from bornbench.core.bits import require_table_size
from bornbench.core.capabilities import Wrapper, supports
from bornbench.core.circuits import Circuit
from bornbench.core.distributions import Distribution, Samples, Table
from bornbench.core.errors import check
from bornbench.core.fitted import Fitted
from bornbench.core.keys import Key, branch
from bornbench.core.protocols import (
    Carry,
    Cost,
    Forward,
    HasBatch,
    HasConfusion,
    HasCost,
    HasJobs,
    HasLikelihood,
    HasPurities,
    Model,
)
from bornbench.core.values import Floats
from bornbench.devices.noise import ASPEN_READOUT, ReadoutNoise, require_readout
from bornbench.models.channels import Misreading
from bornbench.models.measurement.engines import Engine, require_engine, run_each

__all__ = ["Noisy"]


@attrs.frozen(eq=False, repr=False)
class Noisy(Wrapper):
    """An engine whose bits are misread, each independently. Tables stay exact.

    >>> import bornbench as bb
    >>> born = bb.StateVector(bb.lattice_ansatz(bb.aspen(1), layers=1))
    >>> bb.Fitted(Noisy(born, bb.ASPEN_READOUT), [0]).table()
    Table(weights=[0.975, 0.025])
    """

    model: Engine = attrs.field(validator=check(require_engine))
    readout: ReadoutNoise = attrs.field(default=ASPEN_READOUT, validator=check(require_readout))

    def __attrs_post_init__(self) -> None:
        _ = self._channel  # Refuse noise of another width now.

    @property
    def circuit(self) -> Circuit:
        return self.model.circuit

    def offers(self, capability: Callable[..., object]) -> bool:
        if capability is HasLikelihood:  # That of a table needs no help from the model.
            return supports(self.model, HasConfusion)
        return capability in (Engine, HasBatch) or supports(self.model, capability)

    def run(self, params: Floats, carry: Carry, key: Key, gradient: bool) -> Forward:
        clean = self.model.run(params, carry, branch(key, "clean"), gradient)
        return self._channel.after(clean, key)

    def run_batch(self, population: Floats, key: Key) -> list[Distribution]:
        runs = enumerate(run_each(self.model, population, branch(key, "clean")))
        return [self._channel.of(clean, branch(key, k)) for k, clean in runs]

    def sample(self, params: Floats, n: int, key: Key) -> Samples:
        return self._channel.of_rows(self.model.sample(params, n, branch(key, "clean")), key)

    def table(self, params: Floats) -> Table:
        require_table_size(self.n_bits, "Use .sample.")
        return self._channel.of_table(Fitted(self.model, params).table())

    def log_prob(self, params: Floats, rows: Samples) -> Floats:
        if supports(self.model, HasConfusion):
            return self.model.score(params, rows, None, self._channel.confusion)[0]
        return self.table(params).log_prob(rows)

    @property
    def exact_likelihood(self) -> bool:
        return True

    def likelihood(
        self, params: Floats, data: Samples, carry: Carry, key: Key
    ) -> tuple[float, Floats, Carry]:
        assert supports(self.model, HasConfusion)
        log_probs, gradient = self.model.score(params, data, data.weights, self._channel.confusion)
        return -data.mean(log_probs), -gradient, None

    def purities(self, params: Floats) -> Floats:
        assert supports(self.model, HasPurities)
        return self.model.purities(params)

    def cost(self, gradient: bool) -> Cost:
        assert supports(self.model, HasCost)
        return self.model.cost(gradient)

    def continue_from(self, earlier: Model | None) -> None:
        assert supports(self.model, HasJobs)
        self.model.continue_from(earlier.model if isinstance(earlier, Wrapper) else None)

    @functools.cached_property
    def _channel(self) -> Misreading:
        return Misreading(self.readout.matrices(self.n_bits))

"""Readout noise on any engine."""

import functools
from collections.abc import Callable

import attrs
import numpy as np

from bornbench.core.bits import require_table_size
from bornbench.core.circuits import Circuit
from bornbench.core.distributions import Distribution, Samples, Table
from bornbench.core.errors import UnsupportedError, check
from bornbench.core.fitted import Fitted
from bornbench.core.keys import Key, branch
from bornbench.core.protocols import (
    Carry,
    Cost,
    Forward,
    HasCost,
    HasJobs,
    HasPurities,
    Model,
    Witness,
)
from bornbench.core.values import Floats, Value
from bornbench.devices.noise import ASPEN_READOUT, ReadoutNoise, require_readout
from bornbench.kernels.kronecker import apply_kronecker
from bornbench.kernels.measurement import flip_bits
from bornbench.models.matrix_product.dense import score_misread
from bornbench.models.matrix_product.sparse import Network
from bornbench.models.measurement.engines import Engine, require_engine, run_each

__all__ = ["Noisy"]


@attrs.frozen(eq=False, repr=False)
class Noisy(Value):
    """An engine whose bits are misread, each independently. Tables stay exact.

    >>> import bornbench as bb
    >>> born = bb.StateVector(bb.lattice_ansatz(bb.aspen(1), layers=1))
    >>> bb.Fitted(Noisy(born, bb.ASPEN_READOUT), [0]).table()
    Table(weights=[0.975, 0.025])
    """

    model: Engine = attrs.field(validator=check(require_engine))
    readout: ReadoutNoise = attrs.field(default=ASPEN_READOUT, validator=check(require_readout))

    def __attrs_post_init__(self) -> None:
        self.readout.matrices(self.n_bits)

    @property
    def circuit(self) -> Circuit:
        return self.model.circuit

    @property
    def n_bits(self) -> int:
        return self.model.n_bits

    @property
    def n_params(self) -> int:
        return self.model.n_params

    @property
    def exact(self) -> bool:
        return self.model.exact

    def init(self, key: Key) -> Floats:
        return self.model.init(key)

    def run(self, params: Floats, carry: Carry, key: Key, gradient: bool) -> Forward:
        clean, pullback, carry = self.model.run(params, carry, branch(key, "clean"), gradient)
        seen = self._misread(clean, key)

        def through_noise(witness: Witness, at: Distribution) -> Floats:
            """The mean of the witness over the ways to misread each atom, or one draw of it."""
            values = witness(seen if at is clean else self._misread(at, branch(key, "witness")))
            if isinstance(at, Table):
                return apply_kronecker(values, self._matrices.transpose(0, 2, 1))
            return values

        return Forward(seen, lambda f: pullback(functools.partial(through_noise, f)), carry)

    def run_batch(self, population: Floats, key: Key) -> list[Distribution]:
        runs = enumerate(run_each(self.model, population, branch(key, "clean")))
        return [self._misread(clean, branch(key, k)) for k, clean in runs]

    def sample(self, params: Floats, n: int, key: Key) -> Samples:
        return self._flipped(self.model.sample(params, n, branch(key, "clean")), key)

    def table(self, params: Floats) -> Table:
        require_table_size(self.n_bits, "Use .sample.")
        return self._blurred(Fitted(self.model, params).table())

    def log_prob(self, params: Floats, rows: Samples) -> Floats:
        if self._network is not None:
            return self._score(self._network, params, rows, None)[0]
        with np.errstate(divide="ignore"):
            return np.log(self.table(params).weights[rows.indices])

    @property
    def exact_likelihood(self) -> bool:
        return True

    @property
    def likelihood(self) -> Callable[[Floats, Samples, Carry, Key], tuple[float, Floats, Carry]]:
        """Only an engine that is contracted has this. The likelihood of a table needs none."""
        if (network := self._network) is None:
            raise AttributeError("likelihood")

        def of(params: Floats, data: Samples, *_: object) -> tuple[float, Floats, Carry]:
            log_probs, gradient = self._score(network, params, data, data.weights)
            seen = data.weights > 0
            value = -float(data.weights[seen] @ log_probs[seen])
            return value, -self.circuit.param_gradient(gradient), None

        return of

    def purities(self, params: Floats) -> Floats:
        if not isinstance(self.model, HasPurities):
            raise UnsupportedError(
                f"{type(self.model).__name__} has no pure state. Use born_machine(circuit)."
            )
        return self.model.purities(params)

    def cost(self, gradient: bool) -> Cost:
        return self.model.cost(gradient) if isinstance(self.model, HasCost) else Cost()

    def continue_from(self, earlier: Model | None) -> None:
        if isinstance(self.model, HasJobs):
            self.model.continue_from(getattr(earlier, "model", None))

    @property
    def _network(self) -> Network | None:
        return getattr(self.model, "network", None)

    def _score(
        self, network: Network, params: Floats, rows: Samples, shares: Floats | None
    ) -> tuple[Floats, Floats]:
        return score_misread(
            network, self.circuit.angles(params), self._matrices, rows.bits, shares
        )

    @functools.cached_property
    def _matrices(self) -> Floats:
        return self.readout.matrices(self.n_bits)

    @functools.cached_property
    def _errors(self) -> Floats:
        return np.array([self._matrices[:, 1, 0], self._matrices[:, 0, 1]])

    def _misread(self, clean: Distribution, key: Key) -> Distribution:
        return self._blurred(clean) if isinstance(clean, Table) else self._flipped(clean, key)

    def _blurred(self, clean: Table) -> Table:
        return Table.trusted(apply_kronecker(clean.weights, self._matrices))

    def _flipped(self, clean: Samples, key: Key) -> Samples:
        bits = clean.bits.copy()
        flip_bits(bits, self._errors, key)
        return Samples.trusted(bits, clean.weights)

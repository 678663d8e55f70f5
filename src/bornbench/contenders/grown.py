"""Models whose structure is grown from the data."""

from typing import Any, ClassVar, Self

import attrs

from bornbench.contenders.contender import Contender
from bornbench.contenders.machine import OPTIONAL_COUNT
from bornbench.core.distributions import Distribution
from bornbench.core.graphs import Graph
from bornbench.core.protocols import Loss, LossFunction
from bornbench.training.grown_boltzmann import grow_boltzmann
from bornbench.training.grown_circuit import grow_circuit
from bornbench.training.grown_wide import MAX_WIDE_BITS
from bornbench.training.growth import MAX_BITS, require_growable
from bornbench.training.trained import Trained

_PARAMETERS_A_BIT = 4


@attrs.frozen
class _Grown(Contender):
    parameters: int | None = attrs.field(default=None, validator=OPTIONAL_COUNT)
    smoothing: float = 12

    seeded: ClassVar[bool] = False

    def sized(self, parameters: int) -> Self:
        """Set `parameters`. See `Contender.sized`."""
        return attrs.evolve(self, parameters=parameters)

    def search_space(self, data: Distribution) -> list[dict[str, Any]]:
        """Four amounts of smoothing, and a smaller model. See `Contender.search_space`."""
        fewer = {"parameters": (data.n_bits + self._size(data)) // 2}
        return [
            {},
            *({"smoothing": self.smoothing * k} for k in (1 / 3, 3)),
            fewer,
            {"smoothing": self.smoothing / 12},
        ]

    def check(self, data: Distribution) -> None:
        """Check the data's width and the parameter budget. See `Contender.check`."""
        require_growable(data, self._size(data))

    def _size(self, data: Distribution) -> int:
        return self.parameters or _PARAMETERS_A_BIT * data.n_bits


@attrs.frozen
class GrownBorn(_Grown):
    """A Born machine whose circuit is grown from the data, by `grow_circuit`.

    Args:
        parameters: The most Pauli rotations, by default four for each bit.
        smoothing: As in `grow_circuit`.
        graph: As in `grow_circuit`.
        loss: As in `grow_circuit`.
    """

    graph: Graph | None = None
    loss: Loss | LossFunction | None = None

    def check(self, data: Distribution) -> None:
        """Check the budget and the width, which a `loss` limits more. See `Contender.check`."""
        require_growable(data, self._size(data), MAX_WIDE_BITS if self.loss is None else MAX_BITS)

    def train(self, data: Distribution, seed: int) -> Trained:
        """Grow the circuit. See `Contender.train`."""
        options: dict[str, Any] = {"loss": self.loss, "smoothing": self.smoothing, "seed": seed}
        return Trained.of(grow_circuit(data, self._size(data), self.graph, **options))


@attrs.frozen
class GrownBoltzmann(_Grown):
    """A Boltzmann machine whose couplings are grown from the data, by `grow_boltzmann`.

    Args:
        parameters: The most parameters, by default four for each bit.
        smoothing: As in `grow_boltzmann`.
    """

    smoothing: float = 2

    def train(self, data: Distribution, seed: int) -> Trained:
        """Grow the machine, which needs no seed. See `Contender.train`."""
        return Trained.of(grow_boltzmann(data, self._size(data), smoothing=self.smoothing))

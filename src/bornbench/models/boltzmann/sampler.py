"""What a Boltzmann machine asks of its sampler."""

from typing import Protocol

from bornbench.core.distributions import Samples
from bornbench.core.keys import Key
from bornbench.core.protocols import Carry, Forward
from bornbench.core.values import Bits, Floats
from bornbench.models.boltzmann.layout import Layout

__all__ = ["BoltzmannSampler"]


class BoltzmannSampler(Protocol):
    """The members of `Model` and `HasLikelihood`, given the machine's `layout` as arrays.

    `Exact`, `Gibbs` and `Sqa` follow it.
    """

    @property
    def exact(self) -> bool:
        """Whether `run` gives the table, and `likelihood` the true value."""

    def run(self, layout: Layout, params: Floats, carry: Carry, key: Key) -> Forward: ...

    def likelihood(
        self, layout: Layout, params: Floats, data: Samples, carry: Carry, key: Key
    ) -> tuple[float, Floats, Carry]: ...

    def sample(self, layout: Layout, params: Floats, n: int, key: Key) -> Bits:
        """`n` rows of the visible units."""

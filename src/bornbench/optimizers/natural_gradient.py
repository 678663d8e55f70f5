"""The natural gradient."""

from typing import ClassVar, TypeAlias

import attrs
import numpy as np

from bornbench.core.errors import check, require_positive
from bornbench.core.keys import Key
from bornbench.core.protocols import Evaluate, Needs, Point
from bornbench.core.values import Floats
from bornbench.kernels.blas import serial_blas
from bornbench.optimizers.decay import Rate, rate_after, require_rate

__all__ = ["NaturalGradient"]

State: TypeAlias = tuple[Floats, int]


@attrs.frozen
class NaturalGradient:
    """params -= rate * inverse(F + damping) @ gradient (Amari, 1998), for a model with a table.

    F is the Fisher information of the model's distribution. For a circuit of real amplitudes it is
    the quantum one too. A step is shortened where it would move the distribution by more than
    `trust` nats, to second order.
    """

    rate: Rate = attrs.field(default=0.5, validator=check(require_rate))
    damping: float = attrs.field(default=0.01, validator=check(require_positive))
    trust: float = attrs.field(default=0.05, validator=check(require_positive))

    needs: ClassVar[Needs] = Needs(fisher=True)

    def init(self, params: Floats, key: Key) -> State:
        return params, 0

    def step(self, state: State, evaluate: Evaluate, key: Key) -> tuple[State, Point]:
        params, done = state
        loss, gradient = evaluate(params)
        with serial_blas():
            metric = evaluate.fisher(params) + self.damping * np.eye(len(params))
            move = rate_after(self.rate, done) * np.linalg.solve(metric, gradient)
        params = params - move / max(1, np.sqrt(move @ metric @ move / 2 / self.trust))
        return (params, done + 1), Point(params, loss)

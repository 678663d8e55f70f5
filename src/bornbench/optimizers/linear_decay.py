"""Gradient descent whose rate falls in a line to 0. At a fixed rate PCD never settles."""

from typing import ClassVar, TypeAlias

import attrs

from bornbench.core.keys import Key
from bornbench.core.protocols import Evaluate, Needs, Point
from bornbench.core.values import Floats

_State: TypeAlias = tuple[Floats, int]


@attrs.frozen
class LinearDecay:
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

"""The objective as an optimiser sees it during one step."""

import math

import numpy as np

from bornbench.core.capabilities import supports
from bornbench.core.errors import ConvergenceError
from bornbench.core.keys import Key
from bornbench.core.protocols import Carry, Cost, HasCost, Model
from bornbench.core.values import Floats, Ints, seal
from bornbench.training.fisher import fisher_information
from bornbench.training.objectives import Evaluator

_NOTHING = Cost()


class StepObjective:
    """The `Evaluate` that `fit` hands to an optimiser for one step.

    It fixes the carry and the key, counts the calls, and keeps the last call's carry.
    """

    __slots__ = (
        "_carry",
        "_evaluator",
        "_key",
        "_model",
        "_step",
        "allotted",
        "carry",
        "gradients",
        "plain",
    )

    def __init__(
        self, evaluator: Evaluator, model: Model, carry: Carry, key: Key, step: int
    ) -> None:
        self._model = model
        self._evaluator, self._carry, self._key, self._step = evaluator, carry, key, step
        self.carry = carry
        self.gradients = self.plain = 0
        self.allotted = _NOTHING

    def __call__(self, params: Floats) -> tuple[float, Floats]:
        value, gradient, self.carry = self._evaluator.value_and_grad(
            _read_only(params), self._carry, self._key
        )
        self.gradients += 1
        if not math.isfinite(value):
            raise diverged("loss", self._step)
        if not all_finite(gradient):
            raise diverged("gradient", self._step)
        return value, gradient

    def values(self, population: Floats) -> Floats:
        """Evaluate a batch, and refuse values that are not finite. See `Evaluate.values`."""
        values, self.carry = self._evaluator.values(_read_only(population), self._carry, self._key)
        self.plain += len(values)
        if not all_finite(values):
            raise diverged("loss", self._step)
        return values

    def with_shots(self, params: Floats, shots: Ints) -> tuple[float, Floats, Floats, Floats]:
        """Evaluate, and add up the shots spent. See `Evaluate.with_shots`."""
        measure = self._evaluator.with_shots  # type: ignore[attr-defined]
        found, cost, self.carry = measure(_read_only(params), shots, self._carry, self._key)
        self.allotted = added(self.allotted, cost)
        if not math.isfinite(found[0]):
            raise diverged("loss", self._step)
        return found  # type: ignore[no-any-return]

    def fisher(self, params: Floats) -> Floats:
        """Compute the matrix from the model's table. See `Evaluate.fisher`."""
        return fisher_information(self._model, params)


def all_finite(vector: Floats) -> bool:
    """Whether no entry is NaN or infinite."""
    return bool(np.count_nonzero(np.isfinite(vector)) == vector.size)


def diverged(what: str, step: int) -> ConvergenceError:
    """Make the error for a loss, gradient or parameter that stopped being finite."""
    return ConvergenceError(
        f"The {what} became NaN or infinite at step {step}. Lower the rate, or check the loss."
    )


def added(a: Cost, b: Cost) -> Cost:
    """The sum of two costs."""
    return Cost(a.circuits + b.circuits, a.shots + b.shots)


def cost_of(model: Model, gradients: int, plain: int) -> Cost:
    """The cost of `gradients` evaluations with a gradient, and `plain` ones without."""
    if not supports(model, HasCost):
        return Cost()
    pairs = zip(model.cost(True), model.cost(False), strict=True)
    return Cost(*(gradients * full + plain * bare for full, bare in pairs))


def _read_only(params: Floats) -> Floats:
    # Kernels then see one signature and compile once, and an optimiser may reuse its buffer.
    return seal(np.array(params, np.float64, order="C"))

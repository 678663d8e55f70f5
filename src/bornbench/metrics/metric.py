"""What a metric is, and what it sees."""

import functools
import math
import numbers
from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeAlias

import attrs
import numpy as np
import pandas as pd

from bornbench.core.bits import bits_of
from bornbench.core.capabilities import supports
from bornbench.core.distributions import Distribution, Samples, Table, require_distribution
from bornbench.core.errors import InputError, TooLargeError, UnsupportedError, check, require_count
from bornbench.core.protocols import Law, Scoring, Tabulated
from bornbench.core.values import Floats
from bornbench.data.encoded import TrainingRows, require_returns
from bornbench.data.frames import checked_returns
from bornbench.training.trained import Trained

__all__ = ["Instance", "Metric"]

Best: TypeAlias = Literal["highest", "lowest"] | float

PERIODS = 20
# A measure may add this to its metric's name for the value that draws alone would give. Where a
# contender has no other, the verdict takes that of all, so that they share its bias.
FROM_DRAWS = "_from_draws"
ENUMERATED_BITS = 24
_STRINGS_A_PART = 2**16


class _Adapted(Protocol):
    @property
    def source(self) -> object: ...


def _default_draws(instance: "Instance") -> int:
    return len(instance.held_out) if isinstance(instance.held_out, Samples) else 1000


@attrs.frozen(eq=False)
class Instance:
    """The data of one run. Contenders see `training` alone.

    Metrics set `draws` rows of a model against the `held_out` rows, or against the `truth`: a
    `Table`, or any model with `n_bits`, `sample` and `log_prob`. For a truth that is no table,
    `valid_strings` says how many strings it gives weight.
    """

    training: Distribution = attrs.field(validator=check(require_distribution))
    held_out: Samples | None = None
    truth: Law | None = None
    draws: int = attrs.field(
        default=attrs.Factory(_default_draws, takes_self=True), validator=check(require_count)
    )
    valid_strings: float = math.nan

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.held_out, Samples | None):
            raise InputError(f"held_out must be Samples, not {type(self.held_out).__name__}.")
        for name, other in ("held-out rows", self.held_out), ("truth", self.truth):
            if other is not None and other.n_bits != self.training.n_bits:
                raise InputError(
                    f"The widths differ: the training rows have {self.training.n_bits} bits, "
                    f"the {name} {other.n_bits}."
                )


@attrs.frozen(eq=False)
class Judged:
    """A trained generator, as a metric sees it. What it cannot give raises `UnsupportedError`.

    `bits` and `returns` are one draw of the instance's size, which all metrics share.
    """

    trained: Trained
    instance: Instance
    seed: int

    def sample(self, n: int, *, seed: int) -> Samples | pd.DataFrame:
        """Rows of the task's kind: a DataFrame on a task of returns, and otherwise `Samples`."""
        return self._of_the_task(self.trained.generator.sample(n, seed=seed), seed)

    @property
    def source(self) -> Any:
        """The model as its contender gave it."""
        generator = self.trained.generator
        return generator.source if supports(generator, _Adapted) else generator

    @property
    def bits(self) -> Samples:
        if not isinstance(self._drawn, Samples):
            raise UnsupportedError("The model gives returns, and no bits.")
        return self._drawn

    @functools.cached_property
    def returns(self) -> pd.DataFrame:
        require_returns(self.instance.training)
        return pd.DataFrame(self._of_the_task(self._drawn, self.seed))  # type: ignore[arg-type]

    def log_prob(self, rows: Samples) -> Floats:
        model = self._of_bits()
        return model.log_prob(rows) if supports(model, Scoring) else self.table().log_prob(rows)

    def table(self) -> Table:
        return self._table

    @functools.cached_property
    def _table(self) -> Table:
        model, n_bits = self._of_bits(), self.instance.training.n_bits
        if n_bits > ENUMERATED_BITS:
            raise TooLargeError(f"Metrics enumerate at most {ENUMERATED_BITS} bits, not {n_bits}.")
        if supports(model, Tabulated):
            return model.table()
        if supports(model, Scoring):
            return Table(all_probabilities(model, n_bits))
        raise UnsupportedError("The model gives only samples.")

    @functools.cached_property
    def _drawn(self) -> Samples | pd.DataFrame:
        return self.trained.generator.sample(self.instance.draws, seed=self.seed)  # type: ignore[no-any-return]

    def _of_bits(self) -> object:
        if isinstance(self.instance.training, TrainingRows):
            _ = self.bits  # The density of a model of returns is no law of bits.
        return self.trained.generator

    def _of_the_task(self, rows: Samples | pd.DataFrame, seed: int) -> Samples | pd.DataFrame:
        if not isinstance(training := self.instance.training, TrainingRows):
            return rows
        if isinstance(rows, TrainingRows):
            return rows.returns
        if isinstance(rows, Samples):
            return training.code.decode(rows, seed=seed)
        return checked_returns(rows, training.code.columns, varied=False)


def _require_best(name: str, value: object) -> None:
    target = isinstance(value, numbers.Real) and not isinstance(value, bool) and np.isfinite(value)  # type: ignore[call-overload]
    if not (target or value in ("highest", "lowest", None)):
        raise InputError(f'{name} must be "highest", "lowest", a number or None, not {value!r}.')


@attrs.frozen
class Metric:
    """A column of the results, whose `best` value is the "highest", the "lowest" or a number.

    `measure(generator, instance, seed)` gives a number, or one for each period of the held-out
    rows. Several metrics may share a measure that gives a dictionary by their names. Where it
    raises `UnsupportedError`, the value is NaN. With `best=None` it only describes a run, and may
    then give a DataFrame.
    """

    name: str
    best: Best | None = attrs.field(validator=check(_require_best))
    measure: Callable[[Judged, Instance, int], Any] = attrs.field(repr=False)

    def __attrs_post_init__(self) -> None:
        if not (isinstance(self.name, str) and callable(self.measure)):
            raise InputError(
                "A Metric is a name, its best value and a function of (generator, instance, seed)."
            )


def measured(metrics: tuple[Metric, ...], generator: Judged, instance: Instance) -> dict[str, Any]:
    """The value of each metric. A measure that several share runs once."""
    results: dict[int, Any] = {}
    for key, measure in {id(metric.measure): metric.measure for metric in metrics}.items():
        try:
            results[key] = measure(generator, instance, generator.seed)
        except (UnsupportedError, TooLargeError):
            results[key] = math.nan
    values = {}
    for metric in metrics:
        result = results[id(metric.measure)]
        given = result if isinstance(result, dict) else {metric.name: result}
        values[metric.name] = given.get(metric.name, math.nan)
        values |= {k: value for k, value in given.items() if k == metric.name + FROM_DRAWS}
    return values


def shortfall(best: Best, value: float) -> float:
    """A form of the value in which lower is better."""
    if isinstance(best, str):
        return value if best == "lowest" else -value
    return abs(value - best)


def by_period(values: Floats) -> Floats:
    """The means of consecutive stretches, scaled so that their plain mean is that of all."""
    periods = np.array_split(values, min(PERIODS, len(values)))
    return np.array([period.sum() * len(periods) / len(values) for period in periods])


def all_probabilities(model: Scoring, n_bits: int) -> Floats:
    parts = np.array_split(np.arange(2**n_bits), max(1, 2**n_bits // _STRINGS_A_PART))
    logs = [model.log_prob(Samples.trusted(bits_of(part, n_bits))) for part in parts]
    return np.asarray(np.exp(np.concatenate(logs)))

"""Contenders: functions from training data and a seed to something that can sample."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np
import pandas as pd

from bornbench.core.distributions import Distribution, Samples, Table
from bornbench.core.errors import InputError, TooLargeError, UnsupportedError
from bornbench.core.values import Floats, floats
from bornbench.data.codes import Code
from bornbench.data.frames import Tabular, checked_returns
from bornbench.training.run import Run

__all__ = ["TrainingRows", "training_rows"]

# It returns a Run, a Fitted, a Table, or anything whose .sample(n, seed=) gives bits or returns.
Contender: TypeAlias = Callable[[Any, int], Any]


@attrs.frozen(eq=False, repr=False)
class TrainingRows(Samples):
    """What a contender learns from: encoded rows that also hold their `.returns` and `.code`."""

    code: Code = attrs.field(kw_only=True)
    _values: Floats = attrs.field(converter=floats, kw_only=True, repr=False)

    @property
    def returns(self) -> pd.DataFrame:
        return pd.DataFrame(self._values, columns=list(self.code.columns), copy=True)


def training_rows(returns: Tabular, code: Code) -> TrainingRows:
    """Encode returns as the data that `compare` and `fit_generator` give to a contender."""
    values = checked_returns(returns, code.columns, varied=False).to_numpy()
    return TrainingRows(code.encode(values).bits, code=code, values=values)


def require_returns(data: Distribution) -> TrainingRows:
    if not isinstance(data, TrainingRows):
        raise UnsupportedError(
            "This contender models returns, and the data are bare bits. Use it in compare or "
            "fit_generator, or wrap the returns with training_rows(returns, code)."
        )
    return data


def require_contenders(contenders: object) -> None:
    if not isinstance(contenders, Mapping):
        raise InputError(
            "contenders must be a dictionary from names to functions of (data, seed), "
            f"not {type(contenders).__name__}."
        )
    for name, contender in contenders.items():
        if not (isinstance(name, str) and callable(contender)):
            raise InputError(
                f"A contender is a name and a function of (data, seed); {name!r} is not."
            )


class Trained(NamedTuple):
    """A contender's result, unwrapped."""

    model: Any  # It has .sample(n, seed=).
    run: Run | None
    parameters: float  # NaN unless the model has .n_params.
    seconds: float
    shots: int


def train(contender: Contender, data: Distribution, seed: int) -> Trained:
    began = time.perf_counter()
    result = contender(data, seed)
    seconds = time.perf_counter() - began
    run = result if isinstance(result, Run) else None
    model = run.fitted if run else result
    # A DataFrame has a .sample of its own, which takes no seed.
    if not hasattr(model, "sample") or isinstance(model, pd.DataFrame | pd.Series):
        raise InputError(
            "A contender must return a Run, a Fitted, a Table or an object with "
            f".sample(n, seed=), not {type(result).__name__}."
        )
    if getattr(model, "n_bits", data.n_bits) != data.n_bits:
        raise InputError(
            f"The widths differ: the contender's model has {model.n_bits} bits, "
            f"the data {data.n_bits}."
        )
    return Trained(
        model, run, getattr(model, "n_params", math.nan), seconds, run.shots if run else 0
    )


def exact_table(model: Any) -> Table | None:
    """The model's probabilities, if it knows them."""
    try:
        table: Table | None = model.table() if hasattr(model, "table") else None
    except (UnsupportedError, TooLargeError):
        return None
    return table


def draw_rows(model: Any, n: int, seed: int, n_bits: int) -> Samples | Tabular:
    """`n` rows of bits, or else whatever the model gives as returns."""
    rows: Samples | Tabular = model.sample(n, seed=seed)
    if not isinstance(rows, Samples):
        values = np.asarray(rows)
        if values.shape == (n, n_bits) and ((values == 0) | (values == 1)).all():
            rows = Samples(values)
    count = len(rows.bits if isinstance(rows, Samples) else np.atleast_1d(rows))
    if count != n:
        raise InputError(f"The contender's .sample gave {count} rows where {n} were asked for.")
    return rows

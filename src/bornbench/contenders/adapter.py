"""Users' functions and arrays, made into contenders and generators. Nothing else guesses."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd

from bornbench.contenders.contender import Contender
from bornbench.core.capabilities import Selective
from bornbench.core.distributions import Distribution, Samples, Table
from bornbench.core.errors import InputError
from bornbench.core.fingerprint import public_name
from bornbench.core.protocols import Generator, Scoring
from bornbench.core.values import Floats, floats
from bornbench.data.encoded import TrainingRows
from bornbench.data.frames import checked_returns
from bornbench.metrics.metric import all_probabilities
from bornbench.training.run import Run
from bornbench.training.trained import Trained

_CHECKED_BITS = 12


@attrs.frozen
class Function(Contender):
    """A function of (data, seed). `settings` are its keywords."""

    function: Callable[..., Any] = attrs.field(repr=public_name)
    settings: dict[str, Any] = attrs.field(factory=dict, repr=False)

    of_bits: ClassVar[bool] = False

    def changed(self, settings: dict[str, Any]) -> "Function":
        return Function(self.function, self.settings | settings)

    def train(self, data: Distribution, seed: int) -> Trained:
        result = self.function(data, seed, **self.settings)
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
        adapted = Adapted(model, data.n_bits, isinstance(data, TrainingRows))
        return Trained(adapted, parameters_of(model), run, run.shots if run else 0)


@attrs.frozen(eq=False)
class Adapted(Selective):
    """Gives an array of zeros and ones as `Samples`, and where allowed any other as returns."""

    source: Any
    n_bits: int
    allows_returns: bool = True

    def offers(self, capability: Callable[..., object]) -> bool:
        return hasattr(self.source, "log_prob" if capability is Scoring else "table")

    def sample(self, n: int, *, seed: int) -> Samples | pd.DataFrame:
        rows = self.source.sample(n, seed=seed)
        if not isinstance(rows, Samples):
            values = np.asarray(rows)
            binary = values.shape[1:] == (self.n_bits,) and ((values == 0) | (values == 1)).all()
            plain = binary or not self.allows_returns
            rows = Samples(values) if plain else checked_returns(rows, varied=False)
        if len(rows) != n:
            raise InputError(f"The contender's .sample gave {len(rows)} rows, not {n}.")
        if isinstance(rows, Samples) and rows.n_bits != self.n_bits:
            raise InputError(f"The contender's .sample gave {rows.n_bits} bits, not {self.n_bits}.")
        return rows  # type: ignore[no-any-return]

    def log_prob(self, rows: Samples) -> Floats:
        if self._total > 1.001:  # Such a model would win by likelihood, whatever it had learned.
            raise InputError(
                f"The contender's .log_prob is not normalised: its probabilities sum to "
                f"{self._total:.4g}. Subtract the logarithm of that sum, or remove the method."
            )
        logs = floats(self.source.log_prob(rows))
        if logs.shape != (len(rows),):
            raise InputError(f"The contender's .log_prob gave shape {logs.shape}, not one a row.")
        return logs

    def table(self) -> Table:
        table = self.source.table()
        return table if isinstance(table, Table) else Table(table)

    @functools.cached_property
    def _total(self) -> float:
        narrow = self.n_bits <= _CHECKED_BITS
        return float(all_probabilities(self.source, self.n_bits).sum()) if narrow else 1.0


def parameters_of(model: object) -> float:
    return getattr(model, "n_params", math.nan)


def unwrapped(generator: Generator[Any]) -> Any:
    return generator.source if isinstance(generator, Adapted) else generator

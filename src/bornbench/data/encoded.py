"""Returns together with their bits."""

import attrs
import pandas as pd

from bornbench.core.distributions import Distribution, Samples
from bornbench.core.errors import UnsupportedError
from bornbench.core.values import Floats, Ints, floats
from bornbench.data.codes import Code
from bornbench.data.frames import Tabular, checked_returns

__all__ = ["TrainingRows", "training_rows"]


@attrs.frozen(eq=False, repr=False)
class TrainingRows(Samples):
    """What a contender learns from: encoded rows that also hold their `.returns` and `.code`."""

    code: Code = attrs.field(kw_only=True)
    _values: Floats = attrs.field(converter=floats, kw_only=True, repr=False)

    @property
    def returns(self) -> pd.DataFrame:
        return pd.DataFrame(self._values, columns=list(self.code.columns), copy=True)

    def take(self, places: Ints) -> "TrainingRows":
        return type(self)(self.bits_at(places), code=self.code, values=self._values[places])


@attrs.frozen(eq=False, repr=False)
class History(TrainingRows):
    """Rows whose order is that of time, so that only the latest can be set aside."""


def history(returns: pd.DataFrame, code: Code) -> History:
    return History(code.encode(returns).bits, code=code, values=returns.to_numpy())


def require_history(data: Distribution | None) -> History:
    if not isinstance(data, History):
        raise UnsupportedError(
            "It needs returns in their order of time. Use fit_forecaster, or tasks.forecast."
        )
    return data


def training_rows(returns: Tabular, code: Code) -> TrainingRows:
    """Encode returns as the data that a task of returns gives to a contender."""
    values = checked_returns(returns, code.columns, varied=False).to_numpy()
    return TrainingRows(code.encode(values).bits, code=code, values=values)


def require_returns(data: Distribution | None) -> TrainingRows:
    if not isinstance(data, TrainingRows):
        raise UnsupportedError(
            "It needs returns, and the data are bare bits. Use a task of returns, or wrap the "
            "returns with training_rows(returns, code)."
        )
    return data

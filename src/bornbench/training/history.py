"""The growing record of a run in progress, at a constant cost a step."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

import numpy as np

from bornbench.core.errors import InputError
from bornbench.core.fitted import Fitted
from bornbench.core.values import Floats, seal

Monitor: TypeAlias = (
    Callable[[Fitted], float | Mapping[str, float]] | Mapping[str, Callable[[Fitted], float]]
)
"""What `fit` records beside the loss, as a function of the `Fitted` model.

The function gives a number or a dictionary of numbers. A dictionary of functions also works.
"""


def observe(monitor: Monitor, fitted: Fitted, costly: bool) -> dict[str, float]:
    """The monitor's values by name. A bare number is named "monitor"."""
    if isinstance(monitor, Mapping):
        seen: float | Mapping[str, float] = {name: f(fitted) for name, f in monitor.items()}
    else:
        seen = monitor(fitted)
    named = seen if isinstance(seen, Mapping) else {"monitor": seen}
    if taken := named.keys() & {"step", "loss", *["shots"] * costly}:
        raise InputError(f"The history already has a column {min(taken)!r}; rename the monitor.")
    try:
        return {name: float(value) for name, value in named.items()}
    except (TypeError, ValueError) as error:
        raise InputError(f"A monitor must give one number for each name, not {seen!r}.") from error


class History:
    """Columns of numbers by step, counted from 1, which double in length when they are full."""

    def __init__(self, columns: Iterable[tuple[str, Floats]]) -> None:
        self._columns = {name: np.array(values) for name, values in columns}

    def record(self, name: str, step: int, value: float) -> None:
        """Set one column's value at one step."""
        if step > len(self._columns.get(name, ())):
            self._columns[name] = self._padded(name, 2 * step)
        self._columns[name][step - 1] = value

    def record_all(self, name: str, done: int, values: Floats) -> None:
        """Set one column's values for the steps that follow the first `done`."""
        self.record(name, done + len(values), values[-1])
        self._columns[name][done : done + len(values)] = values

    def losses(self, steps: int) -> Floats:
        """The losses of the first `steps` steps."""
        return seal(self._columns["loss"][:steps])

    def monitored(self, steps: int) -> tuple[tuple[str, Floats], ...]:
        """The name and the values of each other column, with NaN where none was recorded."""
        return tuple((name, self._padded(name, steps)) for name in self._columns if name != "loss")

    def latest(self) -> dict[str, float]:
        """The last value that each monitor recorded."""
        seen = {name: values[~np.isnan(values)] for name, values in self._columns.items()}
        return {name: float(v[-1]) for name, v in seen.items() if len(v) and name != "loss"}

    def _padded(self, name: str, length: int) -> Floats:
        known = self._columns.get(name, np.empty(0))[:length]
        return np.concatenate([known, np.full(length - len(known), np.nan)])

"""The record of a training run."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import attrs
import numpy as np

from bornbench.core.fitted import Fitted
from bornbench.core.protocols import Carry, Model
from bornbench.core.values import Floats, Value, floats, seal

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Progress", "Run"]


def _sealed_tree(tree: Carry) -> Carry:
    if isinstance(tree, np.ndarray):
        return seal(tree.copy())
    if isinstance(tree, tuple):
        parts = map(_sealed_tree, tree)
        return tree._make(parts) if hasattr(tree, "_make") else tuple(parts)
    return tree


@attrs.frozen(eq=False, repr=False)
class Run(Value):
    """What `fit` gives, and all that it needs to resume.

    `stopped` is "steps", "converged", "stop", "budget" or "error". `circuits` and `shots` total
    what the steps spent, without monitors.
    """

    fitted: Fitted
    losses: Floats = attrs.field(converter=floats)
    stopped: str
    circuits: int
    shots: int
    seed: int
    # For each monitored name, its value after each step; NaN where the monitor did not run.
    monitored: tuple[tuple[str, Floats], ...] = attrs.field(converter=_sealed_tree, repr=False)
    state: Carry = attrs.field(converter=_sealed_tree, repr=False)
    carry: Carry = attrs.field(converter=_sealed_tree, repr=False)
    fingerprint: str = attrs.field(repr=False)
    # Digests of the code and objects that are not ours, and of all that those used. Files of
    # format version 1 have none.
    inputs: dict[str, str] | None = attrs.field(default=None, repr=False, eq=False)

    @property
    def steps(self) -> int:
        return len(self.losses)

    @property
    def history(self) -> "pd.DataFrame":
        """A row for each step, counted from 1: `step`, `loss` and a column for each monitor.

        A measured model also has `shots`, the total so far.
        """
        import pandas as pd

        steps = np.arange(1, self.steps + 1)
        return pd.DataFrame({"step": steps, "loss": self.losses, **dict(self.monitored)})


class Progress(NamedTuple):
    """What `stop` and `on_step` see after a step."""

    step: int
    losses: Floats
    metrics: Mapping[str, float]  # The monitor's latest values.
    model: Model
    params: Floats

    @property
    def loss(self) -> float:
        return float(self.losses[-1])

    @property
    def fitted(self) -> Fitted:
        return Fitted(self.model, self.params)

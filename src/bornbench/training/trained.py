"""What a contender gives."""

from typing import Any, NamedTuple

from bornbench.core.protocols import Generator
from bornbench.training.run import Run


class Trained(NamedTuple):
    """A generator, and what it cost. `shots` counts those of tuning too."""

    generator: Generator[Any]
    parameters: float  # NaN if a user's model does not state them.
    run: Run | None = None
    shots: int = 0
    trials: int = 1
    checkpoints: tuple[Run, ...] = ()  # The run at earlier steps.

    @classmethod
    def of(cls, run: Run) -> "Trained":
        return cls(run.fitted, run.fitted.n_params, run, run.shots)

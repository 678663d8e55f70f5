"""Whether a run goes on with what it began with."""

import contextlib
from collections.abc import Iterator

from bornbench.core.errors import InputError
from bornbench.core.fingerprint import fingerprint
from bornbench.training.run import Run

_HELD = "values"


class Identity:
    """Our own values count by their fields. Other code and objects count as in a stored cell."""

    def __init__(self, objective: object, optimizer: object) -> None:
        foreign: list[object] = []
        self.fingerprint = fingerprint((objective, optimizer), foreign)
        self._inputs, self._used = None, list[dict[str, str]]()
        if foreign:
            from bornbench.dependencies.inputs import Inputs  # It loads pandas.

            self._inputs = Inputs(foreign)
            self._used.append({_HELD: self._inputs.digest})

    def resume(self, run: Run, seed: int | None) -> None:
        same = run.fingerprint == self.fingerprint and seed in (None, run.seed)
        used, cause = dict(run.inputs or {}), "objective, optimiser or seed"
        if same and self._inputs:
            # An older file cannot vouch for the user's own code.
            unknown = None if self._inputs.values.modules else self._inputs.digest
            same = used.pop(_HELD, unknown) == self._inputs.digest
            if same and (changed := self._inputs.changes(used)):
                same, cause = False, changed[0]
            self._used.append(used)
        if not same:
            raise InputError(
                f"This run had another {cause}, so it cannot be resumed. "
                "Pass start=run.fitted.params to begin a new run where it ended."
            )

    @contextlib.contextmanager
    def observed(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self._inputs:
                self._used.append(stack.enter_context(self._inputs.observed()))
            yield

    def paused(self) -> contextlib.AbstractContextManager[None]:
        """For callbacks, whose files and checkpoints are no input to the steps."""
        return self._inputs.paused() if self._inputs else contextlib.nullcontext()

    def record(self) -> dict[str, str]:
        if self._inputs:
            self._inputs.close()
        # A device is a service, and a run that has paid for its steps must go on.
        merged = {key: digest for used in reversed(self._used) for key, digest in used.items()}
        return {key: digest for key, digest in merged.items() if not key.startswith("outside")}

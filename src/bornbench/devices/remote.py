"""Samplers whose shots may cost money."""

import collections
import threading
import uuid
from typing import TYPE_CHECKING, Any, NoReturn

import attrs
import numpy as np

from bornbench.core.circuits import Circuit
from bornbench.core.errors import (
    BudgetError,
    InputError,
    UnsupportedError,
    require_count,
    require_positive,
)
from bornbench.core.fingerprint import fingerprint
from bornbench.core.keys import Key
from bornbench.core.values import Bits, Floats

if TYPE_CHECKING:
    from bornbench.devices.connection import Connection
    from bornbench.devices.device import Device

__all__ = ["Detached", "Remote"]

_BATCHES_A_STEP = 32


class Remote:
    """A sampler whose shots may cost money, held to a budget.

    Everything measured through one `Remote` draws on its budget: training, monitors, calibration
    and sampling. `.spent` counts those shots, and `.jobs` has the ids of IonQ's training jobs.
    Copies, pickles and saved files hold `Detached` in its place, and so no key.

    Args:
        sampler: Any `cirq.Sampler`.
        budget: The most shots in all.
        timeout: The longest wait for a batch, in seconds.
        noise: For IonQ's simulator, the machine to imitate, such as "forte-1".
        active_reset: For Rigetti's chips, reset the qubits and do not wait for them to decay.
    """

    def __init__(
        self,
        sampler: Any,
        budget: int,
        timeout: float = 7200,
        *,
        noise: str | None = None,
        active_reset: bool = False,
    ) -> None:
        require_count("budget", budget, 0)
        require_positive("timeout", timeout)
        self.budget, self.timeout, self.spent = budget, timeout, 0
        self.jobs: dict[str, str] = {}
        self._connection = _connect(sampler, noise, active_reset)
        self._lock = threading.Lock()
        # Jobs are named after a token: steps after that of their run, and all else after our own.
        self._own_token = self.token = uuid.uuid4().hex
        # A step may be interrupted after results came back, and it may have several batches.
        self._latest: collections.OrderedDict[str, Bits] = collections.OrderedDict()
        self._resuming = False

    def __repr__(self) -> str:
        return f"Remote(budget={self.budget}, spent={self.spent})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Detached, (self.token, self.jobs)

    def continue_from(self, earlier: object) -> None:
        """Begin a run. Only one that resumes may read the jobs that were paid for `earlier`."""
        self._resuming = isinstance(earlier, Remote | Detached)
        self.token = earlier.token if isinstance(earlier, Remote | Detached) else self._own_token
        self.jobs |= earlier.jobs if isinstance(earlier, Remote | Detached) else {}
        self._connection.begin_run()

    def require(self, shots: int) -> None:
        if self.spent + shots > self.budget:
            raise BudgetError(
                f"{shots:,} more shots would pass the budget of {self.budget:,}, of which "
                f"{self.spent:,} are spent, so none were sent. Raise the Remote's budget."
            )

    def spend(self, shots: int) -> None:
        """Count shots that are about to be sent, or take back those that were turned away."""
        with self._lock:
            self.require(shots)
            self.spent += shots

    def device_for(self, circuit: Circuit, device: "Device | None") -> "Device | None":
        return self._connection.device_for(circuit, device)

    def measure(
        self,
        circuit: Circuit,
        population: Floats,
        shots: int,
        key: Key,
        device: "Device | None",
        training: bool,
    ) -> Bits:
        """An array of circuits by shots by bits."""
        from bornbench.devices.connection import Deadline, Request

        token = self.token if training else self._own_token
        name = fingerprint((circuit, population, shots, key, device, training, token))
        resumed, jobs = self._resuming and training, self.jobs if training else {}
        if resumed and name in self._latest:
            return self._latest[name]
        work = name, circuit, population, device, shots, key
        request = Request(*work, self, Deadline(self.timeout), jobs, resumed)
        rows = np.array(self._connection.measure(request))
        if training:
            self._latest[name] = rows
            if len(self._latest) > _BATCHES_A_STEP:
                self._latest.popitem(last=False)
        return rows


@attrs.frozen
class Detached:
    """What a stored or copied model holds in place of a Cirq sampler. It refuses to measure.

    `token` is a random name by which a resumed run finds its jobs. `jobs` has the ids of those that
    were sent, by their names. Neither gives access to them.
    """

    token: str = ""
    jobs: dict[str, str] = attrs.field(converter=dict, factory=dict, eq=False, repr=False)

    def measure(self, *_: object) -> NoReturn:
        raise UnsupportedError(
            "This model lost its sampler when it was saved, or copied to another process. Build "
            "Shots with the sampler again, or simulate it: Fitted(born_machine(circuit), params)."
        )


def _connect(sampler: Any, noise: str | None, active_reset: bool) -> "Connection":
    from bornbench.devices.connection import Connection

    # By name, since importing cirq-rigetti takes seconds and it may not be installed.
    packages = {kind.__module__.partition(".")[0] for kind in type(sampler).__mro__}
    if (noise and "cirq_ionq" not in packages) or (active_reset and "cirq_rigetti" not in packages):
        raise InputError("noise is for IonQ's simulator, and active_reset for Rigetti's chips.")
    if "cirq_ionq" in packages:
        from bornbench.devices.ionq import IonQConnection

        return IonQConnection(sampler, noise)
    if "cirq_rigetti" in packages:
        from bornbench.devices.rigetti import RigettiConnection

        return RigettiConnection(sampler, active_reset)
    return Connection(sampler)

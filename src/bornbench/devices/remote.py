"""Samplers whose shots may cost money."""

import threading
import uuid
from typing import TYPE_CHECKING, Any, NoReturn

import attrs
import numpy as np

from bornbench.core.circuits import Circuit
from bornbench.core.errors import (
    BudgetError,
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


class Remote:
    """Any `cirq.Sampler`, held to a `budget` of shots and a `timeout` in seconds for each batch.

    Everything measured through one `Remote` draws on its budget: training, monitors, calibration
    and sampling. Copies, pickles and saved files hold `Detached` in its place, and so no key.
    """

    def __init__(self, sampler: Any, budget: int, timeout: float = 7200) -> None:
        require_count("budget", budget, 0)
        require_positive("timeout", timeout)
        self.budget, self.timeout, self.spent = budget, timeout, 0
        self._connection = _connect(sampler)
        self._lock = threading.Lock()
        # Jobs are named after a token: steps after that of their run, and all else after our own.
        self._own_token = self.token = uuid.uuid4().hex
        self._last_step: dict[str, Bits] = {}
        self._resuming = False

    def __repr__(self) -> str:
        return f"Remote(budget={self.budget}, spent={self.spent})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Detached, (self.token,)

    def continue_from(self, earlier: object) -> None:
        """Begin a run. Only one that resumes may read the jobs that were paid for `earlier`."""
        self._resuming = isinstance(earlier, Remote | Detached)
        self.token = earlier.token if isinstance(earlier, Remote | Detached) else self._own_token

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
        from bornbench.devices.cirq_samplers import programs
        from bornbench.devices.connection import Deadline, Request

        token = self.token if training else self._own_token
        name = fingerprint((circuit, population, shots, key, device, training, token))
        # A step may have been interrupted after its results came back.
        if self._resuming and name in self._last_step:
            rows = self._last_step[name]
        else:
            batch, deadline = programs(circuit, population, device), Deadline(self.timeout)
            rows = np.array(
                self._connection.measure(Request(name, batch, shots, key, self, deadline))
            )
        if training:
            self._last_step, self._resuming = {name: rows}, False
        return rows


@attrs.frozen
class Detached:
    """What a stored or copied model holds in place of a Cirq sampler. It refuses to measure.

    `token` is a random name by which a resumed run finds its jobs. It gives no access to them.
    """

    token: str = ""

    def measure(self, *_: object) -> NoReturn:
        raise UnsupportedError(
            "This model lost its sampler when it was saved, or copied to another process. Build "
            "Shots with the sampler again, or simulate it: Fitted(born_machine(circuit), params)."
        )


def _connect(sampler: Any) -> "Connection":
    from bornbench.devices.connection import Connection

    # By name, since importing cirq-rigetti takes seconds and it may not be installed.
    packages = {kind.__module__.partition(".")[0] for kind in type(sampler).__mro__}
    if "cirq_ionq" in packages:
        from bornbench.devices.ionq import IonQConnection

        return IonQConnection(sampler)
    if "cirq_rigetti" in packages:
        from bornbench.devices.rigetti import RigettiConnection

        return RigettiConnection(sampler)
    return Connection(sampler)

"""Sending a batch to any Cirq sampler: once, within a budget, and with a timeout."""

import functools
import math
import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import Any, NamedTuple, Protocol, TypeVar

import cirq

from bornbench.core.circuits import Circuit
from bornbench.core.errors import DeviceError, InputError
from bornbench.core.keys import Key, branch
from bornbench.core.values import Bits, Floats
from bornbench.devices.cirq_samplers import programs, run_batch, shuffled
from bornbench.devices.device import Device

T = TypeVar("T")


def background(call: Callable[[], T]) -> futures.Future[T]:
    """Start a call that may never return. Unlike a pool's thread, it cannot keep Python alive."""
    future: futures.Future[T] = futures.Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, time.monotonic() + seconds

    def wait(self, call: futures.Future[Any], longest: float, waiting_for: str) -> None:
        """Wait until the call ends, or for `longest` seconds. Raise if the time is up."""
        left = self._end - time.monotonic()
        if not futures.wait([call], min(longest, left)).done and left <= longest:
            raise DeviceError(
                f"Timed out after {self._seconds:g} s, waiting for {waiting_for}. Resume to wait "
                "for the same job again, or raise the Remote's timeout."
            )

    def sleep(self, seconds: float, waiting_for: str) -> None:
        self.wait(futures.Future(), seconds, waiting_for)


class Account(Protocol):
    """A budget of shots."""

    def require(self, shots: int) -> None: ...

    def spend(self, shots: int) -> None: ...


class Request(NamedTuple):
    name: str  # Of the work, whichever run asks for it.
    token: str  # Tells this run's jobs from others in a vendor's list.
    circuit: Circuit  # Its parameters are its angles.
    angles: Floats  # A row of angles for each circuit of the batch.
    device: Device | None
    shots: int
    key: Key
    account: Account
    deadline: Deadline
    jobs: dict[str, str]  # The run's job ids by job name. New jobs are added to it.
    resumed: bool  # Whether the results of earlier jobs may be reused.


class Connection:
    """Sends batches to any sampler. A repeated request waits for its interrupted call again."""

    circuits_a_call: int | None = None

    def __init__(self, sampler: Any) -> None:
        if not isinstance(sampler, cirq.Sampler):
            kind = type(sampler).__name__
            raise InputError(
                f"A Remote needs a cirq.Sampler, such as service.sampler(), not {kind}."
            )
        self._sampler = sampler
        # By the name of the request, and the place of the call's first circuit in it.
        self._calls: dict[tuple[str, int], futures.Future[list[Bits]]] = {}

    def device_for(self, circuit: Circuit, device: Device | None) -> Device | None:
        """The device to compile for, given the user's choice."""
        return device

    def begin_run(self) -> None:
        """Forget the cached list of jobs, since other processes may have added to it."""

    def send(self, request: Request, angles: Floats) -> list[Bits]:
        batch = programs(request.circuit, angles, request.device)
        return run_batch(self._sampler, batch, request.shots)

    def measure(self, request: Request) -> list[Bits]:
        """Exactly `shots` rows for each row of angles, in random order."""
        angles, shots, account = request.angles, request.shots, request.account
        size = self.circuits_a_call or len(angles)
        parts = {(request.name, k): angles[k : k + size] for k in range(0, len(angles), size)}
        account.require(shots * sum(len(parts[label]) for label in parts.keys() - self._calls))
        rows: list[Bits] = []
        for label, part in parts.items():
            if label not in self._calls:
                account.spend(shots * len(part))
                self._calls[label] = background(functools.partial(self.send, request, part))
            request.deadline.wait(self._calls[label], math.inf, "the sampler")
            # Only a call that failed, or whose reply is unusable, is sent again on resuming.
            call, key = self._calls.pop(label), branch(request.key, label[1])
            rows += shuffled(call.result(), len(part), shots, key, request.circuit.n_qubits)
            self._calls[label] = call
        for label in parts:
            del self._calls[label]
        return rows

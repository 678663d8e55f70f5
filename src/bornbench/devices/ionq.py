"""IonQ's service. Each job has a name by which it can be found again, so none is paid for twice."""

import contextlib
import functools
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

from bornbench.core.circuits import Circuit
from bornbench.core.distributions import Samples, draw
from bornbench.core.errors import DeviceError, InputError, TooLargeError, UnsupportedError
from bornbench.core.fingerprint import fingerprint
from bornbench.core.keys import branch
from bornbench.core.values import Bits
from bornbench.devices import ionq_api
from bornbench.devices.cirq_samplers import require_whole
from bornbench.devices.connection import Connection, Deadline, Request, background
from bornbench.devices.counts import outcome_rows, spread
from bornbench.devices.device import Device
from bornbench.devices.ion_trap import ForteDevice, IonTrapDevice
from bornbench.devices.ionq_api import Api, RefusedError
from bornbench.devices.ionq_programs import ionq_gates, ionq_input

MAX_CIRCUITS, MAX_GATES = 5000, 150_000  # IonQ's limits for one job.
_DEBIASED_SHOTS = 500  # The fewest shots that IonQ debiases.


class _Job(NamedTuple):
    name: str
    input: dict[str, Any]
    circuits: int


class IonQConnection(Connection):
    def __init__(self, sampler: Any, noise: str | None) -> None:
        super().__init__(sampler)
        service = sampler._service
        self._api, self._target = Api(service), sampler._target or service._client.default_target
        if not self._target:
            raise InputError('Name a target, as in service.sampler(target="simulator").')
        if noise is not None and self._target != "simulator":
            raise InputError(f'noise is for the target "simulator", not {self._target!r}.')
        # Left to IonQ, debiasing would depend on the number of shots.
        mitigation = {"debiasing": False} | service.job_settings.get("error_mitigation", {})
        settings = service.job_settings | {"error_mitigation": mitigation}
        self._options = {"backend": self._target, "settings": settings}
        self._options |= {} if noise is None else {"noise": {"model": noise}}
        self._machine, self._debiased = noise or self._target, mitigation["debiasing"]
        self._submissions: dict[str, Future[str]] = {}
        self._listed: dict[str, list[str]] | None = None
        self._failed, self._received = set[str](), set[str]()

    def begin_run(self) -> None:
        self._listed = None

    def device_for(self, circuit: Circuit, device: Device | None) -> Device:
        if not isinstance(device, IonTrapDevice | None):
            raise UnsupportedError(f"An IonQ sampler needs an IonTrapDevice, not {device}.")
        if device is None or not device.native:
            return device or IonTrapDevice(circuit.n_qubits)
        return IonTrapDevice(device.n, True) if "aria" in self._machine else ForteDevice(device.n)

    def measure(self, request: Request) -> list[Bits]:
        self._require_fit(request)
        jobs, ids = list(self._split(request)), list[str]()
        known = [self._paid(job.name, request) for job in jobs]
        unpaid = [job.circuits for job, found in zip(jobs, known, strict=True) if not found]
        request.account.require(request.shots * sum(unpaid))
        for job, found in zip(jobs, known, strict=True):
            ids.append(found or self._submit_once(job, request))
            request.jobs[job.name] = ids[-1]
        laws = [law for pair in zip(jobs, ids, strict=True) for law in self._laws(*pair, request)]
        for job in jobs:
            self._submissions.pop(job.name, None)
        self._received.update(ids)
        shots, keys = request.shots, (branch(request.key, k) for k in range(len(laws)))
        # The ideal simulator gives probabilities to draw from. Others give measured frequencies.
        if self._machine in ("simulator", "ideal"):
            return [draw(law, shots, next(keys)).bits for law in laws]
        return [spread(law.bits, law.weights, shots, next(keys)) for law in laws]

    def _require_fit(self, request: Request) -> None:
        if self._debiased and request.shots < _DEBIASED_SHOTS:
            raise InputError(
                f"IonQ debiases only from {_DEBIASED_SHOTS} shots, and this has {request.shots}. "
                "Take more shots, or turn debiasing off."
            )
        if self._width and request.circuit.n_qubits > self._width:
            raise TooLargeError(
                f"{self._target} has {self._width} qubits; the circuit needs "
                f"{request.circuit.n_qubits}."
            )

    @functools.cached_property
    def _width(self) -> int | None:
        """The target's number of qubits. If it is unknown, IonQ will refuse a wide job itself."""
        with contextlib.suppress(DeviceError, OSError, LookupError, TypeError, ValueError):
            listed = self._api.call("backends", timeout=10)
            return int({backend["backend"]: backend for backend in listed}[self._target]["qubits"])
        return None

    def _split(self, request: Request) -> Iterator[_Job]:
        assert isinstance(request.device, IonTrapDevice)
        circuit, entangler = request.circuit, request.device.entangler
        groups, gates = [list[Any]()], 0
        for angles in request.angles:
            if len(program := ionq_gates(circuit, angles, entangler)) > MAX_GATES:
                raise TooLargeError(
                    f"A job has at most {MAX_GATES:,} gates; this circuit has {len(program):,}."
                )
            if len(groups[-1]) == MAX_CIRCUITS or gates + len(program) > MAX_GATES:
                groups, gates = [*groups, []], 0
            groups[-1].append(program)
            gates += len(program)
        for k, group in enumerate(groups):
            name = f"bornbench-{fingerprint((request.name, self._options, k))}"
            yield _Job(name, ionq_input(circuit, group, entangler), len(group))

    def _paid(self, name: str, request: Request) -> str | None:
        """The id of the job with this name, if it was sent before and its results can be used."""
        sent = self._submissions.get(name)
        if sent and sent.done() and not sent.exception():
            return sent.result()
        if request.resumed and name in request.jobs and request.jobs[name] not in self._failed:
            return request.jobs[name]
        if sent or (request.resumed and self._listed is None):
            self._list(request.deadline)
        return self._among_listed(name, request) if sent or request.resumed else None

    def _list(self, deadline: Deadline) -> None:
        listed: dict[str, list[str]] = {}
        for job in self._api.jobs(deadline):
            if not job.get("parent_job_id") and job["status"] not in (
                "failed",
                "canceled",
                "deleted",
            ):
                listed.setdefault(job.get("name") or "", []).append(job["id"])
        self._listed = listed

    def _among_listed(self, name: str, request: Request) -> str | None:
        # Unless the run is resumed, results that were already delivered must not be used again.
        used = self._failed if request.resumed else self._failed | self._received
        return next(
            (k for k in (self._listed or {}).get(f"{name}-{request.token}", ()) if k not in used),
            None,
        )

    def _submit_once(self, job: _Job, request: Request) -> str:
        """Send a job that IonQ does not list, unless an attempt is still under way."""
        cost, deadline = request.shots * job.circuits, request.deadline
        for pause in ionq_api.PAUSES:
            sent = self._submissions.get(job.name)
            if sent is None or (sent.done() and sent.exception()):
                request.account.spend(cost)
                sent = background(functools.partial(self._post, job, request))
                self._submissions[job.name] = sent
            deadline.wait(sent, ionq_api.PATIENCE, f"IonQ to accept job {job.name}")
            error = sent.exception() if sent.done() else TimeoutError("no answer")
            if error is None:
                return sent.result()
            if not isinstance(error, RefusedError):
                return self._recover(job.name, error, request)
            request.account.spend(-cost)
            del self._submissions[job.name]
            if error.status != 429:
                break
            deadline.sleep(pause, "IonQ's rate limit")
        raise DeviceError(f"IonQ did not take the job: {self._api.redacted(error)}")

    def _post(self, job: _Job, request: Request) -> str:
        kind = "ionq.multi-circuit.v1" if job.circuits > 1 else "ionq.circuit.v1"
        body = {"type": kind, "name": f"{job.name}-{request.token}", "shots": request.shots}
        return str(self._api.call("jobs", body=self._options | body | {"input": job.input})["id"])

    def _recover(self, name: str, error: BaseException, request: Request) -> str:
        """Look for a job that may have been created although its submission failed."""
        cause = self._api.redacted(error)
        for pause in ionq_api.PAUSES[:5]:
            request.deadline.sleep(pause, f"IonQ to list job {name}, after {cause}")
            self._list(request.deadline)
            if found := self._among_listed(name, request):
                return found
        raise DeviceError(
            f"Submitting to IonQ failed, and it lists no job that starts with {name}: {cause} "
            "The job was not sent again. Resuming looks for it once more, and then sends it."
        )

    def _laws(self, job: _Job, job_id: str, request: Request) -> list[Samples]:
        ended, source = self._api.finished(job_id, request.deadline), f"IonQ job {job_id}"
        if ended["status"] != "completed":
            self._failed.add(job_id)
            self._submissions.pop(job.name, None)
            del request.jobs[job.name]
            cause = self._api.redacted(ended.get("failure") or "no cause given")
            raise DeviceError(f"{source} ended as {ended['status']}: {cause}")
        try:
            histograms = self._api.histograms(ended, job.circuits > 1, request.deadline)
            totals, n = [sum(shares.values()) for shares in histograms], request.circuit.n_qubits
            require_whole(totals, job.circuits, request.shots, source)
            return [
                Samples(outcome_rows([*map(int, shares)], n, "little"), [*shares.values()])
                for shares in histograms
            ]
        except (ValueError, TypeError, AttributeError) as error:
            raise DeviceError(f"{source} gave no histogram: {self._api.redacted(error)}") from None

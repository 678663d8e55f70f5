"""IonQ's service, through cirq-ionq.

Its client waits without end and repeats a submission that got no answer, which can pay for a job
twice. So it makes single attempts here, and each job has a name by which it can be found again.
"""

import functools
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import cirq_ionq
import requests

from bornbench.core.circuits import Circuit
from bornbench.core.distributions import Samples, draw
from bornbench.core.errors import DeviceError, InputError, UnsupportedError
from bornbench.core.fingerprint import fingerprint
from bornbench.core.keys import branch
from bornbench.core.values import Bits
from bornbench.devices.cirq_samplers import require_whole
from bornbench.devices.connection import Connection, Deadline, Request, background
from bornbench.devices.counts import outcome_rows, spread
from bornbench.devices.device import Device
from bornbench.devices.ion_trap import IonTrapDevice

T = TypeVar("T")

_PAUSES = [0.05 * 2**attempt for attempt in range(11)]  # Between attempts, in seconds.
_PATIENCE = 60  # Seconds for one HTTP request.
_PAGES = 4  # Of recent jobs, searched for a name.


class _Service(cirq_ionq.Service):  # type: ignore[misc]
    def get_job(self, job_id: str) -> Any:
        # Creating a job ends with this call, whose failure would pass for that of the submission.
        return job_id


class IonQConnection(Connection):
    def __init__(self, sampler: Any) -> None:
        super().__init__(sampler)
        given = sampler._service
        self._target = sampler._target or given._client.default_target
        if not self._target:
            raise InputError('Name a target, as in service.sampler(target="simulator").')
        self._new_service = functools.partial(
            _Service,
            given.remote_host,
            given.api_key,
            max_retry_seconds=0,
            job_settings=given.job_settings,
        )
        self._service = self._new_service()
        self._submissions: dict[str, Future[str]] = {}
        self._closed: set[str] = set()

    def device_for(self, circuit: Circuit, device: Device | None) -> Device:
        if not isinstance(device, IonTrapDevice | None):
            raise UnsupportedError(f"An IonQ sampler needs an IonTrapDevice, not {device}.")
        return device or IonTrapDevice(circuit.n_qubits)

    def measure(self, request: Request) -> list[Bits]:
        name = f"bornbench-{fingerprint((request.name, self._target, self._service.job_settings))}"
        job_id = self._submit_once(name, request)
        job = self._finished(job_id, request.deadline)
        if job["status"] != "completed":
            self._close(name, job_id)
            cause = self._redacted(job.get("failure") or "no cause given")
            raise DeviceError(f"IonQ job {job_id} ended as {job['status']}: {cause}")
        rows = self._rows(job, request)
        self._close(name, job_id)
        return rows

    def _close(self, name: str, job_id: str) -> None:
        self._submissions.pop(name, None)
        self._closed.add(job_id)

    def _submit_once(self, name: str, request: Request) -> str:
        """The job of this name, sent only if IonQ lists none and no attempt is under way."""
        cost, deadline = request.shots * len(request.programs), request.deadline
        for pause in _PAUSES:
            sent = self._submissions.get(name)
            if sent and sent.done() and not sent.exception():
                return sent.result()
            if found := self._find(name, deadline):
                return found
            if sent is None or sent.done():
                request.account.spend(cost)
                sent = background(functools.partial(self._post, name, request))
                self._submissions[name] = sent
            deadline.wait(sent, _PATIENCE, f"IonQ to accept job {name}")
            error = sent.exception() if sent.done() else TimeoutError("no answer")
            if error is None:
                return sent.result()
            if not (_is_refusal(error) or _is_rate_limit(error)):
                return self._recover(name, error, deadline)
            request.account.spend(-cost)
            if _is_refusal(error):
                break
            deadline.sleep(pause, "IonQ's rate limit")
        raise DeviceError(f"IonQ did not take the job: {self._redacted(error)}")

    def _post(self, name: str, request: Request) -> Any:
        if len(request.programs) == 1:
            return self._service.create_job(request.programs[0], request.shots, name, self._target)
        return self._service.create_batch_job(
            [*request.programs], request.shots, name, self._target
        )

    def _recover(self, name: str, error: BaseException, deadline: Deadline) -> str:
        """Look for a job that may have been created although its submission failed."""
        for pause in _PAUSES[:5]:
            deadline.sleep(pause, f"IonQ to list job {name}, after {self._redacted(error)}")
            if found := self._find(name, deadline):
                return found
        raise DeviceError(
            f"Submitting to IonQ failed, and it lists no job named {name}: {self._redacted(error)} "
            "The job was not sent again. Resuming looks for it once more, and then sends it."
        )

    def _find(self, name: str, deadline: Deadline) -> str | None:
        jobs = self._ask(self._recent_jobs, deadline, "its list of jobs")
        for job in jobs:
            usable = job["status"] not in cirq_ionq.Job.UNSUCCESSFUL_STATES
            mine = job.get("name") == name and not job.get("parent_job_id")
            if mine and usable and job["id"] not in self._closed:
                return str(job["id"])
        return None

    def _recent_jobs(self) -> list[dict[str, Any]]:
        # The client's own listing never ends if the last page has "next": null.
        client, jobs, token = self._service._client, [], None
        for _ in range(_PAGES):
            get = functools.partial(
                requests.get, f"{client.url}/jobs", {"next": token}, headers=client.headers
            )
            try:
                page = client._make_request(get, {}).json()
            except cirq_ionq.IonQNotFoundException:  # A proxy or a stand-in may list nothing.
                break
            jobs += page["jobs"]
            if not (token := page.get("next")):
                break
        return jobs

    def _finished(self, job_id: str, deadline: Deadline) -> dict[str, Any]:
        def read() -> dict[str, Any]:
            job = self._service._client.get_job(job_id)
            return {**job, "id": job_id, "status": job["status"]}  # Without one, ask again.

        pause = 0.02
        while True:
            job = self._ask(read, deadline, f"job {job_id}")
            if job["status"] in cirq_ionq.Job.TERMINAL_STATES:
                return job
            deadline.sleep(pause, f"IonQ job {job_id}, which is {job['status']}")
            pause = min(1.5 * pause, 5)

    def _rows(self, job: dict[str, Any], request: Request) -> list[Bits]:
        # A client reads results from one address or another, by the kind of job it last created.
        client = self._new_service()._client
        client.batch_mode = batch = len(request.programs) > 1
        read = functools.partial(client.get_results, job["id"])
        reply = self._ask(read, request.deadline, f"the results of job {job['id']}")
        source, n_bits = f"IonQ job {job['id']}", len(request.programs[0].all_qubits())
        try:
            order = job.get("child_job_ids") or job.get("children") or reply
            histograms = [reply[child] for child in order if child in reply] if batch else [reply]
            totals = [sum(shares.values()) for shares in histograms]
            require_whole(totals, len(request.programs), request.shots, source)
            laws = [
                Samples(outcome_rows([*map(int, shares)], n_bits, "little"), [*shares.values()])
                for shares in histograms
            ]
        except (ValueError, TypeError, AttributeError) as error:
            raise DeviceError(f"{source} gave no histogram: {self._redacted(error)}") from None
        shots, keys = request.shots, (branch(request.key, k) for k in range(len(laws)))
        # The simulator gives probabilities to draw from, and a QPU the shares that it counted.
        if self._target.startswith("qpu"):
            return [spread(law.bits, law.weights, shots, next(keys)) for law in laws]
        return [draw(law, shots, next(keys)).bits for law in laws]

    def _ask(self, read: Callable[[], T], deadline: Deadline, what: str) -> T:
        """Make a request that is safe to repeat."""
        for pause in _PAUSES:
            call = background(read)
            deadline.wait(call, _PATIENCE, f"IonQ to send {what}")
            error = call.exception() if call.done() else TimeoutError("no answer")
            if error is None:
                return call.result()
            if _is_refusal(error):
                break
            deadline.sleep(pause, f"IonQ to send {what}, after {self._redacted(error)}")
        raise DeviceError(f"IonQ did not send {what}: {self._redacted(error)}")

    def _redacted(self, cause: object) -> str:
        """The end of a message, without the key. Its start may quote the whole request."""
        return str(cause).replace(str(self._service.api_key), "<key>")[-300:]


def _is_refusal(error: BaseException) -> bool:
    status = getattr(error, "status_code", None) or 0
    return 400 <= status < 500 and not _is_rate_limit(error)


def _is_rate_limit(error: BaseException) -> bool:
    # Newer clients would retry it, and for such a status they report only the reason.
    retried = isinstance(error, TimeoutError) and str(error).endswith("Too Many Requests")
    return retried or getattr(error, "status_code", None) == 429

"""Running circuits on Cirq's samplers."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import cirq
import numpy as np

from bornbench.core.circuits import Circuit
from bornbench.core.errors import DeviceError, InputError, UnsupportedError
from bornbench.core.keys import Key, branch
from bornbench.core.values import Bits, Floats
from bornbench.devices.cirq_export import to_cirq
from bornbench.devices.counts import spread
from bornbench.devices.device import MEASUREMENT_KEY, Device, measured

_SIMULATORS = (cirq.SimulatesSamples, cirq.StabilizerSampler, cirq.ZerosSampler)
# The share of its shots that a reply may lose or gain by rounding.
_ROUNDING = 0.05


def require_free(sampler: object) -> None:
    """Refuse a sampler that may cost money: a vendor's, or a user's own that holds a vendor's."""
    if not isinstance(sampler, cirq.Sampler):
        kind = f"{type(sampler).__module__}.{type(sampler).__name__}"
        raise InputError(f"The sampler must be an engine, a cirq.Sampler or a Remote, not {kind}.")
    if paid := next(filter(_is_vendors, _held(sampler, set())), None):
        raise UnsupportedError(
            f"{type(paid).__module__}.{type(paid).__name__} is not a local simulator, so its shots "
            "may cost money. Give it a budget: sampler=Remote(sampler, budget=100_000). "
            "estimate_cost says what a run needs."
        )


def _held(thing: object, seen: set[int]) -> Iterator[object]:
    """A sampler, its attributes and the objects of its bound methods, through any nesting."""
    yield thing
    if isinstance(thing, cirq.Sampler | dict | list | tuple) and id(thing) not in seen:
        seen.add(id(thing))
        parts = vars(thing) if isinstance(thing, cirq.Sampler) else thing
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from _held(getattr(part, "__self__", part), seen)


def _is_vendors(thing: object) -> bool:
    """Whether it is an installed package's service or sampler, and no simulator."""
    if isinstance(thing, _SIMULATORS):
        return False
    if not (isinstance(thing, cirq.Sampler) or hasattr(thing, "sampler")):
        return False
    homes = {kind.__module__ for kind in type(thing).__mro__}
    return any(
        home.startswith("cirq_") or "-packages" in repr(sys.modules.get(home))
        for home in homes
        if not home.startswith("cirq.")
    )


def plain_program(circuit: Circuit, params: Floats) -> cirq.Circuit:
    """The circuit's own gates, and a measurement."""
    qubits = [cirq.LineQubit(label) for label in circuit.labels]
    return measured(
        to_cirq(circuit, params, qubits=qubits).all_operations(), qubits, circuit.measured
    )


def programs(circuit: Circuit, population: Floats, device: Device | None) -> list[cirq.Circuit]:
    if device is None:
        return [plain_program(circuit, params) for params in population]
    return [device.program(circuit, angles) for angles in circuit.angles(population)]


def run_batch(sampler: cirq.Sampler, batch: Sequence[cirq.Circuit], shots: int) -> list[Bits]:
    results = sampler.run_batch(batch, repetitions=shots)
    return [np.asarray(r.measurements.get(MEASUREMENT_KEY)) for sweep in results for r in sweep]


def require_whole(shares: Sequence[float], circuits: int, shots: int, source: str) -> None:
    """Refuse a reply that lacks circuits, or has far too few or too many shots for any of them."""
    if len(shares) != circuits:
        raise DeviceError(f"{source} gave results for {len(shares)} of {circuits} circuits.")
    for k, share in enumerate(shares):
        if not abs(share - 1) <= _ROUNDING:
            got = f"{share * shots:.0f} of {shots} shots"
            raise DeviceError(f"{source} gave {got} for circuit {k}.")


def shuffled(
    replies: Sequence[Bits], circuits: int, shots: int, key: Key, n_bits: int
) -> list[Bits]:
    """Exactly `shots` rows of each reply, in random order. qsim, for one, sorts them."""
    if any(rows.shape[1:] != (n_bits,) or ((rows != 0) & (rows != 1)).any() for rows in replies):
        raise DeviceError(f"The sampler gave no rows of {n_bits} bits for {MEASUREMENT_KEY!r}.")
    require_whole([len(rows) / shots for rows in replies], circuits, shots, "The sampler")
    return [
        spread(rows.astype(np.uint8), np.ones(len(rows)), shots, branch(key, k))
        for k, rows in enumerate(replies)
    ]


def measure_locally(sampler: Any, batch: Sequence[cirq.Circuit], shots: int, key: Key) -> Bits:
    with _seeded(sampler, key):
        replies, n_bits = run_batch(sampler, batch, shots), len(batch[0].all_qubits())
        return np.array(shuffled(replies, len(batch), shots, key, n_bits))


@contextlib.contextmanager
def _seeded(simulator: Any, key: Key) -> Iterator[None]:
    """Seed a simulator from `key`. Cirq's take no seed per call, and default to numpy's state."""
    if not (isinstance(simulator, _SIMULATORS) and hasattr(simulator, "_prng")):
        yield
        return
    own, simulator._prng = simulator._prng, np.random.RandomState(np.random.PCG64(key))
    try:
        yield
    finally:
        simulator._prng = own

"""Rigetti's chips, through cirq-rigetti."""

import copy
from collections.abc import Sequence
from typing import Any

import cirq

from bornbench.core.circuits import Circuit
from bornbench.core.errors import UnsupportedError
from bornbench.core.values import Bits
from bornbench.devices.aspen_device import AspenDevice
from bornbench.devices.cirq_samplers import run_batch
from bornbench.devices.connection import Connection
from bornbench.devices.device import Device


class RigettiConnection(Connection):
    # Its sampler makes a job of each circuit, so a failure need not lose the finished ones.
    circuits_a_call = 1

    def device_for(self, circuit: Circuit, device: Device | None) -> Device:
        if device is None:
            # Checked here, since quilc would route around a missing edge without a word.
            computer = self._sampler._quantum_computer  # type: ignore[attr-defined]
            return AspenDevice.from_isa(computer.to_compiler_isa().dict(by_alias=True))
        if not isinstance(device, AspenDevice):
            raise UnsupportedError(f"A Rigetti sampler needs an AspenDevice, not {device}.")
        return device

    def send(self, programs: Sequence[cirq.Circuit], shots: int) -> list[Bits]:
        from cirq_rigetti import circuit_transformers

        (program,) = programs
        labels = {qubit: str(qubit.x) for qubit in program.all_qubits()}  # type: ignore[attr-defined]
        sampler: Any = copy.copy(self._sampler)
        # The default transformer numbers the qubits from 0, and so moves the circuit.
        if sampler.transformer is circuit_transformers.default:
            sampler.transformer = circuit_transformers.build(qubit_id_map=labels)
        else:
            quil, _ = sampler.transformer(circuit=program)
            if set(map(str, quil.get_qubit_indices())) != set(labels.values()):
                raise UnsupportedError(
                    "The sampler's transformer moves the circuit off the chip's labels. Use the "
                    "default, or build it with qubit_id_map={cirq.LineQubit(k): str(k), ...}."
                )
        return run_batch(sampler, programs, shots)

"""Rigetti's chips, through the pyQuil computer of a cirq-rigetti sampler.

A circuit is compiled once, as parametric Quil, and each job only sets its angles.
"""

from typing import Any

import numpy as np

from bornbench.core.circuits import Circuit
from bornbench.core.errors import UnsupportedError
from bornbench.core.values import Bits, Floats
from bornbench.devices.aspen_device import AspenDevice
from bornbench.devices.connection import Connection, Request
from bornbench.devices.device import Device
from bornbench.devices.quil import quil
from bornbench.devices.rigetti_device import RigettiDevice


class RigettiConnection(Connection):
    # Each circuit is a job, so a failure need not lose the finished ones.
    circuits_a_call = 1

    def __init__(self, sampler: Any, active_reset: bool) -> None:
        from cirq_rigetti import circuit_transformers

        super().__init__(sampler)
        if sampler.transformer is not circuit_transformers.default:
            raise UnsupportedError(
                "bornbench writes the Quil itself, so the sampler's own transformer would be "
                "ignored. Use the default. The circuit's labels choose the qubits."
            )
        self._computer, self._reset = sampler._quantum_computer, active_reset
        self._executables: dict[str, Any] = {}

    def device_for(self, circuit: Circuit, device: Device | None) -> Device:
        if device is None:
            # Checked here, since quilc would route around a missing edge without a word.
            return RigettiDevice.from_isa(self._computer.to_compiler_isa().dict(by_alias=True))
        if not isinstance(device, AspenDevice):
            raise UnsupportedError(
                f"A Rigetti sampler needs a RigettiDevice or an AspenDevice, not {device}."
            )
        return device

    def send(self, request: Request, angles: Floats) -> list[Bits]:
        from pyquil import Program

        native = isinstance(request.device, RigettiDevice)  # Otherwise quilc translates the gates.
        iswap = isinstance(request.device, RigettiDevice) and request.device.gate == "ISWAP"
        text = quil(request.circuit, None, iswap, self._reset)
        if (name := f"{request.shots} {native} {text}") not in self._executables:
            program = Program(text).wrap_in_numshots_loop(request.shots)
            self._executables[name] = self._computer.compile(program, not native, not native)
        memory = {"theta": angles[0].tolist()} if angles.size else None
        reply = self._computer.qam.run(self._executables[name].copy(), memory)
        return [np.asarray(reply.get_register_map().get("ro"))]

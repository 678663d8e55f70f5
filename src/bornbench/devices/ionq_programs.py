"""A circuit as the gates of IonQ's JSON."""

from typing import Any

from bornbench.core.circuits import Circuit
from bornbench.core.values import Floats
from bornbench.devices.gates import Pulse, elementary, forte_pulses, trap_ops, trap_pulses


def ionq_gates(circuit: Circuit, angles: Floats, entangler: str) -> list[dict[str, Any]]:
    """A circuit's gates for IonQ: abstract with the entangler "xx", native with "zz" or "ms"."""
    ops = elementary(circuit, angles)
    if entangler == "xx":
        return [
            {"gate": op.name, "targets": op.qubits, "rotation": op.angle} for op in trap_ops(ops)
        ]
    pulses = (forte_pulses if entangler == "zz" else trap_pulses)(ops, circuit.n_qubits)
    return list(map(_native, pulses))


def ionq_input(circuit: Circuit, programs: list[Any], entangler: str) -> dict[str, Any]:
    """The `input` of a job, given the gates of each of its circuits."""
    head = {"gateset": "qis" if entangler == "xx" else "native", "qubits": circuit.n_qubits}
    if len(programs) == 1:
        return head | {"circuit": programs[0]}
    return head | {"circuits": [{"circuit": gates} for gates in programs]}


def _native(pulse: Pulse) -> dict[str, Any]:
    name, qubits, phases, angle = pulse
    if len(qubits) == 1:
        return {"gate": name, "target": qubits[0], "phase": phases[0]}
    return {"gate": name, "targets": qubits, "angle": angle} | (
        {"phases": phases} if phases else {}
    )

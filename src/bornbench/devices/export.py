"""A trained circuit as text that other tools run."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import orjson
from numpy.typing import ArrayLike

from bornbench.core.capabilities import supports
from bornbench.core.circuits import Circuit
from bornbench.core.errors import InputError, UnsupportedError, require_choice
from bornbench.core.files import PathLike, replacing
from bornbench.core.fitted import Fitted, checked_params
from bornbench.core.values import Floats
from bornbench.devices.gates import Pulse, aspen_ops, elementary, trap_ops, trap_pulses, without_xx

__all__ = ["export_circuit"]


def export_circuit(
    source: object, params: ArrayLike | None = None, *, to: str, path: PathLike | None = None
) -> str:
    """A trained circuit as "cirq" JSON, "qasm", "qasm3", "quil", "ionq" or "ionq-native" JSON.

    `source` is a `Run`, a `Fitted`, or a `Circuit` with its `params`. With `path`, the text is
    also written there.

    >>> import bornbench as bb
    >>> print(export_circuit(bb.lattice_ansatz(bb.aspen(1), 1), [0.5], to="quil"), end="")
    DECLARE ro BIT[1]
    RX(pi/2) 0
    RZ(0.5) 0
    RX(-pi/2) 0
    MEASURE 0 ro[0]
    """
    require_choice("to", to, FORMATS)
    text = _WRITERS[to](*trained_circuit(source, params)) + "\n"
    if path is not None:
        with replacing(path, "circuit") as file:
            file.write(text.encode())
    return text


class _Holder(Protocol):
    @property
    def fitted(self) -> object: ...


class _OfCircuit(Protocol):
    @property
    def circuit(self) -> object: ...


def trained_circuit(source: object, params: ArrayLike | None = None) -> tuple[Circuit, Floats]:
    """The circuit and parameters of a run, a fitted model, or a circuit given its parameters."""
    model = fitted = source.fitted if supports(source, _Holder) else source
    if isinstance(fitted, Fitted):
        model, params = fitted.model, fitted.params if params is None else params
    circuit = model.circuit if supports(model, _OfCircuit) else model
    if not isinstance(circuit, Circuit):
        raise UnsupportedError(
            f"{type(model).__name__} has no circuit. Give a trained Born machine, or a Circuit "
            "and its parameters. A MatrixProduct needs as_circuit first."
        )
    if params is None and circuit.n_params:
        raise InputError(f"Give the circuit's {circuit.n_params} parameters, or a trained model.")
    return circuit, checked_params([] if params is None else params, circuit.n_params)


def _cirq(circuit: Circuit, params: Floats) -> str:
    import cirq

    from bornbench.devices.cirq_samplers import plain_program

    return cirq.to_json(plain_program(circuit, params))


def _qasm(circuit: Circuit, params: Floats) -> str:
    n, read = circuit.n_qubits, circuit.measured
    head = ["OPENQASM 2.0;", 'include "qelib1.inc";', f"qreg q[{n}];", f"creg m[{len(read)}];"]
    reads = (f"measure q[{q}] -> m[{k}];" for k, q in enumerate(read))
    return "\n".join([*head, *_qasm_gates(circuit, params), *reads])


def _qasm3(circuit: Circuit, params: Floats) -> str:
    n, read = circuit.n_qubits, circuit.measured
    head = ["OPENQASM 3.0;", 'include "stdgates.inc";', f"qubit[{n}] q;", f"bit[{len(read)}] m;"]
    reads = (f"m[{k}] = measure q[{q}];" for k, q in enumerate(read))
    return "\n".join([*head, *_qasm_gates(circuit, params), *reads])


def _qasm_gates(circuit: Circuit, params: Floats) -> list[str]:
    ops = without_xx(elementary(circuit, circuit.angles(params)))
    return [f"{_call(op.name, op.angle)} {','.join(f'q[{k}]' for k in op.qubits)};" for op in ops]


def _quil(circuit: Circuit, params: Floats) -> str:
    labels = circuit.labels
    if min(labels) < 0:
        raise UnsupportedError(f"Quil has no qubit {min(labels)}. Label the qubits from 0 up.")
    lines = [f"DECLARE ro BIT[{len(circuit.measured)}]"]
    for name, qubits, angle, _ in aspen_ops(elementary(circuit, circuit.angles(params))):
        lines.append(f"{_call(name.upper(), angle)} {' '.join(str(labels[k]) for k in qubits)}")
    reads = (f"MEASURE {labels[qubit]} ro[{k}]" for k, qubit in enumerate(circuit.measured))
    return "\n".join([*lines, *reads])


_NAMED_ANGLES = {np.pi / 2: "pi/2", -np.pi / 2: "-pi/2", np.pi: "pi", -np.pi: "-pi"}


def _call(name: str, angle: float) -> str:
    if name.lower() == "cz":
        return name
    # OpenQASM 2 has no number such as 1e-05, without a point.
    return f"{name}({_NAMED_ANGLES.get(angle) or np.format_float_positional(angle, trim='0')})"


def _ionq(circuit: Circuit, params: Floats) -> str:
    ops = trap_ops(elementary(circuit, circuit.angles(params)))
    gates = [{"gate": op.name, "targets": op.qubits, "rotation": op.angle} for op in ops]
    return _ionq_json("qis", circuit, gates)


def _ionq_native(circuit: Circuit, params: Floats) -> str:
    pulses = trap_pulses(elementary(circuit, circuit.angles(params)), circuit.n_qubits)
    gates = [_native_gate(pulse) for pulse in pulses]
    return _ionq_json("native", circuit, gates)


def _ionq_json(gateset: str, circuit: Circuit, gates: list[dict[str, Any]]) -> str:
    program = {"gateset": gateset, "qubits": circuit.n_qubits, "circuit": gates}
    return orjson.dumps(program, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _native_gate(pulse: Pulse) -> dict[str, Any]:
    name, qubits, phases, angle = pulse
    if name == "ms":
        return {"gate": name, "targets": qubits, "phases": phases, "angle": angle}
    return {"gate": name, "target": qubits[0], "phase": phases[0]}


_WRITERS: dict[str, Callable[[Circuit, Floats], str]] = {
    "cirq": _cirq,
    "qasm": _qasm,
    "qasm3": _qasm3,
    "quil": _quil,
    "ionq": _ionq,
    "ionq-native": _ionq_native,
}
FORMATS = tuple(_WRITERS)

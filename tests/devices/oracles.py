"""Readers of each format, and their simulation by Cirq."""

import json
import re

import cirq
import cirq_ionq
import numpy as np


def law_of(program):
    """The law of the bits in the order in which they are measured."""
    gates = [op for op in program.all_operations() if not cirq.is_measurement(op)]
    order = [q for op in program.all_operations() if cirq.is_measurement(op) for q in op.qubits]
    state = cirq.Circuit(gates).final_state_vector(qubit_order=order, dtype=np.complex128)
    return np.abs(state) ** 2


NAMED = {"x": cirq.X, "v": cirq.X**0.5, "vi": cirq.X**-0.5, "z": cirq.Z, "cz": cirq.CZ}
NAMED |= {"iswap": cirq.ISWAP, "s": cirq.S, "si": cirq.S**-1, "t": cirq.T, "ti": cirq.T**-1}
ROTATIONS = {"rx": cirq.X, "ry": cirq.Y, "rz": cirq.Z, "xx": cirq.XX}


def ionq_gate(spec):
    name = spec["gate"]
    if name == "ms":
        assert 0 <= spec["angle"] <= 0.25
        return cirq_ionq.MSGate(phi0=spec["phases"][0], phi1=spec["phases"][1], theta=spec["angle"])
    if name == "zz":
        assert 0 <= spec["angle"] <= 0.25
        return cirq_ionq.ZZGate(theta=spec["angle"])
    if name in ("gpi", "gpi2"):
        return (cirq_ionq.GPIGate if name == "gpi" else cirq_ionq.GPI2Gate)(phi=spec["phase"])
    return NAMED[name] if name in NAMED else ROTATIONS[name] ** (spec["rotation"] / np.pi)


def ionq_program(body):
    qubits = cirq.LineQubit.range(body["qubits"])
    program = cirq.Circuit()
    for spec in body["circuit"]:
        assert (spec["gate"] in ("gpi", "gpi2", "ms", "zz")) == (body["gateset"] == "native")
        program.append(
            ionq_gate(spec).on(*(qubits[k] for k in spec.get("targets") or [spec["target"]]))
        )
    return program + cirq.measure(*qubits)


def text_program(text):
    """Quil or OpenQASM with one statement a line, and measurements in the order of their bits."""
    gates, order = [], []
    for name, angle, rest in re.findall(r"^(\w+)(?:\((.*)\))? (.*)", text.lower(), re.MULTILINE):
        qubits = [cirq.LineQubit(int(label)) for label in re.findall(r"\d+", rest)]
        if name == "measure":
            assert qubits[1].x == len(order)
            order.append(qubits[0])
        elif name not in ("openqasm", "include", "qreg", "creg", "declare"):
            spec = {"gate": name, "rotation": eval(angle or "0", {"pi": np.pi})}
            gates.append(ionq_gate(spec).on(*qubits))
    return cirq.Circuit(gates, cirq.measure(*order))


READERS = {
    "cirq": lambda text: cirq.read_json(json_text=text),
    "qasm": text_program,
    "quil": text_program,
    "quil-iswap": text_program,
    "ionq-aria": lambda text: ionq_program(json.loads(text)),
    "ionq": lambda text: ionq_program(json.loads(text)),
    "ionq-native": lambda text: ionq_program(json.loads(text)),
}


def square_isa(side, gate):
    """A made-up square chip in the JSON of QCS, with random fidelities. Its last qubit is dead."""
    random, qubits = np.random.default_rng(0), [[k] for k in range(side**2 - 1)]
    pairs = [[k, k + 1] for k in range(side**2 - 1) if (k + 1) % side]
    pairs += [[k + side, k] for k in range(side**2 - side)]

    def instruction(name, sites, fidelity):
        def site(nodes):
            value = {"name": fidelity, "value": random.uniform(0.9, 1), "timestamp": "2026-01-01"}
            return {"node_ids": nodes, "characteristics": [value] if fidelity else []}

        head = {"name": name, "node_count": len(sites[0]), "parameters": [], "characteristics": []}
        return head | {"sites": [*map(site, sites)]}

    kinds = (
        ("RX", qubits, ""),
        ("RZ", qubits, ""),
        ("MEASURE", qubits, "fRO"),
        (gate, pairs, f"f{gate}"),
    )
    nodes = [{"node_id": k} for k in range(side**2)]
    layout = {"family": "Ankaa", "nodes": nodes, "edges": [{"node_ids": pair} for pair in pairs]}
    instructions = [instruction(*kind) for kind in kinds]
    return {
        "name": "square",
        "architecture": layout,
        "instructions": instructions,
        "benchmarks": [],
    }

import itertools
import json

import cirq
import numpy as np
import pytest
from cirq_ionq import GPIGate, MSGate, ZZGate
from hypothesis import assume, given
from hypothesis import strategies as st

import bornbench as bb
from bornbench.testing.strategies import circuits_with_params, graphs, parameters
from tests.devices.oracles import READERS, law_of, square_isa


@st.composite
def relabelled(draw):
    circuit, params = draw(circuits_with_params())
    labels = draw(st.permutations([1, 2, 10, 11, 16, 105]))[: circuit.n_qubits]
    return bb.Circuit(circuit.n_qubits, circuit.gates, labels), params


def devices_for(circuit):
    n = circuit.n_qubits
    complete = bb.Graph(n, itertools.combinations(range(n), 2), circuit.labels)
    papers = bb.AspenDevice(complete), bb.IonTrapDevice(n), bb.IonTrapDevice(n + 1, native=True)
    return *papers, bb.ForteDevice(n), bb.RigettiDevice(complete, "ISWAP")


def ideal(circuit, params):
    return bb.Fitted(bb.StateVector(circuit), params).table().weights


@given(relabelled())
def test_a_compiled_circuit_passes_its_device_and_keeps_its_law(case):
    for device in devices_for(case[0]):
        compiled = device.compile(*case)
        device.validate_circuit(compiled)
        np.testing.assert_allclose(law_of(compiled), ideal(*case), rtol=0, atol=1e-9)


@pytest.mark.parametrize("to", READERS)
@given(case=relabelled())
def test_an_export_keeps_the_law(case, to):
    program = READERS[to](bb.export_circuit(*case, to=to))
    np.testing.assert_allclose(law_of(program), ideal(*case), rtol=0, atol=1e-9)


@given(st.integers(2, 5), st.data())
def test_each_xx_becomes_one_ms_gate_in_range(n, data):
    circuit = bb.ion_trap_ansatz(n)
    compiled = bb.IonTrapDevice(n, native=True).compile(
        circuit, data.draw(parameters(circuit.n_params))
    )
    gates = [op.gate for op in compiled.all_operations() if isinstance(op.gate, MSGate)]
    assert len(gates) == n * (n - 1) // 2
    assert all(
        0 <= gate.theta <= 0.25 and 0 <= min(gate.phases) <= max(gate.phases) <= 1 for gate in gates
    )


ALWAYS_FOREIGN = [
    cirq.H,
    cirq.ry(0.3),
    cirq.CNOT,
    cirq.CZ**0.5,
    cirq.CCZ,
    cirq.ResetChannel(),
]
FOREIGN = [
    [cirq.rx(0.3), cirq.ISWAP, cirq.XX, GPIGate(phi=0)],
    [cirq.CZ, cirq.YY**0.5, GPIGate(phi=0)],
    [cirq.X, cirq.Z, MSGate(phi0=0, phi1=0, theta=0.3), MSGate(phi0=0, phi1=0, theta=-0.1)],
    [MSGate(phi0=0, phi1=0), ZZGate(theta=0.3)],
    [cirq.CZ, cirq.ISWAP**0.5],
]


@given(relabelled(), st.data())
def test_one_foreign_gate_or_absent_qubit_is_refused(case, data):
    for device, foreign in zip(devices_for(case[0]), FOREIGN, strict=True):
        compiled = device.compile(*case)
        qubits = sorted(device.metadata.qubit_set)
        gate = data.draw(st.sampled_from(ALWAYS_FOREIGN + foreign))
        native = data.draw(st.sampled_from([*compiled.all_operations()]))
        absent = data.draw(st.sampled_from([qubits[-1] + 1, qubits[0] - 1, cirq.GridQubit(0, 1)]))
        faults = {"no qubit": native.with_qubits(*native.qubits[:-1], absent)}
        if gate.num_qubits() <= len(qubits):
            faults["its gates are"] = gate.on(*qubits[: gate.num_qubits()])
        for rule, fault in faults.items():
            spoiled = compiled.copy()
            spoiled.insert(data.draw(st.integers(0, len(compiled) - 1)), cirq.Moment(fault))
            with pytest.raises(bb.UnsupportedError, match=rule):
                device.validate_circuit(spoiled)


@given(graphs(min_nodes=2), st.data())
def test_one_missing_edge_is_refused(graph, data):
    assume(graph.edges)
    a, b = data.draw(st.sampled_from(graph.edges))
    circuit = bb.lattice_ansatz(graph, 2)
    params = np.zeros(circuit.n_params)
    device = bb.AspenDevice(bb.Graph(graph.n, set(graph.edges) - {(a, b)}))
    message = rf"CZ on \({a}, {b}\): it has no edge"
    with pytest.raises(bb.UnsupportedError, match=message):
        device.compile(circuit, params)
    with pytest.raises(bb.UnsupportedError, match=message):
        device.validate_circuit(bb.AspenDevice(graph).compile(circuit, params))


@given(relabelled())
def test_ionqs_own_client_rebuilds_a_program_for_forte(case):
    client = pytest.importorskip("ionq_core")
    from ionq_core.models import NativeCircuitInput

    program = NativeCircuitInput.from_dict(json.loads(bb.export_circuit(*case, to="ionq-native")))
    qubits, rebuilt = cirq.LineQubit.range(program.qubits), cirq.Circuit()
    for gate in program.circuit:
        value, on = (gate.angle, gate.targets) if gate.gate == "zz" else (gate.phase, [gate.target])
        matrix = np.array(getattr(client, f"{gate.gate}_matrix")(value), complex)
        rebuilt.append(cirq.MatrixGate(matrix).on(*(qubits[k] for k in on)))
    found = law_of(rebuilt + cirq.measure(*qubits))
    np.testing.assert_allclose(found, ideal(*case), rtol=0, atol=1e-9)


@given(circuits_with_params(), st.sampled_from(["CZ", "ISWAP"]), st.data())
def test_a_placed_circuit_fits_its_chip_and_keeps_its_law(case, gate, data):
    (whole, params), device = case, bb.RigettiDevice.from_isa(square_isa(3, gate))
    read = data.draw(st.permutations(range(whole.n_qubits)))[:4]
    circuit = bb.Circuit(whole.n_qubits, whole.gates, measured=read)
    placed = device.place(circuit, route=True)
    compiled = device.compile(placed.circuit, params)
    device.validate_circuit(compiled)
    np.testing.assert_allclose(ideal(placed.circuit, params), ideal(circuit, params), atol=1e-9)
    assert placed.added_gates == placed.swaps * (3 if gate == "CZ" else 6)

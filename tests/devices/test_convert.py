import cirq
import numpy as np
import pytest
import sympy

import bornbench as bb

A, B, C = QUBITS = cirq.LineQubit.range(3)
S, T = sympy.symbols("s t")
MIX = [cirq.MatrixGate(cirq.testing.random_unitary(2, random_state=q.x))(q) for q in QUBITS]
XYZ = cirq.X(A) * cirq.Y(B) * cirq.Z(C)


def weights(circuit, params=()):
    return bb.Fitted(bb.StateVector(circuit), params).table().weights


@pytest.mark.parametrize(
    "operation",
    [
        [cirq.rx(T)(A), cirq.ry(-2 * T + 0.3)(B), cirq.rz(S / 3)(A)],
        [cirq.X(A) ** T, cirq.Y(B) ** S, cirq.Z(C) ** (1 - T)],
        [cirq.XX(A, C) ** T, cirq.YY(C, B) ** S, cirq.ZZ(A, B) ** T, cirq.ms(S)(B, C)],
        cirq.rx(S - 2 * T + sympy.pi / 4)(A),
        cirq.rx(sympy.pi / 3)(A),
        cirq.rx(sympy.Symbol("t", real=True))(A),
        cirq.PauliStringPhasor(XYZ, exponent_neg=T, exponent_pos=0.2 * S),
        cirq.PauliStringPhasor(-XYZ, exponent_neg=T),
        cirq.PauliStringPhasor(-XYZ, exponent_neg=0.3),
        cirq.PauliStringPhasor(cirq.Y(C) * cirq.X(A), exponent_neg=T),
        cirq.PauliSumExponential(cirq.Z(A) * cirq.Z(B) + 2 * cirq.Z(C), exponent=T),
        [XYZ, cirq.IdentityGate(3)(A, B, C), cirq.global_phase_operation(1j)],
        [cirq.CNOT(C, A), cirq.FSimGate(0.3, 0.5)(B, A), cirq.H(A).controlled_by(C)],
        [
            cirq.ry(T)(A).controlled_by(C),
            cirq.rx(S + T)(B).controlled_by(A, C, control_values=[0, 1]),
        ],
        [
            cirq.CZ(A, B) ** T,
            cirq.CNOT(C, A) ** (2 * S + 0.3),
            cirq.H(B) ** T,
            cirq.SWAP(A, C) ** S,
        ],
        [cirq.FSimGate(S, T)(C, A), cirq.FSimGate(T, 0.3)(A, B), cirq.givens(S)(B, C)],
        [cirq.TOFFOLI(C, A, B), cirq.CCZ(A, B, C) ** T, cirq.CSWAP(B, A, C), cirq.qft(A, B, C)],
        [cirq.PhasedXPowGate(phase_exponent=S, exponent=T)(A), cirq.CZ(A, B) ** (400 * T)],
        [cirq.PhasedFSimGate(S, T, 0.2, S, T)(A, B), cirq.rx(S + T)(C)],
        cirq.MatrixGate(cirq.testing.random_unitary(8, random_state=0))(B, A, C),
        cirq.ry(T)(A).with_tags("tagged"),
        cirq.CircuitOperation(
            cirq.FrozenCircuit(cirq.ry(S)(A), cirq.CNOT(A, B)), 3, {A: C}, param_resolver={S: 2 * T}
        ),
    ],
)
def test_an_imported_circuit_agrees_with_cirq(operation):
    original = cirq.Circuit(MIX, operation, MIX)
    names = sorted(cirq.parameter_names(original))
    params = [0.4, -1.1][: len(names)]
    resolved = cirq.resolve_parameters(
        original, {"unused": 0, **dict(zip(names, params, strict=True))}
    )
    expected = abs(resolved.final_state_vector(dtype=np.complex128)) ** 2
    np.testing.assert_allclose(weights(bb.from_cirq(original), params), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (cirq.CZ(A, B) ** T**2, r"Operation 3, CZ\*\*.*linear"),
        (cirq.H(A) ** abs(T), "linear"),
        (cirq.depolarize(0.1)(A), "depolarize"),
        (cirq.PauliStringPhasor(cirq.Y(A) * cirq.X(C), QUBITS, exponent_neg=T), "outside"),
        (cirq.reset(A), "reset"),
        (cirq.rx(T**2)(A), r"t\*\*2.*linear"),
        (cirq.rx(S * T)(A), "linear"),
        (cirq.rx(sympy.sin(T))(A), "linear"),
        (cirq.rx(abs(T))(A), "linear"),
        (cirq.rx(sympy.floor(T))(A), "linear"),
        (cirq.rx(sympy.Piecewise((T, T < 0), (T + 1, True)))(A), "linear"),
        ([cirq.measure(*QUBITS), cirq.X(A)], "follows a measurement"),
        (
            [cirq.measure(A, key="m"), cirq.X(B).with_classical_controls("m"), cirq.measure(B, C)],
            "X",
        ),
        (cirq.measure(*QUBITS, invert_mask=(True,)), "changes the bits"),
        (cirq.IdentityGate(qid_shape=(3,))(cirq.LineQid(5, 3)), "3 levels"),
        (cirq.CircuitOperation(cirq.FrozenCircuit(cirq.H(A)), T), "fixed number"),
    ],
)
def test_all_else_is_refused_by_name(operation, message):
    with pytest.raises(bb.UnsupportedError, match=message):
        bb.from_cirq(cirq.Circuit(MIX, operation))


def test_a_control_value_may_be_false():
    circuit = cirq.Circuit(cirq.H(A), cirq.ry(T)(B).controlled_by(A, control_values=[False]))
    found = weights(bb.from_cirq(circuit), [np.pi])
    np.testing.assert_allclose(found, [0, 0.5, 0.5, 0], atol=1e-12)


def test_what_is_no_usable_circuit_is_refused():
    with pytest.raises(bb.InputError, match=r"cirq\.Circuit"):
        bb.from_cirq([cirq.X(A)])
    with pytest.raises(bb.InputError, match="no qubits"):
        bb.from_cirq(cirq.Circuit())
    with pytest.raises(bb.TooLargeError):
        bb.from_cirq(cirq.Circuit(cirq.CircuitOperation(cirq.FrozenCircuit(MIX), 10**9)))


def test_parameters_follow_the_names_as_python_sorts_them():
    names = ["t2", "t10", "a"]
    circuit = cirq.Circuit(cirq.ry(sympy.Symbol(name))(A) for name in names)
    assert [gate.param for gate in bb.from_cirq(circuit).gates] == [2, 1, 0]


def test_final_measurements_are_dropped():
    measured = cirq.Circuit(MIX, cirq.measure(C), cirq.measure(A, B))
    assert bb.from_cirq(measured) == bb.from_cirq(cirq.Circuit(MIX))


@pytest.mark.parametrize("qubit", [cirq.LineQubit, lambda k: cirq.NamedQubit(f"q{k}")])
def test_labels_sort_as_numbers(qubit):
    flip = cirq.Circuit(cirq.X(qubit(10)), [cirq.I(qubit(k)) for k in (16, 2, 11, 1)])
    assert weights(bb.from_cirq(flip)).argmax() == 0b00100


@pytest.mark.parametrize(
    ("labels", "expected"), [((2, 10, 11), [2, 10, 11]), ((11, 2, 10), [0, 1, 2])]
)
def test_cirq_sorts_the_qubits_into_the_order_of_the_bits(labels, expected):
    exported = bb.to_cirq(bb.Circuit(3, [bb.Rotation("X", [0], 0)], labels), [np.pi])
    assert [qubit.x for qubit in sorted(exported.all_qubits())] == expected
    assert abs(exported.final_state_vector()).argmax() == 0b100
    assert list(bb.from_cirq(exported).labels) == expected


def test_the_caller_may_place_the_bits():
    circuit = bb.Circuit(2, [bb.Rotation("X", [0], 0)])
    assert cirq.rx(0.5)(C) in list(bb.to_cirq(circuit, [0.5], qubits=[C, A]).all_operations())
    for wrong in [A, A], [0, 1], 2:
        with pytest.raises(bb.InputError, match="2 distinct qubits"):
            bb.to_cirq(circuit, [0.5], qubits=wrong)

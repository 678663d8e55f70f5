"""A circuit as a text diagram, laid out by Cirq."""

from collections.abc import Sequence

import cirq


class _Labelled(cirq.Gate):
    def __init__(self, symbols: Sequence[str]) -> None:
        self._symbols = symbols

    def _num_qubits_(self) -> int:
        return len(self._symbols)

    def _circuit_diagram_info_(self, _: object) -> Sequence[str]:
        return self._symbols


def diagram(labels: Sequence[int], gates: Sequence[tuple[Sequence[int], Sequence[str]]]) -> str:
    """A wire for each label. A gate is its qubits, and what to write on each."""
    wires = [cirq.NamedQubit(str(label)) for label in labels]
    drawn = cirq.Circuit(_Labelled(symbols)(*(wires[k] for k in on)) for on, symbols in gates)
    return drawn.to_text_diagram(qubit_order=wires)

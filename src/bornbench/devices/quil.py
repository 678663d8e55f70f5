"""A circuit as Quil, in the gates that Rigetti's chips run."""

import numpy as np

from bornbench.core.circuits import Circuit
from bornbench.core.errors import UnsupportedError
from bornbench.core.values import Floats
from bornbench.devices.gates import aspen_ops, call_text, elementary, with_iswap


def quil(circuit: Circuit, angles: Floats | None, iswap: bool = False, reset: bool = False) -> str:
    """Write a circuit as Quil. Without `angles`, rotations read theirs from the memory `theta`."""
    labels, count = circuit.labels, len(circuit.rotations)
    if min(labels) < 0:
        raise UnsupportedError(f"Quil has no qubit {min(labels)}. Label the qubits from 0 up.")
    lines = [f"DECLARE ro BIT[{len(circuit.measured)}]"]
    lines += [f"DECLARE theta REAL[{count}]"] * bool(angles is None and count) + ["RESET"] * reset
    # A trained angle passes through the translation as it is, so a name can stand for it.
    names = np.array([f"theta[{k}]" for k in range(count)], object)
    ops = aspen_ops(elementary(circuit, names if angles is None else angles))
    for name, qubits, angle, _ in with_iswap(ops) if iswap else ops:
        lines.append(f"{call_text(name.upper(), angle)} {' '.join(str(labels[k]) for k in qubits)}")
    reads = (f"MEASURE {labels[qubit]} ro[{k}]" for k, qubit in enumerate(circuit.measured))
    return "\n".join([*lines, *reads])

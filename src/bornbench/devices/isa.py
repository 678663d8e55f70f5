"""Rigetti's instruction set architectures, as QCS and as quilc write them."""

import json
from collections.abc import Mapping
from typing import Any

from bornbench.core.errors import InputError, UnsupportedError
from bornbench.core.files import PathLike, user_path
from bornbench.core.graphs import Edge, Graph
from bornbench.devices.lattices import labelled_graph

_QUBIT_GATES = ("RX", "RZ", "MEASURE")


def read_isa(source: PathLike | Mapping[str, Any]) -> Graph:
    """The qubits that run the native gates, and the edges between them that run CZ."""
    name = "The ISA" if isinstance(source, Mapping) else str(source)
    try:
        isa = source if isinstance(source, Mapping) else json.loads(user_path(source).read_bytes())
        isa = isa.get("isa", isa)
        qubits, edges = _of_qcs(isa) if "instructions" in isa else _of_quilc(isa)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{name} cannot be read as a Rigetti ISA, which is JSON with 'instructions' or with "
            f"'1Q' and '2Q': {error!r}"
        ) from error
    if not qubits or (len(qubits) > 1 and not edges):
        raise UnsupportedError(
            f"{name} has no working qubits joined by CZ, so it is not an Aspen chip. "
            "Build AspenDevice(Graph(...)) from its edges, and let quilc translate the gates."
        )
    return labelled_graph(qubits, edges)


def _of_qcs(isa: Mapping[str, Any]) -> tuple[set[int], list[Edge]]:
    # The architecture also lists what is broken. Only the instructions say what works.
    def sites(gate: str) -> list[list[int]]:
        named = (entry for entry in isa["instructions"] if entry["name"] == gate)
        return [site["node_ids"] for entry in named for site in entry["sites"]]

    qubits = set.intersection(*({int(qubit) for (qubit,) in sites(gate)} for gate in _QUBIT_GATES))
    return qubits, [(int(a), int(b)) for a, b in sites("CZ")]


def _of_quilc(isa: Mapping[str, Any]) -> tuple[set[int], list[Edge]]:
    qubits = {int(label) for label, spec in isa["1Q"].items() if not spec.get("dead")}
    pairs = (label.split("-") for label, spec in isa["2Q"].items() if _runs_cz(spec))
    return qubits, [(int(a), int(b)) for a, b in pairs]


def _runs_cz(spec: Mapping[str, Any]) -> bool:
    if spec.get("dead"):
        return False
    if "gates" in spec:
        return any(gate["operator"] == "CZ" for gate in spec["gates"])
    return "CZ" in spec.get("type", "CZ")

"""Rigetti's instruction set architectures, as QCS and as quilc write them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from bornbench.core.errors import InputError, UnsupportedError
from bornbench.core.files import PathLike, user_path
from bornbench.core.graphs import Graph
from bornbench.devices.lattices import labelled_graph

_QUBIT_GATES = ("RX", "RZ", "MEASURE")
# The working qubits or pairs, each with its fidelity if that is known.
_Sites: TypeAlias = dict[tuple[int, ...], float | None]


def read_isa(
    source: PathLike | Mapping[str, Any], gates: Sequence[str]
) -> tuple[Graph, str, list[float], list[float]]:
    """Read a chip's graph, its two-qubit gate, its readout errors and its gate errors.

    The gate is whichever of `gates` most edges run. The graph has the working qubits and the edges
    that run it.
    """
    name = "The ISA" if isinstance(source, Mapping) else str(source)
    try:
        isa = source if isinstance(source, Mapping) else json.loads(user_path(source).read_bytes())
        isa = isa.get("isa", isa)
        read = _of_qcs if "instructions" in isa else _of_quilc
        gate = max(gates, key=lambda gate: len(read(isa, gate)[1]))
        qubits, pairs = read(isa, gate)
        graph = (
            labelled_graph([q for (q,) in qubits], [(a, b) for a, b in pairs]) if qubits else None
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{name} cannot be read as a Rigetti ISA, which is JSON with 'instructions' or with "
            f"'1Q' and '2Q': {error!r}"
        ) from error
    if graph is None or (len(qubits) > 1 and not pairs):
        raise UnsupportedError(
            f"{name} has no working qubits joined by {' or '.join(gates)}, so it is not an Aspen "
            "chip. RigettiDevice.from_isa reads chips with CZ or with ISWAP."
        )
    labels = graph.labels
    edges = [pairs[labels[a], labels[b]] for a, b in graph.edges]
    return graph, gate, _errors([qubits[label,] for label in labels]), _errors(edges)


def _errors(fidelities: list[float | None]) -> list[float]:
    """Convert fidelities to errors. A missing fidelity counts as the worst measured one."""
    worst = min((value for value in fidelities if value is not None), default=1)
    return [min(max(1 - (worst if value is None else value), 0), 1) for value in fidelities]


def _of_qcs(isa: Mapping[str, Any], gate: str) -> tuple[_Sites, _Sites]:
    # The architecture also lists what is broken. Only the instructions say what works.
    def sites(operation: str, fidelity: str = "") -> _Sites:
        named = (entry for entry in isa["instructions"] if entry["name"] == operation)
        return {
            tuple(sorted(map(int, site["node_ids"]))): next(
                (
                    float(c["value"])
                    for c in site.get("characteristics", ())
                    if c["name"] == fidelity
                ),
                None,
            )
            for entry in named
            for site in entry["sites"]
        }

    working = set.intersection(*(set(sites(operation)) for operation in _QUBIT_GATES))
    readouts = {site: value for site, value in sites("MEASURE", "fRO").items() if site in working}
    return readouts, sites(gate, f"f{gate}")


def _of_quilc(isa: Mapping[str, Any], gate: str) -> tuple[_Sites, _Sites]:
    def sites(group: str, operation: str) -> _Sites:
        found: _Sites = {}
        for label, spec in isa[group].items():
            listed = [g for g in spec.get("gates", ()) if g["operator"] == operation]
            runs = listed if "gates" in spec else operation in spec.get("type", "CZ")
            if not spec.get("dead") and (runs or group == "1Q"):
                fidelities = (float(g["fidelity"]) for g in listed if g.get("fidelity") is not None)
                found[tuple(sorted(map(int, label.split("-"))))] = min(fidelities, default=None)
        return found

    return sites("1Q", "MEASURE"), sites("2Q", gate)

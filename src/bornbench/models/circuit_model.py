"""What every model of a circuit takes from it."""

import functools

import attrs

from bornbench.core.circuits import Circuit, require_circuit
from bornbench.core.errors import check
from bornbench.core.keys import Key
from bornbench.core.values import Floats, Value
from bornbench.models.channels import Dropping


@attrs.frozen(eq=False, repr=False)
class CircuitModel(Value):
    circuit: Circuit = attrs.field(validator=check(require_circuit))

    @property
    def n_bits(self) -> int:
        return len(self.circuit.measured)

    @property
    def n_params(self) -> int:
        return self.circuit.n_params

    def init(self, key: Key) -> Floats:
        return self.circuit.random_params(key)

    @functools.cached_property
    def _dropping(self) -> Dropping | None:
        """The way from all qubits to the bits, unless they are the same."""
        circuit = self.circuit
        return None if circuit.measures_all else Dropping(circuit.n_qubits, circuit.measured)

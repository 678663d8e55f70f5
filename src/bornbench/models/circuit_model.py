"""What every model of a circuit takes from it."""

import attrs

from bornbench.core.circuits import Circuit, require_circuit
from bornbench.core.errors import check
from bornbench.core.keys import Key
from bornbench.core.values import Floats, Value


@attrs.frozen(eq=False, repr=False)
class CircuitModel(Value):
    circuit: Circuit = attrs.field(validator=check(require_circuit))

    @property
    def n_bits(self) -> int:
        return int(self.circuit.n_qubits)

    @property
    def n_params(self) -> int:
        return self.circuit.n_params

    def init(self, key: Key) -> Floats:
        return self.circuit.random_params(key)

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
    """The base of models whose samples are measurements of a circuit.

    Args:
        circuit: The parameterised circuit.
    """

    circuit: Circuit = attrs.field(validator=check(require_circuit))

    @property
    def n_bits(self) -> int:
        """The number of bits in a sample, which is the number of measured qubits."""
        return len(self.circuit.measured)

    @property
    def n_params(self) -> int:
        """The number of the circuit's parameters."""
        return self.circuit.n_params

    def init(self, key: Key) -> Floats:
        """Draw uniformly random angles. See `Model.init`."""
        return self.circuit.random_params(key)

    @functools.cached_property
    def _dropping(self) -> Dropping | None:
        """The channel that drops the unmeasured qubits, or None if bit k is always qubit k."""
        circuit = self.circuit
        return None if circuit.measures_all else Dropping(circuit.n_qubits, circuit.measured)

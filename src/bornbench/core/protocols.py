"""How models, losses and optimisers meet.

A loss knows no parameters, and a model knows no losses. They meet at the witness f = dL/dp: the
gradient of any loss is the gradient of E_p[f] with f held fixed.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, runtime_checkable

from bornbench.core.distributions import Distribution, Samples, Table
from bornbench.core.keys import Key
from bornbench.core.values import Complexes, Floats, Ints

__all__ = [
    "Comparison",
    "Cost",
    "Evaluate",
    "Forward",
    "Generator",
    "Loss",
    "Model",
    "Needs",
    "Optimizer",
    "Point",
    "Witness",
]

# What passes from step to step and is stored in a Run: None, numbers, arrays and plain tuples of
# them. Nobody changes it in place. It is None before the first step, and whenever none is needed.
Carry: TypeAlias = Any

# One value for each atom of its argument: each entry of a Table, or each row of Samples.
Witness: TypeAlias = Callable[[Distribution], Floats]


class Cost(NamedTuple):
    """What a quantum computer would run."""

    circuits: int = 0
    shots: int = 0


class Forward(NamedTuple):
    """A model's distribution, and the map from a witness f to the gradient of E_p[f]."""

    distribution: Distribution
    pullback: Callable[[Witness], Floats]
    carry: Carry = None


class Model(Protocol):
    """A family of distributions. The protocols below it add what only some models can do."""

    @property
    def n_bits(self) -> int: ...

    @property
    def n_params(self) -> int: ...

    @property
    def exact(self) -> bool:
        """Whether `run` gives the exact table, whatever the key and the carry."""

    def init(self, key: Key) -> Floats:
        """Parameters to start from."""

    def run(self, params: Floats, carry: Carry, key: Key, gradient: bool) -> Forward:
        """The pullback is called at most once, and only if `gradient` is true."""

    def sample(self, params: Floats, n: int, key: Key) -> Samples: ...


class HasTable(Protocol):
    def table(self, params: Floats) -> Table:
        """The exact law, or an error that gives the remedy."""


class HasLogProb(Protocol):
    def log_prob(self, params: Floats, rows: Samples) -> Floats:
        """The exact, normalised log-probability of each row, without a table."""


class HasLikelihood(Protocol):
    """Scores data without a witness. An exact model needs this only to be faster."""

    @property
    def exact_likelihood(self) -> bool:
        """Whether `likelihood` gives the true value and gradient, and not a sampled stand-in."""

    def likelihood(
        self, params: Floats, data: Samples, carry: Carry, key: Key
    ) -> tuple[float, Floats, Carry]:
        """The mean negative log-probability of the weighted rows, its gradient, and the carry."""


class HasConfusion(Protocol):
    def score(
        self, params: Floats, rows: Samples, shares: Floats | None, confusion: Floats | None
    ) -> tuple[Floats, Floats]:
        """Each row's log-probability, and the gradient of their sum weighted by `shares`.

        Bit k is read with the chances `confusion[k, read, held]`.
        """


class HasBatch(Protocol):
    def run_batch(self, population: Floats, key: Key) -> Sequence[Distribution]:
        """The distribution of `run` at each row of parameters, for a model that has no carry."""


class HasAmplitudes(Protocol):
    def amplitudes(self, params: Floats) -> tuple[Complexes, Callable[[Complexes], Floats]]:
        """The state of all qubits, and the map from a vector c to the gradient of Re <c|state>."""


class HasPurities(Protocol):
    def purities(self, params: Floats) -> Floats:
        """For each qubit, the trace of the square of its reduced density matrix."""


class HasCost(Protocol):
    def cost(self, gradient: bool) -> Cost:
        """What one `run` spends."""


class HasStart(Protocol):
    def start(self, key: Key) -> Floats:
        """An objective's own parameters to start from, in place of the model's `init`."""


class Allotted(NamedTuple):
    """Like `Forward`. The pullback also gives the last two parts of `Evaluate.with_shots`."""

    distribution: Samples
    pullback: Callable[[Witness], tuple[Floats, Floats, Floats]]
    cost: Cost


class HasShots(Protocol):
    def run_with_shots(self, params: Floats, shots: Ints, key: Key) -> Allotted:
        """`run`, with so many shots for each circuit of each parameter's derivative."""


class HasJobs(Protocol):
    def continue_from(self, earlier: Model | None) -> None:
        """A run begins. Take over the paid jobs of the model that it resumes, if any."""


Rows_co = TypeVar("Rows_co", covariant=True)


class Generator(Protocol[Rows_co]):
    """What a contender gives and a task judges. Its rows are `Samples`, or a DataFrame of returns.

    One of bits may also have `log_prob(rows)` and `table()`.
    """

    def sample(self, n: int, *, seed: int) -> Rows_co: ...


class Scoring(Protocol):
    def log_prob(self, rows: Samples, /) -> Floats: ...


class Law(Generator[Samples], Scoring, Protocol):
    @property
    def n_bits(self) -> int: ...


class Tabulated(Protocol):
    def table(self) -> Table: ...


class Comparison(NamedTuple):
    """A loss's value, and its derivative with respect to the model's probabilities."""

    value: float
    witness: Witness
    carry: Carry = None


Compare: TypeAlias = Callable[[Distribution, Carry, Key], Comparison]
LossFunction: TypeAlias = Callable[[Distribution, Distribution], tuple[float, Witness]]


@runtime_checkable
class Loss(Protocol):
    """Compares a model's distribution with a target. A plain function can stand in for one."""

    @property
    def deterministic(self) -> bool:
        """Whether the comparison is the same for every key."""

    @property
    def has_value(self) -> bool:
        """Whether values can rank parameters, and the witness is their derivative."""

    def against(self, target: Distribution, precise: bool) -> Compare:
        """Do the work that depends on the target alone. `precise` asks for tight tolerances.

        With minibatches, the carry that `Compare` receives comes from another target.
        """


class Evaluate(Protocol):
    """The objective during one step: a pure function of the parameters."""

    def __call__(self, params: Floats) -> tuple[float, Floats]:
        """The value and the gradient."""

    def values(self, population: Floats) -> Floats:
        """The value at each row of parameters, in one batch and without gradients."""

    def fisher(self, params: Floats) -> Floats:
        """The Fisher information of the model's distribution, for an optimiser that needs it."""

    def with_shots(self, params: Floats, shots: Ints) -> tuple[float, Floats, Floats, Floats]:
        """The value, and the gradient from so many shots for each parameter.

        Then each derivative's variance at one shot, and how fast each parameter moves its angles.
        """


class Point(NamedTuple):
    """Where a step ended, and the loss that it saw."""

    params: Floats
    loss: float
    converged: bool = False


class Needs(NamedTuple):
    """What an optimiser asks of an objective."""

    value: bool = False
    deterministic: bool = False
    fisher: bool = False
    shots: bool = False


class Optimizer(Protocol):
    """Its state is like a `Carry`, unless it is `Restorable`."""

    @property
    def needs(self) -> Needs: ...

    def init(self, params: Floats, key: Key) -> Any: ...

    def step(self, state: Any, evaluate: Evaluate, key: Key) -> tuple[Any, Point]: ...


@runtime_checkable
class Restorable(Protocol):
    """An optimiser whose working state holds an object that a Run must not."""

    def store(self, state: Any) -> Carry: ...

    def restore(self, stored: Carry) -> Any: ...

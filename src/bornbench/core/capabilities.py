"""Asking what a model can do."""

import abc
import functools
from collections.abc import Callable
from typing import TypeGuard, TypeVar

import attrs

from bornbench.core.keys import Key
from bornbench.core.protocols import Model
from bornbench.core.values import Floats, Value

__all__ = ["supports"]

C = TypeVar("C")


def supports(value: object, capability: Callable[..., C]) -> TypeGuard[C]:
    """Whether a model has every member of a protocol, such as those of `bb.protocols`.

    A wrapper, such as `Noisy`, answers for the model inside it.

    >>> import bornbench as bb
    >>> born = bb.StateVector(bb.ion_trap_ansatz(2))
    >>> [supports(model, bb.protocols.HasPurities) for model in (bb.Noisy(born), bb.rbm(2, 2))]
    [True, False]
    """
    kind: type = type(value)
    missing = _undeclared(kind, capability)
    if missing and (
        isinstance(value, type) or not missing.issubset(getattr(value, "__dict__", ()))
    ):
        return False
    return not isinstance(value, Selective) or value.offers(capability)


class Selective(abc.ABC):
    """A class that has the members of protocols which only some of its instances follow."""

    __slots__ = ()

    @abc.abstractmethod
    def offers(self, capability: Callable[..., object]) -> bool: ...


@attrs.frozen(eq=False, repr=False)
class Wrapper(Value, Selective):
    """A model around another, with the same parameters."""

    model: Model

    @property
    def n_bits(self) -> int:
        return self.model.n_bits

    @property
    def n_params(self) -> int:
        return self.model.n_params

    @property
    def exact(self) -> bool:
        return self.model.exact

    def init(self, key: Key) -> Floats:
        return self.model.init(key)

    def offers(self, capability: Callable[..., object]) -> bool:
        return supports(self.model, capability)


# `isinstance` on a protocol costs as much as a small circuit.
@functools.lru_cache(maxsize=1024)
def _undeclared(kind: type, protocol: type) -> frozenset[str]:
    return frozenset(name for name in dir(protocol) if name[0] != "_") - set(dir(kind))

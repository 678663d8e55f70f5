"""What a contender is: a way to train on any data."""

import abc
from typing import Any, ClassVar, Self

import attrs

from bornbench.core.distributions import Distribution
from bornbench.core.errors import InputError, TooLargeError
from bornbench.training.trained import Trained

__all__ = ["Contender"]

MAX_BITS = 256


@attrs.frozen
class Contender(abc.ABC):
    """The base of the recipes in `bb.contenders`. Called with `(data, seed)`, one trains a model.

    A plain function of `(data, seed)` can stand in for one.
    """

    seeded: ClassVar[bool] = True  # Whether another seed gives another model.
    of_bits: ClassVar[bool] = True  # Whether its rows are sure to be bits of the data's own code.

    def __call__(self, data: Distribution, seed: int = 0) -> Any:
        trained = self.train(data, seed)
        return trained.run or trained.generator

    @abc.abstractmethod
    def train(self, data: Distribution, seed: int) -> Trained: ...

    def check(self, data: Distribution) -> None:  # noqa: B027
        """Refuse, without training, data that it cannot learn."""

    def sized(self, parameters: int) -> Self:
        """The same with at most so many parameters, if its size is free."""
        return self

    def on_gpu(self) -> Self:
        """The same on a GPU, if it can use one."""
        return self

    def search_space(self, data: Distribution) -> list[dict[str, Any]]:
        """Changes of its settings that are worth a trial, the likeliest first."""
        return [{}]

    def changed(self, settings: dict[str, Any]) -> Self:
        try:
            return attrs.evolve(self, **settings)
        except TypeError as error:
            fields = ", ".join(attrs.fields_dict(type(self)))
            raise InputError(f"The settings of {self} are {fields}; got {settings}.") from error


def require_width(data: Distribution) -> None:
    if data.n_bits > MAX_BITS:
        raise TooLargeError(
            f"The data have {data.n_bits} bits; the limit is {MAX_BITS}. Use fewer series or bits."
        )


def require_budget(parameters: int | None, data: Distribution) -> None:
    if parameters is not None and parameters < data.n_bits:
        raise InputError(
            f"It needs a parameter for each of the {data.n_bits} bits, and has {parameters}."
        )

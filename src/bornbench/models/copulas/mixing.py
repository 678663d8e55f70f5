"""The classical steps around the circuit of `born-deep`."""

import attrs
import numpy as np
import pandas as pd

from bornbench.core.values import Floats, Value, floats
from bornbench.data.codes import Code

__all__ = ["Mixing"]

_KNOTS = 257


@attrs.frozen(eq=False, repr=False)
class Mixing(Value):
    """Turns whitened components into returns.

    `matrix` mixes them into one score a series. `scores` holds the generator's quantiles
    of each score at `levels`, and a score becomes the training return of equal rank in `code`.
    """

    matrix: Floats = attrs.field(converter=floats)
    levels: Floats = attrs.field(converter=floats, repr=False)
    scores: Floats = attrs.field(converter=floats, repr=False)
    code: Code = attrs.field(repr=False)

    @property
    def n_params(self) -> int:
        return len(self.matrix) * (len(self.matrix) - 1) // 2

    def returns(self, components: pd.DataFrame) -> pd.DataFrame:
        mixed = self.matrix @ components.to_numpy().T
        ranks = [
            np.interp(new, known, self.levels)
            for new, known in zip(mixed, self.scores, strict=True)
        ]
        return self.code.quantiles(np.transpose(ranks))


def calibrated_mixing(matrix: Floats, components: pd.DataFrame, code: Code) -> Mixing:
    """The mixing under which components like these get the marginals of `code`."""
    levels = np.sin(np.linspace(0, np.pi / 2, _KNOTS)) ** 2  # Crowded into the tails.
    mixed = np.sort(matrix @ components.to_numpy().T)
    return Mixing(
        matrix, levels, mixed[:, np.rint(levels * (len(components) - 1)).astype(int)], code
    )

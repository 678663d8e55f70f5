"""A trained model together with the way from its bits back to returns."""

from typing import Any

import attrs
import pandas as pd
from numpy.typing import ArrayLike

from bornbench.contenders.adapter import Adapted, parameters_of, unwrapped
from bornbench.core.distributions import Samples
from bornbench.core.errors import require_count
from bornbench.core.protocols import Generator
from bornbench.core.values import Value
from bornbench.data.codes import Code
from bornbench.data.frames import Name, checked_returns
from bornbench.models.copulas.mixing import Mixing
from bornbench.models.volatility.bin_chain import BinCode
from bornbench.models.volatility.forecaster import ForecastMixing

__all__ = ["ReturnGenerator"]


@attrs.frozen(eq=False, repr=False)
class ReturnGenerator(Value):
    """Draws synthetic returns: `fitted` gives bits, `code` decodes them, and `mixing` follows.

    Without a mixing, the code is that of the returns themselves. A copula gives returns at once.
    """

    fitted: Any
    code: Code | BinCode
    mixing: Mixing | ForecastMixing | None = None

    @property
    def series(self) -> tuple[Name, ...]:
        return self.code.columns

    @property
    def n_params(self) -> float:
        """Those of the model and of the mixing. The marginals are not counted."""
        return parameters_of(self.fitted) + (self.mixing.n_params if self.mixing else 0)

    def sample(self, n: int, *, seed: int) -> pd.DataFrame:
        """Draw `n` independent days. The same seed gives the same days."""
        require_count("n", n)
        rows = Adapted(self.fitted, self.code.n_bits).sample(n, seed=seed)
        if isinstance(rows, Samples):
            return self.decode(rows, seed=seed)
        return checked_returns(rows, self.series, varied=False)

    def decode(self, samples: Samples | ArrayLike, *, seed: int) -> pd.DataFrame:
        """Returns for rows of bits, such as a quantum computer's measurements of the circuit."""
        decoded = self.code.decode(samples, seed=seed)
        return self.mixing.returns(decoded) if self.mixing else decoded


def decoding(generator: Generator[Any], code: Code) -> ReturnGenerator:
    model = unwrapped(generator)
    return model if isinstance(model, ReturnGenerator) else ReturnGenerator(model, code)

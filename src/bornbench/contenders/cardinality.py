"""The Born machine whose strings all have the same number of ones."""

from typing import Any, ClassVar

import attrs
import numpy as np

from bornbench.contenders.contender import Contender
from bornbench.core.distributions import Distribution, Samples
from bornbench.core.errors import check, require_positive
from bornbench.core.fitted import Fitted
from bornbench.models.matrix_product.count_chain import CountChain
from bornbench.models.matrix_product.matrix_product import require_ones
from bornbench.training.trained import Trained

_ROWS_IN_A_TABLE = 1e9


@attrs.frozen
class CardinalityBorn(Contender):
    """`cardinality_ansatz` at its most likely angles, which have a closed form.

    The qubits go in the order of their means, whichever way fits better. Each angle also sees
    `prior` rows of the uniform law.
    """

    prior: float = attrs.field(default=2.0, validator=check(require_positive))

    seeded: ClassVar[bool] = False

    def search_space(self, data: Distribution) -> list[dict[str, Any]]:
        return [{"prior": self.prior * k} for k in (1, 4, 0.25, 16, 100)]

    def check(self, data: Distribution) -> None:
        CountChain(range(data.n_bits), require_ones(data.support))

    def train(self, data: Distribution, seed: int) -> Trained:
        rows, count = data.support, len(data) if isinstance(data, Samples) else _ROWS_IN_A_TABLE
        order, ones = np.argsort(rows.weights @ rows.bits, kind="stable"), require_ones(rows)
        models = CountChain(order, ones), CountChain(order[::-1], ones)
        fits = [Fitted(model, model.likeliest(rows, self.prior / count)) for model in models]
        best = max(fits, key=lambda fitted: rows.mean(fitted.log_prob(rows)))
        return Trained(best, best.n_params)

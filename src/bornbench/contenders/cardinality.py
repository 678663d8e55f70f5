"""The Born machine whose strings all have the same number of ones."""

import itertools
from collections.abc import Sequence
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
_EVIDENCE = 6  # Nats over all rows that a move must gain. With fewer, the order fits noise.
_LEAST_GAIN = 1e-5


@attrs.frozen
class CardinalityBorn(Contender):
    """`cardinality_ansatz` at its most likely angles, which have a closed form.

    The qubits start in the order of their means, and each moves by a few places while that clearly
    helps. Each angle also sees `prior` rows of the uniform law.
    """

    prior: float = attrs.field(default=2.0, validator=check(require_positive))

    seeded: ClassVar[bool] = False

    def search_space(self, data: Distribution) -> list[dict[str, Any]]:
        return [{"prior": self.prior * k} for k in (1, 4, 0.25, 16, 100)]

    def check(self, data: Distribution) -> None:
        CountChain(range(data.n_bits), require_ones(data.support))

    def train(self, data: Distribution, seed: int) -> Trained:
        rows, count = data.support, len(data) if isinstance(data, Samples) else _ROWS_IN_A_TABLE
        order, ones = (
            np.argsort(rows.weights @ rows.bits, kind="stable").tolist(),
            require_ones(rows),
        )

        def fit(order: Sequence[int]) -> tuple[float, list[int], Fitted]:
            model = CountChain(order, ones)
            fitted = Fitted(model, model.likeliest(rows, self.prior / count))
            return rows.mean(fitted.log_prob(rows)), list(order), fitted

        best, before = max(fit(order), fit(order[::-1]), key=lambda tried: tried[0]), -np.inf
        moves = [m for m in itertools.permutations(range(len(order)), 2) if abs(m[0] - m[1]) <= 3]
        while best[0] > before:
            before = best[0]
            for source, place in moves:
                order = best[1].copy()
                order.insert(place, order.pop(source))
                if (tried := fit(order))[0] > best[0] + max(_EVIDENCE / count, _LEAST_GAIN):
                    best = tried
        return Trained(best[2], best[2].n_params)

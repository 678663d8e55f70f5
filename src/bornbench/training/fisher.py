"""The Fisher information of any model that has a table."""

import numpy as np

from bornbench.core.errors import TooLargeError, UnsupportedError, format_bytes
from bornbench.core.protocols import Model
from bornbench.core.values import Floats, seal

_MAX_BYTES = 2**31
_STEP = 1e-5


def require_fisher(model: Model) -> None:
    """Refuse a model whose Fisher information cannot be computed, or is too large."""
    if not model.exact:
        raise UnsupportedError(
            f"The Fisher information needs a table, and this {type(model).__name__} is sampled. "
            "Use Adam, or an exact model such as StateVector."
        )
    if (size := 8 * model.n_params * max(model.n_params, 1 << model.n_bits)) > _MAX_BYTES:
        raise TooLargeError(
            f"The Fisher information of this model needs {format_bytes(size)}; the limit is "
            f"{format_bytes(_MAX_BYTES)}. Use Adam or Lbfgs."
        )


def fisher_information(model: Model, params: Floats) -> Floats:
    """Compute the Fisher information matrix, from central differences of the model's table."""

    def table(at: Floats) -> Floats:
        return model.run(seal(at), None, 0, False).distribution.weights

    slopes = np.empty((len(params), 1 << model.n_bits))
    for row, step in zip(slopes, np.eye(len(params)) * _STEP, strict=True):
        row[:] = (table(params + step) - table(params - step)) / (2 * _STEP)
    # Where a string has no weight, its slope is only rounding.
    slopes /= np.sqrt(table(params.copy()) + 1e-16)
    return slopes @ slopes.T

"""Whether gradients vanish as circuits widen."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bornbench.core.errors import InputError, require_count
from bornbench.core.keys import branch, root_key
from bornbench.core.progress import progress_bar
from bornbench.training.objectives import Objective, require_objective, value_and_grad

__all__ = ["gradient_variance"]


def gradient_variance(
    objectives: Iterable[Objective], draws: int = 200, seed: int = 0
) -> pd.DataFrame:
    """The variance of a partial derivative over random parameters, as a mean over the parameters.

    On a barren plateau it falls exponentially with the width. The table has a row for each
    objective: `bits`, `parameters`, `variance` and its standard `error`. With a sampled model or
    loss, the variance includes the noise of the samples.

    Args:
        objectives: One objective for each width.
        draws: How many random parameter vectors to try, from each model's `init`.
        seed: For those draws.
    """
    require_count("draws", draws, 2)
    if not isinstance(objectives, Iterable):
        raise InputError("Give a list of objectives, one for each width.")
    key, rows = root_key(seed), []
    for objective in objectives:
        require_objective(objective)
        model, gradients = objective.model, []
        with progress_bar(draws, f"{model.n_bits} bits") as tick:
            for draw in range(draws):
                params = model.init(branch(key, draw))
                gradients.append(value_and_grad(objective, params, seed * draws + draw)[1])
                tick(1)
        each = np.square(gradients - np.mean(gradients, axis=0)).mean(axis=1) * draws / (draws - 1)
        rows.append((model.n_bits, model.n_params, each.mean(), each.std(ddof=1) / draws**0.5))
    return pd.DataFrame(rows, columns=["bits", "parameters", "variance", "error"])

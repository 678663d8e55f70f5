"""The risk of holding a portfolio for some days."""

import numpy as np
import pandas as pd

from bornbench.core.bits import require_sample_size
from bornbench.core.errors import InputError, require_count
from bornbench.core.values import Floats
from bornbench.metrics.risk import (
    Weights,
    mean_of_worst,
    require_confidence,
    require_fractions,
    weight_vector,
)
from bornbench.models.volatility.forecaster import Forecaster

__all__ = ["horizon_risk"]


def horizon_risk(
    forecaster: Forecaster,
    days: int,
    weights: "Weights | None" = None,
    level: float = 0.99,
    *,
    paths: int = 20_000,
    seed: int = 0,
) -> "pd.Series[float]":
    """The `var`, `es` and `drawdown` of a portfolio that is bought today and held for `days`.

    The forecaster is one of log-returns. `weights` are money, by default 1 in equal parts, and so
    are the figures. `drawdown` is the fall from a peak that a share `level` of paths stays under.
    """
    if not isinstance(forecaster, Forecaster):
        raise InputError(f"Give what fit_forecaster gives, not {type(forecaster).__name__}.")
    require_confidence(level)
    require_count("paths", paths)
    require_sample_size(paths, 128)
    held, losses, falls = weight_vector(forecaster.series, weights), list[Floats](), []
    for part in forecaster.stream_paths(paths, days, seed=seed):
        require_fractions(part[:, 0] if not losses else part[:0])
        gains = np.expm1(part.cumsum(axis=1, out=part), out=part) @ held
        losses.append(-gains[:, -1])
        falls.append((np.maximum.accumulate(gains, axis=1).clip(0) - gains).max(axis=1))
    loss, fall = np.concatenate(losses), np.concatenate(falls)
    figures = np.quantile(loss, level), mean_of_worst(loss, level), np.quantile(fall, level)
    return pd.Series(figures, ["var", "es", "drawdown"], float)

"""Confidence intervals for the mean of paired differences."""

import math

import numpy as np

from bornbench.core.values import Floats


def paired_interval(
    differences: Floats, level: float = 0.95, overlap: float = 0.0
) -> tuple[float, float]:
    """A confidence interval for the mean of differences, one a run or one a run and period.

    With periods, runs and periods are crossed random effects, so more runs cannot average away the
    noise of the data. Without them, `overlap` corrects for runs that split the same data set: it is
    the ratio of held-out rows to training rows (Nadeau and Bengio, 2003).

    >>> [round(end, 2) for end in paired_interval(np.array([1.0, 2.0, 3.0]))]
    [-0.48, 4.48]
    """
    from scipy.special import stdtrit

    grid = np.reshape(differences, (len(differences), -1))
    runs, periods = grid.shape
    if runs < 2 or not np.isfinite(grid).all():
        return -math.inf, math.inf
    of_runs = grid.mean(axis=1).var(ddof=1) / runs
    variance, degrees = of_runs * (1 + overlap * runs), runs - 1.0
    if periods > 1:
        of_periods = grid.mean(axis=0).var(ddof=1) / periods
        residuals = grid - grid.mean(axis=0) - grid.mean(axis=1, keepdims=True) + grid.mean()
        # Both terms contain the noise of the single cells, which must count only once.
        of_cells = np.square(residuals).sum() / ((runs - 1) * (periods - 1) * grid.size)
        if of_periods > of_cells:
            variance += of_periods - of_cells
            satterthwaite = variance**2 / (of_runs**2 / (runs - 1) + of_periods**2 / (periods - 1))
            degrees = max(satterthwaite, min(runs, periods) - 1)
    reach = stdtrit(degrees, (1 + level) / 2) * math.sqrt(variance)
    return float(grid.mean() - reach), float(grid.mean() + reach)

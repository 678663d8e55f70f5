"""Did losses pass the value at risk as often as it promised, and independently?"""

import numpy as np

from bornbench.data.frames import Tabular, checked_returns, real_returns
from bornbench.data.returns import in_date_order
from bornbench.metrics.risk import Weights, portfolio_returns, value_at_risk

__all__ = ["var_backtest"]


def var_backtest(
    synthetic: Tabular, real: Tabular, weights: Weights, level: float = 0.99
) -> dict[str, float]:
    """Count the real days, in their order, that lose more than the synthetic portfolio's VaR.

    `p_rate` is the exact binomial test of the count. `p_clusters` is Fisher's one-sided test of
    whether a breach makes one more likely on the next day. A small value speaks against the model.

    >>> var_backtest([-2, -1, 0, 1, 2], [-3, 0, 0, 0], weights=[1], level=0.75)
    {'var': 1.0, 'breaches': 1, 'expected': 1.0, 'p_rate': 1.0, 'p_clusters': 1.0}
    """
    from scipy import stats

    days = in_date_order(real_returns(real, varied=False))
    drawn = checked_returns(synthetic, list(days.columns), varied=False)
    var = value_at_risk(drawn, level, weights=weights)
    breached = portfolio_returns(days, weights) < -var
    count = int(breached.sum())
    successions = np.bincount(2 * breached[:-1] + breached[1:], minlength=4).reshape(2, 2)
    return {
        "var": var,
        "breaches": count,
        "expected": len(days) * (1 - level),
        "p_rate": float(stats.binomtest(count, len(days), 1 - level).pvalue),
        "p_clusters": float(stats.fisher_exact(successions, alternative="greater").pvalue),
    }

"""How a forecaster does when it walks through the later days."""

from collections.abc import Mapping
from pathlib import Path

import attrs
import pandas as pd

from bornbench.benchmarks.intervals import paired_interval
from bornbench.commands.market_model import MarketModel
from bornbench.commands.validation import headline, lead_sentence
from bornbench.core.values import Floats
from bornbench.data.market import Market
from bornbench.metrics.breaches import Backtest, fz0
from bornbench.metrics.horizon import horizon_risk
from bornbench.metrics.metric import by_period
from bornbench.models.volatility.forecaster import Forecaster

__all__ = ["ForecastValidation"]

_HORIZONS = (1, 10)
_PATHS = 10_000


@attrs.frozen(eq=False)
class ForecastValidation:
    """What `train_model` gives for a forecaster: the `model`, trained on all days, and its record.

    `backtests` are those of the same recipe, first, and of its rivals, refitted every `refit` days.
    """

    model: MarketModel
    market: Market = attrs.field(repr=False)
    backtests: Mapping[str, Backtest] = attrs.field(repr=False)
    weights: Floats = attrs.field(repr=False)
    refit: int
    seed: int = 0
    page: Path | None = None

    @property
    def passed(self) -> bool | None:
        return next(iter(self.backtests.values())).passed

    @property
    def results(self) -> pd.DataFrame:
        return pd.DataFrame(each.summary for each in self.backtests.values())

    @property
    def leads(self) -> pd.DataFrame:
        """The model's lead in the FZ0 loss over each rival, with a 95% interval."""
        own, *rivals = (fz0(each.days, each.level) for each in self.backtests.values())
        gaps = zip(list(self.backtests)[1:], (by_period(k - own) for k in rivals), strict=True)
        rows = [(name, gap.mean(), *paired_interval(gap)) for name, gap in gaps]
        table = pd.DataFrame(rows, columns=["against", "lead", "low", "high"]).dropna()
        return table[:0] if self.passed is None else table

    @property
    def outlook(self) -> pd.DataFrame:
        """`horizon_risk` of the portfolio from the last day on, where all series are prices."""
        forecaster = self.model.generator
        assert isinstance(forecaster, Forecaster)
        return pd.DataFrame(
            {"days": k, **horizon_risk(forecaster, k, self.weights, paths=_PATHS, seed=self.seed)}
            for k in (_HORIZONS if self.market.logarithmic.all() else ())
        )

    @property
    def sentences(self) -> list[str]:
        """Whether it is fit for use, how it compares with each rival, and today's risk."""
        name, leads = next(iter(self.backtests)), self.leads.itertuples(index=False)
        outlook = [
            f"From the last day on, the portfolio's {row.days}-day 99% VaR is {row.var:.4g} and "
            f"its expected shortfall {row.es:.4g}, in the money of its weights."
            for row in self.outlook.itertuples()
        ]
        return [headline(self.backtests), *(lead_sentence(name, *row) for row in leads), *outlook]

    @property
    def legend(self) -> str:
        return (
            f"Each model walked through the last {len(next(iter(self.backtests.values())).days):,} "
            f"days, and was fitted again every {self.refit:,}. es_error is the share by which "
            "breaches passed the expected shortfall. fz0 scores VaR and shortfall together, and "
            "lower is better."
        )

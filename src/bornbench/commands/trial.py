"""One run of one contender in `compare`: split, train, draw and judge."""

import math
from collections.abc import Mapping
from typing import Any, TypedDict

import attrs
import numpy as np
import pandas as pd

from bornbench.benchmarks.verdict import REFERENCE
from bornbench.contenders.contenders import Contender, TrainingRows, draw_rows, train, training_rows
from bornbench.core.distributions import Samples, Table
from bornbench.core.errors import TooLargeError, UnsupportedError
from bornbench.core.keys import Key, branch, generator
from bornbench.core.values import Floats
from bornbench.data.codes import BINS, fit_code
from bornbench.data.frames import checked_returns
from bornbench.data.returns import split
from bornbench.metrics.discriminator import forest_mistakes
from bornbench.metrics.fidelity import copied_share, qq, risk_errors

CODES = {bins + "-gray" * gray: (bins, gray) for bins in BINS for gray in (False, True)}
PERIODS = 20
_CURVE_POINTS = 300


class _Drawn(TypedDict):
    bits: Samples | None
    returns: pd.DataFrame
    history: pd.DataFrame | None
    figures: dict[str, float]


@attrs.frozen
class Trial:
    """All that the runs share. In one run, every model gets the same rows and the same seeds."""

    returns: pd.DataFrame
    contenders: Mapping[str, Contender]
    bits: int
    trees: int
    split: str
    held_out: float
    key: Key

    def __call__(self, code: str, run: int, model: str) -> dict[str, Any]:
        data, held_out = self.data(code, run)
        held_bits = data.code.encode(held_out)
        if model == REFERENCE:
            drawn = self._real_rows(data, len(held_out), run)
        else:
            drawn = self._model_rows(self.contenders[model], data, held_bits, run)
        bits, returns = drawn["bits"], drawn["returns"]
        copied, by_chance = (
            [copied_share(rows, data.returns) for rows in (returns, held_out)]
            if bits is None
            else [copied_share(rows, data) for rows in (bits, held_bits)]
        )
        return {
            **drawn["figures"],
            **risk_errors(returns, held_out),
            "copied": copied,
            "copied_by_chance": by_chance,
            "rows": len(held_out),
            "held_out": self.held_out,
            "on_bits": None if bits is None else self._errors(bits, held_bits, run),
            "on_returns": self._errors(returns, held_out, run),
            "history": drawn["history"],
            "quantiles": qq(returns, held_out),
        }

    def data(self, code: str, run: int) -> tuple[TrainingRows, pd.DataFrame]:
        """The training rows, under a code that has seen only them, and the held-out rows."""
        training, held_out = split(
            self.returns, self.held_out, self.split, self._seed(run, "split")
        )
        fitted = fit_code(training, self.bits, *CODES[code])
        return training_rows(training, fitted), held_out.iloc[-len(training) :]

    def _real_rows(self, data: TrainingRows, n: int, run: int) -> _Drawn:
        returns = data.returns.iloc[generator(self._seed(run, "draw")).permutation(len(data))[:n]]
        figures = {"parameters": 0, "seconds": 0.0, "shots": 0, "log_likelihood": math.nan}
        return _Drawn(
            bits=data.code.encode(returns), returns=returns, history=None, figures=figures
        )

    def _model_rows(
        self, contender: Contender, data: TrainingRows, held_bits: Samples, run: int
    ) -> _Drawn:
        model, fit_run, parameters, seconds, shots = train(
            contender, data, self._seed(run, "train")
        )
        rows = draw_rows(model, len(held_bits), self._seed(run, "draw"), data.n_bits)
        figures = {"parameters": parameters, "seconds": seconds, "shots": shots}
        figures["log_likelihood"] = _log_likelihood(model, held_bits)
        history = None if fit_run is None else _thinned(fit_run.history)
        if isinstance(rows, Samples):
            returns = data.code.decode(rows, seed=self._seed(run, "decode"))
            return _Drawn(bits=rows, returns=returns, history=history, figures=figures)
        returns = checked_returns(rows, data.code.columns, varied=False)
        return _Drawn(bits=None, returns=returns, history=history, figures=figures)

    def _errors(self, fake: Any, real: Any, run: int) -> Floats:
        """The forest's error over each stretch of consecutive held-out days."""
        mistakes = np.mean(forest_mistakes(fake, real, self.trees, self._seed(run, "forest")), 0)
        periods = np.array_split(mistakes, min(PERIODS, len(mistakes)))
        # Scaled so that their plain mean is the error, although their lengths differ by a day.
        return np.array([period.sum() * len(periods) / len(mistakes) for period in periods])

    def _seed(self, run: int, use: str) -> int:
        return branch(branch(self.key, run), use) % 2**31  # Small enough for any library.


def _log_likelihood(model: Any, rows: Samples) -> float:
    """The mean in nats, or NaN where the model cannot give it exactly."""
    try:
        with np.errstate(divide="ignore"):
            if isinstance(model, Table):
                return float(np.log(model.weights[rows.indices]).mean())
            knows_bits = hasattr(model, "log_prob") and hasattr(model, "n_bits")
            return float(np.mean(model.log_prob(rows))) if knows_bits else math.nan
    except (UnsupportedError, TooLargeError):
        return math.nan


def _thinned(history: pd.DataFrame) -> pd.DataFrame:
    monitored = history.iloc[:, 2:].notna().any(axis=1)
    return history[monitored | (history["step"] % max(1, len(history) // _CURVE_POINTS) == 0)]

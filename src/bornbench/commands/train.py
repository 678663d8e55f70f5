"""From market data to a validated, stored model."""

from pathlib import Path

import attrs
import numpy as np
import pandas as pd

from bornbench.benchmarks.html_page import page_path
from bornbench.commands.market_model import MarketModel
from bornbench.commands.validation import Validation
from bornbench.commands.validation_page import report_files, write_validation
from bornbench.contenders.presets import fit_generator, on_returns
from bornbench.contenders.return_generator import ReturnGenerator, decoding
from bornbench.core.errors import InputError
from bornbench.core.files import (
    PathLike,
    holds_data,
    not_ours,
    protect_inputs,
    real_path,
    require_writable,
)
from bornbench.core.fingerprint import fingerprint
from bornbench.data.codes import Code
from bornbench.data.encoded import training_rows
from bornbench.data.frames import Tabular, checked_returns, real_returns
from bornbench.data.market import Market
from bornbench.data.reading.options import LEVELS
from bornbench.data.returns import split
from bornbench.metrics.risk import Weights, portfolio_returns
from bornbench.storage.files import load, save

__all__ = ["train_model"]

FEWEST_ROWS = 40
_COPULAS = ("gaussian-copula", "student-t-copula")


def train_model(
    data: Market | Tabular,
    output: PathLike | None = None,
    *,
    model: str = "born",
    bits: int = 3,
    held_out: float = 0.25,
    weights: "Weights | None" = None,
    report: PathLike | None = None,
    seed: int = 0,
    force: bool = False,
) -> Validation:
    """Judge a generator on the latest days beside classical baselines, then train it on all days.

    `data` is what `read_market` gives, or log-returns. `model` and `bits` go to `fit_generator`.
    The model is saved to `output`, and a page for model validation is written to `report`.
    `weights` are the portfolio of the VaR backtest, and are equal by default. Only `force`
    replaces a file that is neither an earlier model nor part of an earlier page.
    """
    on_returns(model)  # An unknown name is refused first.
    market = (
        data
        if isinstance(data, Market)
        else Market(real_returns(data), "log-returns", jumps="keep")
    )
    market.require_rows(FEWEST_ROWS)
    returns = checked_returns(market.returns, varied=market.kind != "bits")
    weights = np.full(returns.shape[1], 1 / returns.shape[1]) if weights is None else weights
    portfolio_returns(returns, weights)  # Wrong weights are refused before the long work.
    _require_free([file.path for file in market.files if file.path], output, report, force)
    training, later = split(returns, held_out, by="date")

    def fitted(rows: pd.DataFrame, name: str) -> MarketModel:
        generator = _generator(rows, name, market.kind, bits, seed)
        identity = fingerprint((list(rows), rows.to_numpy()))
        return MarketModel(generator, market.kind, _start(market), identity, market.ended)

    names = dict.fromkeys([model, *_baselines(model, market.kind)])
    candidates = {name: fitted(training, name) for name in names}
    result = Validation(fitted(returns, model), market, candidates, training, later, weights, seed)
    _ = result.results  # Whatever can still fail does so before a file is replaced.
    if output is not None:
        save(result.model, output)
    if report is None:
        return result
    return attrs.evolve(result, page=write_validation(result, report, force))


def _baselines(model: str, kind: object) -> tuple[str, ...]:
    if kind == "bits":
        return "chow-liu", "independent-bits"
    return ("no-circuit", *_COPULAS) if model in ("born", "born-deep") else _COPULAS


def _generator(
    rows: pd.DataFrame, name: str, kind: object, bits: int, seed: int
) -> ReturnGenerator:
    if kind != "bits":
        return fit_generator(rows, name, seed, bits=bits)
    # The default generator's classical steps are for returns, so bits get a plain circuit.
    contender = on_returns("born-placed", layers=6) if name == "born" else on_returns(name)
    code = Code(rows.columns, [[0, 1]] * rows.shape[1], 1, "uniform", False)
    return decoding(contender.train(training_rows(rows, code), seed).generator, code)


def _start(market: Market) -> list[float]:
    last = market.complete.iloc[-1]
    return [
        level if kind in LEVELS else 100.0 for level, kind in zip(last, market.kinds, strict=True)
    ]


def _require_free(
    inputs: list[Path], output: PathLike | None, report: PathLike | None, force: bool
) -> None:
    pages = [] if report is None else report_files(report)
    protect_inputs(inputs, output, *pages)
    if output is not None:
        require_writable(output)
        if holds_data(output) and not (force or _holds_a_model(output)):
            raise not_ours(output, "a market model")
        if real_path(output) in map(real_path, pages):
            raise InputError(f"The report would overwrite the model at {output}. Write them apart.")
    if report is not None:
        page_path(report, pages, force)


def _holds_a_model(path: PathLike) -> bool:
    try:
        return isinstance(load(path), MarketModel)
    except InputError:
        return False

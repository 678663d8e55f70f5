"""Which columns hold dates, times, tickers and numbers."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from bornbench.core.values import Floats
from bornbench.markets.reading.cells import Shapes, is_missing
from bornbench.markets.reading.dates import date_readings, date_spelling, gaps_in_days, is_time
from bornbench.markets.reading.numbers import has_decimals, is_number
from bornbench.markets.reading.options import Options
from bornbench.markets.reading.table import Column, Table
from bornbench.markets.reading.words import date_part, fold, names_dates, ticker_rank

_COUNTER = re.compile(r"^(#|index|n|row)$|\b(no|nr|id)\b")
# "266.16K", "12 pts" and fields that were not cut apart are refused, and not left out as text.
_ROUGH = re.compile(r"\W*0[0\W]*+[^\W\d]{0,4}\W*|\D{0,9}0[0.,]*[.,]0+\D{0,9}|.*0[\t;].*")


class Columns(NamedTuple):
    dates: list[Column]
    time: Column | None
    numbers: list[Column]
    texts: list[Column]


def sort_columns(table: Table, options: Options) -> Columns:
    held = defaultdict(list)
    for column in table.columns:
        held[_holds(column, options)].append(column)
    written, numbers, texts = held["dates"], held["numbers"], held["text"]
    # A date that never changes is that of an export or an expiry.
    fixed = [c for c in written if written[1:] and len(set(c.sample) - {""}) == 1]
    dates = [c for c in written if c not in fixed or fold(c.header) == "date"] or written
    parts = {part: c for c in numbers + texts if (part := date_part(c.header)) and _is_whole(c)}
    if {"year", "month"} <= parts.keys():
        year, *later = (parts[part].texts() for part in ("year", "month", "day") if part in parts)
        dates = dates or [Column(0, "the date", "", sum(("-" + each for each in later), year))]
        numbers, texts = ([c for c in some if c not in parts.values()] for some in (numbers, texts))
    if options.kind_of() != "bits":
        orders = {c: order for c in numbers if (order := _counted(table, c, bool(dates), options))}
        surest = min(
            orders, key=lambda c: (not names_dates(c.header), orders[c] == "serial"), default=None
        )
        orders = {c: k for c, k in orders.items() if surest and k in (orders[surest], "epoch")}
        numbers, dates = [column for column in numbers if column not in orders], dates or [*orders]
    several = len(numbers) > 1
    # Tickers can be whole numbers, as in Tokyo.
    codes = [c for c in numbers if several and ticker_rank(c.header) is not None and _is_whole(c)]
    first = several and bool(dates)
    numbers = [c for c in numbers if c.place >= 0 and not (c in codes or _counts_rows(c, first))]
    return Columns(dates, next(iter(held["times"]), None), numbers, [*texts, *codes])


def _holds(column: Column, options: Options) -> str:
    if column.typed:
        return "dates" if isinstance(column.cells, pd.DatetimeIndex) else "numbers"
    cells = column.sample
    if Shapes(cells).where(lambda s: is_number(s) or date_spelling(s)).mean() < 0.5:
        cells = pd.unique(column.texts())  # Numbers may begin further down.
    shapes = Shapes(cells)
    filled = ~shapes.where(is_missing)
    if not filled.any():
        return "numbers" if column.header else "nothing"
    dated, numeric = shapes.where(date_spelling), shapes.where(is_number)
    if (dated & ~numeric).any() and dated[filled].mean() >= 0.5:
        return "dates"
    if options.date_format and options.date_format in date_readings(cells[:50], options):
        return "numbers" if numeric[filled].all() else "dates"
    clock = (fold(column.header) == "time" and _is_whole(column)) or ":" in cells[filled][0]
    if clock and shapes.where(is_time)[filled].mean() > 0.5:
        return "times"
    rough = numeric | (shapes.where(lambda shape: _ROUGH.fullmatch(shape[:80])) & ~dated)
    enough = rough[filled].mean() >= 0.5 or shapes.where(has_decimals).sum() > 1
    return "numbers" if enough else "text"


def _is_whole(column: Column) -> bool:
    return not Shapes(column.sample).where(has_decimals).any()


def _counted(table: Table, column: Column, dated: bool, options: Options) -> str | None:
    """The order in which numbers are dates, if their header or their even steps show it."""
    named = names_dates(column.header) or date_part(column.header) == "year"
    # A DataFrame's integer labels are no dates, unless they spell one.
    leading = not dated and column.place < (0 if table.line is None else 3)
    if not (named or (leading and ticker_rank(column.header) is None)):
        return None
    for order, (local, _) in date_readings(column.sample, options).items():
        if np.isnat(local).mean() > 0.5 or (dated and order not in ("epoch", "ymd")):
            continue
        possible = table.line is not None or order == "ymd"
        if named or (possible and _steady(gaps_in_days(local), order)):
            return order
    return None


def _steady(steps: Floats, order: str) -> bool:
    if not steps.any():
        return False
    one_way = max((steps >= 0).mean(), (steps <= 0).mean())
    usual = np.quantile(abs(steps[steps != 0]), 0.5, method="lower")
    # Dates more than a day apart are whole days apart, and rising prices are not.
    even = usual <= 1 or usual in (range(367) if order != "serial" else range(93))
    return bool(one_way >= 0.9 and even)


def _counts_rows(column: Column, first: bool) -> bool:
    name = fold(column.header)
    labelled = column.place == 0 and name in ("", "unnamed: 0")
    if not (labelled or _COUNTER.search(name) or (first and column.place == 0)):
        return False
    cells = column.sample[~Shapes(column.sample).where(is_missing)]
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells) or len(set(cells)) < 3:
        return False
    steps = np.diff(cells.astype(np.int64))
    return bool(np.median(abs(steps)) == 1 or (labelled and (steps > 0).all()))

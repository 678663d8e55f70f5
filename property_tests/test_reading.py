"""Random markets, written in random ways, read back equal or are refused."""

import csv

import numpy as np
import pandas as pd
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import bornbench as bb

NAMES = ["Gold", "HD", "LOW", "NAV", "VOL", "TIME", "NA", "Low Vol", "3 Month", "Gold Value", "Öl"]
DAYS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%b %d, %Y", "%Y%m%d"]
FORMATS = {
    "h": [f"{day} %H:%M" for day in DAYS] + ["%Y-%m-%d %I-%p", "%Y-%m-%dT%H:%M:%SZ"],
    "B": [*DAYS, "%Y-%m-%d 16:00:00-05:00"],
    "D": DAYS,
    "W-MON": DAYS,
    "MS": [*DAYS, "%Y-%m", "%b %Y", "%Y%m", "%Y.%m"],
}
FIELDS = ["Open", "High", "Low", "Close", "Volume"]


@st.composite
def markets(draw):
    frequency = draw(st.sampled_from(list(FORMATS)))
    start = draw(st.dates(pd.Timestamp("1985").date(), pd.Timestamp("2020").date()))
    dates = pd.date_range(start, periods=draw(st.integers(3, 50)), freq=frequency)
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=5, unique=True))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    levels = draw(st.sampled_from([1.5, 100, 2010, 40_000])) * random.uniform(
        0.99, 1.01, len(names)
    )
    values = levels * np.exp(random.normal(0, 0.01, (len(dates), len(names))).cumsum(axis=0))
    prices = pd.DataFrame(values.round(draw(st.integers(2, 6))), dates, names)
    if draw(st.booleans()) and len(dates) > 10:
        prices.iloc[random.integers(1, len(dates) - 1), 0] = np.nan
    return prices, draw(st.sampled_from(FORMATS[frequency]))


def bar(close):
    opens = close.ffill().shift().fillna(close.iloc[0]).where(close.notna())
    high, low = (
        (1.003 * np.maximum(opens, close)).round(4),
        (np.minimum(opens, close) * 0.997).round(4),
    )
    volume = np.random.default_rng(0).integers(10**3, 10**7, len(close))
    return pd.DataFrame(dict(zip(FIELDS, [opens, high, low, close, volume], strict=True)))


def tables(prices, layout):
    """The header rows and the table of each file, by its name."""
    names, bars = list(prices), pd.concat({name: bar(prices[name]) for name in prices}, axis=1)
    long = pd.concat(bars[name].assign(Ticker=name) for name in names)
    owners, fields = zip(*bars.columns, strict=True)
    if layout in ("a file each", "no header each"):
        header = [["Date", *FIELDS]] if layout == "a file each" else []
        return {name: (header, bars[name]) for name in names}
    return {
        "market": {
            "wide": ([["Date", *names]], prices),
            "no header": ([], prices),
            "long": ([["Date", "Ticker", "Close"]], long[["Ticker", "Close"]]),
            "long bars": ([["Date", *FIELDS, "Ticker"]], long),
            "two rows": ([["Price", *fields], ["Ticker", *owners], ["Date"]], bars),
        }[layout]
    }


LAYOUTS = ["wide", "no header", "long", "long bars", "two rows", "a file each", "no header each"]


@settings(max_examples=150)
@given(
    markets(),
    st.sampled_from(LAYOUTS),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from([("", "."), (",", "."), (".", ","), ("", ","), (" ", ","), ("'", ".")]),
    st.sampled_from(["", "N/A", "-", "null"]),
    st.sampled_from([[], [["Our prices"], []], [["From", "2021-03-01"], ["Rows", "7"], []]]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.booleans(),
)
def test_a_market_reads_back_equal_or_is_refused(
    tmp_path_factory, market, layout, separator, marks, gap, titles, encoding, newest_first
):
    (prices, form), paths = market, []

    def spelled(cell):
        if isinstance(cell, str) or np.isnan(cell):
            return cell if isinstance(cell, str) else gap
        return f"{cell:,}".translate({ord(","): marks[0], ord("."): marks[1]})

    for name, (header, table) in tables(prices, layout).items():
        rows = [[f"{day:{form}}", *map(spelled, row)] for day, *row in table.itertuples()]
        paths.append(tmp_path_factory.getbasetemp() / f"{name}.csv")
        with paths[-1].open("w", encoding=encoding, newline="") as file:
            above = titles + header if header else []
            csv.writer(file, delimiter=separator).writerows(
                above + rows[:: -1 if newest_first else 1]
            )
    try:
        read = bb.read_market(*paths).all_prices
    except bb.InputError:
        # A refusal must leave a way out. Only columns without headers may stay ambiguous.
        told = {"separator": separator, "decimal": marks[1], "date_format": form}
        try:
            read = bb.read_market(*paths, **told).all_prices
        except bb.InputError as error:
            assume(not ("no header" in layout and "--column" in str(error)))
            raise
    expected = prices.dropna(how="all")
    assert list(read.index) == list(expected.index)
    by_name = layout != "no header" and prices.shape[1] > 1  # Or the file lends its own name.
    np.testing.assert_array_equal(read[list(prices)] if by_name else read, expected)

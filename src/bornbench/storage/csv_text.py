"""Tables as CSV in which text stays text."""

import re

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def csv_text(table: pd.DataFrame) -> str:
    """The table without its index. Text that a spreadsheet would run gets a leading apostrophe.

    >>> csv_text(pd.DataFrame({"=1+1": [-1.5], "name": ["@x"]})).split()
    ["'=1+1,name", "-1.5,'@x"]
    """
    safe = table.rename(columns=inert)
    for place, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(place, table.iloc[:, place].map(inert).array)
    return safe.to_csv(index=False, lineterminator="\n")


def inert(value: object) -> object:
    """One cell, with an apostrophe before text that a spreadsheet would run."""
    if not isinstance(value, str):
        return value
    # Before Python 3.13 the writer leaves a bare carriage return unquoted, which starts a new row.
    text = value.replace("\r\n", "\n").replace("\r", "\n")
    return "'" + text if _FORMULA.match(value) else text

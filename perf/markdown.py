"""Markdown tables for the pages in docs/results."""

import math
import re

import pandas as pd

NUMBER = re.compile(r"[-+]?\d[\d,.]*(e-\d+)?[%*]?( \(.*\)| to .*| of \d+)?|")


def print_table(rows, digits=3):
    """Print dictionaries as rows. Floats get `digits` decimals, and text is left as it is."""
    cells = pd.DataFrame(list(rows), dtype=object).map(as_text, digits=digits)
    sides = ["right" if all(map(NUMBER.fullmatch, cells[name])) else "left" for name in cells]
    print(cells.to_markdown(index=False, disable_numparse=True, colalign=sides), end="\n\n")


def as_text(value, digits):
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:z.{digits}f}"
    return f"{value:,}" if isinstance(value, int) else str("" if value is None else value)


def with_range(value, low, high, digits=3):
    return "{} ({} to {})".format(*(as_text(float(each), digits) for each in (value, low, high)))

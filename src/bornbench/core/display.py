"""How values show in a notebook."""

import html
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def html_of(*parts: "str | pd.DataFrame") -> str:
    """Each text as a paragraph, and each DataFrame as a table of its first and last rows."""
    return "".join(
        f'<p style="white-space: pre-line">{html.escape(part)}</p>'
        if isinstance(part, str)
        else part.to_html(index=False, max_rows=40, na_rep="", float_format="{:.4g}".format)
        for part in parts
    )

"""The tables of a full reproduction: python -m perf.reproductions PAPER TABLE [PRICES].

Its runs are kept in build/reproduce, so a second table costs only the page.
"""

import sys
from pathlib import Path

import pandas as pd

import bornbench as bb

LAST_DAY = "2019-03-15"  # Of Coyle et al.


def claims(out):
    rows = pd.read_csv(out / "claims.csv")
    figures = [f"{k.figure:.3f} ({k.low:.3f} to {k.high:.3f})" for k in rows.itertuples()]
    return pd.DataFrame(
        {
            "Claim": rows["claim"],
            "Verdict": "**" + rows["verdict"] + "**",
            "Across the settings": rows["note"],
            "Measure": rows["measure"] + "; holds if " + rows["holds_if"],
            "In our default setting": figures,
        }
    )


def best_models(out):
    return pd.read_csv(out / "modern.csv")


def main(paper, table, path=None):
    out = Path("build", "reproduce", paper + ("-own-prices" if path else ""))
    bb.reproduce(paper, path and bb.read_prices(path, end=LAST_DAY), out=out)
    rows = {"claims": claims, "best_models": best_models}[table](out)
    print(rows.astype(object).where(rows.notna(), None).to_markdown(index=False, floatfmt=".3f"))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The tables of a full reproduction: python -m perf.reproductions PAPER TABLE [PRICES].

Its runs are kept in build/reproduce, so a second table costs only the page.
"""

import sys
from pathlib import Path

import pandas as pd

import bornbench as bb
from bornbench.papers.coyle import plan

LAST_DAY = "2019-03-15"  # Of Coyle et al.


def claims(out):
    rows = [
        (
            k.claim,
            f"**{k.verdict.capitalize()}.** {k.note}",
            f"{k.measure}: {k.figure:.3f} ({k.low:.3f} to {k.high:.3f}). It must be {k.holds_if}.",
        )
        for k in pd.read_csv(out / "claims.csv").itertuples()
    ]
    return pd.DataFrame(rows, columns=["Claim", "Verdict", "In our default setting"])


def errors(out):
    names = {
        str(plan.BORN): "Born, readout noise",
        str(plan.RBM): "RBM, biases",
        str(plan.WEIGHTS): "RBM, all trained",
    }
    rows = pd.read_csv(out / "results.csv")
    rows = rows[rows["model"].isin(names) & ~rows["problem"].str.contains("shifted")]
    cells = [f"{k.error:.3f} ± {k.error_sd:.3f} ({k.runs})" for k in rows.itertuples()]
    table = rows.assign(cell=cells).pivot(index="problem", columns="model", values="cell")
    return table[list(names)].rename(columns=names).reset_index()


def best_models(out):
    return pd.read_csv(out / "modern.csv")


def markdown(table, out):
    rows = {"claims": claims, "errors": errors, "best_models": best_models}[table](out)
    return rows.astype(object).where(rows.notna(), None).to_markdown(index=False, floatfmt=".3f")


def main(paper, table, path=None):
    out = Path("build", "reproduce", paper + ("-own-prices" if path else ""))
    bb.reproduce(paper, path and bb.read_prices(path, end=LAST_DAY), out=out)
    print(markdown(table, out))


if __name__ == "__main__":
    main(*sys.argv[1:])

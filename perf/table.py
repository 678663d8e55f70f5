"""Time every case beside its peers: python -m perf.table [PREFIX...] [--cold] [--write]."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from perf.case import all_cases

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "performance.md"
APPENDIX = ROOT / "docs" / "all-timings.md"
MAIN_ROWS = (
    "Sinkhorn, a run of 300 steps | 12 qubits",
    "Sinkhorn, 5 steps | 20 qubits",
    "MMD, 10 steps | 20 qubits",
    "probabilities, 5 layers | 24 qubits",
    "probabilities, ion trap | 20 qubits",
    "probabilities in single precision, CNOT rings | 20 qubits",
    "probabilities in single precision, CNOT rings | 26 qubits",
    "gradient, ion trap | 20 qubits",
    "gradient, from_cirq | 20 qubits",
    "grow_circuit, 7 gates a qubit | 12 qubits",
    "MatrixProduct: 100 L-BFGS iterations at 28 bits | 4 bond",
    "fit_forecaster | 30 series",
    "fit_forecaster | 500 series",
    "forecaster: 10,000 paths of 250 days | 30 series",
    "backtest: 30 years of monthly refits | 4 series",
    "best_portfolio: 10 assets of least variance | 60 assets",
    "select_portfolio: 50 of 470 | variance",
    "bornbench portfolio | 11 repeats",
)
THREAD_VARIABLES = ("NUMBA", "OMP", "OPENBLAS", "MKL", "QULACS")
HEADER = (
    "| Work | Size | Threads | Cold | First | Warm | Peak MB | Fastest peer | Ratio | Goal |\n"
    "|---|--:|--:|--:|--:|--:|--:|---|--:|---|\n"
)


def threads_of(case):
    return os.cpu_count() if case.all_cores else 1


def run(case, index, mode, **variables):
    if not case.all_cores:
        variables |= {f"{name}_NUM_THREADS": "1" for name in THREAD_VARIABLES}
    line = [sys.executable, "-m", "perf.measure", case.name, str(index), mode]
    done = subprocess.run(line, cwd=ROOT, env=os.environ | variables, stdout=subprocess.PIPE)
    return json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else None


def cold_seconds(case):
    with tempfile.TemporaryDirectory() as empty:
        result = run(case, 0, "first", NUMBA_CACHE_DIR=empty)
    return result and result["first"]


def duration(seconds):
    if seconds is None:
        return ""
    scale, unit = next((s, u) for s, u in ((1, "s"), (1e-3, "ms"), (0, "µs")) if seconds >= s)
    return f"{float(f'{seconds / (scale or 1e-6):.3g}'):g} {unit}"


def judged(case, size, result):
    """The cells for the peer, the ratio and the goals, and whether all goals are met."""
    goals = [(fault, False) for fault in result["faults"]]
    peer = ratio = ""
    if result["peers"]:
        name, seconds = min(result["peers"].items(), key=lambda item: item[1])
        speed_up = seconds / result["warm"]
        peer, ratio = (
            f"{name}, {duration(seconds)}",
            f"{speed_up:,.{(speed_up < 100) + (speed_up < 3)}f}x",
        )
        if case.goal_at(size):
            goals.append((f"{case.goal_at(size):.3g}x", speed_up >= case.goal_at(size)))
    if size in case.seconds:
        goals.append((duration(case.seconds[size]), result["warm"] <= case.seconds[size]))
    if size in case.megabytes:
        goals.append((f"{case.megabytes[size]} MB", result["megabytes"] <= case.megabytes[size]))
    text = ", ".join(goal if met else f"**missed: {goal}**" for goal, met in goals)
    return [peer, ratio, text], all(met for _, met in goals)


def row(case, index, cold):
    size, result = case.sizes[index], run(case, index, "race")
    label = f"{size:,}" if isinstance(size, int) else size
    cells = [case.name, f"{label} {case.unit}".strip(), threads_of(case)]
    if result is None:
        cells, met = [*cells, *[""] * 6, "**failed**"], False
    else:
        times = cold_seconds(case) if cold and index == 0 else None, result["first"], result["warm"]
        verdict, met = judged(case, size, result)
        cells += [*map(duration, times), round(result["megabytes"]), *verdict]
    return f"| {' | '.join(map(str, cells))} |\n", met


def rewrite(page, new_rows):
    """Replace the rows of the page's table by a function of them."""
    before, old, after = re.fullmatch(
        rf"(.*{re.escape(HEADER)})((?:\|[^\n]*\n)*)(.*)", page.read_text("utf-8"), re.DOTALL
    ).groups()
    lines = new_rows(old.splitlines(keepends=True))
    page.write_text(before + "".join(lines) + after, "utf-8")
    return lines


def write_rows(rows, cases):
    """Put the new rows into the tables, and keep the rows of cases that did not run."""

    def merged(lines):
        kept = {name: [line for line in lines if line.startswith(f"| {name} |")] for name in cases}
        return [line for group in (kept | rows).values() for line in group]

    lines = rewrite(APPENDIX, merged)
    rewrite(
        PAGE,
        lambda _: [line for row in MAIN_ROWS for line in lines if line.startswith(f"| {row} |")],
    )


@click.command()
@click.argument("prefixes", nargs=-1)
@click.option("--size", help="Run only this size.")
@click.option("--cold", is_flag=True, help="Also time the smallest size with nothing compiled.")
@click.option("--write", is_flag=True, help="Put the rows into the docs.")
def main(prefixes, size, cold, write):
    """Time the cases whose names start with a prefix, or all. Fails if a goal is missed."""
    if size and write:
        raise click.UsageError("--write needs all the sizes of a case.")
    cases, all_met = all_cases(), True
    click.echo(HEADER, nl=False)
    for case in cases.values():
        if not case.name.startswith(prefixes or ""):
            continue
        lines = []
        for index in range(len(case.sizes)):
            if size in (None, str(case.sizes[index])):
                line, met = row(case, index, cold)
                click.echo(line, nl=False)
                lines.append(line)
                all_met &= met
        if write:
            write_rows({case.name: lines}, cases)
    sys.exit(not all_met)


if __name__ == "__main__":
    main()

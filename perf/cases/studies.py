"""The study runner, storage and the reproduction of Coyle et al."""

import functools
import tempfile
from pathlib import Path

import numpy as np

import bornbench as bb
from perf.case import Race, case
from perf.commands import command

CELLS = (100, 1000, 10_000)


def trivial(seed):
    return seed + 1


def trivial_study(cells, **where):
    with tempfile.TemporaryDirectory() as store:
        return bb.study(trivial, {"seed": range(cells)}, store=store, **where)["value"].to_numpy()


@case(
    "study, trivial cells stored",
    CELLS,
    "cells",
    seconds={cells: 2e-3 * cells for cells in CELLS},
)
def stored_cells(cells):
    def with_joblib():
        import joblib

        def work():
            with tempfile.TemporaryDirectory() as store:
                cached = joblib.Memory(store, verbose=0).cache(trivial)
                return [cached(seed) for seed in range(cells)]

        return work

    peers = {"joblib.Memory": with_joblib} if cells < 10_000 else {}  # It takes minutes there.
    return Race(functools.partial(trivial_study, cells, workers=1), peers)


@case("study, trivial cells on all cores", [1000], "cells", seconds={1000: 5}, all_cores=True)
def stored_cells_in_workers(cells):
    return Race(functools.partial(trivial_study, cells))


@case("study, trivial cells on Dask", [1000], "cells", seconds={1000: 20}, all_cores=True)
def stored_cells_on_dask(cells):
    from distributed import Client

    client = Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    return Race(functools.partial(trivial_study, cells, scheduler=client))


@case("study, two workers", [24], "runs of 12 qubits", goal=1.7, all_cores=True)
def two_workers(runs):
    returns = bb.log_returns(bb.fx_prices(["EURUSD", "GBPUSD"]))
    data = bb.fit_code(returns, 6).encode(returns)

    def train(seed):
        model = bb.StateVector(bb.lattice_ansatz(bb.aspen(12)))
        return bb.fit(bb.Divergence(model, data, bb.Sinkhorn()), bb.Adam(), 500, seed=seed).losses[
            -1
        ]

    def on(workers):
        return lambda: bb.study(train, {"seed": range(runs)}, workers=workers)["value"].to_numpy()

    return Race(on(2), {"one worker": lambda: on(1)}, np.testing.assert_array_equal)


@case("save and load a table", (10, 20, 24), "bits")
def save_and_load(bits):
    table = bb.Table(np.random.default_rng(0).random(2**bits))

    def work():
        with tempfile.TemporaryDirectory() as folder:
            bb.save(table, Path(folder, "table.bb"))
            return bb.load(Path(folder, "table.bb"))

    return Race(work)


@case("bornbench reproduce coyle --quick", [14], "figures", seconds={14: 120}, all_cores=True)
def quick_coyle(_):
    return Race(lambda: command("reproduce", "coyle", "--quick"))

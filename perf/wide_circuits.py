"""Held-out scores of wide circuits: python -m perf.wide_circuits grown | moments PRICES.csv.gz."""

import sys
import time

import numpy as np
import pandas as pd

import bornbench as bb


def grown():
    returns, rows = bb.log_returns(bb.fx_prices()), []
    for bits in (7, 16):
        for name, options in {"uniform": (), "tails-gray": ("tails", True)}.items():
            for seed in range(5):
                training, held_out = bb.split(returns, seed=seed)
                code = bb.fit_code(training, bits, *options)
                data, unseen = code.encode(training), code.encode(held_out)
                models = {
                    "Chow-Liu tree": bb.chow_liu(data, seed),
                    "Grown, 2 a qubit": bb.grow_circuit(data, 2 * data.n_bits).fitted,
                    "Grown, 4 a qubit": bb.grow_circuit(data, 4 * data.n_bits).fitted,
                    "Autoregressive": bb.autoregressive(data, seed),
                }
                scores = {label: -m.log_prob(unseen).mean() for label, m in models.items()}
                rows.append({"Qubits": data.n_bits, "Encoding": name, **scores})
    table = pd.DataFrame(rows).groupby(["Qubits", "Encoding"], as_index=False, sort=False).mean()
    print(table.to_markdown(index=False, floatfmt=".3f"))


def moments(stock_file):
    prices = pd.read_csv(stock_file, index_col=0).dropna(axis=1).sort_index(axis=1)
    chosen = prices.iloc[:, np.random.default_rng(0).choice(prices.shape[1], 100, replace=False)]
    rises, rows = (chosen.pct_change().dropna() > 0).to_numpy(), []
    for seed in range(5):
        shuffled = np.random.default_rng(seed).permutation(rises)
        training, held_out = bb.Samples(shuffled[:1000]), bb.Samples(shuffled[1000:])
        for name, circuit, rate in (
            ("Ion-trap ansatz", bb.ion_trap_ansatz(100), 0.001),
            ("IQP circuit", bb.iqp_ansatz(100), 0.003),
        ):
            start = time.perf_counter()
            objective = bb.MomentMatching(circuit, training)
            params = bb.fit(objective, bb.Adam(rate), seed=seed, progress=False).fitted.params
            seconds = time.perf_counter() - start
            rows.append((name, objective.mmd(params, held_out), seconds))
        loss = bb.Mmd(objective.sigmas)
        for name, train in {
            "Independent bits": bb.independent_bits,
            "Chow-Liu tree": bb.chow_liu,
            "Autoregressive": bb.autoregressive,
            "RBM": lambda rows, seed: bb.full_rbm(rows, seed).fitted,
        }.items():
            start = time.perf_counter()
            fitted = train(training, seed)
            seconds = time.perf_counter() - start
            rows.append((name, bb.distance(fitted.sample(10_000, seed=0), held_out, loss), seconds))
        rows.append(("The training rows", bb.distance(training, held_out, loss), 0))
    groups = pd.DataFrame(rows, columns=["Model", "mmd", "seconds"]).groupby("Model", sort=False)
    table = {
        "Squared MMD x 1,000": 1000 * groups["mmd"].mean(),
        "Standard error": 1000 * groups["mmd"].sem(),
        "Seconds": groups["seconds"].mean(),
    }
    print(pd.DataFrame(table).to_markdown(floatfmt=".2f"))


if __name__ == "__main__":
    {"grown": grown, "moments": moments}[sys.argv[1]](*sys.argv[2:])

"""The figures of docs/who-wins.md: python -m perf.contests PART [PRICES.csv]."""

import itertools
import sys
import time

import attrs
import numpy as np
import pandas as pd

import bornbench as bb
from bornbench.contenders import NAMED, Born, GrownBorn
from bornbench.contenders.adapter import Function, unwrapped

SIZES = ((2, 2, 8), (2, 4, 16), (2, 4, 40), (4, 3, 24), (4, 3, 84))
CODES = ("uniform", "tails-gray")
FIXED = ["chow-liu", "rbm-matched", "autoregressive"]
ION_TRAP = bb.GateNoise(two_qubit_depolarising=0.005)


def two_qubit_gates(circuit):
    quil = bb.export_circuit(circuit, np.ones(circuit.n_params), to="quil")
    return quil.count("\nCZ ")


def nats(results):
    return -results.table.set_index("model")["log_likelihood"]


def contests(returns):
    for (series, bits, parameters), code in itertools.product(SIZES, CODES):
        task = bb.tasks.returns(returns.iloc[:, :series], bits, code)
        names = ["born-grown", "boltzmann-grown", *FIXED]
        results = bb.benchmark(task, names, parameters=parameters)
        scores, leads = nats(results), results.verdict().leads("born-grown").set_index("against")
        best = scores[FIXED].idxmin()
        circuits = (results.fitted("born-grown", run).fitted.model.circuit for run in range(5))
        yield {
            "problem": f"{series}, {bits}",
            "code": code,
            "parameters": parameters,
            **scores[names[:2]],
            "best fixed": f"{scores[best]:.3f} {best}",
            "against it": leads.loc[best, "verdict"],
            "against grown": leads.loc["boltzmann-grown", "verdict"],
            "CZ": np.median(list(map(two_qubit_gates, circuits))),
        }


def equal_size(_):
    return contests(bb.log_returns(bb.fx_prices()))


def other_currencies(_):
    return contests(bb.log_returns(bb.fx_prices(["CHFUSD", "AUDUSD", "SEKUSD", "NOKUSD"])))


def stocks(file):
    return contests(bb.log_returns(bb.read_prices(file, series=["JPM", "BAC", "XOM", "CVX"])))


def wide(_):
    """28 bits. The placed lattice has two layers, and the others their own sizes."""
    for code in CODES:
        task = bb.tasks.returns(bb.log_returns(bb.fx_prices()), 7, code)
        names = ["born-mps", "born-likelihood", "autoregressive", "chow-liu", "rnn", "vae", "gan"]
        results = bb.benchmark(task, names)
        leads = results.verdict().leads("born-mps").set_index("against")["verdict"]
        circuit = bb.as_circuit(results.fitted("born-mps").fitted).model.circuit
        for row in results.table.itertuples():
            scores = {"nats": -row.log_likelihood, "born-mps is": leads.get(row.model)}
            gates = two_qubit_gates(circuit) if row.model == "born-mps" else None
            yield {
                "code": code,
                "model": row.model,
                "parameters": row.parameters,
                **scores,
                "CZ": gates,
            }


def neural(_):
    for code in CODES:
        task = bb.tasks.returns(bb.log_returns(bb.fx_prices(["EURUSD", "GBPUSD"])), 4, code)
        names = ["born-grown", "born-likelihood", "born-paper", "rnn", "vae", "gan"]
        yield {"code": code, **nats(bb.benchmark(task, names, parameters=40))}


def patterns(_):
    for task in bb.tasks.bars_and_stripes(4, 4), bb.tasks.parity(20, 2**19 // 100):
        began = time.perf_counter()
        results = bb.benchmark(task, ["born-mps"], workers=1)
        runs, seconds = results.runs, (time.perf_counter() - began) / 5
        circuit = bb.as_circuit(results.fitted("born-mps")).model.circuit
        worst = {"valid": runs["valid_share"].min(), "variation": runs["total_variation"].max()}
        yield {"task": task.name, **worst, "seconds": seconds, "CZ": two_qubit_gates(circuit)}


def noisy_laws(fitted):
    """As trained, and on two devices, whatever edges the circuit needs."""
    circuit = attrs.evolve(fitted.model.circuit, labels=range(fitted.n_bits))
    trap = bb.IonTrapDevice(fitted.n_bits)
    aspen = bb.Noisy(bb.DensityMatrix(circuit, bb.ASPEN_GATES, bb.AspenDevice(trap.chip)))
    models = {
        "clean": fitted.model,
        "trap": bb.DensityMatrix(circuit, ION_TRAP, trap),
        "Aspen": aspen,
    }
    return {name: bb.Fitted(model, fitted.params) for name, model in models.items()}


def placed_and_grown(data, seed):
    return bb.grow_circuit(data, 16, bb.place_bits(bb.aspen(8), data, seed))


def noise(_):
    """Circuits that were trained without noise, by the mean over five splits or instances."""
    task = bb.tasks.returns(bb.log_returns(bb.fx_prices(["EURUSD", "GBPUSD"])), 4, "tails-gray")
    field = {
        "born-grown": GrownBorn(16),
        "born-grown on aspen(8)": Function(placed_and_grown),
        "born-likelihood": Born("placed", loss=None),
        "born-mps": attrs.evolve(NAMED["born-mps"], bond=2),
        "chow-liu": NAMED["chow-liu"],
    }
    portfolios = bb.tasks.markowitz(sizes=[6], levels=[0.002])
    rows = []
    for run in range(5):
        days, target = task.instance(run), portfolios.instance(0, 6, run, 0.002).truth
        for name, contender in field.items():
            rows.append(
                scored(
                    name,
                    contender,
                    days.training,
                    run,
                    lambda law, days=days: -law.log_prob(days.held_out).mean(),
                )
            )
        for name in "born-cardinality", "born-ion-trap", "autoregressive":
            rows.append(
                scored(
                    name,
                    NAMED[name],
                    target,
                    run,
                    lambda law, target=target: bb.distance(law.table(), target, bb.Kl()),
                )
            )
    return pd.DataFrame(rows).groupby("model", sort=False, as_index=False).mean().to_dict("records")


def scored(name, contender, data, seed, score):
    model = unwrapped(contender.train(data, seed).generator)
    if not isinstance(model, bb.Fitted):
        return {"model": name, "clean": score(model)}
    fitted = bb.as_circuit(model)
    scores = {device: score(law) for device, law in noisy_laws(fitted).items()}
    return {"model": name, "CZ": two_qubit_gates(fitted.model.circuit), **scores}


if __name__ == "__main__":
    parts = equal_size, other_currencies, stocks, wide, neural, patterns, noise
    part = {each.__name__: each for each in parts}[sys.argv[1]]
    print(pd.DataFrame(part(sys.argv[-1])).round(3).to_string(index=False))

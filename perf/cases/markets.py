"""Reading prices, codes, and the commands from price files to synthetic returns."""

import functools
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import bornbench as bb
from perf.case import Race, case
from perf.commands import command

DAYS = 1200


@functools.cache
def scratch():
    return tempfile.TemporaryDirectory()


def scratch_file(name):
    return Path(scratch().name, name)


def heavy_tailed(rows, series=4):
    return pd.DataFrame(np.random.default_rng(0).standard_t(4, (rows, series)) / 100)


def long_file(rows, header, form):
    """Written a ticker at a time, so that the peak of memory is that of the reader."""
    rng, path = np.random.default_rng(0), scratch_file("long.csv")
    days = pd.bdate_range("2013-02-08", periods=DAYS).strftime("%Y-%m-%d")
    with path.open("w") as file:
        file.write(header)
        for k in range(rows // DAYS):
            closes = np.round(100 * np.exp(rng.normal(0, 0.015, DAYS).cumsum()), 2).tolist()
            file.writelines(form.format(d, f"T{k}", c) for d, c in zip(days, closes, strict=True))
    return path


def reading_race(path):
    """pandas only splits the fields: it parses no date, checks nothing and builds no table."""

    def agree(ours, theirs):
        np.testing.assert_allclose(ours.to_numpy().T.ravel(), theirs["close"])

    peers = {"pandas.read_csv": lambda: functools.partial(pd.read_csv, path)}
    return Race(functools.partial(bb.read_prices, path), peers, agree)


@case("read_prices.long", [60_000, 600_000, 6_000_000], "rows", goal=1 / 8, gate=12_000)
def read_bars(rows):
    header = "date,open,high,low,close,volume,Name\n"
    return reading_race(long_file(rows, header, "{0},{2},{2},{2},{2},8407500,{1}\n"))


@case("read_prices.narrow", [600_000, 6_000_000], "rows", goal=1 / 8)
def read_closes(rows):
    return reading_race(long_file(rows, "date,ticker,close\n", "{0},{1},{2}\n"))


@case("read_prices.minutes", [600_000, 6_000_000], "rows", goal=1 / 8)
def read_minutes(rows):
    """Every date and every price is different."""
    closes = 100 * np.exp(np.random.default_rng(0).normal(0, 1e-4, rows).cumsum())
    dates = pd.date_range("2010-01-04", periods=rows, freq="min", name="date")
    pd.DataFrame({"close": closes}, dates).to_csv(path := scratch_file("minutes.csv"))
    return reading_race(path)


@case("code.encode", [5000, 100_000, 1_000_000], "rows", gate=100_000)
def encode(rows):
    returns = heavy_tailed(rows)

    def scikit_learn():
        from sklearn.preprocessing import KBinsDiscretizer

        def work():
            binner = KBinsDiscretizer(16, encode="ordinal", strategy="uniform", subsample=None)
            bins = binner.fit_transform(returns).astype(np.uint8)
            return np.unpackbits(bins[:, :, None], axis=2)[:, :, 4:].reshape(rows, -1)

        return work

    return Race(
        lambda: bb.fit_code(returns, 4).encode(returns).bits,
        {"sklearn": scikit_learn},
        wrong=np.flipud,
    )


@case("code.decode", [5000, 100_000, 1_000_000], "rows", gate=100_000)
def decode(rows):
    returns = heavy_tailed(5000)
    code = bb.fit_code(returns, 3, "quantile")
    samples = code.encode(returns).sample(rows, seed=0)

    def scikit_learn():
        from sklearn.preprocessing import QuantileTransformer

        quantiles = QuantileTransformer(n_quantiles=len(returns)).fit(returns.to_numpy())

        def work():
            bins = samples.bits.reshape(rows, -1, 3) @ [4, 2, 1]
            within = np.random.default_rng(0).random(bins.shape)
            return quantiles.inverse_transform((bins + within) / 8)

        return work

    def agree(ours, theirs):
        assert (code.encode(theirs).bits == code.encode(ours).bits).mean() > 0.999

    return Race(
        lambda: code.decode(samples, seed=0),
        {"sklearn": scikit_learn},
        agree,
        lambda decoded: decoded[::-1],
    )


@functools.cache
def saved_model():
    generator = bb.fit_generator(bb.log_returns(bb.fx_prices()))
    bb.save(bb.MarketModel(generator, "prices", np.ones(4)), scratch_file("market.born"))
    return scratch_file("market.born")


@case("write_samples", [1000, 30_000, 300_000], "rows", gate=30_000)
def write_samples(rows):
    model = bb.load(saved_model())

    def ours():
        bb.write_samples(model, rows, file := io.BytesIO(), seed=0)
        return file.getvalue()

    def pandas():
        return lambda: model.sample(rows, seed=0).to_csv(index=False).encode()

    def agree(*texts):
        first, second = (pd.read_csv(io.BytesIO(t), float_precision="round_trip") for t in texts)
        assert first.equals(second)

    return Race(ours, {"DataFrame.to_csv": pandas}, agree, lambda text: text.replace(b"-", b"", 1))


@case("cli.train", [1, 2, 4], "series", all_cores=True)
def train(series):
    bb.fx_prices().iloc[:, :series].to_csv(path := scratch_file("prices.csv"))
    return Race(lambda: command("train", path, "-o", "market.born"))


@case("cli.sample", [100_000, 1_000_000, 10_000_000], "rows", megabytes={10_000_000: 500})
def sample(rows):
    path = saved_model()
    return Race(lambda: command("sample", path, "-n", rows, "-o", "synthetic.csv", "--seed", 0))


@case("cli.export", ["quil", "cirq"], "format")
def export(form):
    path = saved_model()
    return Race(lambda: command("export", path, "--to", form))

import pytest

import bornbench as bb

MARKUP = "<script>alert(1)</script>"


def test_a_circuit_prints_its_gates():
    gates = [bb.Rotation("Y", [0], 0), bb.cz(0, 1), bb.Rotation("XZ", [1, 0], 1, 2, -0.5)]
    circuit = bb.Circuit(2, gates, labels=[17, 3], measured=[1])
    top, _, bottom = str(circuit).splitlines()
    assert top.replace("─", " ").split() == ["17:", "Ry(p0)", "@", "z"]
    assert bottom.replace("─", " ").split() == ["3:", "@", "Rxz(2*p1-0.5)", "M(bit", "0)"]
    assert str(circuit) in circuit._repr_html_()


def test_a_large_circuit_prints_briefly():
    assert str(bb.ion_trap_ansatz(30)).endswith("and 195 more gates.")
    assert str(bb.ion_trap_ansatz(200)).endswith("too wide to draw.")


def test_results_show_as_tables_whose_names_stay_text(tmp_path):
    field = {MARKUP: "uniform", "tree": "chow-liu"}
    results = bb.benchmark(bb.tasks.parity(3), field, trials=None, runs=2, workers=1)
    prices = bb.fx_prices(["EURUSD", "GBPUSD"], start="2018").rename(columns={"EURUSD": MARKUP})
    market, returns = bb.read_market(prices), bb.log_returns(prices)
    named = [results, results.verdict(), market, bb.select_portfolio(returns, 2)]
    others = [
        bb.backtest(returns, "historical", window=250, workers=1),
        bb.train_model(market, tmp_path / "a", model="historical"),
        bb.train_model(market, tmp_path / "b", model="gaussian-copula"),
        bb.fit(bb.Likelihood(bb.rbm(1, 1), bb.Table([1, 3])), bb.Adam(), 2),
    ]
    assert all(
        "<table" in k._repr_html_() and MARKUP not in k._repr_html_() for k in named + others
    )
    assert all("&lt;script&gt;" in value._repr_html_() for value in named)


@pytest.mark.parametrize(("typed", "meant"), [("MMD", "Mmd"), ("sinkorn", "Sinkhorn")])
def test_a_misspelt_name_suggests_the_right_one(typed, meant):
    with pytest.raises(AttributeError, match=f"Did you mean {meant}"):
        getattr(bb, typed)
    assert not hasattr(bb, "__wrapped__")

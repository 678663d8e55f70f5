"""Every Python example in the docs runs. The examples of one page share their variables."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda page: page.stem
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    variables = {"__name__": "example"}
    for extra in re.findall(r"^(?:import|from) (jax|pennylane|qiskit|torch)\b", text, re.MULTILINE):
        pytest.importorskip(extra)
    for example in EXAMPLE.finditer(text):
        # Padding makes a traceback give the line of the page.
        padding = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(padding + example[1], str(page), "exec"), variables)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", EXAMPLE.sub("", page.read_text("utf-8")))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_is_current():
    from docs.make_reference import PAGE, reference

    assert PAGE.read_text("utf-8") == reference(), "Run python docs/make_reference.py."

"""Every Python example in the docs runs. The examples of one page share their variables."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return "-".join(page.relative_to(ROOT).with_suffix("").parts)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=name_of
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


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", EXAMPLE.sub("", page.read_text("utf-8")))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_tutorials_pass_strict_mypy(tmp_path):
    (tmp_path / "wrong.py").write_text('import bornbench as bb\n\nbb.Adam(rate="fast")\n')
    for page in (ROOT / "docs" / "tutorials").glob("*.md"):
        code = "\n".join(EXAMPLE.findall(page.read_text("utf-8")))
        (tmp_path / f"{page.stem.replace('-', '_')}.py").write_text(code, "utf-8")
    files = sorted(tmp_path.iterdir())
    assert len(files) == 4
    line = [sys.executable, "-m", "mypy", "--strict", *files]
    printed = subprocess.run(line, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r"(\w+)\.py:\d+: error", printed) == ["wrong"], printed

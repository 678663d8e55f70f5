# Needs only Python 3.11 or later, and make.
PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv
export UV_COMPILE_BYTECODE := 1

.PHONY: demo test lint docs pictures perf perf-baseline perf-table setup pins

demo: setup
	$(BIN)/bornbench compare

test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal --benchmark-skip

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/sphinx-build --quiet --fail-on-warning --keep-going docs build/site
	@echo "Open build/site/index.html."

# Each tutorial's code saves its own pictures.
pictures: setup
	mkdir -p build
	$(BIN)/pytest -q tests/test_docs.py -k "examples_run and tutorials" --basetemp build/pictures
	cp build/pictures/*[0-9]/*.png docs/tutorials

# glibc otherwise returns freed arrays to the system at whim, and page faults swamp the gate's times.
perf perf-baseline: export MALLOC_MMAP_THRESHOLD_ := 33554432
perf perf-baseline: export MALLOC_TRIM_THRESHOLD_ := 1073741824

perf: setup
	$(BIN)/pytest perf/test_gate.py -q --benchmark-columns=min,rounds --benchmark-sort=name

perf-baseline: setup
	$(BIN)/python -m perf.gate

perf-table: setup
	$(UV) pip install --quiet --python $(BIN)/python --group peers
	$(BIN)/python -m perf.table --cold --write

setup: .venv/installed

pins: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-annotate --no-header \
		pyproject.toml --group dev --output-file requirements-dev.txt

.venv/installed: pyproject.toml requirements-dev.txt | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python --requirements requirements-dev.txt --editable .
	touch $@

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==0.14.0

PYTHON ?= python3
BIN := .venv/bin

.PHONY: quickstart test lint bench docs

quickstart: .venv/installed
	$(BIN)/acem run quickstart

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder --durations 10

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs ACEM_TEST_DATA. ROWS picks some of the benchmarks, as in `make bench ROWS="acquisition cas"`.
bench: .venv/dev-installed
	$(BIN)/python -m tests.benchmarks $(ROWS)

docs: .venv/dev-installed
	$(BIN)/acem plugins --options > docs/options.md

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e .
	touch $@

.venv/dev-installed: pyproject.toml plugins/acem-tcav/pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e '.[dev,ray]' -e plugins/acem-tcav
	command -v chromium || command -v chromium-browser || $(BIN)/playwright install chromium
	touch .venv/installed $@

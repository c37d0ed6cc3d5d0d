PYTHON ?= python3
BACKEND ?= embedded
ARGS ?=

BIN := .venv/bin

.PHONY: conformance test lint bench soak

# A third of the whole run is fixed waits, which a second worker overlaps.
WORKERS := $(if $(filter embedded,$(BACKEND)),-n logical --maxprocesses 2)

conformance: .venv/installed
	$(BIN)/lastrites run --backend $(BACKEND) $(or $(ARGS),$(WORKERS))

test: .venv/installed-dev
	$(BIN)/pytest tests -n 4 --dist loadgroup -m "not long" $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/tools.py

bench: .venv/installed
	$(BIN)/python -m benchmarks.speed $(ARGS)

soak: .venv/installed-dev
	$(BIN)/python -m benchmarks.soak $(ARGS)
	$(BIN)/python -m benchmarks.interruptions
	$(BIN)/pytest tests -m long

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("lastrites needs Python 3.11 or newer: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch .venv/installed $@

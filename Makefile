PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo setup test lint tools peers bench reference constraints

demo: .venv/.demo
	$(BIN)/mcpeak check -- $(BIN)/python examples/notes_server.py

setup: .venv/.dev

test: setup
	$(BIN)/pytest -n 2 $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: setup
	scripts/install-tools

peers: setup
	scripts/install-peers

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

reference: setup
	$(BIN)/python scripts/write_reference.py

# Keeps the pins that still fit. ARGS=--upgrade moves them all.
constraints: setup
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) --editable . mcp
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) --editable '.[dev]'
	@touch $@ .venv/.demo

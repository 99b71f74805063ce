PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test install check

demo: .venv/core-installed
	$(BIN)/wherewhat demo

test: install
	$(BIN)/pytest -q --numprocesses 2

install: .venv/dev-installed

check: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("wherewhat needs Python 3.11 or newer. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable .
	@touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	@touch $@ .venv/core-installed

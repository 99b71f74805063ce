PYTHON ?= python3
BIN := .venv/bin
LOWEST ?= .venv-lowest
NEWER ?= none
TESTS ?= --numprocesses 2

.PHONY: demo test install check lower-bounds

demo: .venv/core-installed
	$(BIN)/wherewhat demo

test: install
	$(BIN)/pytest -q $(TESTS)

install: .venv/dev-installed

check: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# A fresh environment, with each dependency at the oldest version that pyproject.toml allows.
# Those named in NEWER, such as "torch|ray", keep the version of constraints.txt.
lower-bounds:
	$(PYTHON) -m venv --clear $(LOWEST)
	grep -E '^(${NEWER})==' constraints.txt | cat > $(LOWEST)/oldest.txt
	sed -n '/^dependencies/,/^dev =/p' pyproject.toml | grep -oE '[A-Za-z0-9_-]+>=[0-9.]+' \
		| grep -vE '^(${NEWER})>' | sed 's/>=/==/' >> $(LOWEST)/oldest.txt
	$(LOWEST)/bin/pip install --no-compile --constraint $(LOWEST)/oldest.txt --editable ".[dev]"
	$(LOWEST)/bin/pytest -q $(TESTS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("wherewhat needs Python 3.11 or newer. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable .
	@touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	@touch $@ .venv/core-installed

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt
PATIENCE := Installing into .venv, once. PyTorch is large, and pip is silent for a minute or so while it unpacks.

.PHONY: run install test test-slow test-long test-gpu test-simulated lint reference

run: install
	$(BIN)/framing-tui $(ARGS)

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

test-slow: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m "slow and not long" $(ARGS)

test-long: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m long $(ARGS)

test-gpu: .venv/installed-dev
	FRAMING_TEST_DEVICE=cuda:0 $(BIN)/pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

test-simulated: .venv/installed-dev
	FRAMING_TEST_DEVICE=cuda:0 HF_HUB_OFFLINE=1 PYTHONPATH=tests/support/simulated_card \
		$(BIN)/pytest -n 2 --dist worksteal -p simulated_card tests/engine/training $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.ci/imports $(BIN)/lint-imports --no-cache

reference: install
	$(BIN)/python -m docs.tools.reference

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("framing-tui needs Python 3.11 or later. Name one: make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "$(PATIENCE)"
	$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "$(PATIENCE)"
	$(INSTALL) --editable ".[dev,ray]"
	@touch .venv/installed $@

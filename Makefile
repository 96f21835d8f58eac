PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint package

demo: $(VENV)/.runtime
	$(BIN)/ggt demo

test: $(VENV)/.development
	$(BIN)/python -m pytest

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

package:
	PYTHON=$(PYTHON) .ci/package

$(VENV)/.runtime: setup.py constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/.development: $(VENV)/.runtime
	$(INSTALL) --editable ".[beam,dev,figures,peers,serve,triples]"
	touch $@

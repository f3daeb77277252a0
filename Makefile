PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo install install-train test lint constraints

demo: install
	$(BIN)/codalta demo $(ARGS)

install: .venv/has-product

install-train: .venv/has-train

test: .venv/has-test
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/has-lint .venv/has-train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Pins what is installed. To upgrade a package, install it and run this.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@$(BIN)/python -c 'import lightgbm' 2>/dev/null || \
		{ echo "LightGBM needs OpenMP: apt-get install libgomp1, or brew install libomp"; exit 1; }
	@touch $@

.venv/has-%: .venv/has-product
	$(INSTALL) --editable '.[$*]'
	@touch $@

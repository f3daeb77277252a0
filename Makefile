PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
FHIR_SERVER := tests/fhir-server/node_modules/.package-lock.json

.PHONY: demo install install-train install-all install-fhir-server test lint constraints

demo: install
	@$(BIN)/codalta demo $(ARGS)

install: .venv/has-product

install-train: .venv/has-train

install-all: .venv/has-train .venv/has-test .venv/has-lint

install-fhir-server: $(FHIR_SERVER)

# Without Node, the tests that need the FHIR server are skipped.
test: .venv/has-test $(if $(shell command -v npm),$(FHIR_SERVER))
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/has-lint .venv/has-train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Pins what is installed. To upgrade a package, run `make install-all`, install the new version, and run this.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

# Not python, which a venv that failed half-way leaves behind.
$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(FHIR_SERVER): tests/fhir-server/package-lock.json
	@echo "Installing the FHIR server that the tests use."
	@cd tests/fhir-server && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null

.venv/has-product: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Codalta into .venv. The first time, this takes a minute or two."
	@$(INSTALL) --editable .
	@touch $@

.venv/has-%: .venv/has-product
	@echo "Installing the $* extra."
	@$(INSTALL) --editable '.[$*]'
	@touch $@

# Needs Python 3.11 or newer. Installs with uv where that is on the PATH, else with pip.
PYTHON ?= python3
PYTHON312 ?= python3.12
PYTHON313 ?= python3.13
PINS := requirements/pins.txt
BIN := .venv/bin

# The tests import little of what these four environments hold, and compiling all of it takes a minute.
COMPILE := --compile-bytecode
.envs/airflow .envs/prefect .envs/rfc .envs/py313: COMPILE :=
install = $(if $(shell command -v uv),uv pip install --quiet $(COMPILE) --python $(1)/bin/python,$(1)/bin/python -m pip install --quiet)

export DAGSTER_DISABLE_TELEMETRY := 1
export RUNTIME__DLTHUB_TELEMETRY := false

.PHONY: demo demo-cutover test test-quick test-3.13 lint bench environments pins
.DELETE_ON_ERROR:

demo: .venv/installed
	@$(BIN)/python -m cartage_dagster.demo

demo-cutover: .venv/installed-mock
	@$(BIN)/python -m cartage_core.cli.demo_cutover

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist loadgroup $(ARGS)

test-quick: .venv/installed-dev
	$(BIN)/pytest -n auto -m "not slow" $(ARGS)

test-3.13: .envs/py313
	.envs/py313/bin/pytest -n auto -m "not slow" $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev .envs/peer-cartage .envs/peer-dpetl
	$(BIN)/python -m tests.benchmarks.compare $(ARGS)

# What the tests of Airflow, Prefect, RFC and switching need. Without them those tests skip.
environments: .envs/airflow .envs/prefect .envs/rfc .envs/peer-cartage

pins:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate --quiet -o $(PINS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml $(PINS) | $(BIN)/python
	@echo "Installing into .venv ..."
	@$(call install,.venv) -c $(PINS) -e .
	@touch $@

.venv/installed-mock: .venv/installed
	@$(call install,.venv) -c $(PINS) mock-sap
	@touch $@

.venv/installed-dev: pyproject.toml $(PINS) | $(BIN)/python
	$(call install,.venv) -c $(PINS) -e ".[dev]"
	@touch $@ .venv/installed .venv/installed-mock

.envs/rfc: pyproject.toml $(PINS)
	$(PYTHON312) -m venv --clear $@ && $(call install,$@) -c $(PINS) -e ".[rfc]" || { rm -rf $@; false; }

.envs/py313: pyproject.toml $(PINS)
	$(PYTHON313) -m venv --clear $@ && $(call install,$@) -c $(PINS) -e ".[dev]" || { rm -rf $@; false; }

.envs/%: requirements/%.txt
	$(PYTHON) -m venv --clear $@ && $(call install,$@) -r $< || { rm -rf $@; false; }

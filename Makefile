PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
# Each of these files says that one set of packages is installed.
DEMO := $(VENV)/.demo
DEV := $(VENV)/.dev
SLOW := $(VENV)/.slow
PEERS := $(VENV)/.peers
export PATH := $(BIN):$(PATH)
# The tests start Python hundreds of times, and each start would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE
# ONNX Runtime, the oracle, would report its use over the network.
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test packaging test-all lint lit conformance accuracy fuzz fuzz-readers bench docs clean

demo: $(DEMO)
	@$(BIN)/python -m fusewright.cli.demo $(if $(MODEL),"$$MODEL")

test: lint lit
	$(BIN)/pytest -n auto -m "not slow"

# Installs a wheel and a git URL outside the checkout, and runs a real model with each.
packaging: $(DEV)
	$(BIN)/pytest -m slow test/shipping/test_packaging.py

test-all: test $(SLOW)
	$(BIN)/pytest -n auto -m slow

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lit: $(DEV)
	$(BIN)/lit -sv test/lit examples/plugins

conformance: $(DEV)
	cd test && $(BIN)/python -m support.conformance

accuracy: $(DEV)
	cd test && $(BIN)/python -m support.accuracy

fuzz: $(DEV)
	cd test && $(BIN)/python -m support.fuzz --count $(or $(COUNT),1000) --first $(or $(SEED),0)

fuzz-readers: $(DEV)
	cd test && $(BIN)/python -m support.mutations --count $(or $(COUNT),1000) --first $(or $(SEED),0)

bench: $(PEERS)
	@$(BIN)/python -m benchmarks $(ARGS)

docs: $(DEV)
	$(BIN)/python -m docs.generators

clean:
	rm -rf $(VENV) build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache .hypothesis

$(DEMO): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable ".[hub,onnxruntime]"
	@touch $@

$(DEV): $(DEMO)
	$(PIP) --editable ".[dev]"
	@touch $@

$(SLOW): $(DEV)
	$(PIP) --editable ".[slow]"
	@touch $@

$(PEERS): $(DEMO)
	$(PIP) --editable ".[bench]"
	@touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
# Each of these files says that one set of packages is installed.
DEMO := $(VENV)/.demo
DEV := $(VENV)/.dev
SLOW := $(VENV)/.slow
PEERS := $(VENV)/.peers
LIBRARIES := $(abspath $(VENV))/libraries
# PyTorch lies apart, so that every other target runs without it.
TORCH := $(abspath $(VENV))/torch
TORCH_VERSION := 2.13.0
# Collecting those two takes as long as running the others.
TORCH_TESTS := test/pytorch --ignore-glob="*_opinfo.py" --ignore-glob="*_models.py"
export PATH := $(BIN):$(PATH)
# The tests start Python hundreds of times, and each start would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE
# ONNX Runtime, the oracle, would report its use over the network.
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test packaging test-all test-torch test-torch-all lint lit conformance accuracy
.PHONY: libraries fuzz fuzz-readers bench docs clean

demo: $(DEMO)
	@$(BIN)/python -m fusewright.cli.demo $(if $(MODEL),"$$MODEL")

test: $(DEV)
	@$(MAKE) --no-print-directory --jobs=2 lint lit
	$(BIN)/pytest -n auto --dist worksteal -m "not slow"

# Installs a wheel and a git URL outside the checkout, and runs a real model with each.
packaging: $(DEV)
	$(BIN)/pytest -m slow test/shipping/test_packaging.py

test-all: test libraries $(SLOW)
	$(BIN)/pytest -n auto -m slow

test-torch: $(TORCH)/.quick
	PYTHONPATH=$(TORCH) $(BIN)/pytest -m "not slow" -p no:logging $(TORCH_TESTS)

test-torch-all: $(TORCH)/.slow
	PYTHONPATH=$(TORCH) $(BIN)/pytest -n auto -p no:logging test/pytorch
	PYTHONPATH=$(TORCH) $(BIN)/pytest -m slow test/manual/test_pages.py -k "README or pytorch"

libraries: $(LIBRARIES)/.ready
	$(LIBRARIES)/bin/pytest test/shipping/test_libraries.py

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lit: $(DEV)
	cd test && $(BIN)/python -m support.warm lit -sv lit ../examples/plugins

conformance: $(DEV)
	cd test && $(BIN)/python -m support.conformance

accuracy: $(DEV)
	cd test && $(BIN)/python -m support.accuracy

fuzz: $(DEV)
	cd test && $(BIN)/python -m support.fuzz --count $(or $(COUNT),200) --first $(or $(SEED),0)

fuzz-readers: $(DEV)
	cd test && $(BIN)/python -m support.mutations --count $(or $(COUNT),1000) --first $(or $(SEED),0)

bench: $(PEERS)
	@$(BIN)/python -m benchmarks $(ARGS)

docs: $(DEV)
	$(BIN)/python -m docs.generators

clean:
	rm -rf $(VENV) build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache .hypothesis

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(DEMO): pyproject.toml | $(BIN)/pip
	$(PIP) --editable ".[hub,onnxruntime]"
	@touch $@

# These include the demo's. Python compiles the few modules that are used as it imports them.
$(DEV): pyproject.toml | $(BIN)/pip
	$(PIP) --no-compile --editable ".[dev]"
	@touch $(DEMO) $@

$(SLOW): $(DEV)
	$(PIP) --editable ".[slow]"
	@touch $@

$(TORCH)/.quick: | $(DEV)
	$(PIP) --no-compile --target $(TORCH) torch==$(TORCH_VERSION)
	@touch $@

$(TORCH)/.slow: $(TORCH)/.quick
	PYTHONPATH=$(TORCH) $(PIP) expecttest transformers
	@touch $@

$(LIBRARIES)/.ready: pyproject.toml | $(BIN)/pip
	$(PYTHON) -m venv $(LIBRARIES)
	$(LIBRARIES)/bin/pip install --quiet --no-compile torch==$(TORCH_VERSION) hypothesis pytest \
		--editable ".[libraries]"
	@touch $@

$(PEERS): $(DEMO)
	$(PIP) --editable ".[bench]"
	@touch $@

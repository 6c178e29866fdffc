PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PYTHON311 ?= python3.11
PYTHON313 ?= python3.13
CUDA ?= cuda13
COLAB = jax==0.11.1 numpy==2.1.3 pandas==2.2.3 xarray==2025.12.0 optax==0.2.8

.PHONY: demo test test-slow docs lint matrix benchmark gpu

demo: $(VENV)/installed
	$(BIN)/python -m experiments.discounted --full

test: $(VENV)/installed
	$(BIN)/python -m pytest -q -n 2 -m "not experiment and not slow"

test-slow: $(VENV)/installed
	$(BIN)/python -m pytest -q -n 2 -m "experiment or slow"

docs: $(VENV)/installed
	$(BIN)/python -m sphinx -q -E -W --keep-going docs build/docs

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

matrix:
	$(MAKE) test VENV=.venv-oldest PYTHON=$(PYTHON311) ALSO=jax==0.10.2
	$(MAKE) test VENV=.venv-colab PYTHON=$(PYTHON313) ALSO="$(COLAB)"
	$(MAKE) --always-make test VENV=.venv-newest PYTHON=$(PYTHON313) ALSO="--upgrade jax"

benchmark: $(VENV)/installed
	$(BIN)/python -m experiments.benchmarks

# The tests' processes share the card, so none may reserve its memory.
gpu:
	$(MAKE) .venv-gpu/installed VENV=.venv-gpu ALSO="'jax[$(CUDA)]'"
	.venv-gpu/bin/python -m experiments.benchmarks gpu
	XLA_PYTHON_CLIENT_PREALLOCATE=false .venv-gpu/bin/python -m pytest -q -n 2

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e ".[dev]" $(ALSO)
	touch $@

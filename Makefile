PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PYTHON311 ?= python3.11
PYTHON313 ?= python3.13
COLAB = jax==0.11.1 numpy==2.1.3 pandas==2.2.3 xarray==2025.12.0 optax==0.2.8
# JAX 0.11 needs Python 3.12 or later.
NEWER_PYTHON = $(shell for p in python3.13 python3.12; do $$p -c '' 2>/dev/null && echo $$p && break; done)
CUDA13 = jax==0.11.2 jax-cuda13-plugin==0.11.2 jax-cuda13-pjrt==0.11.2 nvidia-cuda-nvcc
CUDA12 = jax==0.10.2 jax-cuda12-plugin==0.10.2 jax-cuda12-pjrt==0.10.2 nvidia-cuda-nvcc-cu12
COMPILER = $(if $(NEWER_PYTHON),$(CUDA13),$(CUDA12))

.PHONY: demo test test-slow docs lint matrix benchmark gpu gpu-rehearsal gpu-report test-gpu-compiler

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

# These two compile for a GPU, and need none.
gpu-report: .venv-compiler/installed
	JAX_PLATFORMS=cpu .venv-compiler/bin/python -m experiments.gpu.report $(ARGS)

test-gpu-compiler: .venv-compiler/installed
	JAX_PLATFORMS=cpu .venv-compiler/bin/python -m pytest -q -n 2 tests/gpu/test_compiled.py

# This one installs nothing: PYTHON must have the dependencies, pytest, and a JAX that sees a GPU.
gpu:
	$(PYTHON) -m experiments.gpu.job $(ARGS)

gpu-rehearsal: $(VENV)/installed
	$(BIN)/python -m experiments.gpu.job --rehearse --seconds 3600 $(ARGS)

.venv-compiler/installed: pyproject.toml
	$(or $(NEWER_PYTHON),$(PYTHON)) -m venv .venv-compiler
	.venv-compiler/bin/python -m pip install -q -e . pytest pytest-xdist $(COMPILER)
	touch $@

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e ".[dev]" $(ALSO)
	touch $@

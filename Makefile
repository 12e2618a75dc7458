PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-bounds test-services lint

demo: $(VENV)/.installed
	$(BIN)/sweepengine run examples/sensors.csv --store demo.zarr
	$(BIN)/sweepengine best demo.zarr
	$(BIN)/sweepengine outliers demo.zarr
	$(BIN)/sweepengine events demo.zarr

test: $(VENV)/.installed-dev
	$(BIN)/sweepengine compile
	$(BIN)/pytest -n 2

# The kernels' tests with every array index checked. That code has a cache of its own.
test-bounds: $(VENV)/.installed-dev
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR="$(CURDIR)/build/numba-boundscheck" \
		$(BIN)/pytest -n 2 tests/kernels tests/methods

test-services: $(VENV)/.installed-dev
	$(BIN)/pytest -m service

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ $(VENV)/.installed

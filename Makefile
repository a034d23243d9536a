# Each target makes the virtual environment that it needs. Only Python (3.11 or later) and make are required.
PYTHON ?= python3
# Where the test environment goes; another name keeps one for another Python.
DEV ?= .venv-dev
# Further packages, such as EXTRA='.[cuda]' for an NVIDIA GPU.
EXTRA ?=

.PHONY: sweep install test lint benchmark reproduce

sweep: install
	.venv/bin/lwr-jax sweep mountain-car --seeds 256

install: .venv/installed

test: $(DEV)/installed
	$(DEV)/bin/pytest -n 2 --dist worksteal $(TESTS)

lint: $(DEV)/installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy

benchmark: install
	.venv/bin/python -m benchmarks

reproduce: install
	.venv/bin/lwr-jax reproduce

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable . $(EXTRA)
	touch $@

$(DEV)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install --quiet --no-compile --editable '.[dev]' $(EXTRA)
	touch $@

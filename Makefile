# Each target makes the virtual environment that it needs. Only Python (3.11 or later) and make are required.
PYTHON ?= python3
# Where the test environment goes; another name keeps one for another Python.
DEV ?= .venv-dev
# What it gets: dev, or test to leave out the linters.
TOOLS ?= dev
# Further packages, such as EXTRA='.[cuda]' for an NVIDIA GPU.
EXTRA ?=
# The modules that the manual describes.
PUBLIC = lwr_jax $(addprefix lwr_jax.,agents agents.values compiling config envs kfm loops lwr lwr.cross lwr.rules \
	lwr.units plots.control reporting.control sklearn sweeps.statistics)

.PHONY: sweep install test lint api benchmark reproduce

sweep: install
	.venv/bin/lwr-jax sweep mountain-car --seeds 256

install: .venv/installed

test: $(DEV)/installed
	$(DEV)/bin/pytest -n 2 --dist worksteal $(TESTS)

lint: $(DEV)/installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy

# The API reference, from the docstrings. The star import loads the names that are otherwise loaded on first use.
api: $(DEV)/installed
	$(DEV)/bin/python -c 'from lwr_jax import *; from pdoc.__main__ import cli; cli()' \
		--docformat google --no-show-source --output-directory build/api $(PUBLIC)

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
	$(DEV)/bin/pip install --quiet --no-compile --editable '.[$(TOOLS)]' $(EXTRA)
	touch $@

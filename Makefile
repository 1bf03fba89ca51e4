PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# The tests take a process a core. PyTorch's threads would wait for each other's cores, which is many times slower.
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 \
	$(1)/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

.PHONY: demo install test test-oldest lint benchmark constraints

demo: install
	$(BIN)/uptdnet demo

install: $(VENV)/.product

# ARGS goes to pytest, or to the benchmarks: make test ARGS="-k cluster"
test: $(VENV)/.tools
	$(call PYTEST,$(VENV))

# The tests, on the oldest release that pyproject.toml allows of each library. Use Python 3.11: some lack later builds.
test-oldest: $(VENV)/oldest/.tools
	$(call PYTEST,$(VENV)/oldest)

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/.tools
	$(BIN)/python -m benchmarks $(ARGS)

# Pins the newest releases that fit, except for PyTorch, whose pin stays. Use Python 3.11: later ones accept its pins.
constraints: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --dry-run --ignore-installed --report $(VENV)/resolved.json \
		".[dev]" "$$(grep ^torch== constraints.txt)"
	$(BIN)/python -c 'import json, sys; \
		found = [each["metadata"] for each in json.load(sys.stdin.buffer)["install"] if not each["is_direct"]]; \
		pins = ["{name}=={version}".format(**each).lower().partition("+")[0] for each in found]; \
		print("# Written by `make constraints`.", *sorted(pins), sep="\n")' < $(VENV)/resolved.json > $(VENV)/pins
	mv $(VENV)/pins constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV). The first time, this takes about a minute."
	$(INSTALL) .
	@touch $@

$(VENV)/.tools: $(VENV)/.product
	$(INSTALL) ".[dev]"
	@touch $@

# PyTorch stays at its pin, which spares a second download of several gigabytes.
$(VENV)/oldest/.tools: pyproject.toml | $(BIN)/python
	$(PYTHON) -m venv --clear $(@D)
	sed -nE '/"(torch|hatchling)>/d; s/.*"([a-z0-9-]+)[][a-z]*>=([0-9.]+).*/\1==\2/p' pyproject.toml > $(@D)/pins
	grep ^torch== constraints.txt >> $(@D)/pins
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/pins --editable ".[dev]"
	@touch $@

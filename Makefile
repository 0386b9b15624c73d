PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Two workers, each of which takes whole files, so that a file's fixtures are made once.
# Their idle threads must sleep, or they take the cores from each other.
PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2 --dist loadfile

.PHONY: install demo test test-fast lint

install: $(VENV)/installed

demo: $(VENV)/installed
	$(BIN)/cryloop demo

test: $(VENV)/installed-dev
	$(PYTEST)

# With the hub off and its cache empty, a test that needs weights and does not say so fails here.
test-fast: $(VENV)/installed-dev
	HF_HUB_OFFLINE=1 HF_HUB_CACHE=$(VENV)/no-weights $(PYTEST) \
		-m "not (studio or browser or real_data or cluster or download or slow)"

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@ $(VENV)/installed

# Each target installs what it needs into .venv. ARGS goes to the tool:
#   make test ARGS="-k softmax"
#   make bench ARGS="softmax --engines lazyt torch"
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet

.PHONY: demo test lint bench

demo: $(VENV)/.has-lazyt
	$(BIN)/lazyt demo

test: $(VENV)/.has-dev
	$(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p lazyt
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-lazyt: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

# PyTorch goes in first, so that no other package's requirement can choose its build.
$(VENV)/.has-dev $(VENV)/.has-bench: $(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(INSTALL) torch==2.13.0
	$(INSTALL) --editable ".[$*]"
	@touch $@ $(VENV)/.has-lazyt

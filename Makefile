# Each target but gpu-check installs what it needs into .venv. ARGS goes to the tool:
#   make test ARGS="-k softmax"
#   LAZYT_TEST_SAMPLES=all LAZYT_TEST_GPU=all make test  # every case, where CI takes a seeded share
#   LAZYT_TEST_GUARDS=1 make test  # with guard pages and poison
#   make test VENV=.venv-3.13 PYTHON=python3.13
#   make accuracy ARGS="exp 'log*' --stride 1"
#   make emulation ARGS="--cpus armv8 nehalem"
#   make soak ARGS="--programs 2000 --seed 1"
#   make mutants ARGS="overlap"
#   make bench ARGS="softmax --engines lazyt torch"
#   make bench ARGS="--chart docs/performance.svg"
#   make conformance ARGS="softmax 'special.*' --verbose"
#   make gpu-check ARGS="--steps tests memcheck" REPORT=report.md
VENV := .venv
BIN := $(VENV)/bin
PYTHON ?= $(or $(wildcard $(BIN)/python),python3)
INSTALL := $(BIN)/python -m pip install --quiet --no-compile
# Modules are compiled when first imported, and many tests start a new interpreter.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest lint soak mutants accuracy emulation bench conformance gpu-check

demo: $(VENV)/.has-lazyt
	$(BIN)/lazyt demo

test: $(VENV)/.has-dev
	$(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p lazyt
	$(BIN)/lint-imports

# Each dependency outside the dev and bench extras, at the least version that pyproject.toml allows.
LOWER_BOUNDS := import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	groups = [each for name, each in project["optional-dependencies"].items() if name not in ("dev", "bench")]; \
	print(*[each.replace(">=", "==") for each in sum(groups, project["dependencies"])], sep="\n")

test-oldest:
	@mkdir -p build
	$(PYTHON) -c '$(LOWER_BOUNDS)' > build/oldest.txt
	$(MAKE) test VENV=.venv-oldest INSTALL=".venv-oldest/bin/python -m pip install --quiet --no-compile -c build/oldest.txt"

accuracy emulation: $(VENV)/.has-dev
	PYTHONPATH=tests/support $(BIN)/python -m $@ $(ARGS)

soak: $(VENV)/.has-dev
	PYTHONPATH=tests/support $(BIN)/python -m programs.soak $(ARGS)

mutants: $(VENV)/.has-dev
	PYTHONPATH=tests/support $(BIN)/python -m mutants $(ARGS)

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ARGS)

conformance: $(VENV)/.has-dev
	$(BIN)/python -m conformance $(ARGS)

# It installs nothing: it needs a PyTorch built for CUDA, and a machine with a GPU may have no network.
gpu-check:
	$(PYTHON) -m benchmarks.gpu_check $(if $(REPORT),--report "$(REPORT)") $(ARGS)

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

PYTHON ?= python3
BIN := .venv/bin
export MLFLOW_DISABLE_TELEMETRY := true
FLOORS ?= .venv/floors
BUILD := build
# NCCL is 337 MB that XGBoost needs only on several GPUs. The solvers ecos and osqp serve models of
# scikit-survival that no test uses, and have no wheels for the newest Python.
RESOLVE := $(BIN)/uv pip compile --quiet --all-extras --no-header --no-annotate pyproject.toml \
	--no-emit-package nvidia-nccl-cu12 --no-emit-package nvidia-nccl-cu13 \
	--no-emit-package ecos --no-emit-package osqp

.PHONY: quickstart docs test test-floors lint install lock

quickstart: install
	$(BIN)/python examples/quickstart.py

# The site goes to build/html. Building it runs every example and the code of every page.
docs: install
	rm -rf "$(BUILD)/source" "$(BUILD)/html"
	mkdir -p "$(BUILD)/source"
	cp -R CHANGELOG.md benchmarks docs docs/site/reference examples "$(BUILD)/source"
	cat README.md docs/site/contents.md > "$(BUILD)/source/index.md"
	env -u MLFLOW_TRACKING_URI RASE_TRACKING=true "$(BIN)/sphinx-build" --quiet --fail-on-warning \
		--conf-dir docs/site --doctree-dir "$(BUILD)/source/.doctrees" "$(BUILD)/source" "$(BUILD)/html"

test: install
	$(BIN)/pytest -n 2 --dist worksteal

# The tests with each dependency at the lowest version that pyproject.toml allows.
test-floors: $(FLOORS)/installed
	NUMBA_CACHE_DIR=$(abspath $(FLOORS))/kernels $(FLOORS)/bin/pytest $(or $(TESTS),-n 2 --dist worksteal)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml requirements-dev.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements-dev.lock uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --compile-bytecode -r requirements-dev.lock
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --no-build-isolation --editable .
	touch $@

$(FLOORS)/installed: pyproject.toml | .venv/installed
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(FLOORS)
	$(RESOLVE) --no-deps --resolution lowest-direct > $(FLOORS)/floors.txt
	$(RESOLVE) --group dev --constraint $(FLOORS)/floors.txt > $(FLOORS)/requirements.txt
	$(BIN)/uv pip sync --quiet --python $(FLOORS)/bin/python $(FLOORS)/requirements.txt
	$(BIN)/uv pip install --quiet --python $(FLOORS)/bin/python --no-deps --no-build-isolation --editable .
	touch $@

lock:
	$(RESOLVE) --universal --python-version 3.11 --group dev --output-file requirements-dev.lock

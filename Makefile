PYTHON ?= python3
NEWEST_PYTHON ?= python3.15
BIN := .venv/bin
NEWEST := .venv/newest
BUILD := build
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode
export MLFLOW_DISABLE_TELEMETRY := true
# These need scikit-survival or h5py, which have no builds for the newest Python.
ORACLE_TESTS := test_frames.py test_survival.py test_log_linear.py test_processors.py

.PHONY: quickstart docs test test-newest lint install lock

quickstart: .venv/product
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

# The tests on the newest Python, with the releases that a user's pip would choose today.
test-newest: .venv/product
	$(BIN)/uv venv --quiet --allow-existing --python $(NEWEST_PYTHON) $(NEWEST)
	$(INSTALL) --python $(NEWEST) --upgrade --group test --editable ".[dask]"
	$(NEWEST)/bin/pytest -n 2 --dist worksteal $(or $(TESTS),$(ORACLE_TESTS:%=--ignore-glob '*/%'))

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/tools

.venv/product: pyproject.toml requirements-dev.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements-dev.lock uv
	$(INSTALL) --python .venv --constraint requirements-dev.lock \
		--build-constraint requirements-dev.lock --editable .
	touch $@

.venv/tools: .venv/product
	$(INSTALL) --python .venv --no-deps --requirement requirements-dev.lock
	touch $@

lock:
	$(BIN)/uv pip compile --quiet --upgrade --universal --all-extras --group dev --no-header \
		--no-annotate --output-file requirements-dev.lock pyproject.toml

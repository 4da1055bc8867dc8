PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: test test-integration lint demo

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

test: $(READY)
	$(BIN)/pytest --quiet --numprocesses auto --ignore tests/integration

test-integration: $(READY)
	for script in scripts/install-*; do "$$script" || exit; done
	$(BIN)/pytest --quiet --numprocesses 2 tests/integration

lint: $(READY)
	$(BIN)/ruff check src tests
	$(BIN)/ruff format --check src tests
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(READY)
	@examples/demo/run.sh "$(CURDIR)/$(BIN)/planwave"

PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
LOWEST := .venv/lowest

.PHONY: test test-integration test-storm test-lowest bench lint demo

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Each `name>=version` of pyproject.toml is pinned to that version. The tools keep their usual pins.
$(LOWEST)/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -n '/^\[project\]/,$$s/.*"\([a-z][a-z0-9-]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml \
		| awk -F== '!pinned[tolower($$1)]++' - constraints.txt > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip install --quiet --constraint $(LOWEST)/constraints.txt \
		--editable '.[acp,api,temporal,test]'
	touch $@

test: $(READY)
	$(BIN)/pytest --quiet --numprocesses auto --dist worksteal --ignore tests/integration

test-integration: $(READY)
	for script in scripts/install-*; do "$$script" || exit; done
	$(BIN)/pytest --quiet --numprocesses 2 tests/integration

test-storm: $(READY)
	PLANWAVE_TEST_STORM=1 PLANWAVE_TEST_EXAMPLES=500 $(BIN)/pytest --quiet --numprocesses auto \
		--dist worksteal tests/simulation tests/e2e/test_crashes.py tests/plans

test-lowest: $(LOWEST)/.ready
	$(LOWEST)/bin/pytest --quiet --numprocesses auto --dist worksteal --ignore tests/integration

bench: $(READY)
	$(BIN)/python bench $(ONLY)

lint: $(READY)
	$(BIN)/ruff check src tests bench
	$(BIN)/ruff format --check src tests bench
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(READY)
	@examples/demo/run.sh "$(CURDIR)/$(BIN)/planwave"

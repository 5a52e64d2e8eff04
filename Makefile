# `make demo` and `make test` need nothing but Python 3.12 or later.
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.14; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test quick lint docs benchmark

demo: $(INSTALLED)
	$(BIN)/python examples/wells.py

test: $(INSTALLED)
	$(BIN)/pytest -q -n auto

quick: $(INSTALLED)
	$(BIN)/pytest -q -n auto -m "not slow" tests

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Every page is read afresh, so that no warning is forgotten. The examples' output is cached.
docs: $(INSTALLED)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . docs/_build/html
	@echo "Open docs/_build/html/index.html"

benchmark: $(INSTALLED)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks

$(INSTALLED): pyproject.toml
	@test -n "$(PYTHON)" || { echo "bayesbin needs Python 3.12 or later: make PYTHON=/path/to/python"; exit 1; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev]'
	touch $@

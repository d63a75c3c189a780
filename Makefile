# Needs Python 3.11-3.13, make and a C compiler. `make demo PYTHON=python3.12 PORT=8080` overrides these.
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null \
	&& echo $$name && break; done)
PORT ?= 8000
BIN := .venv/bin

.PHONY: demo test lint install constraints

demo: .venv/installed
	TRIALWEB_DATA_DIR="$${TRIALWEB_DATA_DIR:-trialweb-demo}" exec $(BIN)/trialweb demo --port $(PORT)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports

install: .venv/installed

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "trialweb needs Python 3.11, 3.12 or 3.13, and found none." >&2; exit 1; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/installed

# After changing dependencies. Needs uv.
constraints:
	uv export --all-extras --no-emit-project --no-hashes --no-annotate --no-header --quiet --output-file constraints.txt

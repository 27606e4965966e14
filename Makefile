PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test bench-tools

demo: .venv/installed
	$(BIN)/descant blend examples/digits_oof.csv --target target -o out/demo
	$(BIN)/descant predict out/demo examples/digits_new.csv -o out/demo/predictions.csv

test: .venv/dev-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

bench-tools: .venv/dev-tools
	$(PIP) --group bench

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --upgrade pip
	$(PIP) --editable .
	touch $@

.venv/dev-tools: .venv/installed
	$(PIP) --editable ".[dask,neural,serve]" --group dev
	touch $@

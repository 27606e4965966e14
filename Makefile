PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test bench-tools wheel-check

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

# The main job from a wheel and from a git URL, outside the checkout and with no extras.
wheel-check:
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; cd "$$work"; \
	$(PYTHON) -m venv builder; builder/bin/pip wheel --quiet --no-deps "$(CURDIR)"; \
	for source in descant-*.whl "git+file://$(CURDIR)"; do \
	  $(PYTHON) -m venv --clear user; user/bin/pip install --quiet "$$source"; \
	  user/bin/descant blend "$(CURDIR)/examples/digits_oof.csv" --target target -o blend; \
	  user/bin/descant predict blend "$(CURDIR)/examples/digits_new.csv" -o blend.csv; \
	  user/bin/descant fit "$(CURDIR)/examples/wine.csv" --target cultivar -o model; \
	  user/bin/descant predict model "$(CURDIR)/examples/wine.csv" -o model.csv; \
	done

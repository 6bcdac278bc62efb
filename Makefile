# Every target sets up what it needs. Python 3.11 or later is the only requirement.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo serve test lint bench image clean

demo: .venv/.installed
	$(BIN)/python examples/demo.py

serve: .venv/.installed
	$(BIN)/tilewright serve

# Tests start many processes, which must not each compile the source again.
test: .venv/.installed-test
	$(BIN)/python -m compileall -q service
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile --no-loadscope-reorder

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/make_stubs.py
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-bench
	$(BIN)/python -m benchmarks.libraries

# Needs root, buildah and debootstrap.
image:
	docker/try-image.sh

clean:
	rm -rf .venv .stubs

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@

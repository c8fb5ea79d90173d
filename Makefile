# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test lint kafka stack generate bench

demo: .venv/product.installed
	$(BIN)/redwatch demo

test: .venv/dev.installed
	$(BIN)/python -m pytest $(TESTS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/product.installed
	$(BIN)/python -m deploy.local.kafka

stack: .venv/dev.installed
	$(BIN)/python -m deploy.local.stack

generate: .venv/dev.installed
	$(BIN)/python -m deploy.generate

bench: .venv/bench.installed
	$(BIN)/python -m benchmarks.speed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	@touch $@ .venv/product.installed

# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
JOBS ?= auto
PARALLEL = --numprocesses $(JOBS) --dist loadgroup --no-loadscope-reorder --durations 15

.PHONY: demo test quick test-without-jit judge lint kafka stack generate bench

demo: .venv/product.installed
	$(BIN)/redwatch demo $(if $(STAY),--stay)

test: .venv/dev.installed
	$(BIN)/python -m pytest $(PARALLEL) $(TESTS)

quick: .venv/dev.installed
	$(BIN)/python -m pytest $(PARALLEL) -m "not server and not slow" $(TESTS)

# The kernels run as plain Python, which is too slow for all but the shortest streams.
test-without-jit: .venv/dev.installed
	NUMBA_DISABLE_JIT=1 $(BIN)/python -m pytest -m "without_jit and not slow" $(TESTS)

# The acceptance suites, where they lie beside the checkout. CI leaves out the first three, which are slow.
SUITES ?= scenarios fleet homes shifts density outliers harm payloads inputs exports
SEED ?= 7
judge: .venv/dev.installed
	printf '%s\n' $(SUITES) | xargs -n 1 -P 2 $(BIN)/python ../shared/judge --seed $(SEED)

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

bench: .venv/bench.installed .venv-peers/installed
	$(BIN)/python -m benchmarks.speed --peer-python $(CURDIR)/.venv-peers/bin/python

# Quix Streams needs other versions of the Kafka client than redwatch does.
.venv-peers/installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet quixstreams==3.28.1 river==0.27.0
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	@touch $@ .venv/product.installed

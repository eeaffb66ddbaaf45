# Each target installs what it needs into .venv. Python 3.11 or later, git and make are enough.
PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: demo test lint bench soak test-adapters lock oldest

demo: .venv/installed
	git saddler demo

test: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 .venv/bin/pytest -n auto --dist worksteal -q -rs

lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: .venv/installed-dev
	.venv/bin/python -m tests.benchmarks.gain
	.venv/bin/python -m tests.benchmarks.priors
	.venv/bin/python -m tests.benchmarks.promotion
	.venv/bin/python -m tests.benchmarks.arithmetic
	.venv/bin/python -m tests.benchmarks.acceptance --worlds 400
	.venv/bin/python -m tests.benchmarks.limits
	.venv/bin/python -m tests.benchmarks.speed
	.venv/bin/python -m tests.benchmarks.traces
	.venv/bin/python -m tests.benchmarks.warm

soak: .venv/installed-dev
	.venv/bin/python -m tests.benchmarks.soak

test-adapters: .venv/installed-dev
	tests/adapters/environments.sh .benchmarks
	PYTEST_BENCHMARKS=.benchmarks .venv/bin/pytest -q -m adapters tests/adapters

lock: .venv/installed-dev
	.venv/bin/uv pip compile -q pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock

# Puts the lower bounds of the core dependencies in .venv. Delete .venv to go back.
oldest: .venv/installed-dev
	.venv/bin/uv pip install -q -p .venv --resolution lowest-direct -r pyproject.toml --upgrade

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | .venv/bin/python
	.venv/bin/python -m pip install -q -c requirements.lock -e .
	touch $@

# uv installs the large development set several times faster than pip.
.venv/installed-dev: pyproject.toml requirements.lock | .venv/bin/python
	.venv/bin/python -m pip install -q -c requirements.lock uv
	.venv/bin/uv pip install -q -p .venv -c requirements.lock -e '.[dev]'
	touch $@

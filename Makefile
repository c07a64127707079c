PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-browsers test-slow lint gpu kuberay

demo: .venv/installed
	$(BIN)/actionseg demo

test: .venv/installed
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder -m 'not slow and not browsers'

test-browsers: .venv/installed
	$(BIN)/python -m pytest -n 2 -m browsers
test-slow: .venv/installed
	$(BIN)/python -m pytest -n 2 --dist loadfile -m slow

gpu: .venv/installed
	$(BIN)/python -m benchmarks.gpu

kuberay: .venv/installed
	$(BIN)/python -m tests.kuberay $(CRD)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e '.[dev]'
	touch $@

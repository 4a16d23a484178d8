VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-slow lint

demo: $(VENV)/ready
	$(BIN)/lambeth infer programs/regression.clj

test: $(VENV)/ready
	$(BIN)/pytest -n auto

test-slow: $(VENV)/ready
	$(BIN)/pytest -n auto -m slow

# mypy names a package after its folder, so it reads the checkout through a link called lambeth.
lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p $(VENV)/typed && ln -sfn $(CURDIR) $(VENV)/typed/lambeth
	cd $(VENV)/typed && ../bin/mypy --strict --config-file lambeth/pyproject.toml \
		lambeth/__init__.py lambeth/inference.py lambeth/stdlib lambeth/interpreter lambeth/repl

$(VENV)/ready: pyproject.toml
	python3 -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

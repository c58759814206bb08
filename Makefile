PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint images bench soak

demo: .venv/.installed
	@$(BIN)/sqlsandbox demo

test: .venv/.developing
	@tests/get_engines.sh .venv/engines.env
	. ./.venv/engines.env && $(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not slow'

test-slow: .venv/.developing
	@tests/get_engines.sh .venv/engines.env
	. ./.venv/engines.env && $(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

images:
	compose/images/build.sh

bench: .venv/.developing
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	@tests/get_engines.sh .venv/engines.env
	. ./.venv/engines.env && $(BIN)/python -m bench $(ARGS)

soak: .venv/.developing
	@tests/get_engines.sh .venv/engines.env
	. ./.venv/engines.env && $(BIN)/python -m bench.soak $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.developing: pyproject.toml clients/pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]' \
		--editable './clients[inspect,mcp,openai]'
	@touch $@ .venv/.installed

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo engines test test-slow lint images bench soak

demo: .venv/.installed
	@$(BIN)/sqlsandbox demo

# Each test has a home of its own, so .venv/engines.env says where the engines are.
# Outside CI a failed install leaves the machine's own engine, or else skips its tests.
engines: .venv/.developing
	@test -n "$$SQLSANDBOX_POSTGRESQL_BIN" || $(BIN)/sqlsandbox engines install postgresql || test -z "$$CI"
	@test -n "$$SQLSANDBOX_MYSQL_BIN" || $(BIN)/sqlsandbox engines install mysql || test -z "$$CI"
	@printf "export SQLSANDBOX_%s_BIN='%s'\n" \
		POSTGRESQL "$$($(BIN)/sqlsandbox engines path postgresql)" \
		MYSQL "$$($(BIN)/sqlsandbox engines path mysql)" >.venv/engines.env

test: engines
	. ./.venv/engines.env && $(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not slow'

test-slow: engines
	. ./.venv/engines.env && $(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

images:
	compose/images/build.sh

bench: engines
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	. ./.venv/engines.env && $(BIN)/python -m bench $(ARGS)

soak: engines
	. ./.venv/engines.env && $(BIN)/python -m bench.soak $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@$(BIN)/python -m compileall -q sandbox dialects
	@touch $@

.venv/.developing: pyproject.toml clients/pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]' \
		--editable './clients[inspect,mcp,openai]'
	@$(BIN)/python -m compileall -q sandbox dialects clients
	@touch $@ .venv/.installed

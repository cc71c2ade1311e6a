# make run [DIR=../other] [LOCAL=0]   install into .venv and open codemate
# make test                           lint, type-check and test
# make test-live                      talk to the model in CODEMATE_MODEL
# make reference                      rewrite docs/reference.md from the program

PYTHON ?= python3
DIR ?= .
LOCAL ?= 1

BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt -e
INPUTS := pyproject.toml constraints.txt

# The test install skips compiling, to save time; Python then caches what is imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint test-live reference

run: .venv/.$(if $(filter 0,$(LOCAL)),core,local)
	@$(BIN)/codemate -C "$(DIR)" $(ARGS)

test: lint .venv/mcp-time/.installed
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-live: .venv/.dev
	$(BIN)/python -m pytest -m live

reference: .venv/.dev
	$(BIN)/python -m tests.support.reference

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	"codemate needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.core: $(INPUTS) | .venv/pyvenv.cfg
	$(INSTALL) .
	@touch $@

.venv/.local: $(INPUTS) | .venv/pyvenv.cfg
	$(INSTALL) ".[local]"
	@touch .venv/.core $@

.venv/.dev: $(INPUTS) | .venv/pyvenv.cfg
	$(INSTALL) ".[local,dev]" --no-compile
	@touch .venv/.core .venv/.local $@

# The tests call an MCP server that someone else wrote. It gets an environment of its own.
.venv/mcp-time/.installed: | .venv/pyvenv.cfg
	$(PYTHON) -m venv .venv/mcp-time
	$(BIN:.venv/%=.venv/mcp-time/%)/python -m pip install -q --disable-pip-version-check --no-compile \
		mcp-server-time==2026.10.19
	@touch $@

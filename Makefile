PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

SUITES := test-conformance test-browser test-slow test-faults test-deploy test-engines

.PHONY: demo test lint tools bench fuzz mutation test-hostile dashboards $(SUITES)

demo: $(INSTALLED)
	@$(BIN)/auditor demo

test: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict auditor
	$(BIN)/lint-imports --no-cache

$(SUITES): test-%: $(INSTALLED)
	$(BIN)/pytest -m $*

test-hostile: $(INSTALLED)
	HISTORIES=100000 $(BIN)/pytest tests/judge/test_properties.py -k hostile

mutation: $(INSTALLED)
	$(BIN)/python -m tests.mutation

# The programs that test-deploy needs and Debian lacks.
tools: .cache/tools
.cache/tools:
	micromamba create --yes --quiet --prefix "$(CURDIR)/$@" --channel conda-forge \
		kubernetes-helm kustomize kubernetes-server etcd docker-compose

dashboards: $(INSTALLED)
	$(BIN)/python -m dashboards

fuzz: $(INSTALLED)
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m tests.fuzz

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@

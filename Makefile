# Each command builds the virtual environment that it needs. Only Python 3.11+ has to be there.
PYTHON ?= python3
# The matrix names its Pythons. uv looks for them on the PATH, and downloads one that is missing.
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.14
AIRFLOW_VERSIONS := 3.0.6 3.1.8 3.2.2 3.3.2
OLDEST_AIRFLOW := $(firstword $(AIRFLOW_VERSIONS))

UV := .venv-uv/bin/uv
FOR_TESTS := --editable '.[exchanges,plots]' --group test
FOR_CLUSTER := 'apache-airflow[celery,postgres,redis]' psycopg2-binary
MATRIX := $(AIRFLOW_VERSIONS:%=test-airflow-%) test-newest-python test-lowest-bounds

.PHONY: help demo demo-ui lint test test-matrix test-cluster test-install bench $(MATRIX)
.NOTPARALLEL:

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-20s %s\n", $$1, $$2}' Makefile

demo: .venv-demo/.installed ## Run the examples on a real Airflow, with local stand-ins for S3 and Slack
	@PYTHONPATH=dags_examples exec .venv-demo/bin/python -m demo

demo-ui: .venv-demo/.installed ## The same, then keep Airflow's UI up until Ctrl-C
	@PYTHONPATH=dags_examples exec .venv-demo/bin/python -m demo --keep-ui

lint: .venv/.installed ## Check style, types and the direction of imports
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict
	.venv/bin/lint-imports

test: lint ## Lint, then run every test; ARGS goes to pytest, as in ARGS='-m "not e2e"'
	.venv/bin/pytest $(ARGS)

test-matrix: $(MATRIX) ## Run every test on each supported Airflow, the newest Python and the lowest bounds

$(MATRIX): test-%: .venv-%/.installed
	.venv-$*/bin/pytest $(ARGS)

test-cluster: .venv-cluster/.installed ## Run the demo on Celery; needs PostgreSQL's and Redis's servers installed
	@PYTHONPATH=dags_examples exec .venv-cluster/bin/python -m demo --cluster

test-install: | $(UV) ## Run the demo from a built wheel and from a git URL, outside the checkout
	PYTHON=$(PYTHON) .ci/test-install

bench: .venv-bench/.installed ## Measure speed and memory beside the baselines
	PYTHONPATH=dags_examples .venv-bench/bin/python -m tests.benchmarks $(ARGS)

# $(call install,FOLDER,PYTHON,REQUIREMENTS). Airflow starts three times faster from compiled bytecode.
define install
test -x $(1)/bin/python || $(UV) venv --quiet --python $(2) $(1)
$(UV) pip install --quiet --python $(1)/bin/python --compile-bytecode $(3)
@touch $(1)/.installed
endef

$(UV):
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/python -m pip install --quiet 'uv>=0.8'

.venv/.installed: pyproject.toml | $(UV)
	$(call install,$(@D),$(PYTHON),$(FOR_TESTS) --group lint)

.venv-demo/.installed: pyproject.toml | $(UV)
	$(call install,$(@D),$(PYTHON),--editable '.[exchanges]' --group demo)

.venv-cluster/.installed: pyproject.toml | $(UV)
	$(call install,$(@D),$(PYTHON),--editable '.[exchanges]' --group demo $(FOR_CLUSTER))

.venv-bench/.installed: pyproject.toml | $(UV)
	$(call install,$(@D),$(PYTHON),$(FOR_TESTS) airflow-timetables-calendar==0.6.0)

.venv-airflow-%/.installed: .ci/constraints/airflow-%.txt pyproject.toml | $(UV)
	$(call install,$(@D),$(OLDEST_PYTHON),$(FOR_TESTS) --constraint $<)

.venv-newest-python/.installed: pyproject.toml | $(UV)
	$(call install,$(@D),$(NEWEST_PYTHON),$(FOR_TESTS))

.venv-lowest-bounds/.installed: .ci/constraints/airflow-$(OLDEST_AIRFLOW).txt pyproject.toml | $(UV)
	$(call install,$(@D),$(OLDEST_PYTHON),$(FOR_TESTS) --constraint $< --resolution lowest-direct --upgrade)

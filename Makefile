# Each command builds the virtual environment that it needs. Only Python 3.11+ has to be there.
PYTHON ?= python3
# The matrix names its Pythons. uv looks for them on the PATH, and downloads one that is missing.
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.14
# Airflow's official constraints in .ci/constraints are for this one.
CONSTRAINED_PYTHON ?= 3.12
AIRFLOW_VERSIONS := 3.0.6 3.1.8 3.2.1 3.3.1
OLDEST_AIRFLOW := $(firstword $(AIRFLOW_VERSIONS))
AIRFLOW ?= $(OLDEST_AIRFLOW)

# Tests start many interpreters, and Airflow starts three times faster from cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

UV := .venv-uv/bin/uv
FOR_TESTS := --editable '.[azure,excel,exchanges,gcs,plots,sftp]' --group test
FOR_CLUSTER := 'apache-airflow[celery,postgres,redis]' psycopg2-binary
EACH_AIRFLOW := $(AIRFLOW_VERSIONS:%=test-airflow-%) test-airflow-3.4
MATRIX := $(EACH_AIRFLOW) test-newest-python test-lowest-bounds
CONSTRAINED_DEMOS := $(AIRFLOW_VERSIONS:%=demo-airflow-%)

.PHONY: help demo demo-ui lint test test-quick test-matrix test-cluster test-constraints test-install
.PHONY: test-adapters test-year-ahead test-upgrade bench simulate $(MATRIX) $(CONSTRAINED_DEMOS)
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

test: lint ## Lint, then run every test; ARGS goes to pytest, as in ARGS='-k timetable'
	.ci/pytest .venv $(ARGS)

test-quick: .venv/.installed ## Run the tests that start no server and take under a second each
	.venv/bin/pytest --numprocesses auto --dist worksteal -m 'not e2e and not slow' $(ARGS)

test-adapters: .venv-airflow-$(AIRFLOW)/.installed ## Run the tests that depend on Airflow on one, as in AIRFLOW=3.2.1
	.venv-airflow-$(AIRFLOW)/bin/pytest --numprocesses auto --dist worksteal -m 'adapter and not e2e' $(ARGS)

test-matrix: $(MATRIX) ## Test the adapters on each Airflow, and everything on the newest Python and the lowest bounds

$(EACH_AIRFLOW): export ONLY = adapter
$(MATRIX): test-%: .venv-%/.installed
	.ci/pytest .venv-$* $(ARGS)

$(CONSTRAINED_DEMOS): demo-%: .venv-%/.installed
	@PYTHONPATH=dags_examples exec .venv-$*/bin/python -m demo

test-year-ahead: .venv/.installed ## Run every test, and then the demo, with the clock a year ahead
	.ci/year-ahead .ci/pytest .venv $(ARGS)
	PYTHONPATH=dags_examples .ci/year-ahead .venv/bin/python -m demo

test-constraints: | $(UV) ## Check that the package installs under Airflow's constraints, and changes no other package
	$(PYTHON) .ci/test_constraints.py $(UV)

test-upgrade: .venv-upgrade/.installed ## Upgrade a running Airflow from each release to the working tree
	UV=$(UV) .venv-upgrade/bin/pytest tests/upgrade $(ARGS)

test-cluster: .venv-cluster/.installed ## Run the demo on Celery; needs PostgreSQL's and Redis's servers installed
	@PYTHONPATH=dags_examples exec .venv-cluster/bin/python -m demo --cluster

test-install: | $(UV) ## Run the demo from a built wheel and from a git URL, outside the checkout
	PYTHON=$(PYTHON) .ci/test-install

bench: .venv-bench/.installed ## Measure speed and memory beside the baselines
	PYTHONPATH=dags_examples .venv-bench/bin/python -m tests.benchmarks $(ARGS)

simulate: .venv/.installed ## Run seeded histories of outages and faults; ARGS is how many, and the first seed
	.venv/bin/python -m tests.simulation $(ARGS)

# $(call install,FOLDER,PYTHON,REQUIREMENTS).
define install
test -x $(1)/bin/python || $(UV) venv --quiet --python $(2) $(1)
$(UV) pip install --quiet --python $(1)/bin/python $(3)
@touch $(1)/.installed
endef

$(UV):
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/python -m pip install --quiet 'uv>=0.8'

.venv/.installed: pyproject.toml | $(UV)
	$(call install,$(@D),$(PYTHON),$(FOR_TESTS) --group duckdb --group lint)

.venv-demo/.installed: pyproject.toml | $(UV)
	$(call install,$(@D),$(PYTHON),--editable '.[exchanges]' --group demo)

.venv-cluster/.installed: pyproject.toml | $(UV)
	$(call install,$(@D),$(PYTHON),--editable '.[exchanges]' --group demo $(FOR_CLUSTER))

.venv-upgrade/.installed: pyproject.toml | $(UV)
	$(call install,$(@D),$(PYTHON),'.[exchanges]' --group demo hypothesis pytest)

.venv-bench/.installed: pyproject.toml | $(UV)
	$(call install,$(@D),$(PYTHON),$(FOR_TESTS) airflow-timetables-calendar==0.6.0)

.venv-airflow-%/.installed: .ci/constraints/airflow-%.txt pyproject.toml | $(UV)
	$(call install,$(@D),$(CONSTRAINED_PYTHON),$(FOR_TESTS) apache-airflow==$* --constraint $<)

.venv-airflow-3.4/.installed: .ci/airflow-3.4-overrides.txt pyproject.toml | $(UV)
	$(call install,$(@D),$(CONSTRAINED_PYTHON),$(FOR_TESTS) --override $<)

.venv-newest-python/.installed: pyproject.toml | $(UV)
	$(call install,$(@D),$(NEWEST_PYTHON),$(FOR_TESTS))

.venv-lowest-bounds/.installed: .ci/constraints/airflow-$(OLDEST_AIRFLOW).txt pyproject.toml | $(UV)
	$(call install,$(@D),$(OLDEST_PYTHON),$(FOR_TESTS) --constraint $< --resolution lowest-direct --upgrade)

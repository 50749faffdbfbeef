"""One real Airflow for this whole folder.

A test here spends its time waiting for Airflow, so all of them start at once, each in a thread, and pytest then
collects their results in turn. So a test takes only ``stage`` and its parameters, and uses DAGs, buckets and Slack
channels of its own. Airflow's logs are kept in build/airflow-logs.

A test module says what it needs from that Airflow, in any of these names:

- ``DAG_FILES``: names of files in ``dags/``. The examples are always loaded.
- ``DATES``: for each DAG, the first and last logical date that the scheduler may use.
- ``ENV``: environment variables for every component.
- ``stand_ins``: a context manager that starts the module's own servers, and yields more environment variables.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from demo.stage import open_stage

RESULT = pytest.StashKey[Future]()
DAGS = Path(__file__).with_name("dags")
ENV = {
    # Two sensors in poke mode each hold a slot while they wait.
    "AIRFLOW__CORE__PARALLELISM": "5",
    # Airflow 3.0 queues past its parallelism. At about 45 tasks the executor's pipe is full, and the scheduler blocks
    # on it while it holds SQLite's write lock, which the running tasks need in order to end.
    "AIRFLOW__CORE__DEFAULT_POOL_TASK_SLOT_COUNT": "20",
}


@pytest.fixture(scope="package")
def stage(request):
    tests = [item for item in request.session.items if item.get_closest_marker("e2e") and "stage" in item.fixturenames]
    with ThreadPoolExecutor(len(tests)) as pool, ExitStack() as servers:
        dag_files, dates = [], {}
        env = dict(ENV)
        for module in dict.fromkeys(test.module for test in tests):
            dag_files += [DAGS / name for name in getattr(module, "DAG_FILES", ())]
            dates |= getattr(module, "DATES", {})
            env |= getattr(module, "ENV", {})
            if hasattr(module, "stand_ins"):
                env |= servers.enter_context(module.stand_ins())
        with open_stage(more_dags=dag_files, more_dates=dates, more_env=env) as stage:
            for test in tests:
                parameters = test.callspec.params if hasattr(test, "callspec") else {}
                test.stash[RESULT] = pool.submit(test.obj, stage=stage, **parameters)
            yield stage


def pytest_pyfunc_call(pyfuncitem):
    if RESULT in pyfuncitem.stash:
        pyfuncitem.stash[RESULT].result()
        return True
    return None

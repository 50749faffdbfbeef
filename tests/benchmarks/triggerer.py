"""500 deferred gates on a real Airflow with one triggerer. Most of its time goes on starting the tasks."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from demo.airflow_stack import AirflowStack
from demo.stage import LOGS
from tests.benchmarks.listing_server import serving
from tests.benchmarks.measure import Row
from tests.partitions.support import FakeS3

GATES = 500
ROUNDS = 3
HOUR = timedelta(hours=1)


def many_deferred_gates():
    end = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    bucket = FakeS3(f"events/{end - n * HOUR:%Y-%m-%d/%H}/part-0" for n in range(2, 25))
    dag = Path(__file__).with_name("dags") / "many_gates.py"
    with (
        serving(bucket) as connection,
        AirflowStack(
            [dag], connections={"aws_default": connection}, env={"GATES": str(GATES)}, keep_logs_in=LOGS
        ) as airflow,
    ):
        api = airflow.api

        def deferred():
            time.sleep(5)
            query = {"state": "deferred", "limit": 1}
            return api.request("GET", "dags/many_gates/dagRuns/~/taskInstances", params=query)["total_entries"]

        def stalls_after_more_looks():
            goal = len(bucket.requests) + ROUNDS * GATES
            api.wait_for(f"{ROUNDS} looks by each gate", lambda: len(bucket.requests) >= goal)
            return airflow.log("triggerer").count("async thread was blocked")

        api.unpause("many_gates")
        api.trigger("many_gates", conf={"start": (end - 24 * HOUR).isoformat(), "end": end.isoformat()})
        for count in range(100, GATES + 1, 100):
            api.wait_for(f"{count} deferred gates", lambda count=count: deferred() >= count)
        waiting = stalls_after_more_looks()
        yield Row(f"blocked-loop warnings, {GATES} deferred gates", waiting, 0, "", 0)
        airflow.crash_triggerer()
        yield Row("the same, when a new triggerer takes them all over", stalls_after_more_looks() - waiting, 0, "", 0)


BENCHMARKS = [many_deferred_gates]

"""A healthy run of the monitor. S3 is a server on loopback, and each question to Airflow is given 20 ms."""

import os
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import time_machine
from airflow.sdk.execution_time import task_runner

from airflow_business_calendar.airflow_internals.supervisor import in_own_process
from airflow_business_calendar.tools.loading import read_dag_files
from demo.s3_server import S3Server
from demo.slack_server import SlackServer
from tests.benchmarks.measure import Row, best_seconds
from tests.monitor.support import Deployment
from tests.notifications.support import Supervisor

TODAY, HOUR = datetime(2026, 3, 10, tzinfo=UTC), timedelta(hours=1)
DAG_CODE = """
with DAG("dag_{number}", schedule=CalendarTimetable("{calendar}", hour=2, timezone="UTC")):
    BaseOperator(task_id="load")
    if {has_gate}:
        feed = Feed("feed_{number}", "s3://feed-{number}/%Y%m%d%H.gz", buffer="30m")
        PartitionCompletenessSensor(task_id="gate", feed=feed, notifier=slack("#data"))
"""


def _in_20_ms(answer):
    return lambda *arguments, **keywords: (time.sleep(0.02), answer(*arguments, **keywords))[1]


def healthy_run(dags=200, feeds=60):
    with tempfile.TemporaryDirectory() as folder, S3Server() as s3, SlackServer() as slack:
        site, supervisor = Deployment(Path(folder)), Supervisor()
        for number in range(dags):
            calendar = "ALL" if number < feeds else ["FED", "DE-BY", "GBLO"][number % 3]
            site.write(f"dag_{number}", DAG_CODE.format(number=number, calendar=calendar, has_gate=number < feeds))
            for days_ago in range(30):
                site.add_run(f"dag_{number}", TODAY + (2 - 24 * days_ago) * HOUR)
        for number in range(feeds):
            s3.create_bucket(f"feed-{number}")
            for hour in (TODAY + n * HOUR for n in range(-24, 12)):
                s3.put(f"feed-{number}", f"{hour:%Y%m%d%H}.gz", last_modified=hour + HOUR)
        for name in ("get_dr_count", "get_task_states", "xcom_pull"):
            setattr(site, name, _in_20_ms(getattr(site, name)))
        supervisor.send = _in_20_ms(supervisor.send)
        hours = iter(range(6, 12))

        def run():
            """An hour after the last, so that each feed has something due."""
            with time_machine.travel(TODAY + next(hours) * HOUR):
                site.monitor(notifier=[])
            assert [feed.ledger.state for feed in site.memory.watched] == ["on time"] * feeds

        def import_only():
            files = read_dag_files([site.bundle_instance.path])
            list(in_own_process(lambda: (file.error for file in files), lambda _: 60))

        connections = {"AIRFLOW_CONN_AWS_DEFAULT": s3.connection, "AIRFLOW_CONN_SLACK": slack.bot_connection}
        with (
            patch.dict(os.environ, connections),
            patch.object(task_runner, "SUPERVISOR_COMMS", supervisor, create=True),
        ):
            whole, importing = best_seconds(run, import_only, rounds=2, clock=time.perf_counter)
        assert slack.messages == []
    work = f"a healthy run of the monitor over {dags} DAGs and {feeds} feeds, beyond importing"
    yield Row(work, whole - importing, 30, "s", 1, f"the baseline is the budget; importing takes {importing:.0f} s")


BENCHMARKS = [healthy_run]

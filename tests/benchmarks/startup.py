"""What a new process pays: the first call, a DAG file and the command line."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from tests.benchmarks.measure import Row, best_seconds, median_cold_seconds

AIRFLOW_LOADED = """
import pendulum
from airflow.plugins_manager import AirflowPlugin
from airflow.sdk import DAG, BaseSensorOperator
from airflow.timetables.base import TimeRestriction
DAG("warm")
"""

FIRST_CALL = """
from {package} import CalendarTimetable
CalendarTimetable({calendar!r}).next_dagrun_info(
    last_automated_data_interval=None, restriction=TimeRestriction(pendulum.datetime(2026, 3, 1), None, True)
)
"""

OUR_DAG = """
import airflow_business_calendar.plugin
from airflow_business_calendar import (
    CalendarTimetable, MissingHoursSlackNotifier, PartitionCompletenessSensor, WorkingDaySensor
)
with DAG("etl", schedule=CalendarTimetable("US", hour=3)) as dag:
    WorkingDaySensor(task_id="day") >> PartitionCompletenessSensor(
        task_id="gate",
        key_pattern="s3://exports/1_%Y-%m-%d_%-H#*",
        notifier=MissingHoursSlackNotifier(slack_conn_id="slack", channel="#data"),
    )
dag.validate()
"""

STOCK_DAG = """
from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
from airflow.providers.slack.notifications.slack import SlackNotifier
with DAG("etl", schedule="0 3 * * 1-5") as dag:
    S3KeySensor(
        task_id="gate",
        bucket_key=["s3://exports/1_{{ ds }}_%d#*" % hour for hour in range(24)],
        wildcard_match=True,
        on_failure_callback=SlackNotifier(slack_conn_id="slack", channel="#data", text="missing"),
    )
dag.validate()
"""


def first_call():
    for kind, calendar, reach in (("a country", "JP", 0.5), ("an exchange", "exchange:XTKS", 1)):
        jobs = (
            FIRST_CALL.format(package=package, calendar=calendar)
            for package in ("airflow_business_calendar", "airflow_timetables_calendar")
        )
        mine, other = median_cold_seconds(AIRFLOW_LOADED, *jobs)
        yield Row(f"first call in a process: {kind}", mine * 1e3, other * 1e3, "ms", reach, "the baseline is the peer")


def parsing():
    mine, stock = median_cold_seconds(AIRFLOW_LOADED, OUR_DAG, STOCK_DAG)
    yield Row("import the plugin and parse a DAG", mine * 1e3, stock * 1e3, "ms", 1)


def command_line():
    def command(name, *arguments):
        return partial(
            subprocess.run, [Path(sys.executable).with_name(name), *arguments], capture_output=True, check=True
        )

    airflow, *ours = best_seconds(
        command("airflow", "version"),
        command("business-calendar", "--help"),
        command("business-calendar", "preview", "--calendar", "JP", "--rule", "last_business_day_of_month"),
        rounds=5,
        clock=time.perf_counter,
    )
    for name, seconds in zip(("--help", "preview"), ours, strict=True):
        yield Row(f"business-calendar {name}", seconds * 1e3, airflow * 1e3, "ms", 1 / 3, "against airflow version")


BENCHMARKS = [first_call, parsing, command_line]

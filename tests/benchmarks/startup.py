"""What a new process pays: DAG files and the command line."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from airflow_business_calendar.calendars.settings import CACHE_FOLDER_VARIABLE
from tests.benchmarks.measure import Row, best_seconds, in_new_process, median_cold_seconds

AIRFLOW_LOADED = """
import pendulum
from airflow.plugins_manager import AirflowPlugin
from airflow.sdk import DAG, BaseSensorOperator
from airflow.timetables.base import TimeRestriction
DAG("warm")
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


# As Airflow's DAG processor does, one interpreter loads Airflow and forks for each job.
IN_FORKS = """
import gc, json, os, sys, time, traceback
gc.freeze()
seconds = []
for job in {jobs!r}:
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            start = time.process_time()
            exec(job)
            os.write(writer, str(time.process_time() - start).encode())
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(writer)
    seconds.append(float(os.read(reader, 100)))
    os.wait()
print(json.dumps(seconds))
"""

# To serialize a timetable from a plugin, Airflow loads all plugins. Other packages' plugins are not our cost.
SERIALIZER_LOADED = """
from importlib.metadata import entry_points
for plugin in entry_points(group="airflow.plugins"):
    if not plugin.module.startswith("airflow_business_calendar"):
        plugin.load()
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.serialization import serialized_objects
serializer = getattr(serialized_objects, "DagSerialization", None) or serialized_objects.SerializedDAG
"""

MANY_DAGS = """
{imports}
calendars = {calendars!r}
for n in range(300):
    calendar, hour = calendars[n % 10], n % 24
    with DAG(f"dag_{{n}}", schedule={schedule}, start_date=pendulum.datetime(2026, 1, 1)) as dag:
        EmptyOperator(task_id="work")
    dag.validate()
    serializer.to_dict(dag)
"""

COUNTRIES = ["US", "JP", "DE", "FR", "GB", "IT", "ES", "BR", "NL", "SE"]
EXCHANGES = [
    f"exchange:{name}" for name in ["NYSE", "XTKS", "XLON", "XETR", "XPAR", "XHKG", "XASX", "XTSE", "XSWX", "XAMS"]
]
WITHOUT_PANDAS = "\nimport sys; assert 'pandas' not in sys.modules"


def with_cache(folder, job):
    return f"import os; os.environ[{CACHE_FOLDER_VARIABLE!r}] = {folder!r}\n{job}"


def times_by_cache(setup, job, baseline, *, check_when_warm="", rounds):
    """CPU times in ms: with a cache that an earlier process filled, an empty one, none, and of `baseline`.

    Each is the best of `rounds`. They take turns, so that a busy spell of the machine falls on all of them.
    """
    with TemporaryDirectory() as scratch:
        jobs = []
        for number in range(rounds):
            cached = with_cache(f"{scratch}/{number}", job)
            jobs += [cached, cached + check_when_warm, with_cache("off", job), baseline]
        seconds = in_new_process(setup + IN_FORKS.format(jobs=jobs))
    cold, warm, uncached, stock = (min(seconds[turn::4]) * 1e3 for turn in range(4))
    return warm, cold, uncached, stock


def cold_note(cold, uncached, baseline):
    return f"with an empty cache: {cold / baseline:.2f}x; with none: {uncached / baseline:.2f}x"


def many_dags():
    cron = MANY_DAGS.format(imports="", calendars=COUNTRIES, schedule='f"0 {hour} * * 1-5"')
    for kind, calendars in (("countries", COUNTRIES), ("exchanges", EXCHANGES)):
        ours = MANY_DAGS.format(
            imports="from airflow_business_calendar import CalendarTimetable",
            calendars=calendars,
            schedule="CalendarTimetable(calendar, hour=hour)",
        )
        warm, cold, uncached, stock = times_by_cache(
            AIRFLOW_LOADED + SERIALIZER_LOADED, ours, cron, check_when_warm=WITHOUT_PANDAS, rounds=5
        )
        yield Row(
            f"parse and serialize 300 DAGs on 10 {kind}", warm, stock, "ms", 1.3, cold_note(cold, uncached, stock)
        )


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


BENCHMARKS = [many_dags, parsing, command_line]

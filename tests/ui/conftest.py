import json
from datetime import timedelta

import pytest

from airflow_business_calendar import PartitionCheckError
from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS
from tests.ui.server import HOUR, NOW, Server, hourly_report, stored

MARKUP = "<img src=x onerror=alert(1)>"
DAGS = """
import pendulum
from airflow.sdk import DAG, Asset
from airflow.timetables.assets import AssetOrTimeSchedule

from airflow_business_calendar import *

def dag(dag_id, schedule, gate=True):
    with DAG(dag_id, schedule=schedule, start_date=pendulum.datetime(2026, 1, 1)):
        if gate:
            PartitionCompletenessSensor(task_id="wait", key_pattern="s3://exports/%Y/%m/%d/%H/")

dag("tokyo", CalendarTimetable("JP", hour=25))
dag("payroll", CalendarTimetable("FED", rules=[simple_rule(day=15, shift="next")]), gate=False)
dag("wrapped", AssetOrTimeSchedule(timetable=CalendarTimetable("JP", hour=25), assets=Asset("a")), gate=False)
dag("plain", "0 3 * * *", gate=False)
for name in ["orders", "orders_audit", "rates", "vendor", "archive", *(f"spare_{n}" for n in range(20))]:
    dag(name, "0 3 * * *")
"""


def reports():
    for days_ago in range(1, 21):
        yield stored("tokyo", "success", hourly_report("sales", days_ago))
        if days_ago != 2:
            yield stored("orders", "success", hourly_report("orders", days_ago))
    yield stored("orders", "failed", hourly_report("orders", 2, missing=[13, 14]))
    yield stored("orders_audit", "failed", hourly_report("orders", 2, missing=[13, 14], checked_at=NOW - 20 * HOUR))
    yield stored("rates", "deferred", hourly_report("rates", 1, pending=[23]), "completeness_so_far")

    error = PartitionCheckError(f"s3://vendor/{MARKUP}/%H", None, f"Access denied {MARKUP} \ud800")
    error.feed, error.checked_at = f"vendor {MARKUP}", NOW - 2 * HOUR
    yield stored("vendor", "failed", error.to_json())

    monthly = hourly_report("archive", 30)
    yield "archive", "success", NOW - timedelta(days=29), json.dumps(json.dumps(monthly))  # encoded twice
    yield "spare_0", "success", NOW - HOUR, "{not JSON"
    for number in range(1, 20):
        yield stored(f"spare_{number}", "success", hourly_report("sales", 1))


def seeded_server(tmp_path_factory, env=()):
    if not AIRFLOW_V_3_1_PLUS:
        pytest.skip("the pages need Airflow 3.1")
    server = Server(tmp_path_factory.mktemp("airflow"), DAGS, env)
    server.store(reports())
    return server


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with seeded_server(tmp_path_factory).running() as server:
        yield server

import json
from pathlib import Path

import pytest

from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS
from tests.ui.reports import HOUR, NOW, failed_check, hourly_report, task
from tests.ui.server import Server

MONITOR_KEY = "business-calendar-monitor-77c04fab06b61a811b7e"
MARKUP = "<img src=x onerror=alert(1)>"
DAGS = """
import pendulum
from airflow.sdk import DAG, Asset, BaseOperator
from airflow.timetables.assets import AssetOrTimeSchedule

from airflow_business_calendar import *

def dag(dag_id, schedule="0 3 * * *", gate=True, owner="data", tags=(), start=pendulum.datetime(2026, 1, 1), **options):
    with DAG(dag_id, schedule=schedule, start_date=start, tags=tags, is_paused_upon_creation=not gate) as dag:
        if gate:
            pattern = "s3://exports/%Y/%m/%d/%H/"
            PartitionCompletenessSensor(task_id="wait", key_pattern=pattern, owner=owner, **options)
    return dag

dag("tokyo", CalendarTimetable("JP", hour=25), tags=["asia"])
mid_month = CalendarTimetable("FED", rules=[simple_rule(day=15, shift="next")])
dag("payroll", mid_month, gate=False)
dag("rent", mid_month, gate=False, start=pendulum.datetime(2099, 10, 1))
dag("wrapped", AssetOrTimeSchedule(timetable=CalendarTimetable("JP", hour=25), assets=Asset("a")), gate=False)
dag("plain", gate=False)
dag("rates", owner="treasury", tags=["finance"])
dag("archive", expected_on="JP")
WorkingDaySensor(task_id="is_open", calendar_id="JP", dag=dag("asks", gate=False))
BaseOperator(task_id="watch", dag=dag("business_calendar_monitor", gate=False))
for name in ["orders", "orders_audit", "vendor", "clicks", "ledger", *(f"spare_{n}" for n in range(20))]:
    dag(name)
"""


def tasks():
    for days_ago in range(1, 21):
        report = hourly_report("sales", days_ago, late=range(6) if days_ago == 4 else ())
        yield task("tokyo", "success", report, updated_at=report.window.end - 8 * HOUR)  # at 01:00 in Tokyo
        if days_ago != 2:
            yield task("orders", "success", hourly_report("orders", days_ago))
    yield task("orders", "failed", hourly_report("orders", 2, missing=[13, 14]))
    yield task("orders_audit", "failed", hourly_report("orders", 2, missing=[13, 14], checked_at=NOW - 20 * HOUR))
    yield task("rates", "deferred", hourly_report("rates", 1, pending=[23]))
    yield task("vendor", "failed", failed_check(f"vendor {MARKUP}", NOW - 2 * HOUR, reason=f"Denied {MARKUP} \ud800"))

    monthly = task("archive", "success", hourly_report("archive", 42))
    yield monthly._replace(report=json.dumps(monthly.report))  # encoded twice

    # Long ago, one day stayed missing and another was loaded by a later run.
    yield task("ledger", "failed", hourly_report("ledger", 900, missing=[1]))
    yield task("ledger", "failed", hourly_report("ledger", 500, missing=[2]))
    yield task("ledger", "success", hourly_report("ledger", 500, checked_at=NOW - 400 * 24 * HOUR))
    yield task("ledger", "success", hourly_report("ledger", 1))

    any_task = task("spare_0", "success", hourly_report("any", 1))
    yield any_task._replace(report='"s3://xcoms/1.json"')
    for number in range(1, 20):
        for days_ago in range(1, 15):
            yield task(f"spare_{number}", "success", hourly_report(f"spare_feed_{number}", days_ago))


def seeded_server(tmp_path_factory, env=(), postgres=None):
    if not AIRFLOW_V_3_1_PLUS:
        pytest.skip("the pages need Airflow 3.1")
    server = Server(tmp_path_factory.mktemp("airflow"), DAGS, env, postgres)
    server.store(tasks())
    memory = Path(__file__).with_name("monitor_v1.json").read_text()
    server.sql("INSERT INTO variable (key, val, is_encrypted) VALUES (:key, :val, false)", key=MONITOR_KEY, val=memory)
    # What a scheduler would have done.
    server.sql("UPDATE dag SET next_dagrun_create_after = '2099-11-06 03:00:00.000000' WHERE NOT is_paused")
    return server


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def server(request, tmp_path_factory):
    postgres = request.getfixturevalue("_postgres_server").another() if request.param == "postgres" else None
    with seeded_server(tmp_path_factory, postgres=postgres).running() as server:
        yield server

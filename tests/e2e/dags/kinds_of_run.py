"""DAGs whose one task reports which day it thinks that its run is for."""

import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, task
from airflow.timetables.assets import AssetOrTimeSchedule

from airflow_business_calendar import CalendarTimetable, business_date, business_period, data_window

TOKYO_0800 = CalendarTimetable("JP", hour=8, base_day=26)

MACROS = [
    "{{ macros.business_calendar.business_date() }}",
    "{{ macros.business_calendar.data_window().start.isoformat() }}",
    "{{ macros.business_calendar.data_window().end.isoformat() }}",
    "{{ macros.business_calendar.business_period().start }}",
]


def tokyo(month, day):
    return pendulum.datetime(2026, month, day, tz="Asia/Tokyo")


ONLY_SEPTEMBER_24 = {"start_date": tokyo(9, 24), "end_date": tokyo(9, 25), "catchup": True}
NO_SCHEDULED_RUNS = {"start_date": tokyo(1, 1), "end_date": tokyo(10, 1), "catchup": False}


@task
def probe(from_macros, **context):
    window = data_window(context)
    answers = [business_date(context), window.start, window.end, business_period(context).start]
    return {"functions": [answer.isoformat() for answer in answers], "macros": from_macros, "ds": context.get("ds")}


for dag_id, schedule, dates in [
    ("scheduled", TOKYO_0800, ONLY_SEPTEMBER_24),
    ("plain_cron", "0 8 * * *", ONLY_SEPTEMBER_24),
    ("backfilled", TOKYO_0800, NO_SCHEDULED_RUNS),
    ("manual", TOKYO_0800, NO_SCHEDULED_RUNS),
    ("manual_with_intervals", CalendarTimetable("JP", hour=27, data_interval="business_day"), NO_SCHEDULED_RUNS),
    ("on_asset", AssetOrTimeSchedule(timetable=TOKYO_0800, assets=Asset("prices")), NO_SCHEDULED_RUNS),
]:
    with DAG(dag_id, schedule=schedule, **dates):
        probe(MACROS)

for dag_id, data_interval in [
    ("coming_instant", "instant"),
    ("coming_interval", "since_previous_run"),
    ("coming_interval_by_cli", "since_previous_run"),
]:
    with DAG(
        dag_id,
        schedule=CalendarTimetable("NONE", hour=9, data_interval=data_interval),
        start_date=pendulum.datetime(2026, 3, 2, 9),
        end_date=pendulum.datetime(2026, 3, 4, 9),
        catchup=True,
    ):
        EmptyOperator(task_id="nothing")

with DAG(
    "evening_before",
    schedule=CalendarTimetable("NONE", hour=-1, data_interval="days_since_previous_run"),
    start_date=pendulum.datetime(2026, 3, 2),
    end_date=pendulum.datetime(2026, 3, 9),
    catchup=True,
):
    EmptyOperator(task_id="nothing")

with DAG(
    "coming_wrapped_by_cli",
    schedule=AssetOrTimeSchedule(timetable=CalendarTimetable("NONE", hour=9), assets=Asset("never_updated")),
    start_date=pendulum.datetime(2026, 3, 2, 9),
    end_date=pendulum.datetime(2026, 3, 4, 9),
    catchup=True,
):
    EmptyOperator(task_id="nothing")

with DAG("after_gate", schedule=Asset("checked_orders")):
    probe(MACROS)

with DAG("weekend_only", schedule=TOKYO_0800, start_date=tokyo(9, 19), end_date=tokyo(9, 21)):
    EmptyOperator(task_id="nothing")

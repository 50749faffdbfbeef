"""A year's plan of a team's DAGs."""

import time
from datetime import UTC, date, datetime

import pendulum
from airflow.sdk import DAG
from airflow.timetables.base import TimeRestriction
from airflow.timetables.trigger import CronTriggerTimetable

from airflow_business_calendar import CalendarTimetable
from airflow_business_calendar.cli.commands.plan import FORMATS, PlanDocument
from airflow_business_calendar.tools.loading.timetables import plan_of
from airflow_business_calendar.tools.plans import list_runs
from airflow_business_calendar.tools.plans.saved import PlanSet
from tests.benchmarks.measure import Row

DAGS = 300
TARGET_SECONDS = 10
NOW = datetime(2026, 12, 1, tzinfo=UTC)
FIRST, LAST = date(2027, 1, 1), date(2027, 12, 31)
CALENDARS = ["FED", "JP", "DE-BY", "GBLO", "ALL"]


def _ours(number):
    calendar = CALENDARS[number % len(CALENDARS)]
    return CalendarTimetable(calendar, hour=number % 24, minute=number // 24, timezone="Europe/Berlin")


def _cron(number):
    return CronTriggerTimetable(f"{number // 24} {number % 24} * * *", timezone="Europe/Berlin")


def _airflows_seconds_for_a_run():
    timetable, restriction = _cron(0), TimeRestriction(pendulum.datetime(2027, 1, 1), None, True)
    start, last = time.process_time(), None
    for _ in range(3000):
        last = timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction).data_interval
    return (time.process_time() - start) / 3000


def year_of_daily_dags():
    """No two DAGs have the same schedule, and each is timed once, as the command meets it: with no cache warm."""
    for kind, timetable in (("calendar", _ours), ("cron", _cron)):
        dags = [DAG(f"dag_{number}", schedule=timetable(number)) for number in range(DAGS)]
        start = time.process_time()
        listings = [list_runs(plan_of(dag, NOW), FIRST, LAST) for dag in dags]
        listing_seconds = time.process_time() - start

        writing_seconds = {}
        for name, write in FORMATS.items():
            start = time.process_time()
            sum(map(len, write(PlanDocument(PlanSet({}, [], {}), listings, FIRST, LAST, NOW))))
            writing_seconds[name] = time.process_time() - start
        slowest = max(writing_seconds, key=writing_seconds.get)
        seconds = listing_seconds + writing_seconds[slowest]

        runs = sum(len(listing.runs) for listing in listings)
        verdict = "under" if seconds < TARGET_SECONDS else "**over**"
        yield Row(
            f"`plan`: a year of {DAGS} daily {kind} DAGs, in the slowest format ({slowest})",
            seconds,
            runs * _airflows_seconds_for_a_run(),
            "s",
            reach=0.8,
            note=f"{verdict} {TARGET_SECONDS} s; against stepping Airflow's cron through as many runs, {runs:,}",
        )


BENCHMARKS = [year_of_daily_dags]

"""BusinessDeadline, asked as Airflow asks it when it creates a run."""

import json
from datetime import timedelta
from types import SimpleNamespace

import pytest

from airflow_business_calendar.calendars import get_calendar
from airflow_business_calendar.deadlines import BusinessDeadline
from airflow_business_calendar.policy import dag_policy
from airflow_business_calendar.timetables.calendar import CalendarTimetable
from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS
from tests.contexts import context_of
from tests.timetables.scheduler import utc

pytestmark = pytest.mark.skipif(not AIRFLOW_V_3_2_PLUS, reason="custom deadline references start in Airflow 3.2")

MONTH_END = CalendarTimetable("JP", rules=["last_business_day_of_month"], hour=25)

# Frozen: a later format gets a sample of its own, and this one must go on opening.
STORED_V1 = """{"reference_type": "BusinessDeadline", "version": 1, "at": "09:00", "business_days": 2,
"calendar": {"version": 1, "source": "country:JP", "label": "JP"}, "timezone": "Asia/Tokyo"}"""


def deadline_of(reference, schedule, logical, **run):
    context = context_of(schedule, logical, **run)
    context["dag_run"].dag = context["dag"]
    session = SimpleNamespace(scalars=lambda query: SimpleNamespace(one=lambda: context["dag_run"]))
    stored = BusinessDeadline.deserialize_reference(json.loads(json.dumps(reference.serialize_reference())))
    assert (stored, hash(stored)) == (reference, hash(reference))
    return stored._evaluate_with(session=session, dag_id="example", run_id="any")


# April's run starts on Friday 1 May 2026 at 01:00. Japan is then closed until Thursday the 7th.
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"business_days": 2}, "2026-05-07T09:00+09:00"),
        ({"business_days": 1}, "2026-05-01T09:00+09:00"),
        ({"business_days": 2, "calendar_id": "US"}, "2026-05-04T09:00-04:00"),
        ({"business_days": 2, "calendar_id": "NONE"}, "2026-05-04T09:00+09:00"),
        ({"business_days": 2, "timezone": "Europe/London"}, "2026-05-07T09:00+01:00"),
    ],
    ids=str,
)
def test_it_counts_from_the_business_date(arguments, expected):
    assert deadline_of(BusinessDeadline("09:00", **arguments), MONTH_END, "2026-05-01T01:00+09:00") == utc(expected)


def test_on_plain_cron_it_counts_from_the_runs_date():
    reference = BusinessDeadline("09:00", business_days=2, calendar_id="JP")
    assert deadline_of(reference, "0 9 L * *", "2026-04-30T09:00") == utc("2026-05-07T09:00+09:00")


def test_a_backfill_has_none():
    assert deadline_of(BusinessDeadline("09:00"), MONTH_END, "2026-05-01T01:00+09:00", run_type="backfill") is None


@pytest.mark.filterwarnings("ignore:the calendar .* has no data after")
def test_past_the_calendars_data_it_is_early_rather_than_lost():
    calendar = get_calendar("exchange:XSHG")
    deadline = deadline_of(BusinessDeadline("09:00", 2, calendar), "@daily", f"{calendar.last_day}T00:00")
    assert deadline == utc(f"{calendar.last_day + timedelta(days=2)}T09:00+08:00")


def test_version_1_opens():
    reference = BusinessDeadline.deserialize_reference(json.loads(STORED_V1))
    assert deadline_of(reference, "0 9 L * *", "2026-04-30T09:00") == utc("2026-05-07T09:00+09:00")
    with pytest.raises(ValueError, match="every Airflow component"):
        BusinessDeadline.deserialize_reference({**json.loads(STORED_V1), "version": 99})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("9am",), "HH:MM"), (("09:00", -1), "whole number"), (("09:00", 1, "JP & US"), "timezone=")],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        BusinessDeadline(*arguments)


def test_a_dag_with_no_calendar_for_it_fails_to_parse():
    from airflow.sdk import DAG, DeadlineAlert, SyncCallback

    alert = DeadlineAlert(BusinessDeadline("09:00"), timedelta(), SyncCallback(json.dumps))
    dag_policy(DAG("close", schedule=MONTH_END, deadline=alert))
    with pytest.raises(ValueError, match="Give BusinessDeadline a calendar_id"):
        dag_policy(DAG("close", schedule="@daily", deadline=alert))


def test_a_dag_that_runs_on_closed_days_still_counts_working_days():
    weekends = CalendarTimetable("NONE", run_on="closed")
    assert deadline_of(BusinessDeadline("09:00", 1), weekends, "2026-12-05T09:00") == utc("2026-12-07T09:00")

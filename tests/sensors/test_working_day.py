"""One suite for poke, reschedule and deferred modes."""

from datetime import date, timedelta

import pytest
from airflow.sdk import DAG

from airflow_business_calendar import CalendarTimetable, WorkingDaySensor, get_calendar, market_close
from airflow_business_calendar.version_compat import AirflowFailException, AirflowSensorTimeout
from tests.contexts import context_of
from tests.sensors.driver import run
from tests.timetables.scheduler import utc

HOUR = timedelta(hours=1)


def wait(mode, logical, *, start=None, schedule="@hourly", **arguments):
    def sensor():
        return WorkingDaySensor(task_id="wait", poke_interval=900, **mode, **arguments)

    zone = get_calendar(arguments.get("calendar_id", "ALL")).timezone if "timezone" not in arguments else None
    in_the_calendars_zone = utc("2025-01-01").in_timezone(zone or "UTC")
    return run(sensor, context_of(schedule, logical, start_date=in_the_calendars_zone), start or logical)


WAITS = {
    "an open day": ({"calendar_id": "JP"}, "2026-09-18T10:00+09:00", "2026-09-18T10:00+09:00"),
    "Silver Week": ({"calendar_id": "JP"}, "2026-09-19T10:00+09:00", "2026-09-24T00:00+09:00"),
    "the nine days of Chinese New Year": ({"calendar_id": "CN"}, "2026-02-15T00:00+08:00", "2026-02-24T00:00+08:00"),
    "a make-up Saturday": ({"calendar_id": "CN"}, "2026-02-14T06:00+08:00", "2026-02-14T06:00+08:00"),
    "a time today": ({"calendar_id": "JP", "at": "15:30"}, "2026-09-18T10:00+09:00", "2026-09-18T15:30+09:00"),
    "a time after a closure": (
        {"calendar_id": "US", "at": "09:00"},
        "2026-07-03T12:00-04:00",
        "2026-07-06T09:00-04:00",
    ),
    "an early close": (
        {"calendar_id": "exchange:NYSE", "at": market_close()},
        "2025-07-03T09:00-04:00",
        "2025-07-03T13:00-04:00",
    ),
    "a rule": (
        {"calendar_id": "JP", "rules": ["last_business_day_of_month"]},
        "2026-10-27T00:00+09:00",
        "2026-10-30T00:00+09:00",
    ),
    "a calendar and a rule as text": (
        {"calendar_id": "JP & US", "timezone": "UTC", "rules": ["nth_business_day(3)"]},
        "2026-11-02T00:00Z",
        "2026-11-05T00:00Z",
    ),
    "a rule's own time": (
        {"calendar_id": "JP", "at": "09:00", "rules": ["run_at('last_business_day_of_month', '22:00')"]},
        "2026-10-30T00:00+09:00",
        "2026-10-30T22:00+09:00",
    ),
    "a base day": (
        {"calendar_id": "JP", "rules": ["last_business_day_of_month"], "base_day": 26},
        "2026-09-24T00:00+09:00",
        "2026-09-25T00:00+09:00",
    ),
    "another zone": ({"calendar_id": "JP", "timezone": "UTC"}, "2026-09-23T20:00Z", "2026-09-24T00:00Z"),
    "a given day": ({"calendar_id": "JP", "day": "2026-09-20"}, "2026-09-18T10:00+09:00", "2026-09-24T00:00+09:00"),
    "an empty day": ({"calendar_id": "JP", "day": ""}, "2026-09-18T10:00+09:00", "2026-09-18T10:00+09:00"),
}


@pytest.mark.parametrize(("arguments", "logical", "until"), WAITS.values(), ids=WAITS)
def test_waits_for(mode, arguments, logical, until):
    result = wait(mode, logical, **arguments)
    assert (result.state, result.value) == ("success", until[:10])
    assert result.ended == utc(until)
    assert len(result.deferrals) == ("deferrable" in mode and logical != until)


def test_a_deferral_lasts_until_the_scheduler_has_noticed_it():
    result = wait({"deferrable": True}, "2026-09-18T08:59:58+09:00", calendar_id="JP", at="09:00")
    assert (result.value, result.ended) == ("2026-09-18", utc("2026-09-18T09:00:18+09:00"))


def test_a_backfill_gives_the_original_answer_at_once(mode):
    result = wait(mode, "2026-09-19T10:00+09:00", start="2026-12-01", calendar_id="JP")
    assert (result.value, result.ended) == ("2026-09-24", utc("2026-12-01"))


def test_takes_the_dags_calendar_and_business_date(mode):
    schedule = CalendarTimetable("JP", hour=25)
    result = wait(mode, "2026-09-19T01:00+09:00", schedule=schedule)
    assert (result.value, result.ended) == ("2026-09-18", utc("2026-09-19T01:00+09:00"))


@pytest.mark.parametrize(
    ("arguments", "state"),
    [
        ({"if_closed": "skip"}, "skipped"),
        ({"if_closed": "fail"}, "failed"),
        ({"if_closed": "fail", "soft_fail": True}, "skipped"),
    ],
)
def test_a_closed_day_can_skip_or_fail_at_once(mode, arguments, state):
    result = wait(mode, "2026-09-21T10:00+09:00", calendar_id="JP", **arguments)
    assert (result.state, result.ended) == (state, utc("2026-09-21T10:00+09:00"))
    assert isinstance(result.error, AirflowFailException) == (state == "failed")
    assert "Respect for the Aged Day" in str(result.error)


@pytest.mark.parametrize("if_closed", ["skip", "fail"])
def test_an_open_day_still_waits_for_its_time(mode, if_closed):
    result = wait(mode, "2026-09-18T08:00+09:00", calendar_id="JP", at="09:00", if_closed=if_closed)
    assert (result.value, result.ended) == ("2026-09-18", utc("2026-09-18T09:00+09:00"))


def test_a_timeout_that_was_asked_for_applies(mode):
    result = wait(mode, "2026-09-19T10:00+09:00", calendar_id="JP", timeout=2 * HOUR)
    assert result.state == "failed"
    assert isinstance(result.error, AirflowSensorTimeout) or "Trigger timeout" in str(result.error)


def test_a_closure_that_is_deployed_during_the_wait_extends_it(mode):
    closures = []

    def sensor():
        return WorkingDaySensor(task_id="wait", calendar_id=get_calendar("JP", exclude_dates=closures), **mode)

    start = "2026-09-23T23:50+09:00"
    deploy = ("2026-09-23T23:55+09:00", lambda: closures.append(date(2026, 9, 24)))
    result = run(sensor, context_of("@hourly", start), start, [deploy])
    # A poking task keeps the DAG file that it started with.
    assert result.value == ("2026-09-24" if mode == {"mode": "poke"} else "2026-09-25")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give the task a calendar_id"),
        ({"calendar_id": "JPN1"}, "no calendar"),
        ({"calendar_id": "JP", "if_closed": "ignore"}, "if_closed"),
        ({"calendar_id": "JP", "day": "18/09/2026"}, "YYYY-MM-DD"),
        ({"calendar_id": "JP", "at": market_close()}, "exchange:"),
        ({"calendar_id": "JP", "rules": ["last_day"]}, "last_business_day_of_month"),
    ],
)
def test_bad_arguments_fail_when_the_dag_is_parsed(arguments, message):
    with DAG("example", schedule="@daily"), pytest.raises(ValueError, match=message):
        WorkingDaySensor(task_id="wait", **arguments)

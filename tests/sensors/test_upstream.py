from unittest.mock import Mock

import pytest
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor

from airflow_business_calendar import CalendarTimetable, on_dates, upstream_run
from tests.contexts import context_of
from tests.timetables.scheduler import utc

NEW_YORK = CalendarTimetable("US", hour=9)


@pytest.mark.parametrize(
    ("upstream", "day", "expected"),
    [
        pytest.param({"hour": 18}, "2026-09-18", "2026-09-18T18:00", id="both open"),
        pytest.param({"hour": 18}, "2026-09-23", "2026-09-18T18:00", id="Tokyo is closed"),
        pytest.param({"hour": 25}, "2026-09-18", "2026-09-19T01:00", id="a run that is yet to come"),
        pytest.param({"hour": -1}, "2026-09-17", "2026-09-16T23:00", id="not tomorrow's, though it has started"),
        pytest.param({"at": ["09:00", "15:00"]}, "2026-09-18", "2026-09-18T15:00", id="the last of the day"),
        pytest.param({"hour": 27, "data_interval": "business_day"}, "2026-09-18", "2026-09-18T00:00", id="an interval"),
    ],
)
def test_the_logical_date_in_tokyo(upstream, day, expected):
    context = context_of(NEW_YORK, f"{day}T13:00")
    assert upstream_run(CalendarTimetable("JP", **upstream))(utc(f"{day}T13:00"), **context) == utc(f"{expected}+09:00")


@pytest.mark.parametrize(
    ("day", "expected"),
    [("2026-09-10", "2026-09-09"), ("2026-09-14", "2026-09-11"), ("2026-09-08", "2026-09-04")],
    ids=["Thursday", "Monday", "after Labor Day"],
)
def test_tokyo_follows_new_yorks_previous_day(day, expected):
    find = upstream_run(CalendarTimetable("USNY", hour=18), match="previous")
    assert find(None, **context_of(CalendarTimetable("JPTO"), f"{day}T09:00+09:00")) == utc(f"{expected}T18:00-04:00")


@pytest.mark.parametrize("what", [{}, {"external_task_id": "close"}, {"external_task_group_id": "close"}], ids=str)
@pytest.mark.parametrize(("day", "waits"), [("2026-09-29", False), ("2026-09-30", True)])
def test_a_daily_job_waits_for_month_end_only_at_month_end(day, waits, what):
    def count(dag_id, logical_dates, **_):
        """As Airflow's API counts: August is closed, and an empty list of dates does not filter."""
        return int(dag_id == "close" and (not logical_dates or utc("2026-08-31T18:00-04:00") in logical_dates))

    find = upstream_run(CalendarTimetable("US", hour=18, rules=["last_business_day_of_month"]), match="same")
    sensor = ExternalTaskSensor(task_id="closed", external_dag_id="close", execution_date_fn=find, **what)
    ti = Mock(task=sensor, get_dr_count=count, get_ti_count=count, get_task_states=lambda **_: {})
    assert sensor.poke(context_of(NEW_YORK, f"{day}T13:00") | {"ti": ti}) is not waits


def test_another_match_is_refused():
    with pytest.raises(ValueError, match="'latest', 'previous', 'same'"):
        upstream_run(NEW_YORK, match="prior")


def test_an_upstream_that_has_not_begun():
    find = upstream_run(CalendarTimetable("JP", rules=[on_dates(["2027-03-01"])]))
    with pytest.raises(ValueError, match="no run for 2026-09-18"):
        find(utc("2026-09-18T13:00"), **context_of(NEW_YORK, "2026-09-18T13:00"))


def test_only_a_calendar_timetable_has_business_dates():
    with pytest.raises(ValueError, match="CalendarTimetable"):
        upstream_run("0 9 * * *")

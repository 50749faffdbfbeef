import pytest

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


def test_an_upstream_that_has_not_begun():
    find = upstream_run(CalendarTimetable("JP", rules=[on_dates(["2027-03-01"])]))
    with pytest.raises(ValueError, match="no run for 2026-09-18"):
        find(utc("2026-09-18T13:00"), **context_of(NEW_YORK, "2026-09-18T13:00"))


def test_only_a_calendar_timetable_has_business_dates():
    with pytest.raises(ValueError, match="CalendarTimetable"):
        upstream_run("0 9 * * *")

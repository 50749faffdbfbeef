"""The tools that other tests rely on."""

import pytest

from tests.adapters import ROOT, is_core_test, stays_in_core


@pytest.mark.parametrize(
    ("source", "is_core"),
    [
        ("from airflow_business_calendar import get_calendar, simple_rule", True),
        ("from airflow_business_calendar.calendars.files import read_closures", True),
        ("from tests.calendars.test_read_icalendar import calendar_of", True),
        ("from airflow_business_calendar import CalendarTimetable", False),
        ("def test():\n    from airflow_business_calendar.sensors import working_day", False),
        ("import airflow_business_calendar", False),
        ("script = 'from airflow.sdk import DAG'", False),
        ("from tests.timetables import scheduler", False),
    ],
)
def test_code_is_core_until_it_reaches_airflow(source, is_core):
    assert stays_in_core(source) == is_core


def test_only_a_file_named_for_a_core_package_is_core():
    assert is_core_test(ROOT / "tests/calendars/test_read_dates.py")
    assert not is_core_test(ROOT / "tests/released/test_samples.py")  # It runs code that it does not import.


@pytest.mark.slow
def test_each_postgres_database_starts_empty(postgres):
    assert postgres.sql("CREATE TABLE loads (day date); INSERT INTO loads VALUES ('2026-04-03'); TABLE loads") == (
        "2026-04-03"
    )
    assert postgres.another().sql("SELECT count(*) FROM pg_tables WHERE tablename = 'loads'") == "0"

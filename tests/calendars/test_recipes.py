"""The calendars that the README, the manual and the example DAGs recommend, against QuantLib."""

import runpy
from datetime import date, timedelta
from pathlib import Path
from unittest import mock

import pytest
import QuantLib as ql
from airflow.sdk import DAG

from airflow_business_calendar import CalendarTimetable, WorkingDaySensor, get_calendar
from tests.calendars.quantlib import FED, NYSE, business_days, differences
from tests.test_docs import samples
from tests.timetables.scheduler import catch_up

ROOT = Path(__file__).parents[2]
YEARS = (2026, 2027)
MONTHS = [(year, month) for year in YEARS for month in range(1, 13)]
LONDON = ql.UnitedKingdom(ql.UnitedKingdom.Exchange)


def named_schedules():
    """The README's schedule, and those of the guide's "Choose the time"."""
    guide = samples(ROOT / "docs" / "schedules.md")
    names = {"__name__": "readme"}
    for sample in (*guide[:3], samples(ROOT / "README.md")[0]):
        exec(sample, names)
    return names


def example(file, dag_id):
    with pytest.MonkeyPatch.context() as patch:
        dags, enter = {}, DAG.__enter__
        patch.setattr(DAG, "__enter__", lambda dag: dags.setdefault(dag.dag_id, enter(dag)))
        runpy.run_path(str(ROOT / "dags_examples" / file))
    return dags[dag_id]


def run_days(timetable, zone, days_late=0):
    runs = catch_up(timetable, "2025-12-20", "2028-01-10")
    days = [run.run_after.in_timezone(zone).date() - timedelta(days=days_late) for run in runs]
    return [date(day.year, day.month, day.day) for day in days if day.year in YEARS]


def month_ends(calendar):
    return [calendar.endOfMonth(ql.Date(1, month, year)).to_date() for year, month in MONTHS]


def test_month_end_close_is_on_the_last_day_that_tokyos_banks_work():
    assert run_days(example("month_end_close.py", "month_end_close").timetable, "Asia/Tokyo", 1) == month_ends(
        ql.Japan()
    )


def test_transfers_wait_for_tokyos_banks():
    with mock.patch("airflow_business_calendar.WorkingDaySensor", wraps=WorkingDaySensor) as sensor:
        example("skip_closed_days.py", "skip_closed_days")
    assert differences(get_calendar(sensor.call_args.kwargs["calendar_id"]), ql.Japan(), *YEARS) == []


@pytest.mark.parametrize(
    ("file", "dag_id", "zone", "theirs"),
    [
        ("cross_calendar.py", "tokyo_positions", "Asia/Tokyo", ql.Japan()),
        ("cross_calendar.py", "new_york_risk", "America/New_York", FED),
        pytest.param("after_market_close.py", "after_market_close", "America/New_York", NYSE, marks=pytest.mark.slow),
    ],
)
def test_an_example_runs_on_each_business_day(file, dag_id, zone, theirs):
    assert run_days(example(file, dag_id).timetable, zone) == business_days(theirs, *YEARS)


def test_japans_working_days_are_its_banks_and_the_new_year_break():
    """QuantLib has the banks' days. 31 December, 2 and 3 January are no national holidays."""
    days = run_days(example("japan_working_days.py", "japan_working_days").timetable, "Asia/Tokyo")
    extra = [date(2026, 1, 2), date(2026, 12, 31), date(2027, 12, 31)]
    assert days == sorted([*business_days(ql.Japan(), *YEARS), *extra])


@pytest.mark.slow
def test_the_manuals_schedules():
    names = named_schedules()
    paydays = [FED.adjust(ql.Date(25, month, year), ql.Preceding).to_date() for year, month in MONTHS]
    federal = ql.UnitedStates(ql.UnitedStates.Settlement)
    checks = {
        "schedule": ("UTC", 0, business_days(federal, *YEARS)),
        "month_end": ("Asia/Tokyo", 1, month_ends(ql.Japan())),
        "payday": ("America/New_York", 0, paydays),
        "twice_a_day": ("Europe/London", 0, sorted(business_days(ql.UnitedKingdom(), *YEARS) * 2)),
        "office_hours": ("Europe/Berlin", 0, sorted(business_days(ql.TARGET(), *YEARS) * 10)),
        "after_the_bell": ("America/New_York", 0, business_days(NYSE, *YEARS)),
        "both_open": ("Europe/London", 0, business_days(ql.JointCalendar(NYSE, LONDON), *YEARS)),
    }
    assert {name for name, value in names.items() if isinstance(value, CalendarTimetable)} == set(checks)
    for name, (zone, days_late, expected) in checks.items():
        assert run_days(names[name], zone, days_late) == expected, name


@pytest.mark.parametrize(
    ("calendar_id", "theirs", "years"),
    [
        ("GB-ENG", ql.UnitedKingdom(), (2019, 2030)),
        ("HKHK", ql.HongKong(), (2023, 2026)),
        ("CN", ql.China(ql.China.IB), (2025, 2026)),
        ("NYSE & XLON", ql.JointCalendar(NYSE, LONDON), (2019, 2030)),
        (
            "FED & (ECB | GBLO)",
            ql.JointCalendar(FED, ql.JointCalendar(ql.TARGET(), LONDON, ql.JoinBusinessDays)),
            YEARS,
        ),
        pytest.param("exchange:XSHG", ql.China(ql.China.SSE), (2025, 2026), marks=pytest.mark.slow),
    ],
)
def test_the_manuals_calendars(calendar_id, theirs, years):
    assert any(calendar_id in page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("calendars.md"))
    assert differences(get_calendar(calendar_id), theirs, *years) == []

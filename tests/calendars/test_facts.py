"""Days whose status is a matter of record."""

import json
from datetime import date
from pathlib import Path

import pytest

from airflow_business_calendar.calendars import calendar_from_payload, get_calendar

FACTS = json.loads(Path(__file__).with_name("working_days.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("fact", FACTS, ids=lambda fact: f"{fact['calendar']}-{fact['date']}")
def test_known_day(fact):
    calendar, day = get_calendar(fact["calendar"]), date.fromisoformat(fact["date"])
    stored = calendar_from_payload(json.loads(json.dumps(calendar.to_payload())))
    assert calendar.is_working_day(day) is fact["working"], fact["why"]
    assert stored.is_working_day(day) is fact["working"]


@pytest.mark.parametrize(
    ("calendar_id", "day", "name", "why_closed"),
    [
        ("JP", "2026-08-11", "Mountain Day", "Mountain Day"),
        ("JP", "2026-08-12", None, None),
        ("JP", "2026-08-15", None, "Saturday"),
        ("DE", "2026-10-03", "German Unity Day", "German Unity Day"),
        ("IL", "2025-11-07", None, "Friday"),
        ("NONE", "2026-12-27", None, "Sunday"),
        ("exchange:XLON", "2025-04-18", "Good Friday", "Good Friday"),
        ("exchange:XHKG", "2024-09-06", "Exchange holiday", "Exchange holiday"),
        ("exchange:XTAE", "2025-11-07", None, "Friday"),
        ("exchange:XTAE", "2025-11-09", None, None),
        ("exchange:XTAE", "2026-01-11", None, "Sunday"),
    ],
)
def test_names_and_reasons(calendar_id, day, name, why_closed):
    calendar = get_calendar(calendar_id)
    assert (calendar.holiday_name(day), calendar.why_closed(day)) == (name, why_closed)


@pytest.mark.parametrize(("calendar_id", "name"), [("DE", "Christmas Day"), ("CA-QC", "Christmas Day")])
def test_names_do_not_follow_the_locale(monkeypatch, calendar_id, name):
    monkeypatch.setenv("LANGUAGE", "fr:de")
    assert get_calendar(calendar_id).holiday_name(date(2093, 12, 25)) == name


@pytest.mark.parametrize("calendar_id", ["AE", "SA", "XSAU", "TR"])
def test_a_far_off_eid_is_estimated(calendar_id):
    calendar = get_calendar(calendar_id)
    closed = calendar.inverted().working_days(date(2060, 1, 1), date(2060, 12, 31))
    eid = [day for day in closed if "Eid al-Fitr" in (calendar.holiday_name(day) or "")]
    assert calendar.is_estimated(eid[0])
    assert (calendar & get_calendar("NONE")).is_estimated(eid[0])
    assert not calendar.with_dates(exclude_dates=eid).is_estimated(eid[0])


def test_a_fixed_or_confirmed_holiday_is_not_estimated():
    assert not get_calendar("TR").is_estimated(date(2060, 1, 1))
    assert not get_calendar("TR").is_estimated(date(2024, 4, 10))

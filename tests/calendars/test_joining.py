"""Calendars joined in text, and the limits on joining."""

import copy
import json
import pickle
from datetime import date, timedelta

import pytest
import QuantLib as ql

from airflow_business_calendar.calendars import UnknownCalendarError, calendar_from_payload, get_calendar
from airflow_business_calendar.calendars.calendar import MAX_DEPTH
from tests.calendars.quantlib import FED, differences

A, B, C = map(get_calendar, ["FED", "ECB", "JPTO"])


@pytest.mark.parametrize(
    ("text", "calendar"),
    [
        ("FED & ECB", A & B),
        (" fed|ecb\n", A | B),
        ("FED | ECB & JPTO", A | (B & C)),
        ("(FED | ECB) & JPTO", (A | B) & C),
        ("((FED)) & (ECB & JPTO)", A & B & C),
        ("financial:FED & DE-Bayern", A & get_calendar("DE-BY")),
        ("get_calendar('FED') & get_calendar('ECB')", A & B),
        ("get_calendar('FED', exclude_dates=[date(2026, 12, 24)])", A.with_dates("2026-12-24")),
    ],
)
def test_text_gives_what_python_does(text, calendar):
    assert get_calendar(text) == calendar


def test_joined_text_is_as_quantlib_joins():
    assert differences(get_calendar("FED & TARGET"), ql.JointCalendar(FED, ql.TARGET()), 2024, 2030) == []
    either = ql.JointCalendar(FED, ql.TARGET(), ql.JoinBusinessDays)
    assert differences(get_calendar("FED | TARGET"), either, 2024, 2030) == []


def test_options_go_to_each_id_and_dates_to_the_whole():
    calendar = get_calendar("FED | ECB", weekend=iter(["sun"]), exclude_dates=["2026-12-23"])
    assert calendar == (get_calendar("FED", weekend="sun") | get_calendar("ECB", weekend="sun")).with_dates(
        "2026-12-23"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((text, "is missing. Join ids as in") for text in ("FED &", "FED && ECB", "(FED & ECB", "FED) & ECB", "()")),
        ("FED (ECB)", "is missing. Join ids as in"),
        ("FED & EBC", "no calendar 'EBC'"),
        ("FED and ECB", "Join ids with '&'"),
        ("FED, ECB", "Join ids with '&'"),
        ("FED+ECB", "Join ids with '&'"),
        pytest.param("(" * 1000 + "FED" + ")" * 1000, "limit of 32", id="deep"),
        pytest.param("FED & " * 10_000 + "FED", "limit of 10,000", id="long"),
    ],
)
def test_bad_text(text, message):
    with pytest.raises(UnknownCalendarError, match=message):
        get_calendar(text)


@pytest.mark.parametrize("text", ["open({!r}, 'w')", "get_calendar(open({!r}, 'w'))"])
def test_text_is_never_run(text, tmp_path):
    with pytest.raises(ValueError, match="open"):
        get_calendar(text.format(str(tmp_path / "written")))
    assert not list(tmp_path.iterdir())


def nested(levels):
    calendar = A
    for level in range(1, levels):
        calendar = calendar & B if level % 2 else calendar | C
    return calendar


def test_joining_1000_deep_is_refused_with_the_limit():
    with pytest.raises(ValueError, match="limit of 32 levels"):
        nested(1000)


def test_a_calendar_at_the_limit_is_stored_copied_and_answers():
    calendar = nested(MAX_DEPTH)
    stored = calendar_from_payload(json.loads(json.dumps(calendar.to_payload())))
    assert stored == copy.deepcopy(calendar) == pickle.loads(pickle.dumps(calendar))
    assert stored.why_closed(date(2026, 1, 1))


def test_a_calendar_that_doubles_at_each_level_is_refused():
    def doubled(calendar, times):
        return doubled((calendar | B) & (calendar | C), times - 1) if times else calendar

    with pytest.raises(ValueError, match="limit of 2,000 ids"):
        doubled(A, 15)


def test_dates_added_one_at_a_time_do_not_nest():
    days = [date(2026, 1, 1) + timedelta(days=2 * n) for n in range(1000)]
    calendar = A
    for day in days:
        calendar = calendar.with_dates(day)
    assert calendar == A.with_dates(days)
    assert calendar.with_dates(include_dates=days[1]) == A.with_dates(days, days[1])


@pytest.mark.parametrize(
    ("calendar", "weekend"),
    [
        (get_calendar("FED", include_dates="2026-04-04"), "Sat Sun"),
        (get_calendar("FED", weekend=["mon"]), "Mon"),
        (get_calendar("FED & SA"), "Fri Sat Sun"),
        (get_calendar("FED | SA"), "Sat"),
        (A.inverted(), ""),
    ],
)
@pytest.mark.parametrize("monday", [date(2026, 3, 30), date.fromisocalendar(2200, 14, 1)])
def test_the_weekend_within_and_beyond_the_data(calendar, weekend, monday):
    week = [monday + timedelta(days=n) for n in range(7)]
    assert [f"{day:%a}" for day in week if calendar.is_weekend(day)] == weekend.split()

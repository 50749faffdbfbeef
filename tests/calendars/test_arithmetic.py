from datetime import date, datetime, timedelta

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_business_calendar import WorkingDayCalendar
from airflow_business_calendar.calendars import get_calendar

NAMES = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
days = st.dates(date(2023, 12, 1), date(2026, 1, 31))


@st.composite
def calendars(draw):
    """One of ours, and the same in numpy."""
    weekend, closures = draw(st.sets(st.sampled_from(NAMES), max_size=6)), draw(st.lists(days, max_size=40))
    reference = numpy.busdaycalendar([name not in weekend for name in NAMES], closures)
    return get_calendar("ALL", weekend=weekend, exclude_dates=closures), reference


@given(calendars(), days, st.integers(-800, 800).filter(bool))
def test_add_working_days_agrees_with_numpy(pair, day, n):
    calendar, reference = pair
    expected = numpy.busday_offset(day, n, roll="backward" if n > 0 else "forward", busdaycal=reference)
    assert calendar.add_working_days(day, n) == expected.item()


@given(calendars(), calendars(), days, st.integers(-3, 500))
def test_joins_and_inversion_agree_with_numpy(first, second, start, length):
    every_day = [start + timedelta(n) for n in range(length + 1)]
    a, b = ({day for day in every_day if numpy.is_busday(day, busdaycal=pair[1])} for pair in (first, second))
    end = start + timedelta(length)
    assert (first[0] & second[0]).working_days(start, end) == sorted(a & b)
    assert (first[0] | second[0]).working_days(start, end) == sorted(a | b)
    assert first[0].inverted().working_days(start, end) == sorted(set(every_day) - a)


def test_next_and_previous_are_strict():
    japan = get_calendar("JP")
    assert japan.next_working_day(date(2026, 9, 18)) == date(2026, 9, 24)
    assert japan.previous_working_day(date(2026, 9, 24)) == date(2026, 9, 18)
    assert japan.next_working_day(date(2025, 12, 31)) == date(2026, 1, 2)
    assert japan.add_working_days(date(2026, 9, 20), 0) == date(2026, 9, 20)
    assert isinstance(japan, WorkingDayCalendar)


def test_joint_labels_and_reasons():
    nyse, london, japan = map(get_calendar, ["NYSE", "XLON", "JP"])
    assert (nyse & london & nyse).label == "NYSE & XLON"
    assert ((nyse | london) & japan).label == "(NYSE | XLON) & JP"
    assert (nyse & london).why_closed(date(2025, 4, 21)) == "Easter Monday (XLON)"
    assert (nyse & london).why_closed(date(2025, 4, 19)) == "Saturday"
    assert (nyse | london).holiday_name(date(2025, 4, 18)) == "Good Friday"
    assert japan.inverted().why_closed(date(2026, 8, 12)) == "a working day on JP"
    assert japan.with_dates(["2026-08-12"]).why_closed(date(2026, 8, 12)) == "excluded date"
    assert japan.inverted().inverted() == japan


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda calendar: calendar.is_working_day(datetime(2026, 4, 3, 23)), "time of day"),
        (lambda calendar: calendar.add_working_days(date(2026, 4, 3), 1.5), "whole number"),
        (lambda calendar: calendar.next_working_day(date.max), "runs out of working days after"),
        (lambda calendar: calendar.previous_working_day(date.min), "runs out of working days before"),
        (lambda calendar: calendar.inverted().next_working_day(date(2026, 4, 3)), "is ever open"),
    ],
)
def test_a_question_without_an_answer(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(get_calendar("ALL"))

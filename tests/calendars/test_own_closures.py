from datetime import date

import pytest

from airflow_business_calendar.calendars import get_calendar
from airflow_business_calendar.calendars.suspect_days import closed_make_up_days, long_closures

FED = get_calendar("FED")


def every_day(first, last):
    return get_calendar("ALL").working_days(first, last)


def spans(calendar):
    return [(str(days[0]), str(days[-1]), len(days)) for days in long_closures(calendar)]


def test_a_whole_month_is_usual_even_between_two_weekends():
    assert spans(FED.with_dates(every_day("2027-03-01", "2027-03-31"))) == []
    assert spans(FED.with_dates(every_day("2027-03-01", "2027-04-01"))) == [("2027-03-01", "2027-04-01", 32)]


@pytest.mark.parametrize(
    "use", [lambda each: each, lambda each: each.inverted(), lambda each: each & get_calendar("ECB")]
)
def test_weekends_and_holidays_do_not_break_a_closure(use):
    winter = FED.with_dates(FED.working_days("2026-12-14", "2027-01-22"))
    assert spans(use(winter)) == [("2026-12-14", "2027-01-22", 40)]


def test_an_open_day_breaks_it():
    assert spans(FED.with_dates(every_day("2027-03-01", "2027-04-20"), "2027-03-25")) == []


def test_closures_at_two_levels_add_up_and_are_listed_once():
    spring = FED.with_dates(every_day("2027-03-01", "2027-04-05")) & get_calendar("ECB")
    assert spans(spring.with_dates(every_day("2027-04-06", "2027-04-09"))) == [("2027-03-01", "2027-04-09", 40)]


def test_a_calendar_without_own_dates_has_nothing_to_report():
    never_open = get_calendar("ALL").inverted()
    assert (long_closures(never_open), closed_make_up_days(get_calendar("CN"))) == ([], [])


def test_a_closed_make_up_day():
    """China worked on Sunday 28 September 2025. The Sunday before was an ordinary one."""
    sundays = ["2025-09-21", "2025-09-28"]
    assert closed_make_up_days(get_calendar("CN", exclude_dates=sundays)) == [date(2025, 9, 28)]
    assert closed_make_up_days(get_calendar("CN", exclude_dates=sundays, weekend=["sat", "sun"])) == []
    assert closed_make_up_days(get_calendar("CN & FED", exclude_dates=sundays)) == []

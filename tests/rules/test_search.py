"""Searches that must look far, or must know when to stop."""

import copy
import pickle
from datetime import date

import pytest

from airflow_business_calendar import get_calendar, nth_business_day, on_dates, simple_rule, verbose_rule
from airflow_business_calendar.rules import select_days
from tests.rules.support import CountingCalendar, PlainCalendar, d, dates, no_working_day

LEAP_DAY = {"kind": "absolute", "day": 29, "if_missing": "skip", "substitution": "run_anyway"}

# The rules, and two selected days with none between them.
GAPS = {
    "29 February": ([verbose_rule(**LEAP_DAY, months=[2])], "2096-02-29 2104-02-29"),
    "a fifth Monday in February": (
        [verbose_rule(weekday="mon", day=5, if_missing="skip", months=[2])],
        "2072-02-29 2112-02-29",
    ),
    "every 25th year's leap day": (
        [verbose_rule(**LEAP_DAY, frequency="yearly", year_start=2, interval=25, valid_from="2024-02-01")],
        "2024-02-29 2124-02-29",
    ),
    "listed dates centuries apart": ([on_dates(["2026-03-02", "2526-03-02"])], "2026-03-02 2526-03-02"),
    "one rule ends, another begins": (
        [nth_business_day(1, valid_until="2026-06-30"), nth_business_day(1, valid_from="2200-01-01")],
        "2026-06-01 2200-01-01",
    ),
    "a century excluded": (
        ["every_business_day", no_working_day(valid_from="2026-01-01", valid_until="2125-12-31")],
        "2025-12-31 2126-01-01",
    ),
    "an offset of ten years": (
        [on_dates(["2026-01-05", "2126-01-07"], offset=2610)],
        "2036-01-07 2136-01-09",
    ),
}


@pytest.mark.parametrize(("rules", "pair"), GAPS.values(), ids=GAPS)
@pytest.mark.slow
def test_a_long_gap_is_crossed_from_anywhere_in_it(rules, pair):
    (before, after), selected = dates(pair), select_days("NONE", rules)
    for year in range(before.year + 1, after.year, max(7, (after.year - before.year) // 3)):
        assert selected.first_on_or_after(date(year, 6, 1)) == after
        assert selected.last_on_or_before(date(year, 6, 1)) == before


def test_the_bounds_of_a_search_are_inclusive():
    selected = select_days("JP", [nth_business_day(1, frequency="yearly")])
    assert selected.first_on_or_after(d("06-01"), until=d("2027-01-04")) == d("2027-01-04")
    assert selected.first_on_or_after(d("06-01"), until=d("2027-01-03")) is None
    assert selected.last_on_or_before(d("06-01"), since=d("01-02")) == d("01-02")
    assert selected.last_on_or_before(d("06-01"), since=d("01-03")) is None
    assert selected.between(d("06-01"), d("01-01")) == []


def test_a_search_may_start_at_the_ends_of_time():
    selected = select_days("JP", [nth_business_day(1, valid_from="2026-01-01", valid_until="2026-12-31")])
    assert (selected.first_on_or_after(date.min), selected.last_on_or_before(date.max)) == (d("01-02"), d("12-01"))
    assert (selected.first_on_or_after(date.max), selected.last_on_or_before(date.min)) == (None, None)


def test_an_expired_list_ends_without_a_long_search():
    calendar = CountingCalendar()
    selected = select_days(calendar, [simple_rule(day=25, shift="prev", valid_until="2020-12-31")])
    assert selected.first_on_or_after(d("06-01")) is None
    assert calendar.questions < 3 * 365


@pytest.mark.parametrize("calendar_id", ["NONE", "exchange:XSHG"])
def test_an_exclusion_without_end_ends_the_runs(calendar_id):
    selected = select_days(calendar_id, ["last_business_day_of_month", no_working_day(valid_from="2026-06-01")])
    assert selected.first_on_or_after(d("06-01")) is None
    assert selected.last_on_or_before(d("2030-01-01")) == d("05-29")


@pytest.mark.parametrize(
    "rules",
    [None, ["next_business_day"], [simple_rule(day=25, shift="prev")], [verbose_rule(kind="absolute", offset=-3)]],
)
def test_a_calendar_that_never_opens_selects_nothing(rules):
    selected = select_days(PlainCalendar(weekend=range(7)), rules)
    assert selected.first_on_or_after(d("06-01")) is None
    assert selected.last_on_or_before(d("06-01")) is None
    assert not selected.explain(d("06-01")).selected


def test_a_move_crosses_a_closure_of_years():
    class ClosedForYears:
        def is_working_day(self, day):
            return not 2026 <= day.year <= 2029

    selected = select_days(ClosedForYears(), [on_dates(["2026-01-01"], substitution="next")])
    assert selected.first_on_or_after(d("2028-01-01")) == d("2030-01-01")


def test_anchor_of_undoes_the_moves():
    selected = select_days("JP", [simple_rule(day="L", shift="next", relative=1), "next_business_day"])
    assert [selected.anchor_of(day) for day in dates("10-01 11-02")] == dates("09-30 11-01")
    assert select_days("JP").anchor_of(d("10-01")) == d("10-01")
    with pytest.raises(ValueError, match="not a selected day"):
        selected.anchor_of(d("10-02"))


def test_a_users_calendar_is_read_afresh_by_each_new_selection():
    class Changing:
        weekend = (5, 6)

        def is_working_day(self, day):
            return day.weekday() not in self.weekend

    calendar = Changing()
    assert d("06-05") in select_days(calendar)
    calendar.weekend = (4, 5)
    assert d("06-05") not in select_days(calendar)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_selected_days_are_a_value(duplicate):
    assert duplicate(select_days("JP")).first_on_or_after(d("09-19")) == d("09-24")
    selected = select_days(get_calendar("JP"), ["当月末営業日"], 26)
    assert duplicate(selected) == select_days("JP", ["last_business_day_of_month"], 26)
    assert duplicate(selected).first_on_or_after(d("08-26")) == d("09-25")

from datetime import date

import pytest

from airflow_business_calendar import RetailPeriods, ScheduleRule
from airflow_business_calendar.rules import Period, period_for
from tests.rules.support import DAY, d, dates, every_day


@pytest.mark.parametrize(
    ("day", "base_day", "month", "bounds"),
    [
        ("08-01", 1, 8, "08-01 08-31"),
        ("08-26", 26, 8, "08-26 09-25"),
        ("09-25", 26, 8, "08-26 09-25"),
        ("01-10", 26, 12, "2025-12-26 01-25"),
        ("02-27", 31, 1, "01-31 02-27"),
        ("02-28", 31, 2, "02-28 03-30"),
        ("2028-02-28", 29, 1, "2028-01-29 2028-02-28"),
    ],
)
def test_a_day_lies_in_the_month_that_last_opened(day, base_day, month, bounds):
    period = period_for(d(day), base_day)
    assert (period.month, [period.start, period.end]) == (month, dates(bounds))


@pytest.mark.parametrize("base_day", [1, 2, 26, 28, 29, 30, 31])
def test_business_months_neither_overlap_nor_leave_gaps(base_day):
    for day in every_day(date(2027, 11, 1), date(2029, 3, 31)):
        period = period_for(day, base_day)
        assert [each.contains(day) for each in (period.prev(), period, period.next())] == [False, True, False]
        assert period.next().start == period.end + DAY
        assert period.next().prev() == period


@pytest.mark.parametrize("frequency", ["monthly", "quarterly", "yearly"])
@pytest.mark.parametrize("retail", [RetailPeriods(), RetailPeriods("5-4-4", year_end_month=12, nearest=False)])
def test_retail_periods_are_whole_weeks_and_hold_their_days(frequency, retail):
    rule = ScheduleRule(frequency=frequency, periods=retail)
    for day in every_day(date(2022, 12, 1), date(2024, 3, 1)):
        period = rule.period_for(day)
        assert period.start <= day <= period.end
        assert (period.start.weekday(), period.end.weekday()) == (6, 5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Period(2026, 13), "month is 13"),
        (lambda: period_for(d("01-01"), 0), "base_day is 0"),
        (lambda: period_for(d("01-01"), 32), "from 1 to 31"),
        (lambda: RetailPeriods("4-4-4"), "'4-4-5', '4-5-4' or '5-4-4'"),
        (lambda: RetailPeriods(nearest="yes"), "True or False"),
    ],
)
def test_an_impossible_period_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()

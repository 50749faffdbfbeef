"""Periods: spans of days, the business month, and retail fiscal periods."""

from __future__ import annotations

from calendar import monthrange
from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, as_date, last_of_month
from airflow_business_calendar.rules.vocabulary import WEEKDAY_NUMBERS, RuleError, Weekday, as_weekday
from airflow_business_calendar.validation import as_flag, as_int

# Rules are evaluated in these years, which leaves date arithmetic ample room on both sides.
FIRST_YEAR, LAST_YEAR = 1000, 9000


def as_rule_date(value: object, argument: str) -> date:
    """A date within the years that rules are evaluated in."""
    day = as_date(value, argument)
    if not FIRST_YEAR <= day.year <= LAST_YEAR:
        raise RuleError(f"{argument} is {day}. Rules cover the years {FIRST_YEAR} to {LAST_YEAR}; give a date in them.")
    return day


def as_base_day(value: object) -> int:
    return as_int(value, "base_day", 1, 31, ", the day of the month on which a business month opens")


def month_number(day: date) -> int:
    """Months since January of year 0, so that months can be added and subtracted."""
    return day.year * 12 + day.month - 1


def day_in_month(number: int, day: int) -> date:
    """That day of month ``number``, or the month's last day if it is too short."""
    year, month = number // 12, number % 12 + 1
    return date(year, month, day if day <= 28 else min(day, monthrange(year, month)[1]))


class Span(NamedTuple):
    """The days from ``start`` to ``end``, inclusive."""

    start: date
    end: date

    def contains(self, day: date) -> bool:
        return self.start <= day <= self.end


def whole_year(year: int) -> Span:
    return Span(date(year, 1, 1), date(year, 12, 31))


def whole_week(day: date) -> Span:
    """From Monday to Sunday."""
    monday = day - day.weekday() * DAY
    return Span(monday, monday + 6 * DAY)


def whole_months(first: date, last: date) -> Span:
    """From the start of the calendar month of ``first`` to the end of that of ``last``."""
    return Span(first.replace(day=1), last_of_month(last))


@dataclass(frozen=True, slots=True, order=True)
class Period:
    """The business month that opens on ``base_day`` of ``month``, or on that month's last day if it is shorter.

    :param year: The year in which it opens.
    :param month: The calendar month in which it opens, from 1 to 12.
    :param base_day: The day of that month on which it opens.

    >>> august = Period(2026, 8, base_day=26)
    >>> august.start, august.end
    (datetime.date(2026, 8, 26), datetime.date(2026, 9, 25))
    """

    year: int
    month: int
    base_day: int = 1

    def __post_init__(self) -> None:
        as_int(self.year, "year", date.min.year, date.max.year)
        as_int(self.month, "month", 1, 12)
        as_base_day(self.base_day)

    @property
    def start(self) -> date:
        """Its first day."""
        return day_in_month(self.year * 12 + self.month - 1, self.base_day)

    @property
    def end(self) -> date:
        """Its last day."""
        return day_in_month(self.year * 12 + self.month, self.base_day) - DAY

    def contains(self, day: date) -> bool:
        """Whether ``day`` is one of its days.

        :param day: Any date.

        >>> Period(2026, 8, base_day=26).contains(date(2026, 9, 1))
        True
        """
        return self.start <= as_date(day, "day") <= self.end

    def next(self) -> Period:
        """The business month after it.

        >>> Period(2026, 12).next()
        Period(year=2027, month=1, base_day=1)
        """
        return period_for(self.end + DAY, self.base_day)

    def prev(self) -> Period:
        """The business month before it.

        >>> Period(2026, 1).prev()
        Period(year=2025, month=12, base_day=1)
        """
        year, month = (self.year - 1, 12) if self.month == 1 else (self.year, self.month - 1)
        return Period(year, month, self.base_day)


@dataclass(frozen=True, slots=True)
class RulePeriod:
    """A period of any frequency, from ``start`` to ``end`` inclusive, as ``ScheduleRule.period_for`` gives it."""

    start: date
    end: date
    base_day: int


def period_for(day: date, base_day: int = 1) -> Period:
    """The business month that holds ``day``.

    :param day: Any date.
    :param base_day: The day of the month on which a business month opens.

    >>> period_for(date(2026, 9, 1), base_day=26)
    Period(year=2026, month=8, base_day=26)
    """
    day = as_date(day, "day")
    period = Period(day.year, day.month, base_day)
    return period if period.start <= day else period.prev()


@dataclass(frozen=True, slots=True)
class RetailPeriods:
    """A 52/53-week fiscal year, cut into twelve periods of whole weeks. A 53rd week joins the last period.

    :param pattern: The weeks in each quarter's three periods: ``"4-4-5"``, ``"4-5-4"`` or ``"5-4-4"``.
    :param year_end_month: The number of the month around whose end the year ends.
    :param year_end_weekday: The weekday on which the year ends.
    :param nearest: End on the one nearest that month's last day; if False, on the last one in the month.

    >>> ScheduleRule(periods=RetailPeriods("4-5-4")).period_for(date(2026, 3, 15)).end
    datetime.date(2026, 4, 4)
    """

    pattern: str = "4-5-4"
    _: KW_ONLY
    year_end_month: int = 1
    year_end_weekday: str = Weekday.SAT
    nearest: bool = True

    def __post_init__(self) -> None:
        if self.pattern not in ("4-4-5", "4-5-4", "5-4-4"):
            raise RuleError(f"the retail pattern is {self.pattern!r}. Give '4-4-5', '4-5-4' or '5-4-4'.")
        as_flag(self.nearest, "nearest")
        object.__setattr__(self, "year_end_month", as_int(self.year_end_month, "year_end_month", 1, 12))
        object.__setattr__(self, "year_end_weekday", as_weekday(self.year_end_weekday, "year_end_weekday"))


def retail_period_start(periods: RetailPeriods, number: int) -> date:
    """The first day of retail period ``number``, where each year has twelve."""
    year, earlier_periods = divmod(number, 12)
    month_end = day_in_month(year * 12 + periods.year_end_month - 1, 31)
    latest = month_end + 3 * DAY if periods.nearest else month_end
    year_end = latest - (latest.weekday() - WEEKDAY_NUMBERS[Weekday(periods.year_end_weekday)]) % 7 * DAY
    weeks = [int(length) for length in periods.pattern.split("-")] * 4
    return year_end + (1 + 7 * sum(weeks[:earlier_periods])) * DAY

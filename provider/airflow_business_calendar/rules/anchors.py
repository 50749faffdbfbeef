"""Anchors: the day that a rule names in each of its periods, before any step moves it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from airflow_business_calendar.clock import DAY, days_from
from airflow_business_calendar.rules.periods import (
    RetailPeriods,
    Span,
    day_in_month,
    month_number,
    retail_period_start,
    whole_months,
)
from airflow_business_calendar.rules.vocabulary import WEEKDAY_NAMES, WEEKDAY_NUMBERS, Frequency, Kind, Weekday
from airflow_business_calendar.rules.working_days import Candidates, WorkingDays, or_else, working_day_at
from airflow_business_calendar.wording import MONTH_NAMES, listed, ordinal

MONTHS_IN = {Frequency.MONTHLY: 1, Frequency.QUARTERLY: 3, Frequency.YEARLY: 12}
_DAYS_IN = {Frequency.DAILY: 1, Frequency.WEEKLY: 7}
_FEWEST_DAYS = {Frequency.WEEKLY: 7, Frequency.MONTHLY: 28, Frequency.QUARTERLY: 89, Frequency.YEARLY: 364}
_DAY_OF_KIND = {Kind.OPERATING: "working day", Kind.CLOSED: "closed day"}


@dataclass(frozen=True, kw_only=True)
class Anchor(ABC):
    """Which periods a rule has, and which it keeps. A subclass names a day in each."""

    kind: Kind
    frequency: Frequency
    week_start: Weekday
    year_start: int
    periods: RetailPeriods | None
    base_day: int
    interval: int
    months: tuple[int, ...] | None
    month_offset: int
    valid_from: date | None
    valid_until: date | None
    dates: tuple[date, ...] | None

    @abstractmethod
    def name_day(self, period: Span, calendar: WorkingDays, /) -> Candidates | None:
        """The day that it names in ``period``."""

    @abstractmethod
    def narrate(self, period: Span, named: Candidates | None, calendar: WorkingDays, /) -> str:
        """What ``name_day`` found, as a sentence."""

    @abstractmethod
    def _phrase(self) -> str:
        """The named days as a noun phrase."""

    @property
    def origin(self) -> date | None:
        """A day of the period from which ``interval`` counts."""
        return self.valid_from

    @property
    def validity(self) -> tuple[date | None, date | None]:
        """The first and last day that it can name. None is no limit."""
        dates = self.dates or ()
        firsts = filter(None, (self.valid_from, self.origin, *dates[:1]))
        return max(firsts, default=None), min(filter(None, (self.valid_until, *dates[-1:])), default=None)

    def number_of(self, day: date) -> int:
        """The number of the period that holds ``day``. Periods follow one another without gap or overlap."""
        if self.frequency in _DAYS_IN:
            return (day.toordinal() - 1 - WEEKDAY_NUMBERS[self.week_start]) // _DAYS_IN[self.frequency]
        first_month = self.periods.year_end_month if self.periods else self.year_start - 1
        # A retail period may open in the month before its own, so the search starts a month late.
        number = (month_number(day) + 1 - first_month) // MONTHS_IN[self.frequency]
        while self._start_of(number) > day:
            number -= 1
        return number

    def period(self, number: int) -> Span:
        return Span(self._start_of(number), self._start_of(number + 1) - DAY)

    def is_on_interval(self, number: int) -> bool:
        if self.interval == 1:
            return True
        return (number - self.month_offset - self.number_of(self.origin or date.min)) % self.interval == 0

    def _start_of(self, number: int) -> date:
        if self.frequency in _DAYS_IN:
            return date.fromordinal(number * _DAYS_IN[self.frequency] + 1 + WEEKDAY_NUMBERS[self.week_start])
        months = number * MONTHS_IN[self.frequency]
        if self.periods:
            return retail_period_start(self.periods, months)
        return day_in_month(months + self.year_start - 1, self.base_day)

    def keep(self, named: Candidates) -> Candidates | None:
        """``named``, if it is within ``months`` and the validity."""
        if not (self.months or self.valid_from or self.valid_until):
            return named
        first, last = self.valid_from or date.min, self.valid_until or date.max
        return named.where(lambda day: first <= day <= last and (not self.months or day.month in self.months))

    def why_not_kept(self, named: Candidates) -> str:
        if self.valid_from and named.days[-1] < self.valid_from:
            return f"that is before valid_from, {self.valid_from}"
        if self.valid_until and named.days[0] > self.valid_until:
            return f"that is after valid_until, {self.valid_until}"
        return f"that is not in months={list(self.months or ())}"

    def describe(self) -> str:
        months = self.months and f", in {listed([MONTH_NAMES[month - 1] for month in self.months])}"
        since = f", from {self.valid_from}" if self.valid_from else ""
        until = f", until {self.valid_until}" if self.valid_until else ""
        return f"{self._phrase()}{months or ''}{since}{until}"

    @property
    def _every(self) -> str:
        return "every" if self.interval == 1 else f"every {ordinal(self.interval)}"

    @property
    def _unit(self) -> str:
        return "day" if self.frequency is Frequency.DAILY else self.frequency.removesuffix("ly")


@dataclass(frozen=True, kw_only=True)
class EveryDay(Anchor):
    """Each day of its ``kind``, or each of its ``dates``."""

    def name_day(self, period: Span, calendar: WorkingDays, /) -> Candidates | None:
        if self.kind not in _DAY_OF_KIND:
            return Candidates((period.start,))
        is_open = calendar.is_open(period.start)
        fits = is_open is None or is_open == (self.kind is Kind.OPERATING)
        return Candidates((period.start,), certain=is_open is not None) if fits else None

    def narrate(self, period: Span, named: Candidates | None, calendar: WorkingDays, /) -> str:
        if named:
            return f"{named}{'' if self.dates is None else ' is listed'}"
        return f"{calendar.describe(period.start)}, so it is no anchor"

    def _phrase(self) -> str:
        if self.dates is not None:
            return listed([str(day) for day in self.dates], most=3) or "no date"
        if self.interval == 1:
            return f"every {_DAY_OF_KIND.get(self.kind, 'day')}"
        return f"{self._every} day" + (f" (if it is a {_DAY_OF_KIND[self.kind]})" if self.kind in _DAY_OF_KIND else "")


@dataclass(frozen=True, kw_only=True)
class RepeatedDate(Anchor):
    """The date ``first``, and then the same day of each later period."""

    first: date
    falls_back: bool  # On the last day of a month that is too short.

    @property
    def origin(self) -> date:
        return self.first

    def name_day(self, period: Span, _calendar: WorkingDays, /) -> Candidates | None:
        index = self.number_of(period.start) - self.number_of(self.first)
        if index < 0:
            return None
        if self.frequency in _DAYS_IN:
            return Candidates((self.first + index * _DAYS_IN[self.frequency] * DAY,))
        day = day_in_month(month_number(self.first) + index * MONTHS_IN[self.frequency], self.first.day)
        return Candidates((day,)) if day.day == self.first.day or self.falls_back else None

    def narrate(self, period: Span, named: Candidates | None, _calendar: WorkingDays, /) -> str:
        repeat = f"is {named}" if named else f"has no day from {period.start} to {period.end}"
        return f"the {self.frequency} repeat of {self.first} {repeat}"

    def _phrase(self) -> str:
        text = f"{self.first} and {self._every} {self._unit} after it"
        months = (month_number(self.first) + n * MONTHS_IN.get(self.frequency, 0) for n in range(12))
        if all(day_in_month(month, self.first.day).day == self.first.day for month in months):
            return text
        return text + (" (or the last day, if there is none)" if self.falls_back else " (where there is one)")


@dataclass(frozen=True, kw_only=True)
class CountedDay(Anchor):
    """The ``count``-th day of its ``kind`` in each period, where -1 is the last. With ``weekday``, only those count."""

    count: int
    weekday: Weekday | None
    falls_back: bool  # On the last day of its kind, in a period that has too few.

    def name_day(self, period: Span, calendar: WorkingDays, /) -> Candidates | None:
        found = self.count_in(period, calendar)
        if (found and found.certain) or not self.falls_back:
            return found
        return or_else(found, replace(self, count=-1, weekday=None).count_in(period, calendar))

    def count_in(self, period: Span, calendar: WorkingDays) -> Candidates | None:
        """The day that the count reaches, with no fallback."""
        start, end = self._counted_days(period)
        unknown = calendar.unknown(start, end) if self.kind in _DAY_OF_KIND else set()
        if unknown and self.kind is Kind.OPERATING and self.weekday is None:
            origin, position = (start - DAY, self.count) if self.count > 0 else (end, self.count + 1)
            found = working_day_at(origin, position, calendar)
            return found and found.clipped(start, end)
        days = calendar.possible(start, end) if self.kind is Kind.OPERATING else days_from(start, end)
        if self.kind is Kind.CLOSED:
            days = [day for day in days if not calendar.is_open(day)]
        if self.weekday:
            days = [day for day in days if day.weekday() == WEEKDAY_NUMBERS[self.weekday]]
        return _nth(days if self.count > 0 else days[::-1], abs(self.count), unknown)

    def narrate(self, period: Span, named: Candidates | None, calendar: WorkingDays, /) -> str:
        start, end = self._counted_days(period)
        counted = f"{self.target} of {start} to {end}"
        if not named:
            return f"{counted} does not exist"
        if not self.count_in(period, calendar):
            return f"{counted} does not exist, so it is the last day that counts, {named}"
        return f"{counted} is {named}"

    @property
    def target(self) -> str:
        """What it counts to: ``the last working day``, ``day 25``, ``the 2nd Friday``."""
        rank = {1: "first", -1: "last"}.get(self.count) or ordinal(abs(self.count)) + "-to-last" * (self.count < 0)
        if self.weekday:
            state = {Kind.OPERATING: "open ", Kind.CLOSED: "closed "}.get(self.kind, "")
            return f"the {rank} {state}{WEEKDAY_NAMES[self.weekday]}"
        if self.kind in _DAY_OF_KIND or self.count < 0:
            return f"the {rank} {_DAY_OF_KIND.get(self.kind, 'day')}"
        return f"day {self.count}"

    @property
    def may_overshoot(self) -> bool:
        """Whether, on an ordinary calendar, some period has too few days for the count."""
        count, days = abs(self.count), _FEWEST_DAYS[Frequency.MONTHLY if self.kind is Kind.ABSOLUTE else self.frequency]
        if self.kind not in _DAY_OF_KIND:
            return count > (days // 7 if self.weekday else days)
        if self.weekday:
            return True  # One holiday, or the lack of one, can decide it.
        return count > (days // 7 if self.kind is Kind.CLOSED or self.frequency is Frequency.WEEKLY else days // 2)

    def _counted_days(self, period: Span) -> Span:
        return whole_months(period.start, period.start) if self.kind is Kind.ABSOLUTE else period

    def _phrase(self) -> str:
        if self.frequency is Frequency.WEEKLY and self.weekday and self.kind is Kind.RELATIVE:
            return f"{self._every} {WEEKDAY_NAMES[self.weekday]}"
        text = f"{self.target} of {self._periods}{self._opening}"
        if not self.may_overshoot:
            return text
        fallback = f"or the last {_DAY_OF_KIND.get(self.kind, 'day')}, if there is none"
        return f"{text} ({fallback if self.falls_back else 'where there is one'})"

    @property
    def _periods(self) -> str:
        unit = self._unit
        if self.periods:
            unit = f"{self.periods.pattern} retail {'period' if self.frequency is Frequency.MONTHLY else unit}"
        text = f"{'each' if self.interval == 1 else self._every} {unit}"
        if self.month_offset:
            gap = f"{abs(self.month_offset)} {unit}s " if abs(self.month_offset) > 1 else ""
            text = f"the {unit} {gap}{'after' if self.month_offset > 0 else 'before'} {text}"
        if self.kind is Kind.ABSOLUTE and self.frequency is not Frequency.MONTHLY:
            text = f"the first month of {text}"
        return text

    @property
    def _opening(self) -> str:
        if self.frequency is Frequency.WEEKLY:
            return "" if self.week_start is Weekday.MON else f" from {WEEKDAY_NAMES[self.week_start]}"
        day = self.base_day if self.kind is not Kind.ABSOLUTE and not self.periods else 1
        if self.year_start != 1:
            return f" from {day} {MONTH_NAMES[self.year_start - 1]}"
        return "" if day == 1 else f" from the {ordinal(day)}"


def _nth(days: Sequence[date], count: int, unknown: set[date]) -> Candidates | None:
    """The ``count``-th of ``days``, when any of ``unknown`` may not belong among them."""
    if len(days) < count:
        return None
    if not unknown:
        return Candidates((days[count - 1],))
    sure = [index for index, day in enumerate(days) if day not in unknown]
    if len(sure) < count:
        return Candidates(tuple(sorted(days[count - 1 :])), certain=False)
    return Candidates(tuple(sorted(days[count - 1 : sure[count - 1] + 1])))

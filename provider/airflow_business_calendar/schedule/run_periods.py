"""Which runs of a schedule stand for which week, month, quarter, half-year or year."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from datetime import date
from itertools import permutations
from typing import NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, days_from
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.schedule.rhythm import RunDays, periods_where_they_fall, shared_rhythm, with_periods
from airflow_business_calendar.schedule.schedule import Schedule

_LONGEST_PERIOD = 400 * DAY  # a year, and a move out of it
_FURTHEST_STAND_IN = 31 * DAY


class RunPeriods(NamedTuple):
    """The days on which a schedule runs, within a year or so of some day."""

    days: RunDays
    by_period: Mapping[Span, Set[date]]
    shared_days: Set[date]
    """Those whose run does the work of several rules, such as a Friday that is also payday."""

    @classmethod
    def of(cls, schedule: Schedule, around: date) -> RunPeriods:
        span = Span(around - _LONGEST_PERIOD, around + _LONGEST_PERIOD)
        periods_of: dict[date, list[Span | None]] = {}
        for day in days_from(*span):
            with suppress(CalendarRangeError):
                if day in schedule.days and schedule.times.count_on(day):
                    periods_of[day] = []
        listed = {day for rule in schedule.days.rules or () for day in rule.dates or () if day in periods_of}
        stand_ins: dict[date, Span] = {}  # A listed date stands in for an excluded one, as an early payday does.
        for day, period in schedule.days.picks(span):
            if day in periods_of:
                periods_of[day].append(period)
            elif period and (near := [(abs(it - day), it) for it in listed if abs(it - day) <= _FURTHEST_STAND_IN]):
                stand_ins[min(near)[1]] = period
        periods_of |= {day: [period] for day, period in stand_ins.items() if periods_of[day] == [None]}

        by_period = defaultdict(set)
        for day, periods in periods_of.items():
            for period in filter(None, periods):
                by_period[period].add(day)
        days = {day: periods[-1] if periods else None for day, periods in periods_of.items()}
        return cls(days, dict(by_period), {day for day, periods in periods_of.items() if len(set(periods)) > 1})

    def beside(self, other: RunPeriods) -> RunPeriods:
        """With each run in the period that it stands for beside ``other``'s."""
        if not (moved := periods_where_they_fall(self.days, other.days)):
            return self
        by_period = defaultdict(set)
        for picked_for, days in self.by_period.items():
            for day in days:
                if period := moved.get((day, picked_for), picked_for):
                    by_period[period].add(day)
        return RunPeriods(with_periods(self.days, moved), dict(by_period), self.shared_days)

    def in_period(self, period: Span) -> Set[date]:
        return self.by_period.get(period, frozenset())

    def periods_of(self, day: date) -> list[Span]:
        return [period for period, days in self.by_period.items() if day in days]

    def under_way(self, day: date) -> set[Span]:
        """The periods that hold ``day``, or whose runs have been moved to either side of it."""
        periods = self.by_period.items()
        return {it for it, days in periods if min(it.start, *days) <= day <= max(it.end, *days)}


def side_by_side(schedules: Iterable[Schedule], around: date) -> dict[Schedule, RunPeriods]:
    """The periods of a DAG's schedules, with each run in the one that it stands for beside the others' runs."""
    periods = {schedule: RunPeriods.of(schedule, around) for schedule in dict.fromkeys(schedules)}
    for other, one in permutations(periods, 2):  # All follow one schedule at a time, so equal ones stay equal.
        periods[one] = periods[one].beside(periods[other])
    return periods


def comparable(one: RunPeriods, other: RunPeriods, day: date) -> tuple[RunPeriods, RunPeriods]:
    """Both with periods that can be compared: their rules' own if they agree on that of ``day``, else a rhythm's."""
    rules_agree = any(period in other.by_period for period in one.periods_of(day))
    if rules_agree or not (rhythm := shared_rhythm(one.days, other.days)):
        return one, other

    def by_rhythm(periods: RunPeriods) -> RunPeriods:
        by_period = defaultdict(set)
        for each, picked_for in periods.days.items():
            by_period[rhythm.period_of(each, picked_for)].add(each)
        return RunPeriods(periods.days, dict(by_period), frozenset())

    return by_rhythm(one), by_rhythm(other)

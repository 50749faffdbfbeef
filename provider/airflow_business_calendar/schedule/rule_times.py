"""``run_at()``: times that depend on which rule decides the day."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from functools import reduce
from operator import or_
from typing import Any

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import ParsedTimes
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.rules.steps import RunAt
from airflow_business_calendar.schedule.business_clock import NO_INSTANTS, BusinessClock, Instants
from airflow_business_calendar.schedule.time_of_day import TimesOfDay
from airflow_business_calendar.schedule.times import Times, widest


def with_rule_times(own: Times, days: SelectedDays[Calendar], clock: BusinessClock) -> Times:
    """The timetable's ``own`` times, replaced on the days that a ``run_at`` rule decides."""
    if not days.rule_times:
        return own
    choices: dict[ParsedTimes | None, Times] = {
        times: TimesOfDay(times, clock, days.calendar) for times in days.rule_times
    }
    if uses_own_times(days):
        choices[None] = own
    return RuleTimes(own, days, choices)


def uses_own_times(days: SelectedDays[Calendar]) -> bool:
    """False if every rule that adds days brings its own times."""
    adding = [rule for rule in days.rules or () if not rule.exclude]
    return not adding or not all(any(isinstance(step, RunAt) for step in rule.steps) for rule in adding)


class RuleTimes(Times):
    """Looks a day's times up in ``choices``, by the deciding rule's ``run_at``, or by None if it has none."""

    def __init__(self, own: Times, days: SelectedDays[Calendar], choices: Mapping[ParsedTimes | None, Times]) -> None:
        self.crons, self.cadence = own.crons, own.cadence
        self._own = own
        self._days = days
        self._choices = choices
        self._bounds = _joined(list(choices.values()))

    def on(self, day: date) -> Instants:
        times = self._choices.get(self._days.times_on(day))
        return times.on(day) if times else NO_INSTANTS

    def leaves_out(self, day: date) -> bool:
        return not isinstance(self._own, TimesOfDay) and not self.on(day).offsets

    def days_around(self, timestamp: float) -> tuple[date, date]:
        if len(self._bounds) == 1:
            return self._bounds[0].days_around(timestamp)
        return widest([times.days_around(timestamp) for times in self._bounds])

    def on_clock(self, clock: BusinessClock) -> Times | None:
        choices = {key: moved for key, times in self._choices.items() if (moved := times.on_clock(clock))}
        return RuleTimes(self._own, self._days, choices) if choices else None

    def describe(self) -> str:
        return self._own.describe()  # The rules describe theirs.

    def to_payload(self) -> dict[str, Any]:
        return self._own.to_payload()  # The rules store theirs.


def _joined(choices: list[Times]) -> list[Times]:
    """The same instants in as few parts as can be, so that a search asks fewer for their bounds."""
    named = [times for times in choices if isinstance(times, TimesOfDay)]
    others = [times for times in choices if not isinstance(times, TimesOfDay)]
    return [reduce(or_, named), *others] if named else others

"""Steps: small operations that follow a rule's four stages, each on the result of the one before.

A step moves a date, filters it, or gives it times. A step's fields are its stored form, so their names must stay.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import ClassVar

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import DAY, ParsedTimes
from airflow_business_calendar.recurrence import days_in_year, years_per_cycle
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.rules.stages import move_by, offset_reach, roll_day, roll_reach
from airflow_business_calendar.rules.vocabulary import Count, Substitution, Weekday
from airflow_business_calendar.rules.working_days import Outcome, WorkingDays, one_of


class RollTo(StrEnum):
    """Where ``roll`` moves a closed day."""

    PREVIOUS = "previous"
    NEXT = "next"
    MODIFIED_PREVIOUS = "modified_previous"
    MODIFIED_NEXT = "modified_next"
    NEAREST = "nearest"


@dataclass(frozen=True)
class Step:
    """The step that changes nothing. Its methods are given the step's own ``calendar``, or else the rule's."""

    name: ClassVar[str]
    calendar: Calendar | None = field(default=None, kw_only=True)

    def apply(self, outcome: Outcome, _calendar: WorkingDays, /) -> Outcome | None:
        """What becomes of a date, or of the dates that it might be."""
        return outcome

    def reach(self, days: Span, _sign: int, _calendar: WorkingDays, /) -> Span:
        """A span that holds every date that ``days`` can move to (sign 1) or can have come from (sign -1)."""
        return days

    @property
    def cycle_years(self) -> int:
        """How many years its pattern takes to come round, which sets how far a search for the next day looks."""
        return 1


@dataclass(frozen=True)
class Roll(Step):
    """Moves a closed day to a working day."""

    name = "roll"
    how: RollTo

    def apply(self, outcome: Outcome, calendar: WorkingDays, /) -> Outcome | None:
        if outcome.position and outcome.position.calendar is calendar:
            return outcome  # It was found by counting this calendar's working days, so it is one.
        return one_of([self._roll(day, calendar) for day in outcome.days], certain=outcome.certain)

    def reach(self, days: Span, sign: int, calendar: WorkingDays, /) -> Span:
        if self.how is RollTo.NEAREST:
            return Span(calendar.walk(days.start, -1).far, calendar.walk(days.end, 1).far)
        return roll_reach(days, Substitution(self.how), sign, calendar)

    def _roll(self, day: date, calendar: WorkingDays, /) -> Outcome | None:
        start, is_open = Outcome((day,)), calendar.is_open(day)
        if is_open:
            return start
        if self.how is not RollTo.NEAREST:
            return roll_day(start, is_open, Substitution(self.how), calendar)
        after = roll_day(start, is_open, Substitution.NEXT, calendar)
        before = roll_day(start, is_open, Substitution.PREVIOUS, calendar)
        if after is None or before is None:
            return after or before
        # A day on one side can win only if the other side's may be further off. A tie goes forward.
        furthest_after, furthest_before = after.days[-1] - day, day - before.days[0]
        earlier = [each for each in before.days if day - each < furthest_after]
        later = [each for each in after.days if each - day <= furthest_before]
        return Outcome(tuple(sorted({*earlier, *later})))


@dataclass(frozen=True)
class Offset(Step):
    """Moves a date by so many working or calendar days."""

    name = "offset"
    offset: int
    count: Count

    def apply(self, outcome: Outcome, calendar: WorkingDays, /) -> Outcome | None:
        return move_by(outcome, self.offset, self.count, calendar)

    def reach(self, days: Span, sign: int, calendar: WorkingDays, /) -> Span:
        return offset_reach(days, self.offset * sign, self.count, calendar)


@dataclass(frozen=True)
class ToWeekday(Step):
    """Moves a date to the nearest such weekday strictly after it (``direction`` 1) or before it (-1)."""

    name = "weekday"
    weekday: Weekday
    direction: int

    def apply(self, outcome: Outcome, _calendar: WorkingDays, /) -> Outcome | None:
        return Outcome(tuple(sorted(set(map(self._move, outcome.days)))), outcome.certain)

    def reach(self, days: Span, sign: int, _calendar: WorkingDays, /) -> Span:
        if self.direction == sign:
            return Span(days.start + DAY, days.end + 7 * DAY)
        return Span(days.start - 7 * DAY, days.end - DAY)

    def _move(self, day: date) -> date:
        distance = (self.weekday.number - day.weekday()) * self.direction % 7 or 7
        return day + self.direction * distance * DAY


@dataclass(frozen=True)
class RunAt(Step):
    """Gives the rule's days times of their own."""

    name = "run_at"
    times: ParsedTimes


@dataclass(frozen=True)
class Filter(Step, ABC):
    """Picks some days of a daily rule. It is always the first step, so it sees one day at a time."""

    @abstractmethod
    def keeps(self, day: date, calendar: WorkingDays, /) -> bool | None:
        """Whether ``day`` is one of them, or None if that depends on days beyond the calendar's data."""

    def apply(self, outcome: Outcome, calendar: WorkingDays, /) -> Outcome | None:
        kept = self.keeps(outcome.days[0], calendar)
        if kept is None:
            return outcome._replace(certain=False)
        return outcome if kept else None


@dataclass(frozen=True)
class NotWeekend(Filter):
    """Of the closed days, the holidays."""

    name = "not_weekend"

    def keeps(self, day: date, calendar: WorkingDays, /) -> bool | None:
        return not calendar.is_weekend(day)


@dataclass(frozen=True)
class EveryNth(Filter):
    """Of the working days from ``starting`` on, the first and then every ``n``-th."""

    name = "every_nth"
    n: int
    starting: date

    def keeps(self, day: date, calendar: WorkingDays, /) -> bool | None:
        passed = calendar.count_from(self.starting, day)
        return None if passed is None else passed % self.n == 0


@dataclass(frozen=True)
class YearlySpan(Filter):
    """The days from ``first`` to ``last`` of each year. Both are ``MM-DD``, and the span may cross New Year."""

    name = "yearly_span"
    first: str
    last: str

    def keeps(self, day: date, _calendar: WorkingDays, /) -> bool | None:
        month_day = f"{day.month:02}-{day.day:02}"
        if self.first <= self.last:
            return self.first <= month_day <= self.last
        return month_day >= self.first or month_day <= self.last


@dataclass(frozen=True)
class Recurrence(Filter):
    """The days of an iCalendar recurrence rule."""

    name = "rrule"
    text: str
    starting: date

    def keeps(self, day: date, _calendar: WorkingDays, /) -> bool | None:
        return day in days_in_year(self.text, self.starting, day.year)

    @property
    def cycle_years(self) -> int:
        return years_per_cycle(self.text)


STEPS: dict[str, type[Step]] = {
    step.name: step for step in (Roll, Offset, ToWeekday, RunAt, NotWeekend, EveryNth, YearlySpan, Recurrence)
}

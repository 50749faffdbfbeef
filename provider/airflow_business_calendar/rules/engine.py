"""Runs one rule's stages, period by period."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules.anchor import MONTHS_IN, find_anchor, keep_anchor, repeat_registration
from airflow_business_calendar.rules.moves import apply_offset, apply_scope, substitute
from airflow_business_calendar.rules.outcome import Outcome
from airflow_business_calendar.rules.periods import Cycle, DayCycle, MonthCycle, RetailCycle, Span, span_of
from airflow_business_calendar.rules.reach import anchors_reaching
from airflow_business_calendar.rules.vocabulary import Frequency, Kind
from airflow_business_calendar.rules.working_days import WorkingDays, within

if TYPE_CHECKING:
    from airflow_business_calendar.rules.rule import ScheduleRule


class Trace(NamedTuple):
    """What each stage gave for one period. After a stage that gave None, so do the rest."""

    period: Span  # The anchor's.
    on_interval: bool
    named: Outcome | None
    anchor: Outcome | None  # The named day, if the rule's months and validity keep it.
    settled: Outcome | None
    moved: Outcome | None
    result: Outcome | None


def cycle_of(rule: ScheduleRule, base_day: int) -> Cycle:
    """The periods of ``rule``."""
    if rule.frequency is Frequency.DAILY:
        return DayCycle(1)
    if rule.frequency is Frequency.WEEKLY:
        return DayCycle(7, rule.week_start.number)
    if rule.periods:
        return RetailCycle(MONTHS_IN[rule.frequency], rule.periods)
    return MonthCycle(MONTHS_IN[rule.frequency], rule.year_start - 1, base_day)


class Engine:
    """One rule on one calendar."""

    def __init__(self, rule: ScheduleRule, calendar: WorkingDays, base_day: int) -> None:
        self.rule = rule
        self.calendar = calendar
        self.cycle = cycle_of(rule, base_day)
        first = rule.registered_on or rule.valid_from
        self._first_number = self.cycle.number_of(first) if first else 0

    def trace(self, number: int) -> Trace:
        """Run the stages for the anchor of period ``number``: anchor, substitution, offset, scope."""
        rule, calendar, period = self.rule, self.calendar, span_of(self.cycle, number)
        on_interval = (number - rule.month_offset - self._first_number) % rule.interval == 0
        named = self._name_day(number, period) if on_interval else None
        anchor = named and keep_anchor(rule, named)
        settled = anchor and substitute(rule, anchor, calendar)
        moved = settled and apply_offset(rule, settled, calendar)
        result = moved and apply_scope(rule, moved, period)
        return Trace(period, on_interval, named, anchor, settled, moved, result)

    def resolve(self, period: Span) -> date | None:
        """The first date of the periods that open in ``period`` or, if none does, of the one that holds it."""
        last = self.cycle.number_of(period.end)
        first = min(self.cycle.number_of(period.start - DAY) + 1, last)
        for number in self._numbers(first, last):
            if result := self.trace(number + self.rule.month_offset).result:
                return result.known or self.calendar.refuse_to_guess(result.days[0])
        return None

    def yields(self, day: date) -> bool:
        """Whether any period gives ``day``."""
        results = [trace.result for trace in self.traces_reaching(Span(day, day)) if trace.result]
        if any(result.known == day for result in results):
            return True
        return any(day in result.days for result in results) and self.calendar.refuse_to_guess(day)

    def traces_reaching(self, days: Span) -> Iterator[Trace]:
        """The traces of all the periods that can yield a date in ``days``, in order."""
        anchors = anchors_reaching(self.rule, days, self.calendar)
        if anchors is None:
            return iter(())
        first = max(anchors.start, self.rule.valid_from or date.min)
        last = min(anchors.end, self.rule.valid_until or date.max)
        return self.traces_anchored_in(Span(first, last))

    def traces_anchored_in(self, days: Span) -> Iterator[Trace]:
        """The traces of all the periods whose anchor can lie in ``days``, in order."""
        if days.start > days.end:
            return iter(())
        # These kinds follow the calendar month, so with a base day their anchor may lie in a neighbouring period.
        margin = self.rule.kind in (Kind.ABSOLUTE, Kind.REGISTERED) and self.rule.frequency in MONTHS_IN
        first, last = self.cycle.number_of(days.start) - margin, self.cycle.number_of(days.end) + margin
        return map(self.trace, self._numbers(first, last))

    def _numbers(self, first: int, last: int) -> Iterable[int]:
        if self.rule.dates is None:
            return range(first, last + 1)
        return map(self.cycle.number_of, within(self.rule.dates, self.cycle.start_of(first), self.cycle.start_of(last)))

    def _name_day(self, number: int, period: Span) -> Outcome | None:
        if self.rule.registered_on:
            return repeat_registration(self.rule, self.rule.registered_on, number - self._first_number)
        return find_anchor(self.rule, period, self.calendar)

"""Runs rules on a calendar: one rule period by period, and a list of rules into a table of days."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, ParsedTimes
from airflow_business_calendar.rules.fields import RuleFields
from airflow_business_calendar.rules.periods import (
    FIRST_YEAR,
    LAST_YEAR,
    Cycle,
    DayCycle,
    MonthCycle,
    RetailCycle,
    Span,
    span_of,
)
from airflow_business_calendar.rules.stages import (
    MONTHS_IN,
    anchors_reaching,
    apply_offset,
    apply_scope,
    find_anchor,
    keep_anchor,
    lands_on_working_days,
    reach_of,
    repeat_registration,
    substitute,
)
from airflow_business_calendar.rules.steps import RunAt, Step
from airflow_business_calendar.rules.vocabulary import Frequency, Kind
from airflow_business_calendar.rules.working_days import Outcome, WorkingDays, refuse_to_guess, within, working_days_of

_PER_YEAR = {
    Frequency.DAILY: 365,
    Frequency.WEEKLY: 52,
    Frequency.MONTHLY: 12,
    Frequency.QUARTERLY: 4,
    Frequency.YEARLY: 1,
}


class Trace(NamedTuple):
    """What each stage and step gave for one period. After one that gave None, so do the rest."""

    number: int
    period: Span  # The anchor's.
    on_interval: bool
    named: Outcome | None
    anchor: Outcome | None  # The named day, if the rule's months and validity keep it.
    settled: Outcome | None
    moved: Outcome | None
    scoped: Outcome | None
    stepped: tuple[Outcome | None, ...]  # One for each step.
    result: Outcome | None


def cycle_of(rule: RuleFields, base_day: int) -> Cycle:
    """The periods of ``rule``."""
    if rule.frequency is Frequency.DAILY:
        return DayCycle(1)
    if rule.frequency is Frequency.WEEKLY:
        return DayCycle(7, rule.week_start.number)
    if rule.periods:
        return RetailCycle(MONTHS_IN[rule.frequency], rule.periods)
    return MonthCycle(MONTHS_IN[rule.frequency], rule.year_start - 1, base_day)


class Engine:
    """One rule on one calendar: its four stages, and then its steps."""

    def __init__(self, rule: RuleFields, calendar: WorkingDays, base_day: int, steps: Sequence[Step] = ()) -> None:
        self.rule = rule
        self.calendar = calendar
        self.steps = [(step, working_days_of(step.calendar) if step.calendar else calendar) for step in steps]
        self.calendars = list(dict.fromkeys([calendar, *(each for _, each in self.steps)]))
        self.times: ParsedTimes | None = next((step.times for step in steps if isinstance(step, RunAt)), None)
        self.cycle = cycle_of(rule, base_day)
        first = rule.registered_on or rule.valid_from
        self._first_number = self.cycle.number_of(first) if first else 0

    def trace(self, number: int) -> Trace:
        """Run the stages for the anchor of period ``number``: anchor, substitution, offset, scope; then the steps."""
        rule, calendar, period = self.rule, self.calendar, span_of(self.cycle, number)
        on_interval = (number - rule.month_offset - self._first_number) % rule.interval == 0
        named = self._name_day(number, period) if on_interval else None
        anchor = named and keep_anchor(rule, named)
        settled = anchor and substitute(rule, anchor, calendar)
        moved = settled and apply_offset(rule, settled, calendar)
        result = scoped = moved and apply_scope(rule, moved, period)
        stepped: tuple[Outcome | None, ...] = ()
        for step, its_calendar in self.steps:
            result = result and step.apply(result, its_calendar)
            stepped += (result,)
        return Trace(number, period, on_interval, named, anchor, settled, moved, scoped, stepped, result)

    def resolve(self, period: Span) -> date | None:
        """The first date of the periods that open in ``period`` or, if none does, of the one that holds it."""
        last = self.cycle.number_of(period.end)
        first = min(self.cycle.number_of(period.start - DAY) + 1, last)
        for number in self._numbers(first, last):
            if result := self.trace(number + self.rule.month_offset).result:
                return result.known or refuse_to_guess(result.days[0], self.calendars)
        return None

    def yields(self, day: date) -> bool:
        """Whether any period gives ``day``."""
        results = [trace.result for trace in self.traces_reaching(Span(day, day)) if trace.result]
        if any(result.known == day for result in results):
            return True
        return any(day in result.days for result in results) and refuse_to_guess(day, self.calendars)

    def traces_reaching(self, days: Span) -> Iterator[Trace]:
        """The traces of all the periods that can yield a date in ``days``, in order."""
        for step, calendar in reversed(self.steps):
            days = step.reach(days, -1, calendar)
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
        follows_months = self.rule.kind in (Kind.ABSOLUTE, Kind.REGISTERED) and self.rule.frequency in MONTHS_IN
        margin = 1 if follows_months else 0
        first, last = self.cycle.number_of(days.start) - margin, self.cycle.number_of(days.end) + margin
        return map(self.trace, self._numbers(first, last))

    def reach_of(self, anchors: Span) -> Span:
        """A span that holds every date that an anchor in ``anchors`` can move to."""
        days = reach_of(self.rule, anchors, self.calendar)
        for step, calendar in self.steps:
            days = step.reach(days, 1, calendar)
        return days

    @property
    def cycle_years(self) -> int:
        """How many years the rule's pattern takes to come round."""
        interval_years = -(-self.rule.interval // _PER_YEAR[self.rule.frequency])
        return max([interval_years, *(step.cycle_years for step, _ in self.steps)])

    @property
    def validity(self) -> tuple[date | None, date | None]:
        """The first and last day on which the rule can have an anchor. None is no limit."""
        rule, dates = self.rule, self.rule.dates or ()
        firsts = [day for day in (rule.valid_from, rule.registered_on, *dates[:1]) if day]
        lasts = [day for day in (rule.valid_until, *dates[-1:]) if day]
        return max(firsts, default=None), min(lasts, default=None)

    @property
    def lifetime(self) -> range:
        """The years that the rule's dates can lie in."""
        first, last = self.validity
        begins = self.reach_of(Span(first, first)).start.year if first else FIRST_YEAR
        ends = self.reach_of(Span(last, last)).end.year if last else LAST_YEAR
        return range(0) if self.rule.dates == () else range(max(begins, FIRST_YEAR), min(ends, LAST_YEAR) + 1)

    def _numbers(self, first: int, last: int) -> Iterable[int]:
        if self.rule.dates is None:
            return range(first, last + 1)
        return map(self.cycle.number_of, within(self.rule.dates, self.cycle.start_of(first), self.cycle.start_of(last)))

    def _name_day(self, number: int, period: Span) -> Outcome | None:
        if self.rule.registered_on:
            return repeat_registration(self.rule, self.rule.registered_on, number - self._first_number)
        return find_anchor(self.rule, period, self.calendar)


class Source(NamedTuple):
    """Where a selected day comes from."""

    rule_index: int
    anchor: date | None  # None if it is beyond the calendar's data.
    period_number: int


class Table(NamedTuple):
    """The selected days of a span."""

    days: tuple[date, ...]  # In order, those in doubt included.
    sources: dict[date, Source]  # Of the days that are surely selected.
    in_doubt: frozenset[date]  # These depend on days beyond the calendar's data.


NO_DAYS = Table((), {}, frozenset())


def build_table(engines: Sequence[Engine], span: Span) -> Table:
    """Apply the rules in order: each adds its dates or, as an exclusion, takes them out."""
    sources: dict[date, Source] = {}
    in_doubt: set[date] = set()
    for index, engine in enumerate(engines):
        sure, possible = _dates_of(engine, index, span)
        if not engine.rule.exclude:
            # If this rule may take a day over, and has other times, then when that day runs is in doubt.
            for day in possible & sources.keys():
                if engines[sources[day].rule_index].times != engine.times:
                    del sources[day]
            sources.update(sure)
            in_doubt = (in_doubt | possible) - sources.keys()
            continue
        in_doubt = (in_doubt | (possible & sources.keys())) - sure.keys()
        if _leaves_nothing_either_way(engine, engines[:index]):
            in_doubt -= possible
        for day in possible | sure.keys():
            sources.pop(day, None)
    return Table(tuple(sorted(in_doubt | sources.keys())), sources, frozenset(in_doubt))


def working_day_table(engine: Engine, span: Span) -> Table:
    """What ``build_table`` gives for the rule of every working day, read straight from the calendar.

    Most DAGs have no rules, and tracing each day of the year would be half of what it costs to parse one.
    """
    days, unknown = engine.calendar.possible(*span), engine.calendar.unknown(*span)
    sources = {day: Source(0, day, engine.cycle.number_of(day)) for day in days if day not in unknown}
    return Table(tuple(days), sources, frozenset(unknown))


def calendars_of(engines: Sequence[Engine]) -> list[WorkingDays]:
    """Every calendar that the rules count on, once each."""
    return list(dict.fromkeys(calendar for engine in engines for calendar in engine.calendars))


def _dates_of(engine: Engine, index: int, span: Span) -> tuple[dict[date, Source], set[date]]:
    """The dates in ``span`` that one rule surely yields, each from its nearest anchor, and those that it may yield."""
    sure: dict[date, Source] = {}
    possible: set[date] = set()
    for trace in engine.traces_reaching(span):
        if trace.result is None or trace.anchor is None:
            continue
        day, anchor = trace.result.known, trace.anchor.known
        if day is None:
            possible.update(within(trace.result.days, *span))
        elif span.contains(day):
            other = sure[day].anchor if day in sure else None
            if other is None or (anchor and abs(anchor - day) < abs(other - day)):
                sure[day] = Source(index, anchor, trace.number)
    return sure, possible


def _leaves_nothing_either_way(exclusion: Engine, earlier: Sequence[Engine]) -> bool:
    """Whether an unknown day is excluded if it is open, and is not selected in the first place if it is closed."""
    rule = exclusion.rule
    excludes_working_days = rule.frequency is Frequency.DAILY and rule.kind is Kind.OPERATING and not rule.offset
    adding = [engine for engine in earlier if not engine.rule.exclude]
    has_steps = any(engine.steps for engine in [exclusion, *adding])
    return excludes_working_days and not has_steps and all(lands_on_working_days(engine.rule) for engine in adding)

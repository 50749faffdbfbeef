"""The inner form of every rule, an anchor and steps, and how it runs: period by period, and into a table of days."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules.anchors import MONTHS_IN, Anchor, EveryDay
from airflow_business_calendar.rules.periods import FIRST_YEAR, LAST_YEAR, Span, whole_year
from airflow_business_calendar.rules.steps import Roll, RunAt, Step
from airflow_business_calendar.rules.vocabulary import Frequency, Kind
from airflow_business_calendar.rules.working_days import Candidates, WorkingDays, refuse_to_guess, within
from airflow_business_calendar.times_of_day import ParsedTimes
from airflow_business_calendar.wording import dated

# The longest wait for a date to fall on a weekday again: 29 February, across a century without its leap day.
SEARCH_YEARS = 40
_PERIODS_A_YEAR = dict(zip(Frequency, (365, 52, 12, 4, 1), strict=True))


class Trace(NamedTuple):
    """What became of one period."""

    number: int
    period: Span
    named: Candidates | None  # The anchor, before its months and validity are looked at.
    path: tuple[Candidates, ...]  # The anchor, and then what each step gave, until one gave nothing.
    result: Candidates | None


@dataclass(frozen=True)
class Engine:
    """What every way of writing a rule compiles to, on one calendar. Nothing is left unsaid in it."""

    anchor: Anchor
    steps: tuple[Step, ...]
    exclude: bool
    calendar: WorkingDays

    @cached_property
    def description(self) -> str:
        """A noun phrase for the rule's dates, whether it adds or excludes them."""
        text = self.anchor.describe()
        for step in self.steps:
            text = step.describe(text)
        return text

    @cached_property
    def times(self) -> ParsedTimes | None:
        """Those of its ``run_at``, if it has one."""
        return next((step.times for step in self.steps if isinstance(step, RunAt)), None)

    @cached_property
    def _stages(self) -> list[tuple[Step, WorkingDays]]:
        """Each step, with the calendar that it counts on."""
        return [(step, WorkingDays.of(step.calendar) if step.calendar else self.calendar) for step in self.steps]

    def trace(self, number: int) -> Trace:
        """Name the anchor of period ``number``, and take it through the steps."""
        period = self.anchor.period(number)
        named = self.anchor.name_day(period, self.calendar) if self.anchor.is_on_interval(number) else None
        day = named and self.anchor.keep(named)
        path: tuple[Candidates, ...] = ()
        for step, calendar in self._stages:
            if day:
                path, day = (*path, day), step.apply(day, calendar, period)
        return Trace(number, period, named, (*path, day) if day else path, day)

    def resolve(self, period: Span) -> date | None:
        """The first date of the periods that open in ``period`` or, if none does, of the one that holds it."""
        last = self.anchor.number_of(period.end)
        first = min(self.anchor.number_of(period.start - DAY) + 1, last)
        for number in self._numbers(first, last):
            if result := self.trace(number + self.anchor.month_offset).result:
                return result.known or refuse_to_guess(result.days[0], calendars_of([self]))
        return None

    def traces_reaching(self, days: Span) -> Iterator[Trace]:
        """The traces of all the periods that can yield a date in ``days``, in order."""
        for step, calendar in reversed(self._stages):
            if step.gives_working_days and not calendar.possible(*days):
                return iter(())
            days = step.reach(days, -1, calendar)
        first, last = self.anchor.valid_from or date.min, self.anchor.valid_until or date.max
        return self.traces_anchored_in(Span(max(days.start, first), min(days.end, last)))

    def traces_anchored_in(self, days: Span) -> Iterator[Trace]:
        """The traces of all the periods whose anchor can lie in ``days``, in order."""
        if days.start > days.end:
            return iter(())
        # These kinds follow the calendar month, so with a base day their anchor may lie in a neighbouring period.
        margin = self.anchor.kind in (Kind.ABSOLUTE, Kind.REGISTERED) and self.anchor.frequency in MONTHS_IN
        first, last = self.anchor.number_of(days.start) - margin, self.anchor.number_of(days.end) + margin
        return map(self.trace, self._numbers(first, last))

    def reach_of(self, anchors: Span) -> Span:
        """A span that holds every date that an anchor in ``anchors`` can move to."""
        for step, calendar in self._stages:
            anchors = step.reach(anchors, 1, calendar)
        return anchors

    @property
    def gives_working_days(self) -> bool:
        """Whether every date that it yields is a working day."""
        for step, calendar in reversed(self._stages):
            if step.gives_working_days or step.moves:
                return step.gives_working_days and calendar is self.calendar
        return self.anchor.kind is Kind.OPERATING

    @property
    def cycle_years(self) -> int:
        """How many years the rule's pattern takes to come round."""
        interval_years = -(-self.anchor.interval // _PERIODS_A_YEAR[self.anchor.frequency])
        return max([interval_years, *(step.cycle_years for step in self.steps)])

    @cached_property
    def lifetime(self) -> range:
        """The years that the rule's dates can lie in."""
        first, last = self.anchor.validity
        begins = self.reach_of(Span(first, first)).start.year if first else FIRST_YEAR
        ends = self.reach_of(Span(last, last)).end.year if last else LAST_YEAR
        return range(0) if self.anchor.dates == () else range(max(begins, FIRST_YEAR), min(ends, LAST_YEAR) + 1)

    @cached_property
    def turning_years(self) -> set[int]:
        """The years in which the rule begins or ends, or has a listed date."""
        # A day either side, since an exclusion that ends on 31 December makes way in the next year.
        spans = [Span(day - DAY, day + DAY) for day in self.anchor.validity if day]
        spans += map(whole_year, {day.year for day in self.anchor.dates or ()})
        years = {day.year for span in spans for day in self.reach_of(span)}
        return years if self.exclude else years | {self.lifetime.start, self.lifetime.stop - 1}

    def narrate(self, trace: Trace) -> list[tuple[str, str]]:
        """The name of the anchor and of each step, with what it did, up to the one that gave the date or found none."""
        anchor, (start, end) = self.anchor, trace.period
        if not anchor.is_on_interval(trace.number):
            period = dated(start) if start == end else f"the period {start} to {end}"
            return [("anchor", f"interval={anchor.interval}, counted from {anchor.origin}, skips {period}")]
        story = [("anchor", anchor.narrate(trace.period, trace.named, self.calendar))]
        if trace.named and not trace.path:
            story.append(("anchor", anchor.why_not_kept(trace.named)))
        for (step, calendar), (before, after) in zip(self._stages, pairwise((*trace.path, None)), strict=False):
            if before and (sentence := step.narrate(before, after, calendar)):
                story.append((step.name, sentence))
        return story

    def why_moved(self, trace: Trace) -> str | None:
        """Which closed days made a period's date move, if any did."""
        reasons = [
            f"{calendar.describe(before.known)}{step.on_calendar}, so it moves to {after}"
            for (step, calendar), (before, after) in zip(self._stages, pairwise(trace.path), strict=False)
            if isinstance(step, Roll) and before.known and before.known != after.known
        ]
        return "; ".join(reasons) or None

    def trace_to_explain(self, day: date) -> Trace | None:
        """The period whose date is ``day`` at the latest stage or, if none ever has it, the one that holds ``day``."""
        anchored = list(self.traces_anchored_in(Span(day, day)))
        visits = [
            (position, trace)
            for trace in (*anchored, *self.traces_reaching(Span(day, day)))
            for position, each in enumerate((trace.named, *trace.path))
            if each and each.known == day
        ]
        if visits:
            return max(visits, key=lambda visit: visit[0])[1]
        return next((trace for trace in anchored if trace.period.contains(day)), None)

    def _numbers(self, first: int, last: int) -> Sequence[int]:
        if self.anchor.dates is None:
            return range(first, last + 1)
        dates = within(self.anchor.dates, self.anchor.period(first).start, self.anchor.period(last).end)
        return list(map(self.anchor.number_of, dates))


class Decision(NamedTuple):
    """Which rule selects a day, and for which of its periods."""

    rule_index: int
    anchor: date | None  # None if it is beyond the calendar's data.
    period_number: int


class DayTable(NamedTuple):
    """The selected days of a span."""

    days: tuple[date, ...]  # In order, those in doubt included.
    decisions: dict[date, Decision]  # Of the days that are surely selected.
    in_doubt: frozenset[date]  # These depend on days beyond the calendar's data.


NO_DAYS = DayTable((), {}, frozenset())


def build_table(engines: Sequence[Engine], span: Span) -> DayTable:
    """Apply the rules in order: each adds its dates or, as an exclusion, takes them out."""
    decisions: dict[date, Decision] = {}
    in_doubt: set[date] = set()
    for index, engine in enumerate(engines):
        sure, possible = _dates_of(engine, index, span)
        if not engine.exclude:
            # If this rule may take a day over, and has other times, then when that day runs is in doubt.
            for day in possible & decisions.keys():
                if engines[decisions[day].rule_index].times != engine.times:
                    del decisions[day]
            decisions.update(sure)
            in_doubt = (in_doubt | possible) - decisions.keys()
            continue
        in_doubt = (in_doubt | (possible & decisions.keys())) - sure.keys()
        if _is_unselected_open_or_closed(engine, engines[:index]):
            in_doubt -= possible
        for day in possible | sure.keys():
            decisions.pop(day, None)
    return DayTable(tuple(sorted(in_doubt | decisions.keys())), decisions, frozenset(in_doubt))


def working_day_table(engine: Engine, span: Span) -> DayTable:
    """What ``build_table`` gives for the rule of every working day, read straight from the calendar.

    Most DAGs have no rules, and tracing each day of the year would be half of what it costs to parse one.
    """
    days, unknown = engine.calendar.possible(*span), engine.calendar.unknown(*span)
    decisions = {day: Decision(0, day, engine.anchor.number_of(day)) for day in days if day not in unknown}
    return DayTable(tuple(days), decisions, frozenset(unknown))


def years_to_search(engines: Sequence[Engine], start: int, stop: int, step: int) -> list[int]:
    """The years from ``start`` to ``stop``, inclusive, in which to look for a selected day. ``step`` is 1 or -1.

    Where nothing turns up for decades, nothing will until some rule begins or ends, so it jumps there.
    """
    cycle = max(engine.cycle_years for engine in engines)
    patience = step * min(SEARCH_YEARS * cycle, 400 + cycle)  # Longer intervals take longer to come round.
    lifetimes = [engine.lifetime for engine in engines if not engine.exclude]
    turns = {start, *(year for engine in engines for year in engine.turning_years)}
    years = {year for turn in turns for year in range(turn, turn + patience + step, step)}
    wanted = range(start, stop + step, step)
    return sorted(year for year in years if year in wanted and any(year in each for each in lifetimes))[::step]


def deciding_rule(engines: Sequence[Engine], day: date) -> int | None:
    """The index of the rule that selects ``day``, or None if it is not selected."""
    table = build_table(engines, Span(day, day))
    if day in table.in_doubt:
        refuse_to_guess(day, calendars_of(engines))
    return table.decisions[day].rule_index if day in table.decisions else None


def calendars_of(engines: Sequence[Engine]) -> list[WorkingDays]:
    """The calendar of the rules, and then those that their steps count on, once each."""
    of_steps = (WorkingDays.of(step.calendar) for engine in engines for step in engine.steps if step.calendar)
    return list(dict.fromkeys([engines[0].calendar, *of_steps]))


def describe_rules(engines: Sequence[Engine]) -> str:
    """A noun phrase for the whole list."""
    first, *others = engines
    later = "".join(f"; {'except' if engine.exclude else 'and'} {engine.description}" for engine in others)
    return first.description + later


def _dates_of(engine: Engine, index: int, span: Span) -> tuple[dict[date, Decision], set[date]]:
    """The dates in ``span`` that one rule surely yields, each from its nearest anchor, and those that it may yield."""
    sure: dict[date, Decision] = {}
    possible: set[date] = set()
    for trace in engine.traces_reaching(span):
        if trace.result is None:
            continue
        day, anchor = trace.result.known, trace.path[0].known
        if day is None:
            possible.update(within(trace.result.days, *span))
        elif span.contains(day):
            other = sure[day].anchor if day in sure else None
            if other is None or (anchor and abs(anchor - day) < abs(other - day)):
                sure[day] = Decision(index, anchor, trace.number)
    return sure, possible


def _is_unselected_open_or_closed(exclusion: Engine, earlier: Sequence[Engine]) -> bool:
    """Whether an unknown day is excluded if it is open, and is not selected in the first place if it is closed."""
    anchor = exclusion.anchor
    excludes_working_days = isinstance(anchor, EveryDay) and anchor.kind is Kind.OPERATING and not exclusion.steps
    return excludes_working_days and all(engine.gives_working_days for engine in earlier if not engine.exclude)

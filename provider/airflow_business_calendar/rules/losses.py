"""Periods that get no run, and the refusal of a rule that would lose one through what it leaves unsaid."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import DAY
from airflow_business_calendar.expressions import call_text
from airflow_business_calendar.rules.anchors import Anchor, CountedDay, EveryDay
from airflow_business_calendar.rules.engine import CompiledRule, Engine, Trace, build_table
from airflow_business_calendar.rules.periods import Span, span_of, whole_months
from airflow_business_calendar.rules.steps import NotInEarlierMonth, Pattern, Recurrence, Roll, SkipClosed, Step
from airflow_business_calendar.rules.vocabulary import UNSAID, Frequency, IfMissing, Kind, Scope, Substitution, Weekday
from airflow_business_calendar.rules.working_days import Candidates, WorkingDays, working_days_of
from airflow_business_calendar.wording import dated

if TYPE_CHECKING:
    from airflow_business_calendar.rules.rule import Rule, ScheduleRule

# The years are fixed, so that a DAG which parses today still parses next month. In twelve, each date has each weekday.
FIRST_JUDGED_YEAR, JUDGED_YEARS = 2026, 12

_SHIFTS = {Substitution.PREVIOUS: "prev", Substitution.RUN_ANYWAY: "anyway"}
_SHIFT_CHOICES = {
    Substitution.PREVIOUS: "the working day before",
    Substitution.NEXT: "the working day after",
    Substitution.RUN_ANYWAY: "the closed day itself",
    Substitution.SKIP: "no run",
}
_SCOPE_CHOICES = {Scope.FREE: "runs in the earlier month", Scope.PERIOD: "no run"}
_MISSING_CHOICES = {IfMissing.SKIP: "nothing in such a period", IfMissing.LAST: "its last day"}
_REMEDIES: dict[type[Step], str] = {
    SkipClosed: 'To move a closed day, give shift="prev" or "next", or in verbose_rule a substitution.',
    NotInEarlierMonth: 'Give the rule scope="free".',
    Recurrence: "Count from the end, as in BYMONTHDAY=-1, or use simple_rule, which falls back on the last day.",
}


class LostRun(NamedTuple):
    """A period that a rule has, and that surely gets no run from it."""

    period: Span
    day: date | None  # The date that is dropped. None if the period has no such day.
    step: Step | None  # The step that drops it.

    def __str__(self) -> str:
        return dated(self.day) if self.day else f"{self.period.start} to {self.period.end}"

    def is_chosen_by(self, rule: ScheduleRule) -> bool:
        """Whether the rule says in so many words that such a period has no run."""
        if self.day is None:
            return rule.if_missing is IfMissing.SKIP
        return rule.substitution == Substitution.SKIP or not isinstance(self.step, SkipClosed)

    @property
    def remedy(self) -> str:
        if self.step is None:
            return "Name a day that every period has."
        return _REMEDIES.get(type(self.step), "Let the date move further, with more grace days or another roll.")


def lost_runs(engine: Engine, engines: Sequence[Engine], anchors: Span) -> Iterator[LostRun]:
    """The runs that ``engine`` loses for the anchors in a span, and that no other of ``engines`` makes up for."""
    for lost in _own_losses(engine.rule, engine.calendar, engine.base_day, anchors):
        if not (lost.day and _is_made_up_for(lost.day, engine, engines)):
            yield lost
    for step in engine.rule.steps:
        for month in step.short_months(anchors) if isinstance(step, Recurrence) else ():
            last_day = Span(month.end, month.end)
            traces = (trace for each in engines if not each.exclude for trace in each.traces_anchored_in(last_day))
            if not any(trace.result and trace.path[0].known == month.end for trace in traces):
                yield LostRun(month, None, step)


def unsaid_refusal(rule: Rule, engine: Engine, engines: Sequence[Engine], today: date) -> str | None:
    """Why ``rule`` must say more, with each choice as code. None if what it leaves unsaid costs nothing."""
    base, span = rule.base, judged_span(engine)
    if refusal := _stand_in_refusal(base, engine, today):
        return refusal
    if rule.exclude:
        return None
    if base.week_start is None and (week_start := _other_week_start(engine, span.start)):
        weeks = {week_start: "the week as the calendar has it", Weekday.MON: "weeks from Monday to Sunday"}
        choices = {base.with_values(week_start=day): words for day, words in weeks.items()}
        fault = f"counts the days of a week from Monday, but on this calendar the week starts on {week_start.full_name}"
        own = Engine(rule.with_base(week_start=week_start).compiled(), engine.calendar, engine.base_day)
        year = Span(today, today + 366 * DAY)
        lost_days = build_table([own], year).decisions.keys() - build_table([engine], year).days
        loss = f". That would lose {dated(min(lost_days))}" if lost_days else ""
        return _refusal(base, f"{fault}{loss}. It needs week_start", choices)
    if refusal := _first_period_refusal(base, engine) or _overshoot_refusal(base, engine, today):
        return refusal
    if rule.has_moving_step:
        return None

    def first_loss(variant: ScheduleRule, step: type[Step]) -> LostRun | None:
        trial = Engine(rule.with_base(**vars(variant)).compiled(), engine.calendar, engine.base_day)
        if not any(isinstance(each, step) for each in trial.rule.steps):
            return None
        losses = [lost for lost in lost_runs(trial, engines, span) if isinstance(lost.step, step)]
        return min(losses, key=lambda lost: lost.day is None or lost.day < today, default=None)

    def with_scope_if_needed(variant: ScheduleRule) -> ScheduleRule:
        is_needed = variant.scope == UNSAID and first_loss(variant, NotInEarlierMonth)
        return variant.with_values(scope=Scope.FREE) if is_needed else variant

    if base.substitution == UNSAID and (lost := first_loss(base, SkipClosed)):
        choices = {with_scope_if_needed(base.with_values(substitution=k)): words for k, words in _SHIFT_CHOICES.items()}
        return _refusal(base, f"would lose its run of {lost}, which is closed. It needs shift", choices)
    if base.scope == UNSAID and (lost := first_loss(base, NotInEarlierMonth)):
        choices = {base.with_values(scope=scope): words for scope, words in _SCOPE_CHOICES.items()}
        return _refusal(base, f"would lose its run of {lost}, which is in an earlier month. It needs scope", choices)
    return None


def exclusion_refusal(engines: Sequence[Engine], today: date) -> str | None:
    """Why an excluded date stops nothing: a closure has moved its coming run to another day."""
    for index, exclusion in enumerate(engines):
        dates = exclusion.anchor.dates if exclusion.exclude else None
        rolled = (each for each in engines[:index] if any(isinstance(step, Roll) for step in each.rule.steps))
        for engine in rolled if dates else ():
            for usual, moved in _moved_days(engine.rule, engine.calendar, engine.base_day, judged_span(engine)):
                is_idle = moved >= today and usual in (dates or ()) and not _selects(engines[:index], usual)
                if is_idle and _selects([engine], moved) and _selects(engines[: index + 1], moved):
                    return (
                        f"excluding {dated(usual)} stops no run: the rule '{engine.description}' moves it to "
                        f'{dated(moved)}. To stop that run, exclude "{moved}" in its place. To keep it, take '
                        f'"{usual}" out of the exclusion.'
                    )
    return None


def closed_month_refusal(engine: Engine, has_time: Callable[[date], bool], today: date) -> str | None:
    """Why a cron for days of the month needs a rule: in some month, all of them are closed."""
    start, end = judged_span(engine)
    days = sorted((start + n * DAY for n in range((end - start).days + 1)), key=lambda day: day < today)
    for day in (day for day in days if engine.calendar.is_open(day) is False and has_time(day)):
        if not any(map(has_time, build_table([engine], whole_months(day, day)).days)):
            return (
                f"cron= would lose its run of {dated(day)}, which is closed, and that month would have none. To move "
                'such a run, give the time in at= and the day in rules=, as in simple_rule(day=25, shift="prev"), with '
                'day="L" for the last day or weekday="fri", day=3 for the third Friday. To go without it, add '
                'rules=["every_business_day"].'
            )
    return None


def times_refusal(engines: Sequence[Engine], has_time: Callable[[date], bool], today: date) -> str | None:
    """Why a cron or a cadence does not fit: it has a time on a rule's usual day, but not where a closure moves it."""
    for engine in engines:
        if engine.exclude or engine.times:
            continue
        moves = _moved_days(engine.rule, engine.calendar, engine.base_day, judged_span(engine))
        for usual, moved in sorted(moves, key=lambda move: move[1] < today):
            if not has_time(moved) and has_time(usual) and _selects(engines, moved):
                return (
                    f"the rule '{engine.description}' moves the run of {dated(usual)} to {dated(moved)}, and cron= or "
                    "every= has no time on that day, so the run would be lost. Let the rule alone choose the days: "
                    'give only times, as in at="09:00" or cron="0 9 * * *".'
                )
    return None


def judged_span(engine: Engine) -> Span:
    """The fixed years, moved as little as they must be to lie within the rule's validity and the calendars' data."""
    first, last = engine.anchor.validity
    start = max(FIRST_JUDGED_YEAR, first.year if first else 0)
    end = min(date(start + JUDGED_YEARS - 1, 12, 31), last or date.max, last_known_day(engine))
    return Span(max(date(end.year - JUDGED_YEARS + 1, 1, 1), first or date.min), end)


def last_known_day(engine: Engine) -> date:
    """Where the data of the first of its calendars ends."""
    data_ends = (each.calendar.last_day for each in engine.calendars if isinstance(each.calendar, Calendar))
    return min(filter(None, data_ends), default=date.max)


@lru_cache(maxsize=1024)  # Many DAGs of a file share a rule.
def _own_losses(rule: CompiledRule, calendar: WorkingDays, base_day: int, anchors: Span) -> tuple[LostRun, ...]:
    engine = Engine(rule, calendar, base_day)
    without_run = (trace for trace in engine.traces_anchored_in(anchors) if not trace.result)
    return tuple(filter(None, (_loss_in(trace, engine, anchors) for trace in without_run)))


def _loss_in(trace: Trace, engine: Engine, anchors: Span) -> LostRun | None:
    """None for a period that the rule's own pattern, interval, months or validity leave out."""
    anchor, (start, end) = engine.anchor, trace.period
    if trace.path:
        step, day = engine.rule.steps[len(trace.path) - 1], trace.path[-1].known
        picks_working_days = isinstance(step, SkipClosed) and _names_every_day(anchor)
        if isinstance(step, Pattern) or picks_working_days or not anchors.contains(trace.path[0].days[0]):
            return None
        return LostRun(trace.period, day, step) if day else None
    if trace.named or isinstance(anchor, EveryDay) or not engine.is_on_interval(trace.number):
        return None
    is_due = anchor.keep(Candidates((start, end))) and max(anchors.start, anchor.origin or date.min) <= end
    return LostRun(trace.period, None, None) if is_due and start <= anchors.end else None


def _names_every_day(anchor: Anchor) -> bool:
    return isinstance(anchor, EveryDay) and anchor.dates is None


def _is_made_up_for(day: date, engine: Engine, engines: Sequence[Engine]) -> bool:
    """Whether the list selects ``day`` all the same.

    A rule that is there for its times also loses nothing on a closed day whose neighbours run anyway.
    """
    if len(engines) == 1 and not isinstance(engine.anchor, EveryDay):
        return False
    if _selects(engines, day):
        return True
    if not engine.times or engine.calendar.is_open(day):
        return False
    return all(_selects(engines, engine.calendar.walk(day, way).near) for way in (-1, 1))


def _selects(engines: Sequence[Engine], day: date) -> bool:
    return bool(build_table(engines, Span(day, day)).days)


@lru_cache(maxsize=256)
def _moved_days(rule: CompiledRule, calendar: WorkingDays, base_day: int, anchors: Span) -> list[tuple[date, date]]:
    """Pairs of the date that a period would have if no day were closed, and the other one that it does have."""
    if _names_every_day(rule.anchor) and not any(step.moves for step in rule.steps):
        return []
    steps = tuple(replace(step, calendar=None) if step.calendar else step for step in rule.steps)  # type: ignore[type-var]
    never_closed = Engine(rule._replace(steps=steps), working_days_of("ALL"), base_day)
    traces = Engine(rule, calendar, base_day).traces_anchored_in(anchors)
    results = ((never_closed.trace(trace.number).result, trace.result.known) for trace in traces if trace.result)
    return [(usual.known, day) for usual, day in results if usual and usual.known and day and usual.known != day]


def _stand_in_refusal(rule: ScheduleRule, engine: Engine, today: date) -> str | None:
    """Everybody expects "day 31" to mean 30 April, but nobody expects "the 5th Friday" on a Tuesday."""
    anchor = engine.anchor
    if not (rule.if_missing is None and isinstance(anchor, CountedDay) and anchor.falls_back and anchor.may_overshoot):
        return None
    traces = engine.traces_anchored_in(judged_span(engine))
    short = (trace for trace in traces if trace.result and not anchor.count_in(trace.period, engine.calendar))
    stand_in = min(filter(None, (trace.path[0].known for trace in short)), key=lambda day: day < today, default=None)
    if stand_in is None:
        return None
    choices = {rule.with_values(if_missing=choice): words for choice, words in _MISSING_CHOICES.items()}
    fault = f"would take {dated(stand_in)}, as not every period has {anchor.target}. It needs if_missing"
    return _refusal(rule, fault, choices)


def _overshoot_refusal(rule: ScheduleRule, engine: Engine, today: date) -> str | None:
    """A count from the end has no fallback, so a period that is too short for it has no run."""
    anchor = engine.anchor
    may_lose = isinstance(anchor, CountedDay) and anchor.count < 0 and anchor.may_overshoot
    if not may_lose or rule.if_missing is IfMissing.SKIP:
        return None
    span = judged_span(engine)
    if not any(trace.result and trace.result.known for trace in engine.traces_anchored_in(span)):
        return None  # A rule that never runs has a refusal of its own.
    short = (lost for lost in lost_runs(engine, [engine], span) if lost.step is None)
    lost = min(short, key=lambda each: each.period.end < today, default=None)
    return lost and (
        f"{_as_code(rule, rule)} would have no run from {lost}, which has too few such days. Lower the count, or "
        'count from the start. To go without that run, add if_missing="skip".'
    )


def _first_period_refusal(rule: ScheduleRule, engine: Engine) -> str | None:
    """Every second Friday from a Saturday on may begin with the next Friday, or count from the one just past."""
    anchor, cycle, since = engine.anchor, engine.cycle, rule.valid_from
    if not (isinstance(anchor, CountedDay) and anchor.interval > 1 and since) or anchor.month_offset:
        return None

    def named(number: int) -> date | None:
        day = anchor.name_day(span_of(cycle, number), 0, engine.calendar)
        return day and day.known

    start = cycle.number_of(since)
    first = next(number for number in count(start) if (named(number) or since) >= since)
    if engine.is_on_interval(first):
        return None
    # Under a base day, a day of the calendar month may lie in the period before its own.
    choices = {
        rule.with_values(valid_from=day, month_offset=number - cycle.number_of(day)): f"begins on {dated(day)}"
        for number in (first, start + anchor.interval)
        if (day := named(number))
    }
    if len(choices) < 2:
        return None
    fault = f"would pass over {dated(named(first) or since)}, as it counts from the period before"
    return _refusal(rule, f"{fault}. It needs its first day as valid_from", choices)


def _other_week_start(engine: Engine, day: date) -> Weekday | None:
    """The day after the calendar's weekend, if the rule counts the days of a week and that is not Monday."""
    anchor, is_weekend = engine.anchor, getattr(engine.calendar.calendar, "is_weekend", None)
    if not (is_weekend and isinstance(anchor, CountedDay)) or (anchor.weekday and anchor.kind is Kind.RELATIVE):
        return None
    week = [day + n * DAY for n in range(7)]
    starts = [list(Weekday)[each.weekday()] for each in week if is_weekend(each - DAY) and not is_weekend(each)]
    return None if not starts or Weekday.MON in starts else starts[0]


def _refusal(rule: ScheduleRule, fault: str, choices: dict[ScheduleRule, str]) -> str:
    lines = "".join(f"\n    {_as_code(choice, rule)}  # {words}" for choice, words in choices.items())
    return f"{_as_code(rule, rule)} {fault}. Write one of these in its place:{lines}"


def _as_code(rule: ScheduleRule, written: ScheduleRule) -> str:
    """``rule`` as a call of the builder that most likely made ``written``."""
    more = rule.arguments()
    kind, start_day, day = more.pop("kind"), more.pop("start_day", "day"), more.pop("day")
    if kind is Kind.OPERATING and not rule.weekday and "substitution" not in more:
        return call_text("nth_business_day" if start_day == "day" else "nth_business_day_from_end", day, **more)
    if UNSAID not in (written.substitution, written.scope) or "count" in more:
        return repr(rule)
    shift = more.pop("substitution", UNSAID)
    own = {
        "period": None if (period := more.pop("frequency", Frequency.MONTHLY)) is Frequency.MONTHLY else period,
        "day": "L" if start_day == "month_end" else day,
        "weekday": more.pop("weekday", None),
        "shift": None if shift == UNSAID else _SHIFTS.get(shift, shift),
        "relative": more.pop("offset", None),
    }
    return call_text("simple_rule", **own, **more | {"scope": None if rule.scope == UNSAID else rule.scope})

"""Why a day is selected or not, in English, stage by stage. Nothing here runs unless someone asks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from airflow_business_calendar.calendars import Calendar, WorkingDayCalendar
from airflow_business_calendar.clock import describe_times
from airflow_business_calendar.rules.engine import Engine, Trace
from airflow_business_calendar.rules.fields import RuleFields
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.rules.rule import Rule
from airflow_business_calendar.rules.stages import (
    count_to_anchor,
    counted_span,
)
from airflow_business_calendar.rules.steps import (
    NotWeekend,
    Offset,
    Roll,
    RunAt,
    Step,
    ToWeekday,
)
from airflow_business_calendar.rules.vocabulary import (
    DIRECTION,
    MODIFIED,
    Frequency,
    Kind,
    Scope,
    Substitution,
)
from airflow_business_calendar.rules.wording import (
    ROLLS,
    counted_day,
    dated,
    describe_move,
    describe_rule,
    distance,
    on_calendar,
    with_step,
)
from airflow_business_calendar.rules.working_days import Outcome, WorkingDays


@dataclass(frozen=True, slots=True)
class Explanation:
    """Whether a day is selected, the reason in one sentence, and what each rule's stages did."""

    selected: bool
    reason: str
    steps: tuple[str, ...]


def explain_working_day(calendar: WorkingDayCalendar, day: date, *, selected: bool) -> Explanation:
    """The explanation where there are no rules."""
    reason = f"{dated(day)} is {'a working day' if selected else closed(day, calendar)}"
    return Explanation(selected, reason, (f"calendar: {reason}", "rules: none, so every working day is selected"))


def explain_rules(
    rules: Sequence[Rule], engines: Sequence[Engine], day: date, base_day: int, *, selected: bool
) -> Explanation:
    """Each rule's account of ``day``, and which of them decided."""
    steps: list[str] = []
    reason, added = f"no rule yields {dated(day)}", False
    for number, (rule, engine) in enumerate(zip(rules, engines, strict=True), start=1):
        name = f"rule {number}"
        description = describe_rule(rule, base_day)
        trace, hit = _most_relevant_trace(engine, day)
        story = narrate(engine, trace) if trace else [f"anchor: {dated(day)} is not listed"]
        steps += [f"{name}{' (exclusion)' if rule.exclude else ''}: {description}", *story]
        if hit and not rule.exclude:
            reason, added = f"{name} yields {dated(day)}: {description}", True
        elif hit and added:
            reason, added = f"{name} excludes {dated(day)}: {description}", False
        elif len(engines) == 1:
            _stage, _, what_it_did = story[-1].partition(": ")
            reason += f"; {_instead(trace) if trace and trace.result else what_it_did}"
    return Explanation(selected, reason, tuple(steps))


def _instead(trace: Trace) -> str:
    day = trace.result and trace.result.known
    return f"the rule yields {dated(day) if day else 'another day'} instead"


def _most_relevant_trace(engine: Engine, day: date) -> tuple[Trace | None, bool]:
    """The trace that says most about ``day``, and whether it yields that day."""
    span = Span(day, day)
    anchored = list(engine.traces_anchored_in(span))
    traces = anchored + list(engine.traces_reaching(span))
    # Best is the period that yields the day; then one that passed through it; then the one that holds it.
    latest_first = [(trace.result, *trace.stepped[::-1], trace.moved, trace.settled, trace.named) for trace in traces]
    for stage, outcomes in enumerate(zip(*latest_first, strict=True)):
        for trace, outcome in zip(traces, outcomes, strict=True):
            if outcome and outcome.known == day:
                return trace, stage == 0
    return next((trace for trace in anchored if trace.period.contains(day)), None), False


def narrate(engine: Engine, trace: Trace) -> list[str]:
    """What each stage and step did, up to the one that gave the date or found none."""
    rule, calendar = engine.rule, engine.calendar
    is_left_to_steps = bool(engine.steps) and rule.substitution is Substitution.RUN_ANYWAY
    steps = [_anchor(rule, trace, calendar)]
    if trace.named and not trace.anchor:
        steps.append(_not_kept(rule, trace.named))
    if trace.anchor and rule.kind is not Kind.OPERATING and not is_left_to_steps:
        steps.append(_substitution(rule, trace.anchor, trace.settled, calendar))
    if trace.settled and rule.offset:
        steps.append(_offset(rule, trace.moved))
    if trace.moved and rule.scope is Scope.PERIOD and trace.scoped != trace.moved:
        floor = trace.period.start.replace(day=1)
        steps.append(f"scope: scope='period' drops {_shown(trace.moved)} for lying before {floor}")
    for step, its_calendar, before, after in _steps_taken(engine, trace):
        steps.append(_narrate_step(step, its_calendar, before, after))
    return steps


def why_moved(engine: Engine, trace: Trace) -> str | None:
    """Which closed days made a period's date move, if any did."""
    moves = []
    if trace.anchor and trace.settled and trace.anchor.known and trace.anchor.known != trace.settled.known:
        moves.append((trace.anchor.known, engine.calendar, "", trace.settled))
    for step, calendar, before, after in _steps_taken(engine, trace):
        if isinstance(step, Roll) and after and before.known and before.known != after.known:
            moves.append((before.known, calendar, on_calendar(step), after))
    reasons = [
        f"{dated(day)} is {closed(day, calendar.calendar)}{where}, so it moves to {_shown(moved)}"
        for day, calendar, where, moved in moves
    ]
    return "; ".join(reasons) or None


def _steps_taken(engine: Engine, trace: Trace) -> Iterator[tuple[Step, WorkingDays, Outcome, Outcome | None]]:
    """Each step that was given a date, with its calendar, that date and what it made of it."""
    before = trace.scoped
    for (step, calendar), after in zip(engine.steps, trace.stepped, strict=True):
        if before:
            yield step, calendar, before, after
        before = after


def _narrate_step(step: Step, calendar: WorkingDays, before: Outcome, after: Outcome | None) -> str:
    day = before.days[0]
    found = f"is {_shown(after)}" if after else "does not exist, as the calendar stays closed"
    match step:
        case Roll(how=how):
            is_open = calendar.is_open(day) if before.known else None
            if is_open:
                return f"roll: {dated(day)} is a working day{on_calendar(step)}, so it stands"
            state = f"{dated(day)} is {closed(day, calendar.calendar)}" if is_open is False else "it may be closed"
            return f"roll: {state}{on_calendar(step)}; {ROLLS[how]} {found}"
        case Offset() | ToWeekday():
            return f"{step.name}: {describe_move(step)} {found}"
        case RunAt(times=times):
            return f"run_at: it runs {describe_times(times)}"
        case NotWeekend():
            return f"holiday: {dated(day)} is {'not ' if after else ''}a weekend day"
    return f"pattern: {dated(day)} is {'' if after else 'not '}among {with_step('the days', step)}"


def closed(day: date, calendar: WorkingDayCalendar) -> str:
    """``closed (Mountain Day)``, or just ``closed`` where the calendar gives no reason."""
    why = calendar.why_closed(day) if isinstance(calendar, Calendar) else None
    return f"closed ({why})" if why else "closed"


def _shown(outcome: Outcome) -> str:
    if outcome.known:
        return dated(outcome.known)
    first, last = outcome.days[0], outcome.days[-1]
    days = dated(first) if first == last else f"a day from {first} to {last}"
    return f"{'' if outcome.certain else 'perhaps '}{days} (it depends on days beyond the calendar's data)"


def _anchor(rule: RuleFields, trace: Trace, calendar: WorkingDays) -> str:
    start, end = trace.period
    if not trace.on_interval:
        period = dated(start) if start == end else f"the period {start} to {end}"
        return f"anchor: interval={rule.interval}, counted from {rule.registered_on or rule.valid_from}, skips {period}"
    if rule.registered_on:
        repeat = f"is {_shown(trace.named)}" if trace.named else f"has no day from {start} to {end}"
        return f"anchor: the {rule.frequency.value} repeat of {rule.registered_on} {repeat}"
    if rule.frequency is Frequency.DAILY:
        if trace.named:
            return f"anchor: {_shown(trace.named)}{'' if rule.dates is None else ' is listed'}"
        state = closed(start, calendar.calendar) if rule.kind is Kind.OPERATING else "a working day"
        return f"anchor: {dated(start)} is {state}, so it is no anchor"
    start, end = counted_span(rule, trace.period)
    counted = f"anchor: {counted_day(rule)} of {start} to {end}"
    if not trace.named:
        return f"{counted} does not exist"
    if not count_to_anchor(rule, trace.period, calendar):
        return f"{counted} does not exist, so it is the last day that counts, {_shown(trace.named)}"
    return f"{counted} is {_shown(trace.named)}"


def _not_kept(rule: RuleFields, named: Outcome) -> str:
    if rule.valid_from and named.days[-1] < rule.valid_from:
        return f"anchor: that is before valid_from, {rule.valid_from}"
    if rule.valid_until and named.days[0] > rule.valid_until:
        return f"anchor: that is after valid_until, {rule.valid_until}"
    return f"anchor: that is not in months={list(rule.months or ())}"


def _substitution(rule: RuleFields, anchor: Outcome, settled: Outcome | None, calendar: WorkingDays) -> str:
    day = anchor.days[0]
    is_open = calendar.is_open(day) if anchor.known else None
    if is_open:
        return f"substitution: {dated(day)} is a working day, so it stands"
    state = f"{dated(day)} is {closed(day, calendar.calendar)}" if is_open is False else "the anchor may be closed"
    return f"substitution: {state}; {_what_it_did(rule, day, settled)}"


def _what_it_did(rule: RuleFields, day: date, settled: Outcome | None) -> str:
    if rule.substitution is Substitution.RUN_ANYWAY:
        return "it stands all the same"
    if rule.substitution is Substitution.SKIP:
        return "substitution='skip' gives no run for a closed day"
    way, other = ("next", "previous") if DIRECTION[rule.substitution] > 0 else ("previous", "next")
    if settled is None:
        limit = f" within grace_days={rule.grace_days}" if rule.grace_days else ""
        return f"there is no {way} working day{' in the month' if rule.substitution in MODIFIED else ''}{limit}"
    if settled.known and (settled.known - day).days * DIRECTION[rule.substitution] < 0:
        return f"the {way} working day is in another month, so it takes the {other}, {_shown(settled)}"
    return f"the {way} working day is {_shown(settled)}"


def _offset(rule: RuleFields, moved: Outcome | None) -> str:
    move = f"offset: {distance(rule.offset, rule.count)} {'later' if rule.offset > 0 else 'earlier'}"
    if moved:
        return f"{move} is {_shown(moved)}"
    if rule.offset_grace_days:
        return f"{move} is further than offset_grace_days={rule.offset_grace_days}"
    return f"{move} does not exist, as the calendar stays closed"

"""Rules in English, whatever the locale: which days a rule names, and why a day is selected or not."""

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
    may_fall_back,
    scope_can_drop,
    signed_count,
)
from airflow_business_calendar.rules.steps import (
    EveryNth,
    NotWeekend,
    Offset,
    Recurrence,
    Roll,
    RollTo,
    RunAt,
    Step,
    ToWeekday,
    YearlySpan,
)
from airflow_business_calendar.rules.vocabulary import (
    DIRECTION,
    MODIFIED,
    WEEKDAY_NAMES,
    Count,
    Frequency,
    IfMissing,
    Kind,
    Scope,
    StartDay,
    Substitution,
    Weekday,
)
from airflow_business_calendar.rules.working_days import Outcome, WorkingDays

MONTH_NAMES = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)


def ordinal(number: int) -> str:
    """``1st``, ``12th``, ``23rd``."""
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def rank(count: int) -> str:
    """``first`` for 1, ``3rd`` for 3, ``last`` for -1, ``2nd-to-last`` for -2."""
    if count > 0:
        return "first" if count == 1 else ordinal(count)
    return "last" if count == -1 else f"{ordinal(-count)}-to-last"


def distance(days: int, count: Count = Count.CALENDAR) -> str:
    """``2 working days``, ``1 calendar day``, whatever the sign."""
    return f"{abs(days)} {'working' if count is Count.OPERATING else 'calendar'} day{'' if abs(days) == 1 else 's'}"


def dated(day: date) -> str:
    """``Sat 2026-08-15``."""
    return f"{WEEKDAY_NAMES[day.weekday()][:3]} {day}"


def listed(items: Sequence[str], most: int = 12) -> str:
    """``a, b and c``, cut short after ``most`` items."""
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


# Descriptions: which days a rule names.


_UNITS = {
    Frequency.DAILY: "day",
    Frequency.WEEKLY: "week",
    Frequency.MONTHLY: "month",
    Frequency.QUARTERLY: "quarter",
    Frequency.YEARLY: "year",
}
_DAYS = {Kind.OPERATING: "working day", Kind.CLOSED: "closed day"}
_SUBSTITUTES = {
    Substitution.NEXT: "the next working day",
    Substitution.PREVIOUS: "the previous working day",
    Substitution.MODIFIED_NEXT: "the next working day in the month, else the previous",
    Substitution.MODIFIED_PREVIOUS: "the previous working day in the month, else the next",
}
_ROLLS = {RollTo(how): words for how, words in _SUBSTITUTES.items()} | {RollTo.NEAREST: "the nearest working day"}
_AROUND_CLOSURES = {
    Substitution.NEXT: "the first working day after each closure",
    Substitution.PREVIOUS: "the last working day before each closure",
}


def describe_rules(rules: Sequence[Rule], base_day: int) -> str:
    """A noun phrase for the whole list."""
    if not rules:
        return "every working day"
    text = "no day, except " if rules[0].exclude else ""
    text += describe_rule(rules[0], base_day)
    for rule in rules[1:]:
        text += f"{'; except' if rule.exclude else '; and'} {describe_rule(rule, base_day)}"
    return text


def describe_rule(rule: Rule, base_day: int) -> str:
    """A noun phrase for the dates of one rule, whether it adds or excludes them."""
    text = describe_stages(rule.base, base_day)
    for step in rule.steps:
        text = _with_step(text, step)
    return text


def _with_step(text: str, step: Step) -> str:
    """The description ``text`` of a rule, extended by one more step. A filter says all that there is to say."""
    match step:
        case Roll(how=how):
            return f"{text}, then if that is closed{_on(step)}, {_ROLLS[how]}"
        case Offset() | ToWeekday():
            return f"{text}, then {_move(step)}"
        case RunAt(times=times):
            comma = "," if "," in text else ""  # Or the time would seem to belong to the last clause alone.
            return f"{text}{comma} {describe_times(times)}"
        case NotWeekend():
            return "each holiday"
        case EveryNth(n=n, starting=starting):
            return f"every {ordinal(n)} working day from {starting}"
        case YearlySpan(first=first, last=last):
            return f"{text} from {_day_of_year(first)} to {_day_of_year(last)}"
        case Recurrence(text=recurrence, starting=starting):
            return f"the days of {recurrence} from {starting}"
    raise NotImplementedError(f"the step {step.name} has no wording")


def _move(step: Offset | ToWeekday) -> str:
    if isinstance(step, ToWeekday):
        return f"the {step.weekday.full_name} {'after' if step.direction > 0 else 'before'}"
    return f"{distance(step.offset, step.count)} {'earlier' if step.offset < 0 else 'later'}{_on(step)}"


def _on(step: Step) -> str:
    return f" on {step.calendar.label}" if step.calendar else ""


def _day_of_year(month_day: str) -> str:
    month, day = map(int, month_day.split("-"))
    return f"{day} {MONTH_NAMES[month - 1]}"


def describe_stages(rule: RuleFields, base_day: int) -> str:
    """A noun phrase for the dates that a rule's four stages give, before any steps."""
    text = _settled_day(rule, base_day)
    if rule.offset:
        text = f"{distance(rule.offset, rule.count)} {'after' if rule.offset > 0 else 'before'} {text}"
    return ", ".join([text, *_limits(rule)])


def counted_day(rule: RuleFields) -> str:
    """What the rule counts to in a period: ``the last working day``, ``day 25``, ``the 2nd Friday``."""
    count = signed_count(rule)
    if rule.weekday:
        state = {Kind.OPERATING: "open ", Kind.CLOSED: "closed "}.get(rule.kind, "")
        return f"the {rank(count)} {state}{rule.weekday.full_name}"
    if rule.kind in _DAYS or rule.start_day is StartDay.MONTH_END:
        return f"the {rank(count)} {_DAYS.get(rule.kind, 'day')}"
    return f"day {count}"


def fallback_day(rule: RuleFields) -> str:
    """What a period gives if it has too few days for the count."""
    return f"the last {_DAYS.get(rule.kind, 'day')}"


def _settled_day(rule: RuleFields, base_day: int) -> str:
    every_day = rule.frequency is Frequency.DAILY and rule.interval == 1 and rule.dates is None
    if every_day and rule.kind is Kind.CLOSED and rule.substitution in _AROUND_CLOSURES and not rule.grace_days:
        return _AROUND_CLOSURES[rule.substitution]
    anchor = _describe_anchor(rule, base_day)
    if may_fall_back(rule):
        anchor += f" (or {fallback_day(rule)}, if there is none)"
    if rule.kind is Kind.OPERATING or rule.substitution is Substitution.RUN_ANYWAY:
        return anchor
    if rule.substitution is Substitution.SKIP:
        return f"{anchor} (if it is a working day)"
    comma = "," if rule.substitution in MODIFIED else ""
    grace = f"{comma} within {distance(rule.grace_days)}" if rule.grace_days else ""
    return f"{anchor} (if closed, {_SUBSTITUTES[rule.substitution]}{grace})"


def _describe_anchor(rule: RuleFields, base_day: int) -> str:
    if rule.dates is not None:
        return listed([str(day) for day in rule.dates], most=3) or "no date"
    if rule.registered_on:
        return f"{rule.registered_on} and {_every(rule)} {_UNITS[rule.frequency]} after it"
    if rule.frequency is Frequency.DAILY:
        if rule.interval == 1:
            return f"every {_DAYS.get(rule.kind, 'day')}"
        return f"{_every(rule)} day" + (f" (if it is a {_DAYS[rule.kind]})" if rule.kind in _DAYS else "")
    if rule.frequency is Frequency.WEEKLY and rule.weekday and rule.kind is Kind.RELATIVE:
        return f"{_every(rule)} {rule.weekday.full_name}"
    return f"{counted_day(rule)} of {_periods(rule, base_day)}"


def _every(rule: RuleFields) -> str:
    return "every" if rule.interval == 1 else f"every {ordinal(rule.interval)}"


def _periods(rule: RuleFields, base_day: int) -> str:
    unit = _UNITS[rule.frequency]
    if rule.periods:
        unit = f"{rule.periods.pattern} retail {'period' if rule.frequency is Frequency.MONTHLY else unit}"
    text = f"{'each' if rule.interval == 1 else _every(rule)} {unit}"
    if rule.month_offset:
        gap = f"{abs(rule.month_offset)} {unit}s " if abs(rule.month_offset) > 1 else ""
        text = f"the {unit} {gap}{'after' if rule.month_offset > 0 else 'before'} {text}"
    if rule.kind is Kind.ABSOLUTE and rule.frequency is not Frequency.MONTHLY:
        text = f"the first month of {text}"
    return text + _opening(rule, base_day)


def _opening(rule: RuleFields, base_day: int) -> str:
    if rule.frequency is Frequency.WEEKLY:
        return "" if rule.week_start is Weekday.MON else f" from {rule.week_start.full_name}"
    day = base_day if rule.kind is not Kind.ABSOLUTE and not rule.periods else 1
    if rule.year_start != 1:
        return f" from {day} {MONTH_NAMES[rule.year_start - 1]}"
    return "" if day == 1 else f" from the {ordinal(day)}"


def _limits(rule: RuleFields) -> list[str]:
    limits = [
        rule.months and f"in {listed([MONTH_NAMES[month - 1] for month in rule.months])}",
        rule.if_missing is IfMissing.SKIP and "where there is one",
        rule.offset_grace_days and f"if the offset takes at most {distance(rule.offset_grace_days)}",
        _scope_is_worth_a_mention(rule) and "unless that is in an earlier month",
        rule.valid_from and f"from {rule.valid_from}",
        rule.valid_until and f"until {rule.valid_until}",
    ]
    return [limit for limit in limits if isinstance(limit, str)]


def _scope_is_worth_a_mention(rule: RuleFields) -> bool:
    """Not for an anchor so late in its month that only a closure of weeks could carry it out."""
    late = signed_count(rule) == -1 or (rule.kind is Kind.ABSOLUTE and rule.day >= 15)
    return scope_can_drop(rule) and not (late and rule.frequency is not Frequency.WEEKLY and rule.offset >= -3)


# Explanations: why a day is selected or not. Nothing here runs unless someone asks.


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
    return f"its period's run is {dated(day) if day else 'on another day'}"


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
            moves.append((before.known, calendar, _on(step), after))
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
                return f"roll: {dated(day)} is a working day{_on(step)}, so it stands"
            state = f"{dated(day)} is {closed(day, calendar.calendar)}" if is_open is False else "it may be closed"
            return f"roll: {state}{_on(step)}; {_ROLLS[how]} {found}"
        case Offset() | ToWeekday():
            return f"{step.name}: {_move(step)} {found}"
        case RunAt(times=times):
            return f"run_at: it runs {describe_times(times)}"
        case NotWeekend():
            return f"holiday: {dated(day)} is {'not ' if after else ''}a weekend day"
    return f"pattern: {dated(day)} is {'' if after else 'not '}among {_with_step('the days', step)}"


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

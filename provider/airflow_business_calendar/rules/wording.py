"""Rules in English, whatever the locale: which days a rule names."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date

from airflow_business_calendar.clock import describe_times
from airflow_business_calendar.rules.fields import RuleFields
from airflow_business_calendar.rules.rule import Rule
from airflow_business_calendar.rules.stages import (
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
    MODIFIED,
    WEEKDAY_NAMES,
    Count,
    Frequency,
    IfMissing,
    Kind,
    StartDay,
    Substitution,
    Weekday,
)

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
ROLLS = {RollTo(how): words for how, words in _SUBSTITUTES.items()} | {RollTo.NEAREST: "the nearest working day"}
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
        text = with_step(text, step)
    return text


def with_step(text: str, step: Step) -> str:
    """The description ``text`` of a rule, extended by one more step. A filter says all that there is to say."""
    match step:
        case Roll(how=how):
            return f"{text}, then if that is closed{on_calendar(step)}, {ROLLS[how]}"
        case Offset() | ToWeekday():
            return f"{text}, then {describe_move(step)}"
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


def describe_move(step: Offset | ToWeekday) -> str:
    """``2 working days earlier``, ``the Friday after``."""
    if isinstance(step, ToWeekday):
        return f"the {step.weekday.full_name} {'after' if step.direction > 0 else 'before'}"
    return f"{distance(step.offset, step.count)} {'earlier' if step.offset < 0 else 'later'}{on_calendar(step)}"


def on_calendar(step: Step) -> str:
    """The words that name a step's own calendar, if it has one."""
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

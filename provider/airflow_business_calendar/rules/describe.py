"""Says in plain English which days a list of rules names."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_business_calendar.rules.anchor import signed_count
from airflow_business_calendar.rules.moves import scope_can_drop
from airflow_business_calendar.rules.rule import ScheduleRule
from airflow_business_calendar.rules.vocabulary import (
    MODIFIED,
    Frequency,
    IfMissing,
    Kind,
    StartDay,
    Substitution,
    Weekday,
)
from airflow_business_calendar.rules.words import MONTH_NAMES, distance, listed, ordinal, rank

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
_AROUND_CLOSURES = {
    Substitution.NEXT: "the first working day after each closure",
    Substitution.PREVIOUS: "the last working day before each closure",
}


def describe_rules(rules: Sequence[ScheduleRule], base_day: int) -> str:
    """A noun phrase for the whole list."""
    if not rules:
        return "every working day"
    text = "no day, except " if rules[0].exclude else ""
    text += describe_rule(rules[0], base_day)
    for rule in rules[1:]:
        text += f"{'; except' if rule.exclude else '; and'} {describe_rule(rule, base_day)}"
    return text


def describe_rule(rule: ScheduleRule, base_day: int) -> str:
    """A noun phrase for the dates of one rule, whether it adds or excludes them."""
    text = _settled_day(rule, base_day)
    if rule.offset:
        text = f"{distance(rule.offset, rule.count)} {'after' if rule.offset > 0 else 'before'} {text}"
    return ", ".join([text, *_limits(rule)])


def counted_day(rule: ScheduleRule) -> str:
    """What the rule counts to in a period: ``the last working day``, ``day 25``, ``the 2nd Friday``."""
    count = signed_count(rule)
    if rule.weekday:
        state = {Kind.OPERATING: "open ", Kind.CLOSED: "closed "}.get(rule.kind, "")
        return f"the {rank(count)} {state}{rule.weekday.full_name}"
    if rule.kind in _DAYS or rule.start_day is StartDay.MONTH_END:
        return f"the {rank(count)} {_DAYS.get(rule.kind, 'day')}"
    return f"day {count}"


def _settled_day(rule: ScheduleRule, base_day: int) -> str:
    every_day = rule.frequency is Frequency.DAILY and rule.interval == 1 and rule.dates is None
    if every_day and rule.kind is Kind.CLOSED and rule.substitution in _AROUND_CLOSURES and not rule.grace_days:
        return _AROUND_CLOSURES[rule.substitution]
    anchor = _anchor(rule, base_day)
    if rule.kind is Kind.OPERATING or rule.substitution is Substitution.RUN_ANYWAY:
        return anchor
    if rule.substitution is Substitution.SKIP:
        return f"{anchor} (if it is a working day)"
    grace = f"{',' * (rule.substitution in MODIFIED)} within {distance(rule.grace_days)}" if rule.grace_days else ""
    return f"{anchor} (if closed, {_SUBSTITUTES[rule.substitution]}{grace})"


def _anchor(rule: ScheduleRule, base_day: int) -> str:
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


def _every(rule: ScheduleRule) -> str:
    return "every" if rule.interval == 1 else f"every {ordinal(rule.interval)}"


def _periods(rule: ScheduleRule, base_day: int) -> str:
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


def _opening(rule: ScheduleRule, base_day: int) -> str:
    if rule.frequency is Frequency.WEEKLY:
        return "" if rule.week_start is Weekday.MON else f" from {rule.week_start.full_name}"
    day = base_day if rule.kind is not Kind.ABSOLUTE and not rule.periods else 1
    if rule.year_start != 1:
        return f" from {day} {MONTH_NAMES[rule.year_start - 1]}"
    return "" if day == 1 else f" from the {ordinal(day)}"


def _limits(rule: ScheduleRule) -> list[str]:
    limits = [
        rule.months and f"in {listed([MONTH_NAMES[month - 1] for month in rule.months])}",
        rule.if_missing is IfMissing.SKIP and "where there is one",
        rule.offset_grace_days and f"if the offset takes at most {distance(rule.offset_grace_days)}",
        _scope_is_worth_a_mention(rule) and "unless that is in an earlier month",
        rule.valid_from and f"from {rule.valid_from}",
        rule.valid_until and f"until {rule.valid_until}",
    ]
    return [limit for limit in limits if isinstance(limit, str)]


def _scope_is_worth_a_mention(rule: ScheduleRule) -> bool:
    """Not for an anchor so late in its month that only a closure of weeks could carry it out."""
    late = signed_count(rule) == -1 or (rule.kind is Kind.ABSOLUTE and rule.day >= 15)
    return scope_can_drop(rule) and not (late and rule.frequency is not Frequency.WEEKLY and rule.offset >= -3)

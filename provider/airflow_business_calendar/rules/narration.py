"""Puts a trace into words, one function per stage. Nothing here runs unless someone asks why."""

from __future__ import annotations

from datetime import date

from airflow_business_calendar.calendars import Calendar, WorkingDayCalendar
from airflow_business_calendar.rules.anchor import find_anchor
from airflow_business_calendar.rules.describe import counted_day
from airflow_business_calendar.rules.engine import Trace
from airflow_business_calendar.rules.outcome import Outcome
from airflow_business_calendar.rules.periods import whole_months
from airflow_business_calendar.rules.rule import ScheduleRule, unchecked_rule
from airflow_business_calendar.rules.vocabulary import (
    DIRECTION,
    MODIFIED,
    Frequency,
    IfMissing,
    Kind,
    Scope,
    Substitution,
)
from airflow_business_calendar.rules.words import dated, distance
from airflow_business_calendar.rules.working_days import WorkingDays


def narrate(rule: ScheduleRule, trace: Trace, calendar: WorkingDays) -> list[str]:
    """What each stage did, up to the one that gave the date or found none."""
    steps = [_anchor(rule, trace, calendar)]
    if trace.named and not trace.anchor:
        steps.append(_not_kept(rule, trace.named))
    if trace.anchor and rule.kind is not Kind.OPERATING:
        steps.append(_substitution(rule, trace.anchor, trace.settled, calendar))
    if trace.settled and rule.offset:
        steps.append(_offset(rule, trace.moved))
    if trace.moved and rule.scope is Scope.PERIOD and trace.result != trace.moved:
        floor = trace.period.start.replace(day=1)
        steps.append(f"scope: scope='period' drops {_shown(trace.moved)} for lying before {floor}")
    return steps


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


def _anchor(rule: ScheduleRule, trace: Trace, calendar: WorkingDays) -> str:
    start, end = trace.period
    if not trace.on_interval:
        period = dated(start) if start == end else f"the period {start} to {end}"
        return f"anchor: interval={rule.interval}, counted from {rule.registered_on or rule.valid_from}, skips {period}"
    if rule.registered_on:
        repeat = f"is {_shown(trace.named)}" if trace.named else f"has no day from {start} to {end}"
        return f"anchor: the {rule.frequency.value} repeat of {rule.registered_on} {repeat}"
    if rule.frequency is Frequency.DAILY:
        if trace.named:
            return f"anchor: {_shown(trace.named)}{' is listed' * (rule.dates is not None)}"
        state = closed(start, calendar.calendar) if rule.kind is Kind.OPERATING else "a working day"
        return f"anchor: {dated(start)} is {state}, so it is no anchor"
    if rule.kind is Kind.ABSOLUTE:
        start, end = whole_months(start, start)
    counted = f"anchor: {counted_day(rule)} of {start} to {end}"
    if not trace.named:
        return f"{counted} does not exist"
    if not find_anchor(unchecked_rule(vars(rule) | {"if_missing": IfMissing.SKIP}), trace.period, calendar):
        return f"{counted} does not exist, so it is the last day that counts, {_shown(trace.named)}"
    return f"{counted} is {_shown(trace.named)}"


def _not_kept(rule: ScheduleRule, named: Outcome) -> str:
    if rule.valid_from and named.days[-1] < rule.valid_from:
        return f"anchor: that is before valid_from, {rule.valid_from}"
    if rule.valid_until and named.days[0] > rule.valid_until:
        return f"anchor: that is after valid_until, {rule.valid_until}"
    return f"anchor: that is not in months={list(rule.months or ())}"


def _substitution(rule: ScheduleRule, anchor: Outcome, settled: Outcome | None, calendar: WorkingDays) -> str:
    day = anchor.days[0]
    is_open = calendar.is_open(day) if anchor.known else None
    if is_open:
        return f"substitution: {dated(day)} is a working day, so it stands"
    state = f"{dated(day)} is {closed(day, calendar.calendar)}" if is_open is False else "the anchor may be closed"
    return f"substitution: {state}; {_what_it_did(rule, day, settled)}"


def _what_it_did(rule: ScheduleRule, day: date, settled: Outcome | None) -> str:
    if rule.substitution is Substitution.RUN_ANYWAY:
        return "it stands all the same"
    if rule.substitution is Substitution.SKIP:
        return "substitution='skip' gives no run for a closed day"
    way, other = ("next", "previous")[:: DIRECTION[rule.substitution]]
    if settled is None:
        limit = f" within grace_days={rule.grace_days}" if rule.grace_days else ""
        return f"there is no {way} working day{' in the month' * (rule.substitution in MODIFIED)}{limit}"
    if settled.known and (settled.known - day).days * DIRECTION[rule.substitution] < 0:
        return f"the {way} working day is in another month, so it takes the {other}, {_shown(settled)}"
    return f"the {way} working day is {_shown(settled)}"


def _offset(rule: ScheduleRule, moved: Outcome | None) -> str:
    move = f"offset: {distance(rule.offset, rule.count)} {'later' if rule.offset > 0 else 'earlier'}"
    if moved:
        return f"{move} is {_shown(moved)}"
    if rule.offset_grace_days:
        return f"{move} is further than offset_grace_days={rule.offset_grace_days}"
    return f"{move} does not exist, as the calendar stays closed"

"""How far a rule's moves can carry a date, which tells the engine which periods matter for which days."""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules.periods import Span, whole_months
from airflow_business_calendar.rules.vocabulary import DIRECTION, MODIFIED, Count, Kind, Substitution
from airflow_business_calendar.rules.working_days import WorkingDays

if TYPE_CHECKING:
    from airflow_business_calendar.rules.rule import ScheduleRule


def reach_of(rule: ScheduleRule, anchors: Span, calendar: WorkingDays) -> Span:
    """A span that holds every date that an anchor in ``anchors`` can move to."""
    return _offset(rule, _substituted(rule, anchors, 1, calendar), 1, calendar)


def anchors_reaching(rule: ScheduleRule, days: Span, calendar: WorkingDays) -> Span | None:
    """A span that holds every anchor that can move into ``days``, or None if none can."""
    if lands_on_working_days(rule) and not calendar.possible(*days):
        return None
    settled = _offset(rule, days, -1, calendar)
    if settles_on_working_days(rule) and not calendar.possible(*settled):
        return None
    return _substituted(rule, settled, -1, calendar)


def lands_on_working_days(rule: ScheduleRule) -> bool:
    """Whether every date that ``rule`` yields is a working day."""
    return rule.count is Count.OPERATING if rule.offset else settles_on_working_days(rule)


def settles_on_working_days(rule: ScheduleRule) -> bool:
    """Whether the day that its offset counts from is always a working day."""
    return rule.kind is Kind.OPERATING or rule.substitution is not Substitution.RUN_ANYWAY


def _substituted(rule: ScheduleRule, days: Span, sign: int, calendar: WorkingDays) -> Span:
    """``days``, widened by the substitution (``sign`` 1) or by undoing it (-1)."""
    if rule.kind is Kind.OPERATING or rule.substitution not in DIRECTION:
        return days
    if rule.substitution in MODIFIED:
        return whole_months(*days)
    if DIRECTION[rule.substitution] == sign:
        return Span(days.start, calendar.walk(days.end, 1).far)
    return Span(calendar.walk(days.start, -1).far, days.end)


def _offset(rule: ScheduleRule, days: Span, sign: int, calendar: WorkingDays) -> Span:
    """``days``, moved by the offset (``sign`` 1) or by undoing it (-1)."""
    count = rule.offset * sign
    if count == 0 or rule.count is Count.CALENDAR:
        return Span(days.start + count * DAY, days.end + count * DAY)
    if count > 0:
        return Span(calendar.walk(days.start - DAY, count).near, calendar.walk(days.end, count).far)
    return Span(calendar.walk(days.start, count).far, calendar.walk(days.end + DAY, count).near)

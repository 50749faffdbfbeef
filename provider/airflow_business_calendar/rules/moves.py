"""The stages after the anchor: substitution, offset and scope."""

from __future__ import annotations

from datetime import date
from typing import TYPE_CHECKING

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules.outcome import Outcome, add_working_days, or_else
from airflow_business_calendar.rules.periods import Span, whole_months
from airflow_business_calendar.rules.vocabulary import DIRECTION, MODIFIED, Count, Kind, Scope, Substitution
from airflow_business_calendar.rules.working_days import WorkingDays

if TYPE_CHECKING:
    from airflow_business_calendar.rules.rule import ScheduleRule


def substitute(rule: ScheduleRule, anchor: Outcome, calendar: WorkingDays) -> Outcome | None:
    """The day that stands in for ``anchor`` if it is closed."""
    if rule.kind is Kind.OPERATING or rule.substitution is Substitution.RUN_ANYWAY:
        return anchor
    is_open = False if rule.kind is Kind.CLOSED else calendar.is_open(anchor.days[0])
    if is_open:
        return anchor
    if rule.substitution is Substitution.SKIP:
        return anchor._replace(certain=False) if is_open is None else None
    step = DIRECTION[rule.substitution]
    # An unknown anchor may be open itself, so the count starts one day short of it.
    start = anchor._replace(days=(anchor.days[0] - step * DAY,)) if is_open is None else anchor
    moved = add_working_days(start, step, calendar)
    if rule.substitution in MODIFIED:
        moved = _turn_round(anchor, moved, -step, calendar)
    return _within_grace(anchor, moved, rule.grace_days)


def apply_offset(rule: ScheduleRule, settled: Outcome, calendar: WorkingDays) -> Outcome | None:
    """The day ``rule.offset`` working or calendar days from ``settled``."""
    if not rule.offset:
        return settled
    if rule.count is Count.CALENDAR:
        return Outcome(tuple(day + rule.offset * DAY for day in settled.days), settled.certain)
    return _within_grace(settled, add_working_days(settled, rule.offset, calendar), rule.offset_grace_days)


def apply_scope(rule: ScheduleRule, moved: Outcome, period: Span) -> Outcome | None:
    """``moved``, unless the scope forbids it for lying before the calendar month in which ``period`` opens."""
    return moved if rule.scope is Scope.FREE else moved.clipped(period.start.replace(day=1), date.max)


def scope_can_drop(rule: ScheduleRule) -> bool:
    """Whether ``rule`` has a scope, and a move that can walk back out of it."""
    return rule.scope is Scope.PERIOD and (rule.offset < 0 or rule.substitution is Substitution.PREVIOUS)


def _turn_round(anchor: Outcome, moved: Outcome | None, step: int, calendar: WorkingDays) -> Outcome | None:
    """``moved`` if it stays in the anchor's calendar month, else the nearest working day the other way in it."""
    months = whole_months(anchor.days[0], anchor.days[-1])
    moved = moved and moved.clipped(*months)
    in_one_month = anchor.days[-1].replace(day=1) == months.start
    if moved and moved.certain and in_one_month:
        return moved
    turned = add_working_days(anchor, step, calendar)
    either = or_else(moved and moved._replace(certain=False), turned and turned.clipped(*months))
    return either if in_one_month else either and either._replace(certain=False)


def _within_grace(start: Outcome, moved: Outcome | None, grace_days: int) -> Outcome | None:
    """``moved``, if it is at most ``grace_days`` calendar days from ``start``. 0 is no limit."""
    if moved is None or not grace_days:
        return moved
    grace = grace_days * DAY
    if moved.days[-1] - start.days[0] <= grace and start.days[-1] - moved.days[0] <= grace:
        return moved
    return Outcome(moved.days, certain=False).clipped(start.days[0] - grace, start.days[-1] + grace)

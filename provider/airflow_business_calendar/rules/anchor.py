"""The first stage: the day that a rule names in a period, before any move."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules.outcome import Outcome, or_else, working_day_at
from airflow_business_calendar.rules.periods import Span, day_in_month, month_number, whole_months
from airflow_business_calendar.rules.vocabulary import Frequency, IfMissing, Kind, StartDay
from airflow_business_calendar.rules.working_days import WorkingDays, days_from

if TYPE_CHECKING:
    from airflow_business_calendar.rules.rule import ScheduleRule

MONTHS_IN = {Frequency.MONTHLY: 1, Frequency.QUARTERLY: 3, Frequency.YEARLY: 12}


def find_anchor(rule: ScheduleRule, period: Span, calendar: WorkingDays) -> Outcome | None:
    """The day that ``rule`` counts to in ``period``."""
    if rule.frequency is Frequency.DAILY:
        return _day_of_kind(rule.kind, period.start, calendar)
    if rule.kind is Kind.ABSOLUTE:
        period = whole_months(period.start, period.start)
    count = signed_count(rule)
    found = _count(rule.kind, period, count, rule.weekday.number if rule.weekday else None, calendar)
    if (found and found.certain) or count < 0 or rule.if_missing is IfMissing.SKIP:
        return found
    return or_else(found, _count(rule.kind, period, -1, None, calendar))


def signed_count(rule: ScheduleRule) -> int:
    """Which day the rule counts to: 1 is the first, and -1 the last."""
    return -rule.day - 1 if rule.start_day is StartDay.MONTH_END else rule.day


def repeat_registration(rule: ScheduleRule, registered_on: date, periods_later: int) -> Outcome | None:
    """The anchor of a registered rule, that many periods after its first."""
    if periods_later < 0:
        return None
    if rule.frequency not in MONTHS_IN:
        return Outcome((registered_on + periods_later * (7 if rule.frequency is Frequency.WEEKLY else 1) * DAY,))
    day = day_in_month(month_number(registered_on) + periods_later * MONTHS_IN[rule.frequency], registered_on.day)
    return None if day.day != registered_on.day and rule.if_missing is IfMissing.SKIP else Outcome((day,))


def keep_anchor(rule: ScheduleRule, anchor: Outcome) -> Outcome | None:
    """``anchor``, if it is within the rule's months and validity."""
    kept: Outcome | None = anchor
    if rule.months:
        kept = anchor.narrowed(tuple(day for day in anchor.days if day.month in rule.months))
    if kept and (rule.valid_from or rule.valid_until):
        kept = kept.clipped(rule.valid_from or date.min, rule.valid_until or date.max)
    return kept


def _day_of_kind(kind: Kind, day: date, calendar: WorkingDays) -> Outcome | None:
    if kind is not Kind.OPERATING and kind is not Kind.CLOSED:
        return Outcome((day,))
    is_open = calendar.is_open(day)
    if is_open is None:
        return Outcome((day,), certain=False)
    return Outcome((day,)) if is_open == (kind is Kind.OPERATING) else None


def _count(kind: Kind, period: Span, count: int, weekday: int | None, calendar: WorkingDays) -> Outcome | None:
    """The ``count``-th day of ``kind`` in ``period``, where -1 is the last. With ``weekday``, only those count."""
    days, unknown = _days_of_kind(kind, period, calendar)
    if unknown and kind is Kind.OPERATING and weekday is None:
        origin, position = (period.start - DAY, count) if count > 0 else (period.end, count + 1)
        found = working_day_at(origin, position, calendar)
        return found and found.clipped(*period)
    if weekday is not None:
        days = [day for day in days if day.weekday() == weekday]
    return _nth(days if count > 0 else days[::-1], abs(count), unknown)


def _days_of_kind(kind: Kind, period: Span, calendar: WorkingDays) -> tuple[list[date], set[date]]:
    """The days of ``period`` that are or may be of ``kind``, and those of them that only may be."""
    if kind is Kind.OPERATING:
        return calendar.possible(*period), calendar.unknown(*period)
    if kind is Kind.CLOSED:
        unknown = calendar.unknown(*period)
        opened = set(calendar.possible(*period)) - unknown
        return [day for day in days_from(*period) if day not in opened], unknown
    return days_from(*period), set()


def _nth(days: Sequence[date], count: int, unknown: set[date]) -> Outcome | None:
    """The ``count``-th of ``days``, when any of ``unknown`` may not belong among them."""
    if len(days) < count:
        return None
    if not unknown:
        return Outcome((days[count - 1],))
    sure = [index for index, day in enumerate(days) if day not in unknown]
    if len(sure) < count:
        return Outcome(tuple(sorted(days[count - 1 :])), certain=False)
    return Outcome(tuple(sorted(days[count - 1 : sure[count - 1] + 1])))

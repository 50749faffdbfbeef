"""The four stages of a rule (anchor, substitution, offset and scope), and how far they can carry a date."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules.fields import RuleFields
from airflow_business_calendar.rules.periods import Span, day_in_month, month_number, whole_months
from airflow_business_calendar.rules.vocabulary import (
    DIRECTION,
    MODIFIED,
    Count,
    Frequency,
    IfMissing,
    Kind,
    Scope,
    StartDay,
    Substitution,
)
from airflow_business_calendar.rules.working_days import (
    Outcome,
    WorkingDays,
    add_working_days,
    days_from,
    or_else,
    working_day_at,
)

MONTHS_IN = {Frequency.MONTHLY: 1, Frequency.QUARTERLY: 3, Frequency.YEARLY: 12}
_SHORTEST = {Frequency.WEEKLY: 7, Frequency.MONTHLY: 28, Frequency.QUARTERLY: 89, Frequency.YEARLY: 364}


def find_anchor(rule: RuleFields, period: Span, calendar: WorkingDays) -> Outcome | None:
    """The day that ``rule`` counts to in ``period`` or, if the period has too few, the one that it falls back on."""
    if rule.frequency is Frequency.DAILY:
        return _day_of_kind(rule.kind, period.start, calendar)
    found = count_to_anchor(rule, period, calendar)
    if (found and found.certain) or signed_count(rule) < 0 or rule.if_missing is IfMissing.SKIP:
        return found
    return or_else(found, _count(rule.kind, counted_span(rule, period), -1, None, calendar))


def count_to_anchor(rule: RuleFields, period: Span, calendar: WorkingDays) -> Outcome | None:
    """The day that ``rule`` counts to in ``period``, with no fallback."""
    weekday = rule.weekday.number if rule.weekday else None
    return _count(rule.kind, counted_span(rule, period), signed_count(rule), weekday, calendar)


def counted_span(rule: RuleFields, period: Span) -> Span:
    """The days that ``rule`` counts in: ``period``, or the calendar month in which it opens."""
    return whole_months(period.start, period.start) if rule.kind is Kind.ABSOLUTE else period


def may_fall_back(rule: RuleFields) -> bool:
    """Whether, on an ordinary calendar, some period has too few days for the count and gives its last instead."""
    count = signed_count(rule)
    if rule.frequency is Frequency.DAILY or rule.if_missing is IfMissing.SKIP or count < 0:
        return False
    days = _SHORTEST[Frequency.MONTHLY if rule.kind is Kind.ABSOLUTE else rule.frequency]
    if rule.kind not in (Kind.OPERATING, Kind.CLOSED):
        return count > (days // 7 if rule.weekday else days)
    if rule.weekday:
        return True  # One holiday, or the lack of one, can decide it.
    if rule.kind is Kind.CLOSED or rule.frequency is Frequency.WEEKLY:
        return count > days // 7
    return count > days // 2


def signed_count(rule: RuleFields) -> int:
    """Which day the rule counts to: 1 is the first, and -1 the last."""
    return -rule.day - 1 if rule.start_day is StartDay.MONTH_END else rule.day


def repeat_registration(rule: RuleFields, registered_on: date, periods_later: int) -> Outcome | None:
    """The anchor of a registered rule, that many periods after its first."""
    if periods_later < 0:
        return None
    if rule.frequency not in MONTHS_IN:
        return Outcome((registered_on + periods_later * (7 if rule.frequency is Frequency.WEEKLY else 1) * DAY,))
    day = day_in_month(month_number(registered_on) + periods_later * MONTHS_IN[rule.frequency], registered_on.day)
    return None if day.day != registered_on.day and rule.if_missing is IfMissing.SKIP else Outcome((day,))


def keep_anchor(rule: RuleFields, anchor: Outcome) -> Outcome | None:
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


# The moves: substitution, offset and scope.


def substitute(rule: RuleFields, anchor: Outcome, calendar: WorkingDays) -> Outcome | None:
    """The day that stands in for ``anchor`` if it is closed."""
    if rule.kind is Kind.OPERATING or rule.substitution is Substitution.RUN_ANYWAY:
        return anchor
    is_open = False if rule.kind is Kind.CLOSED else calendar.is_open(anchor.days[0])
    if is_open:
        return anchor
    if rule.substitution is Substitution.SKIP:
        return anchor._replace(certain=False) if is_open is None else None
    return _within_grace(anchor, roll_day(anchor, is_open, rule.substitution, calendar), rule.grace_days)


def roll_day(anchor: Outcome, is_open: bool | None, how: Substitution, calendar: WorkingDays) -> Outcome | None:
    """The working day that stands in for ``anchor``, which is closed or, if ``is_open`` is None, may be."""
    step = DIRECTION[how]
    # An unknown anchor may be open itself, so the count starts one day short of it.
    start = anchor._replace(days=(anchor.days[0] - step * DAY,)) if is_open is None else anchor
    moved = add_working_days(start, step, calendar)
    return _turn_round(anchor, moved, -step, calendar) if how in MODIFIED else moved


def apply_offset(rule: RuleFields, settled: Outcome, calendar: WorkingDays) -> Outcome | None:
    """The day ``rule.offset`` working or calendar days from ``settled``."""
    return _within_grace(settled, move_by(settled, rule.offset, rule.count, calendar), rule.offset_grace_days)


def move_by(start: Outcome, offset: int, count: Count, calendar: WorkingDays) -> Outcome | None:
    """The day ``offset`` working or calendar days from ``start``."""
    if not offset:
        return start
    if count is Count.CALENDAR:
        return Outcome(tuple(day + offset * DAY for day in start.days), start.certain)
    return add_working_days(start, offset, calendar)


def apply_scope(rule: RuleFields, moved: Outcome, period: Span) -> Outcome | None:
    """``moved``, unless the scope forbids it for lying before the calendar month in which ``period`` opens."""
    return moved if rule.scope is Scope.FREE else moved.clipped(period.start.replace(day=1), date.max)


def scope_can_drop(rule: RuleFields) -> bool:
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


# How far the moves can carry a date, which tells the engine which periods matter for which days.


def reach_of(rule: RuleFields, anchors: Span, calendar: WorkingDays) -> Span:
    """A span that holds every date that an anchor in ``anchors`` can move to."""
    return offset_reach(_substituted(rule, anchors, 1, calendar), rule.offset, rule.count, calendar)


def anchors_reaching(rule: RuleFields, days: Span, calendar: WorkingDays) -> Span | None:
    """A span that holds every anchor that can move into ``days``, or None if none can."""
    if lands_on_working_days(rule) and not calendar.possible(*days):
        return None
    settled = offset_reach(days, -rule.offset, rule.count, calendar)
    if settles_on_working_days(rule) and not calendar.possible(*settled):
        return None
    return _substituted(rule, settled, -1, calendar)


def lands_on_working_days(rule: RuleFields) -> bool:
    """Whether every date that ``rule`` yields is a working day."""
    return rule.count is Count.OPERATING if rule.offset else settles_on_working_days(rule)


def settles_on_working_days(rule: RuleFields) -> bool:
    """Whether the day that its offset counts from is always a working day."""
    return rule.kind is Kind.OPERATING or rule.substitution is not Substitution.RUN_ANYWAY


def roll_reach(days: Span, how: Substitution, sign: int, calendar: WorkingDays) -> Span:
    """``days``, widened by rolling them (``sign`` 1) or by undoing that (-1)."""
    if how in MODIFIED:
        return whole_months(*days)
    if DIRECTION[how] == sign:
        return Span(days.start, calendar.walk(days.end, 1).far)
    return Span(calendar.walk(days.start, -1).far, days.end)


def offset_reach(days: Span, offset: int, count: Count, calendar: WorkingDays) -> Span:
    """``days``, moved by ``offset``. The opposite offset gives a span that holds all that can move into ``days``."""
    if offset == 0 or count is Count.CALENDAR:
        return Span(days.start + offset * DAY, days.end + offset * DAY)
    if offset > 0:
        return Span(calendar.walk(days.start - DAY, offset).near, calendar.walk(days.end, offset).far)
    return Span(calendar.walk(days.start, offset).far, calendar.walk(days.end + DAY, offset).near)


def _substituted(rule: RuleFields, days: Span, sign: int, calendar: WorkingDays) -> Span:
    if rule.kind is Kind.OPERATING or rule.substitution not in DIRECTION:
        return days
    return roll_reach(days, rule.substitution, sign, calendar)

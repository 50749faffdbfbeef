"""Shorthands for rules. Each checks its arguments at once, so that an error points at the line that wrote it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import Any

from airflow_business_calendar.rules.fields import MAX_OFFSET
from airflow_business_calendar.rules.presets import RuleLike, as_rule
from airflow_business_calendar.rules.rule import ScheduleRule
from airflow_business_calendar.rules.stages import settles_on_working_days, signed_count
from airflow_business_calendar.rules.vocabulary import (
    Count,
    Frequency,
    IfMissing,
    Kind,
    RuleError,
    Scope,
    StartDay,
    Substitution,
    Weekday,
    as_int,
    as_member,
)

_SHIFTS = {
    "next": Substitution.NEXT,
    "later": Substitution.NEXT,
    "prev": Substitution.PREVIOUS,
    "earlier": Substitution.PREVIOUS,
    "anyway": Substitution.RUN_ANYWAY,
    "none": Substitution.SKIP,
} | {substitution.value: substitution for substitution in Substitution}


def verbose_rule(
    *,
    kind: Kind | str | None = None,
    start_day: StartDay | str | None = None,
    day: int | None = None,
    weekday: Weekday | str | None = None,
    month_offset: int | None = None,
    substitution: Substitution | str | None = None,
    grace_days: int | None = None,
    offset: int | None = None,
    count: Count | str | None = None,
    **more: Any,
) -> dict[str, Any]:
    """A rule, stage by stage.

    With no ``substitution`` a closed anchor is skipped, except with an ``offset`` or ``kind="closed"``: then it stands.
    """
    anchor = {"kind": kind, "start_day": start_day, "day": day, "weekday": weekday, "month_offset": month_offset}
    moves = {"substitution": substitution, "grace_days": grace_days, "offset": offset, "count": count}
    arguments = _checked(anchor | moves | more)
    stands = arguments.get("offset") or arguments["kind"] is Kind.CLOSED
    arguments.setdefault("substitution", Substitution.RUN_ANYWAY if stands else Substitution.SKIP)
    return arguments


def simple_rule(
    period: Frequency | str = "monthly",
    day: int | str = 1,
    weekday: Weekday | str | None = None,
    shift: str | None = None,
    relative: int = 0,
    **more: Any,
) -> dict[str, Any]:
    """A calendar date, ``"L"`` for the period's last day, or the nth ``weekday``; then ``shift``; then ``relative``.

    Its scope is ``PERIOD`` unless ``scope=`` is given: a date that walks back out of the month is dropped.
    """
    if "frequency" in more and period == "monthly":
        period = more.pop("frequency")
    frequency = as_member(Frequency, period, "period")
    arguments = {
        **_simple_anchor(day, weekday, frequency, is_retail=bool(more.get("periods"))),
        "frequency": frequency,
        "substitution": _shift(shift),
        "offset": as_int(relative, "relative", -MAX_OFFSET, MAX_OFFSET),
    }
    _refuse_overrides("simple_rule", [*arguments, "count"], more)
    if more.get("scope") is None:
        more |= {"scope": Scope.PERIOD, "warn_if_dropped": True}
    return _checked(arguments | more)


def nth_business_day(n: int, **more: Any) -> dict[str, Any]:
    """The period's ``n``-th working day, from 1."""
    hint = "; the first working day is 1, and nth_business_day_from_end counts backwards"
    return _working_day("nth_business_day", StartDay.DAY, as_int(n, "n", 1, 371, hint), more)


def nth_business_day_from_end(n: int, **more: Any) -> dict[str, Any]:
    """The working day ``n`` before the period's last, so 0 is the last."""
    hint = "; the last working day is 0"
    return _working_day("nth_business_day_from_end", StartDay.MONTH_END, as_int(n, "n", 0, 370, hint), more)


def on_dates(dates: Iterable[date | str], **more: Any) -> dict[str, Any]:
    """Exactly these dates, open or closed, unless a ``substitution`` is given."""
    if dates is None:
        raise RuleError("dates is None, not a list. Give a list, such as ['2026-04-03'].")
    arguments = {"kind": Kind.ABSOLUTE, "frequency": Frequency.DAILY, "dates": dates}
    _refuse_overrides("on_dates", arguments, more)
    return _checked(arguments | more | {"substitution": more.get("substitution") or Substitution.RUN_ANYWAY})


def business_days_before(rule: RuleLike, n: int) -> ScheduleRule:
    """``rule``, moved ``n`` working days earlier."""
    return _moved(rule, -_distance(n), Count.OPERATING)


def business_days_after(rule: RuleLike, n: int) -> ScheduleRule:
    """``rule``, moved ``n`` working days later."""
    return _moved(rule, _distance(n), Count.OPERATING)


def calendar_days_before(rule: RuleLike, n: int) -> ScheduleRule:
    """``rule``, moved ``n`` calendar days earlier, whether that day is open or closed."""
    return _moved(rule, -_distance(n), Count.CALENDAR)


def calendar_days_after(rule: RuleLike, n: int) -> ScheduleRule:
    """``rule``, moved ``n`` calendar days later, whether that day is open or closed."""
    return _moved(rule, _distance(n), Count.CALENDAR)


def _checked(arguments: dict[str, Any]) -> dict[str, Any]:
    """The anchor and the arguments that were given, as ``ScheduleRule`` reads them."""
    rule = as_rule(arguments)
    if arguments.get("if_missing") and rule.if_missing is IfMissing.LAST and signed_count(rule) < 0:
        raise RuleError(
            "if_missing='last' has no effect on a count from the end, which gives no run where it overshoots. "
            "Leave it out, or count from the start."
        )
    given = [name for name, value in arguments.items() if value is not None]
    checked = {name: getattr(rule, name) for name in ("kind", "start_day", "day", *given)}
    if "if_missing" in checked:
        checked["if_missing"] = str(rule.if_missing)  # As text, which ScheduleRule can tell from its default.
    return checked


def _refuse_overrides(builder: str, own: Iterable[str], more: dict[str, Any]) -> None:
    for name in own:
        if name in more:
            raise RuleError(f"{builder} sets {name} itself. Leave {name}= out, or use verbose_rule to set every stage.")


def _working_day(builder: str, start_day: StartDay, day: int, more: dict[str, Any]) -> dict[str, Any]:
    arguments = {"kind": Kind.OPERATING, "start_day": start_day, "day": day}
    _refuse_overrides(builder, arguments, more)
    if "substitution" in more:
        raise RuleError(
            f"substitution has no effect in {builder}, since a working day is never closed. Leave it out, or use "
            "verbose_rule(kind='absolute', ...) for a day of the month."
        )
    return _checked(arguments | more)


def _simple_anchor(day: object, weekday: object, frequency: Frequency, *, is_retail: bool) -> dict[str, Any]:
    is_last = isinstance(day, str) and day.strip().upper() == "L"
    if is_last and weekday is None:
        return {"kind": Kind.RELATIVE, "start_day": StartDay.MONTH_END, "day": 0}
    number = -1 if is_last else day
    if weekday is not None:
        kind = Kind.ABSOLUTE if frequency is Frequency.MONTHLY and not is_retail else Kind.RELATIVE
        return {"kind": kind, "start_day": StartDay.WEEKDAY, "day": number, "weekday": weekday}
    kind = Kind.RELATIVE if frequency is Frequency.WEEKLY or is_retail else Kind.ABSOLUTE
    number = as_int(number, "day", 1, 31 if kind is Kind.ABSOLUTE else 371, ", or 'L' for the last day")
    return {"kind": kind, "start_day": StartDay.DAY, "day": number}


def _shift(shift: object) -> Substitution:
    # str(None) is "None", so both ways to ask for no shift meet here.
    spelling = str(shift).strip().lower()
    if spelling not in _SHIFTS:
        raise RuleError(f"shift is {shift!r}. Give one of {', '.join(map(repr, _SHIFTS))}.")
    return _SHIFTS[spelling]


def _distance(n: int) -> int:
    return as_int(n, "n", 0, MAX_OFFSET, "; the function's name gives the direction")


def _moved(item: RuleLike, days: int, count: Count) -> ScheduleRule:
    rule = as_rule(item)
    if not days:
        return rule
    total = rule.offset + days
    if rule.offset and rule.count is not count:
        raise RuleError(
            f"the rule already has offset={rule.offset} with count={rule.count.value!r}, and one rule cannot move by "
            "both working days and calendar days. Give it a single offset."
        )
    # From a Saturday, one working day on and one back is Friday, but an offset of 0 is still Saturday.
    returns_past_start = rule.offset and total * rule.offset <= 0 and count is Count.OPERATING
    if rule.offset_grace_days or (returns_past_start and not settles_on_working_days(rule)):
        raise RuleError(
            f"the rule's offset={rule.offset} and a further {days:+} do not simply add up, because of its "
            "offset_grace_days or because it may count from a closed day. Give it the single offset that you mean."
        )
    moved = replace(rule, offset=total, count=count if total else Count.OPERATING)
    vars(moved)["left_out"] = rule.left_out
    return moved

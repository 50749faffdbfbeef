"""Rules as dicts of ``ScheduleRule``'s arguments: the presets, and the builders that name one day in each period."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from airflow_business_calendar.rules.rule import FIELD_NAMES, MAX_OFFSET, ScheduleRule
from airflow_business_calendar.rules.vocabulary import (
    UNSAID,
    Count,
    Frequency,
    Kind,
    RuleError,
    StartDay,
    Substitution,
    Weekday,
)
from airflow_business_calendar.validation import as_choice, as_int
from airflow_business_calendar.wording import did_you_mean

_SHIFTS = {
    "next": Substitution.NEXT,
    "later": Substitution.NEXT,
    "prev": Substitution.PREVIOUS,
    "earlier": Substitution.PREVIOUS,
    "anyway": Substitution.RUN_ANYWAY,
    "none": Substitution.SKIP,
} | {substitution.value: substitution for substitution in Substitution}

PRESET_ALIASES = {
    "every_business_day": "毎営業日",
    "first_business_day_of_month": "月初営業日",
    "last_business_day_of_month": "当月末営業日",
    "business_day_before_month_end": "月末前営業日",
    "last_business_day_of_previous_month": "前月末営業日",
    "next_business_day": "翌営業日",
    "previous_business_day": "前営業日",
}
BUSINESS_DAY_RULES: dict[str, dict[str, Any]] = {
    "毎営業日": {"kind": Kind.OPERATING, "frequency": Frequency.DAILY},
    "月初営業日": {"kind": Kind.OPERATING, "start_day": StartDay.DAY, "day": 1},
    "当月末営業日": {"kind": Kind.OPERATING, "start_day": StartDay.MONTH_END, "day": 0},
    "月末前営業日": {"kind": Kind.OPERATING, "start_day": StartDay.MONTH_END, "day": 1},
    "前月末営業日": {"kind": Kind.OPERATING, "start_day": StartDay.MONTH_END, "day": 0, "month_offset": -1},
    "翌営業日": {"kind": Kind.CLOSED, "frequency": Frequency.DAILY, "substitution": Substitution.NEXT},
    "前営業日": {"kind": Kind.CLOSED, "frequency": Frequency.DAILY, "substitution": Substitution.PREVIOUS},
}
PRESET_LOOKUP = PRESET_ALIASES | {name: name for name in BUSINESS_DAY_RULES}

_PRESETS = {spelling: ScheduleRule(**BUSINESS_DAY_RULES[name]) for spelling, name in PRESET_LOOKUP.items()}


def preset(name: str) -> ScheduleRule:
    """The rule that a preset's name stands for, in English or in Japanese."""
    spelling = name.strip().lower()
    if spelling not in _PRESETS:
        known = ", ".join(f"{english} ({japanese})" for english, japanese in PRESET_ALIASES.items())
        raise RuleError(
            f"unknown preset {name!r}. {did_you_mean(spelling, _PRESETS)}The presets are {known}. "
            "Text may also call a builder, as in 'nth_business_day(3)'."
        )
    return _PRESETS[spelling]


def rule_from_dict(arguments: Mapping[str, Any]) -> ScheduleRule:
    for name in arguments:
        if name not in FIELD_NAMES:
            hint = did_you_mean(str(name), FIELD_NAMES)
            raise RuleError(f"a rule has no argument {name!r}. {hint}The arguments are {', '.join(FIELD_NAMES)}.")
    return ScheduleRule(**arguments)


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

    :param kind: Which days the anchor counts: ``"operating"``, ``"closed"``, ``"relative"`` or ``"absolute"``.
    :param start_day: How it counts: ``"day"`` from 1, ``"month_end"`` back from 0, or ``"weekday"``.
    :param day: The count. With a ``weekday``, -1 is the last.
    :param weekday: Count only this weekday, such as ``"fri"``.
    :param month_offset: Take the anchor from so many periods later.
    :param substitution: What becomes of a closed anchor; see ``Substitution``.
    :param grace_days: The most calendar days that a substitution may move.
    :param offset: How many days to move from there; negative is earlier.
    :param count: Whether ``offset`` counts ``"operating"`` or ``"calendar"`` days.
    :param more: Any other argument of ``ScheduleRule``, such as ``frequency``.

    >>> before_the_15th = verbose_rule(kind="absolute", day=15, offset=-2)
    >>> ScheduleRule(**before_the_15th).resolve(period_for(date(2026, 8, 1)), "FED")
    datetime.date(2026, 8, 13)
    """
    anchor = {"kind": kind, "start_day": start_day, "day": day, "weekday": weekday, "month_offset": month_offset}
    moves = {"substitution": substitution, "grace_days": grace_days, "offset": offset, "count": count}
    arguments = _checked(anchor | moves | more)
    if arguments.get("offset") or arguments["kind"] is Kind.CLOSED:
        arguments.setdefault("substitution", Substitution.RUN_ANYWAY)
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

    A schedule refuses it if a run would be lost for want of ``shift``, or of ``scope=`` for a date that moves into an
    earlier month. The error spells the choices.

    :param period: ``"weekly"``, ``"monthly"``, ``"quarterly"`` or ``"yearly"``.
    :param day: The day of the month, or which ``weekday``; ``"L"`` is the last.
    :param weekday: Count only this weekday, such as ``"fri"``.
    :param shift: A closed day moves to the ``"prev"`` or ``"next"`` working day, runs ``"anyway"``, or has
        no run with ``"skip"``.
    :param relative: How many working days to move from there; negative is earlier.
    :param more: Any other argument of ``ScheduleRule``, such as ``months``.

    >>> ScheduleRule(**simple_rule(day=25, shift="prev")).resolve(period_for(date(2026, 7, 1)), "FED")
    datetime.date(2026, 7, 24)
    """
    if "frequency" in more and period == "monthly":
        period = more.pop("frequency")
    frequency = as_choice(period, Frequency, "period")
    arguments = {
        **_simple_anchor(day, weekday, frequency, is_retail=bool(more.get("periods"))),
        "frequency": frequency,
        "substitution": UNSAID if shift is None else _SHIFTS[as_choice(shift, _SHIFTS, "shift")],
        "offset": as_int(relative, "relative", -MAX_OFFSET, MAX_OFFSET),
    }
    _refuse_overrides("simple_rule", [*arguments, "count"], more)
    return _checked(arguments | more | {"scope": UNSAID if more.get("scope") is None else more["scope"]})


def nth_business_day(n: int, **more: Any) -> dict[str, Any]:
    """The period's ``n``-th working day.

    :param n: The count, from 1.
    :param more: Any other argument of ``ScheduleRule``, such as ``frequency``.

    >>> ScheduleRule(**nth_business_day(3)).resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 6)
    """
    hint = "; the first working day is 1, and nth_business_day_from_end counts backwards"
    return _working_day("nth_business_day", StartDay.DAY, as_int(n, "n", 1, 371, hint), more)


def nth_business_day_from_end(n: int, **more: Any) -> dict[str, Any]:
    """The working day ``n`` before the period's last, so 0 is the last.

    :param n: The count back, from 0.
    :param more: Any other argument of ``ScheduleRule``, such as ``frequency``.

    >>> ScheduleRule(**nth_business_day_from_end(0)).resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 30)
    """
    hint = "; the last working day is 0"
    return _working_day("nth_business_day_from_end", StartDay.MONTH_END, as_int(n, "n", 0, 370, hint), more)


def on_dates(dates: Iterable[date | str], **more: Any) -> dict[str, Any]:
    """Exactly these dates, open or closed, unless a ``substitution`` is given.

    :param dates: Dates or ISO text.
    :param more: Any other argument of ``ScheduleRule``, such as ``exclude``.

    >>> ScheduleRule(**on_dates(["2026-12-25"])).matches(date(2026, 12, 25), "FED")
    True
    """
    if dates is None:
        raise RuleError("dates is None, not a list. Give a list, such as ['2026-04-03'].")
    arguments = {"kind": Kind.ABSOLUTE, "frequency": Frequency.DAILY, "dates": dates}
    _refuse_overrides("on_dates", arguments, more)
    return _checked(arguments | more | {"substitution": more.get("substitution") or Substitution.RUN_ANYWAY})


def _checked(arguments: dict[str, Any]) -> dict[str, Any]:
    """The anchor and the arguments that were given, as ``ScheduleRule`` reads them."""
    rule = rule_from_dict(arguments)
    if rule.if_missing == "last" and rule.counts_back:
        raise RuleError(
            "if_missing='last' has no effect on a count from the end, which gives no run where it overshoots. "
            "Leave it out, or count from the start."
        )
    given = [name for name, value in arguments.items() if value is not None]
    return {name: getattr(rule, name) for name in ("kind", "start_day", "day", *given)}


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

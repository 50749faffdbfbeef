"""A rule's fields: their defaults, how arguments become them, and which are refused as ambiguous or idle."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from itertools import islice
from typing import Any, ClassVar

from airflow_business_calendar.rules.periods import RetailPeriods, as_rule_date
from airflow_business_calendar.rules.vocabulary import (
    DIRECTION,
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

MAX_OFFSET = 3660
MAX_DATES = 100_000

WORDS = {
    "kind": Kind,
    "start_day": StartDay,
    "weekday": Weekday,
    "substitution": Substitution,
    "count": Count,
    "scope": Scope,
    "frequency": Frequency,
    "week_start": Weekday,
    "if_missing": IfMissing,
}
DATES = ("valid_from", "valid_until", "registered_on")
_RANGES = {
    "month_offset": (-120, 120),
    "grace_days": (0, 31),
    "offset": (-MAX_OFFSET, MAX_OFFSET),
    "offset_grace_days": (0, 2 * MAX_OFFSET),
    "year_start": (1, 12),
    "interval": (1, 400),
}
# The most days in a period: of business months, and of retail periods.
_LONGEST = {
    Frequency.DAILY: (1, 1),
    Frequency.WEEKLY: (7, 7),
    Frequency.MONTHLY: (31, 42),
    Frequency.QUARTERLY: (92, 98),
    Frequency.YEARLY: (366, 371),
}


@dataclass(frozen=True, repr=False)
class RuleFields:
    """The values of a ``ScheduleRule``, which are all that the stages read."""

    # Stored rules leave out these defaults, so changing one would change the meaning of stored DAGs.
    kind: Kind = Kind.OPERATING
    start_day: StartDay = StartDay.DAY
    day: int = 1
    weekday: Weekday | None = None
    if_missing: IfMissing = IfMissing.LAST
    registered_on: date | None = None
    dates: tuple[date, ...] | None = None
    substitution: Substitution = Substitution.SKIP
    grace_days: int = 0
    offset: int = 0
    count: Count = Count.OPERATING
    offset_grace_days: int = 0
    scope: Scope = Scope.FREE
    frequency: Frequency = Frequency.MONTHLY
    week_start: Weekday = Weekday.MON
    year_start: int = 1
    periods: RetailPeriods | None = None
    interval: int = 1
    months: tuple[int, ...] | None = None
    month_offset: int = 0
    valid_from: date | None = None
    valid_until: date | None = None
    exclude: bool = False
    # Set by simple_rule when the scope is its default rather than the user's choice. It changes no date.
    warn_if_dropped: bool = field(default=False, compare=False)
    # The arguments that the user left out, of those whose default may surprise. It is neither stored nor compared.
    left_out: ClassVar[frozenset[str]] = frozenset()


FIELD_NAMES = tuple(each.name for each in fields(RuleFields))
_DEFAULTS = {each.name: each.default for each in fields(RuleFields) if each.compare}


def changed_fields(rule: RuleFields) -> dict[str, object]:
    """The fields of ``rule`` that bear on its dates and differ from their defaults."""
    return {name: value for name, default in _DEFAULTS.items() if (value := getattr(rule, name)) != default}


def to_fields(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that are not None, in canonical form, with ``kind``, ``start_day`` and ``day`` filled in."""
    values = {name: _convert(name, value) for name, value in arguments.items() if value is not None}
    start_day = values.setdefault("start_day", StartDay.WEEKDAY if "weekday" in values else StartDay.DAY)
    values.setdefault("day", 0 if start_day is StartDay.MONTH_END else 1)
    if "kind" not in values:
        values["kind"] = _implied_kind(values)
    _refuse_if(
        values.get("count") is Count.CALENDAR and "offset" not in values,
        "count='calendar' is the unit of offset=, and this rule has none. Leave count out. To say what "
        "day= counts, use kind='absolute' for days of the month or kind='operating' for working days.",
    )
    return values


def check_rule(rule: RuleFields) -> None:
    """Refuse a rule whose fields do not fit together."""
    for check in (_check_dates, _check_registration, _check_anchor, _check_day, _check_period, _check_moves):
        check(rule)


def _convert(name: str, value: Any) -> Any:
    if name in WORDS:
        return as_member(WORDS[name], value, name)
    if name in _RANGES:
        return as_int(value, name, *_RANGES[name])
    if name in DATES:
        return as_rule_date(value, name)
    if name == "months":
        months = {as_int(month, "a month in months", 1, 12) for month in _items(value, name, "[3, 6, 9, 12]")}
        _refuse_if(not months, "months is empty, so the rule would never run. Leave it out to keep every month.")
        return tuple(sorted(months))
    if name == "dates":
        return tuple(sorted({as_rule_date(day, "a listed date") for day in _items(value, name, "['2026-04-03']")}))
    if name == "periods" and not isinstance(value, RetailPeriods):
        raise RuleError(f"periods is {value!r}. Give a RetailPeriods, such as RetailPeriods('4-5-4').")
    if name in ("exclude", "warn_if_dropped") and not isinstance(value, bool):
        raise RuleError(f"{name} is {value!r}. Give True or False.")
    return value if name != "day" else as_int(value, name, -400, 400)


def _items(value: object, argument: str, example: str) -> list[object]:
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise RuleError(f"{argument} is {value!r}, not a list. Give a list, such as {example}.")
    items = list(islice(value, MAX_DATES + 1))
    _refuse_if(len(items) > MAX_DATES, f"{argument} has more than {MAX_DATES:,} items, the most that a rule takes.")
    return items


def _implied_kind(values: Mapping[str, Any]) -> Kind:
    if "registered_on" in values:
        return Kind.REGISTERED
    if values["start_day"] is StartDay.WEEKDAY:
        return Kind.RELATIVE
    substitution = values.get("substitution", Substitution.SKIP)
    if substitution is not Substitution.SKIP:
        raise RuleError(
            f"day={values['day']} with substitution={substitution.value!r} needs a kind. Without one it counts working "
            "days, which are never closed. Add kind='absolute' for a day of the calendar month or kind='relative' for "
            "a day of the period; or drop the substitution if you do mean working days."
        )
    return Kind.OPERATING


def _refuse_if(wrong: object, message: str) -> None:
    if wrong:
        raise RuleError(message)


def _names_a_day(rule: RuleFields) -> bool:
    return (rule.start_day, rule.day, rule.weekday) != (StartDay.DAY, 1, None)


def _check_dates(rule: RuleFields) -> None:
    _refuse_if(
        (rule.valid_from or date.min) > (rule.valid_until or date.max),
        f"valid_from ({rule.valid_from}) is after valid_until ({rule.valid_until}), so the rule would never run.",
    )
    _refuse_if(
        rule.dates is not None and (rule.kind, rule.frequency, rule.interval) != (Kind.ABSOLUTE, Frequency.DAILY, 1),
        "listed dates have no kind, frequency or interval. Write on_dates([...]) without them.",
    )


def _check_registration(rule: RuleFields) -> None:
    if rule.kind is not Kind.REGISTERED:
        _refuse_if(rule.registered_on, f"registered_on has no effect with kind={rule.kind.value!r}. Use 'registered'.")
        return
    _refuse_if(not rule.registered_on, "kind='registered' needs registered_on=, the date of its first anchor.")
    _refuse_if(
        _names_a_day(rule) or rule.periods or rule.year_start != 1 or rule.week_start is not Weekday.MON,
        "a registered rule repeats registered_on, so day, start_day, weekday, week_start, year_start and periods have "
        "no effect. Leave them out.",
    )
    _refuse_if(
        rule.interval > 1 and rule.valid_from not in (None, rule.registered_on),
        f"interval={rule.interval} could count from registered_on ({rule.registered_on}) or from valid_from "
        f"({rule.valid_from}). Leave valid_from out, and set registered_on to the first anchor that you want.",
    )


def _check_anchor(rule: RuleFields) -> None:
    if rule.frequency is Frequency.DAILY:
        _refuse_if(
            _names_a_day(rule) or rule.month_offset or rule.if_missing is IfMissing.SKIP,
            "in a daily rule or a list of dates every day is its own anchor, so day, start_day, weekday, month_offset "
            "and if_missing have no effect. Leave them out, or choose a longer frequency such as 'weekly'.",
        )
        return
    if rule.start_day is StartDay.WEEKDAY:
        _refuse_if(not rule.weekday, "start_day='weekday' needs weekday=, such as weekday='fri'.")
    else:
        _refuse_if(
            rule.weekday,
            f"weekday='{rule.weekday}' has no effect with start_day={rule.start_day.value!r}. "
            "Use start_day='weekday', with day=1 for the first such weekday or day=-1 for the last.",
        )
    if rule.kind is Kind.ABSOLUTE:
        _refuse_if(
            rule.frequency is Frequency.WEEKLY or rule.periods,
            "kind='absolute' counts in a calendar month, which weeks and retail periods do not follow. "
            "Use kind='relative' to count the days of the period.",
        )
        _refuse_if(
            rule.frequency is not Frequency.MONTHLY and (rule.start_day is StartDay.MONTH_END or rule.day < 0),
            f"kind='absolute' counts back from the end of a month, and a {rule.frequency.value} period has several. "
            "Use kind='relative' for the end of the period, or a monthly rule with months=[...] for that of a month.",
        )


def _check_day(rule: RuleFields) -> None:
    longest = 31 if rule.kind is Kind.ABSOLUTE else _LONGEST[rule.frequency][bool(rule.periods)]
    if rule.start_day is StartDay.DAY:
        as_int(rule.day, "day", 1, longest, "; to count back from the end, use start_day='month_end'")
    elif rule.start_day is StartDay.MONTH_END:
        as_int(rule.day, "day", 0, longest - 1, "; counting back from the end, 0 is the last day")
    else:
        weeks = -(-longest // 7)
        _refuse_if(
            not 1 <= abs(rule.day) <= weeks,
            f"day is {rule.day}. With a weekday it says which one: from 1, the first, to {weeks}; or -1 for the last.",
        )


def _check_period(rule: RuleFields) -> None:
    frequency = f"frequency={rule.frequency.value!r}"
    _refuse_if(
        rule.week_start is not Weekday.MON and rule.frequency is not Frequency.WEEKLY,
        f"week_start has no effect with {frequency}. Leave it out, or use frequency='weekly'.",
    )
    _refuse_if(
        rule.year_start != 1 and rule.frequency not in (Frequency.QUARTERLY, Frequency.YEARLY),
        f"year_start has no effect with {frequency}. Leave it out, or use 'quarterly' or 'yearly'.",
    )
    _refuse_if(
        rule.periods and rule.frequency in (Frequency.DAILY, Frequency.WEEKLY),
        f"periods has no effect with {frequency}. Leave it out; week_start='sun' gives retail weeks.",
    )
    _refuse_if(
        rule.periods and rule.year_start != 1,
        "year_start has no effect on retail periods. Use RetailPeriods(..., year_end_month=) instead.",
    )
    _refuse_if(
        rule.interval > 1 and not (rule.valid_from or rule.registered_on),
        f"interval={rule.interval} does not say which periods to keep. Add valid_from=, a date in the first of them.",
    )


def _check_moves(rule: RuleFields) -> None:
    _refuse_if(
        rule.grace_days and rule.substitution not in DIRECTION,
        f"grace_days limits how far a closed anchor moves, and substitution={rule.substitution.value!r} does not move "
        "it. Leave grace_days out, or use 'next' or 'previous'.",
    )
    _refuse_if(
        rule.offset_grace_days and not (rule.offset and rule.count is Count.OPERATING),
        "offset_grace_days limits an offset in working days, and this rule has none. Leave it out.",
    )

"""Reads a rule in any spelling: a preset's name, text such as ``nth_business_day(3)``, a dict, or its stored form."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from airflow_business_calendar.calendars import get_calendar, read_dates
from airflow_business_calendar.expressions import evaluate, is_expression
from airflow_business_calendar.rules.periods import RetailPeriods
from airflow_business_calendar.rules.rule import FIELD_NAMES, Rule, ScheduleRule, SteppedRule
from airflow_business_calendar.rules.steps import Step
from airflow_business_calendar.rules.vocabulary import (
    Count,
    Frequency,
    Kind,
    RuleError,
    Scope,
    StartDay,
    Substitution,
    Weekday,
)
from airflow_business_calendar.stored.codec import Json
from airflow_business_calendar.stored.timetable import RULE, dump_rule
from airflow_business_calendar.wording import did_you_mean

RuleLike: TypeAlias = Rule | Mapping[str, Any] | str

MAX_RULES = 1000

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


# What text may call. The builders add themselves, since they read text too.
NAMES_IN_TEXT: dict[str, Any] = {
    each.__name__: each
    for each in (
        *(ScheduleRule, RetailPeriods, Count, Frequency, Kind, Scope, StartDay, Substitution, Weekday),
        *(get_calendar, read_dates, date, timedelta),
    )
}

_Builder = TypeVar("_Builder", bound=Callable[..., Any])


def usable_in_text(builder: _Builder) -> _Builder:
    """Let rules that are written as text call ``builder``."""
    NAMES_IN_TEXT[builder.__name__] = builder
    return builder


def build_rules(items: Iterable[RuleLike] | None) -> list[Rule]:
    """The rule objects for a list of rules, however each is written, in the same order.

    :param items: Preset names, text such as ``"nth_business_day(3)"``, builders' results and ``ScheduleRule`` objects.

    >>> build_rules(["first_business_day_of_month", "nth_business_day(3)"])
    [ScheduleRule(kind="operating", day=1), ScheduleRule(kind="operating", day=3)]
    """
    if items is None:
        return []
    if isinstance(items, str) and is_expression(items):
        value = evaluate(items, NAMES_IN_TEXT)
        items = value if isinstance(value, list) else [value]
    if not isinstance(items, list | tuple):
        items = _as_list(items)
    if len(items) > MAX_RULES:
        raise RuleError(f"rules has more than {MAX_RULES:,} items. Put literal dates in one on_dates([...]).")
    return [as_rule(item) for item in items]


def as_rule(item: object) -> Rule:
    """The rule object for one item of a list of rules."""
    if isinstance(item, str) and is_expression(item):
        item = evaluate(item, NAMES_IN_TEXT)
    if isinstance(item, Rule):
        return item
    if isinstance(item, str):
        return _preset(item)
    if not isinstance(item, Mapping):
        raise RuleError(
            f"{item!r} is not a rule. Give a preset name, a builder's dict or a ScheduleRule; "
            "literal dates go in on_dates([...])."
        )
    for name in item:
        if name not in FIELD_NAMES:
            hint = did_you_mean(str(name), FIELD_NAMES)
            raise RuleError(f"a rule has no argument {name!r}. {hint}The arguments are {', '.join(FIELD_NAMES)}.")
    return ScheduleRule(**item)


@dataclass
class _StoredRule:
    rule: ScheduleRule
    steps: tuple[Step, ...]


def rules_to_payload(rules: Iterable[RuleLike] | None) -> list[Json]:
    """The JSON value for ``rules``. It leaves nothing unsaid, so no later release can read other dates into it."""
    return [
        dump_rule(rule.settled().changed_fields(), [step.to_payload() for step in rule.steps])
        for rule in build_rules(rules)
    ]


def rules_from_payload(payload: list[Json] | None) -> tuple[Rule, ...]:
    """The stored rules, without any check: a stricter release must still run what an earlier one stored."""
    return _read_stored(json.dumps(payload)) if payload else ()


@lru_cache(maxsize=1024)  # The scheduler reads a DAG's timetable anew for each run.
def _read_stored(text: str) -> tuple[Rule, ...]:
    stored = (RULE.load(each, _StoredRule) for each in json.loads(text))
    return tuple(SteppedRule(each.rule, each.steps) if each.steps else each.rule for each in stored)


def _as_list(items: object) -> list[RuleLike]:
    if isinstance(items, str | Mapping | Rule) or not isinstance(items, Iterable):
        raise RuleError(f"rules is {items!r}, not a list. Put a single rule in brackets: rules=[...].")
    if isinstance(items, set | frozenset):
        raise RuleError("rules is a set, which has no order, and the order of rules is their priority. Give a list.")
    return list(islice(items, MAX_RULES + 1))


def _preset(name: str) -> ScheduleRule:
    spelling = name.strip().lower()
    if spelling not in _PRESETS:
        known = ", ".join(f"{english} ({japanese})" for english, japanese in PRESET_ALIASES.items())
        raise RuleError(
            f"unknown preset {name!r}. {did_you_mean(spelling, _PRESETS)}The presets are {known}. "
            "Text may also call a builder, as in 'nth_business_day(3)'."
        )
    return _PRESETS[spelling]

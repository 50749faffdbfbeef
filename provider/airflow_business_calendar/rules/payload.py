"""The stored form of rules: a list with one JSON object for each. Every later release must read every version.

Version 1 is a rule's fields, without those that have their default value, and with no ``version`` key. Version 2 wraps
one of those with its steps. A rule without steps is always written as version 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from datetime import date
from functools import lru_cache
from typing import Any

from airflow_business_calendar.calendars import Calendar, calendar_from_payload
from airflow_business_calendar.clock import times_from_payload, times_to_payload
from airflow_business_calendar.rules.fields import DATES, WORDS, changed_fields
from airflow_business_calendar.rules.periods import RetailPeriods
from airflow_business_calendar.rules.presets import RuleLike, build_rules
from airflow_business_calendar.rules.rule import Rule, SteppedRule, unchecked_rule
from airflow_business_calendar.rules.steps import STEPS, RollTo, Step

VERSION = 2


def rules_to_payload(rules: Iterable[RuleLike] | None) -> list[dict[str, Any]]:
    """The JSON value for ``rules``. Equal rules give the same one, however they were spelled."""
    return [_store(rule) for rule in build_rules(rules)]


def rules_from_payload(payload: Iterable[Mapping[str, Any]] | None) -> tuple[Rule, ...]:
    """The rules that ``rules_to_payload`` stored."""
    return tuple(map(_restore, payload or ()))


def _store(rule: Rule) -> dict[str, Any]:
    fields = {name: _encode(value) for name, value in changed_fields(rule.base).items()}
    if not rule.steps:
        return fields
    # The reader of version 1 passes over keys that it does not know, and would run on the wrong days.
    # A kind that it does not know stops it.
    return {"version": VERSION, "kind": "stepped", "rule": fields, "steps": list(map(_store_step, rule.steps))}


def _store_step(step: Step) -> dict[str, Any]:
    stored: dict[str, Any] = {"step": step.name}
    for name, value in vars(step).items():
        if value is not None:
            stored[name] = times_to_payload(value) if name == "times" else _encode(value)
    return stored


def _encode(value: object) -> Any:
    if isinstance(value, tuple):
        return [_encode(item) for item in value]
    if isinstance(value, Calendar):
        return value.to_payload()
    if isinstance(value, RetailPeriods):
        return {name: _encode(item) for name, item in asdict(value).items()}
    return str(value) if isinstance(value, date | str) else value


@lru_cache(maxsize=64)
def _decode_dates(texts: tuple[str, ...]) -> tuple[date, ...]:
    return tuple(map(date.fromisoformat, texts))


_DECODERS: dict[str, Callable[[Any], object]] = {
    **WORDS,
    **dict.fromkeys(DATES, date.fromisoformat),
    "months": tuple,
    "dates": lambda texts: _decode_dates(tuple(texts)),
    "periods": lambda arguments: RetailPeriods(**arguments),
    "calendar": calendar_from_payload,
    "how": RollTo,
    "starting": date.fromisoformat,
    "times": times_from_payload,
}


def _restore(stored: Mapping[str, Any]) -> Rule:
    version = stored.get("version", 1)
    if version > VERSION:
        raise ValueError(
            f"this rule was stored in format {version}, and this release reads up to {VERSION}. "
            "Install the same release of airflow-provider-business-calendar on every Airflow component."
        )
    if version == 1:
        return unchecked_rule(_decode(stored))
    return SteppedRule(unchecked_rule(_decode(stored["rule"])), tuple(map(_restore_step, stored["steps"])))


def _restore_step(stored: Mapping[str, Any]) -> Step:
    fields = _decode(stored)
    return STEPS[fields.pop("step")](**fields)


def _decode(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _DECODERS[name](value) if name in _DECODERS else value for name, value in stored.items()}

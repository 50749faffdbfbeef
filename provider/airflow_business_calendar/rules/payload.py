"""Rules as JSON, for the timetable's stored payload. A field that has its default value is left out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from datetime import date
from functools import lru_cache
from typing import Any

from airflow_business_calendar.rules.fields import DATES, WORDS, changed_fields
from airflow_business_calendar.rules.periods import RetailPeriods
from airflow_business_calendar.rules.presets import RuleLike, build_rules
from airflow_business_calendar.rules.rule import ScheduleRule, unchecked_rule


def rules_to_payload(rules: Iterable[RuleLike] | None) -> list[dict[str, Any]]:
    """The JSON value for ``rules``. Equal rules give the same one, however they were spelled."""
    return [{name: _encode(value) for name, value in changed_fields(rule).items()} for rule in build_rules(rules)]


def rules_from_payload(payload: Iterable[Mapping[str, Any]] | None) -> tuple[ScheduleRule, ...]:
    """The rules that ``rules_to_payload`` stored."""
    return tuple(map(_restore, payload or ()))


def _encode(value: object) -> Any:
    if isinstance(value, tuple):
        return [_encode(item) for item in value]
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
}


def _restore(stored: Mapping[str, Any]) -> ScheduleRule:
    return unchecked_rule(
        {name: _DECODERS[name](value) if name in _DECODERS else value for name, value in stored.items()}
    )

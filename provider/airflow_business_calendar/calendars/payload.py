"""How a calendar is stored. The scheduler reads it all the time, so reading validates nothing and loads no data."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from typing import Any

from airflow_business_calendar.calendars.banks import BankDays
from airflow_business_calendar.calendars.definitions import (
    BothOpen,
    Definition,
    EitherOpen,
    FromSource,
    Inverted,
    Named,
    WithDates,
)
from airflow_business_calendar.calendars.exchanges import Exchange
from airflow_business_calendar.calendars.public_holidays import Country, Market
from airflow_business_calendar.calendars.source import PlainWeek, Source

# Version 2 added bank days, names and closures' reasons. A calendar without them is written as version 1.
LATEST_VERSION = 2

_SOURCES: dict[str, type[Source]] = {each.kind: each for each in (PlainWeek, Country, Market, BankDays, Exchange)}


def write_payload(definition: Definition) -> dict[str, Any]:
    return {"version": max(map(_version_needed, definition.nodes())), **_write(definition)}


def read_payload(payload: Mapping[str, Any]) -> Definition:
    if payload["version"] > LATEST_VERSION:
        raise ValueError(
            f"this calendar was stored in format {payload['version']}, by a later release of "
            "airflow-provider-business-calendar. Install that release on every Airflow component."
        )
    return _read(payload)


def _version_needed(node: Definition) -> int:
    match node:
        case FromSource(BankDays()) | Named():
            return 2
        case WithDates(reasons=reasons) if reasons:
            return 2
    return 1


def _write(definition: Definition) -> dict[str, Any]:
    match definition:
        case BothOpen(members):
            return {"all_of": list(map(_write, members))}
        case EitherOpen(members):
            return {"any_of": list(map(_write, members))}
        case Inverted(base):
            return {"inverted": _write(base)}
        case Named(base, name, timezone):
            return {"name": name, "timezone": timezone, "of": _write(base)}
        case WithDates():
            return _write_dates(definition)
    assert isinstance(definition, FromSource)
    return _write_source(definition)


def _write_source(definition: FromSource) -> dict[str, Any]:
    node: dict[str, Any] = {"source": definition.source.id, "label": definition.alias}
    if definition.weekend is not None:
        node["weekend"] = list(definition.weekend)
    if definition.categories:
        node["categories"] = list(definition.categories)
    if definition.beyond_data != "error":
        node["beyond_data"] = definition.beyond_data
    return node


def _write_dates(definition: WithDates) -> dict[str, Any]:
    node: dict[str, Any] = {
        "base": _write(definition.base),
        "exclude": sorted(map(date.isoformat, definition.excluded)),
        "include": sorted(map(date.isoformat, definition.included)),
    }
    if definition.reasons:
        node["reasons"] = {day.isoformat(): reason for day, reason in sorted(definition.reasons)}
    return node


def _read(node: Mapping[str, Any]) -> Definition:
    if "source" in node:
        weekend = tuple(node["weekend"]) if "weekend" in node else None
        categories = tuple(node.get("categories", ()))
        return _from_source(node["source"], node["label"], weekend, categories, node.get("beyond_data", "error"))
    if "base" in node:
        reasons = tuple(node.get("reasons", {}).items())
        return _with_dates(_read(node["base"]), tuple(node["exclude"]), tuple(node["include"]), reasons)
    if "name" in node:
        return Named(_read(node["of"]), node["name"], node["timezone"])
    if "inverted" in node:
        return Inverted(_read(node["inverted"]))
    if "all_of" in node:
        return BothOpen(tuple(map(_read, node["all_of"])))
    return EitherOpen(tuple(map(_read, node["any_of"])))


# Handing back the same object makes each later cache lookup an identity test rather than a comparison of dates.
@lru_cache(maxsize=1024)
def _from_source(
    source_id: str, alias: str, weekend: tuple[int, ...] | None, categories: tuple[str, ...], beyond_data: str
) -> Definition:
    kind, _, code = source_id.partition(":")
    return FromSource(_SOURCES[kind](code), alias, weekend, categories, beyond_data)


@lru_cache(maxsize=1024)
def _with_dates(
    base: Definition, excluded: tuple[str, ...], included: tuple[str, ...], reasons: tuple[tuple[str, str], ...]
) -> Definition:
    return WithDates(
        base,
        frozenset(map(date.fromisoformat, excluded)),
        frozenset(map(date.fromisoformat, included)),
        frozenset((date.fromisoformat(day), reason) for day, reason in reasons),
    )

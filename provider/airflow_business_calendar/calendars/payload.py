"""Reads a stored calendar. The scheduler does this all the time, so it validates nothing and loads no data."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from typing import Any

from airflow_business_calendar.calendars.calendar import PAYLOAD_VERSION, Calendar
from airflow_business_calendar.calendars.derived import BothOpen, EitherOpen, Inverted, WithDates
from airflow_business_calendar.calendars.exchanges import Exchange
from airflow_business_calendar.calendars.public_holidays import Country, Market
from airflow_business_calendar.calendars.source import PlainWeek, Source
from airflow_business_calendar.calendars.sourced import SourcedCalendar

_SOURCES: dict[str, type[Source]] = {source.kind: source for source in (PlainWeek, Country, Market, Exchange)}


def calendar_from_payload(payload: Mapping[str, Any]) -> Calendar:
    """The calendar whose ``to_payload()`` gave ``payload``, in this release or an earlier one."""
    if payload["version"] > PAYLOAD_VERSION:
        raise ValueError(
            f"this calendar was stored in format {payload['version']}, by a later release of "
            "airflow-provider-business-calendar. Install that release on every Airflow component."
        )
    return _read(payload)


def _read(node: Mapping[str, Any]) -> Calendar:
    if "source" in node:
        weekend = tuple(node["weekend"]) if "weekend" in node else None
        categories = tuple(node.get("categories", ()))
        return _sourced(node["source"], node["label"], weekend, categories, node.get("beyond_data", "error"))
    if "base" in node:
        return _with_dates(_read(node["base"]), tuple(node["exclude"]), tuple(node["include"]))
    if "inverted" in node:
        return Inverted(_read(node["inverted"]))
    joint = BothOpen if BothOpen.key in node else EitherOpen
    return joint(tuple(map(_read, node[joint.key])))


# Handing back the same object makes each later cache lookup an identity test rather than a comparison of dates.
@lru_cache(maxsize=1024)
def _sourced(
    source_id: str, alias: str, weekend: tuple[int, ...] | None, categories: tuple[str, ...], beyond_data: str
) -> Calendar:
    kind, _, code = source_id.partition(":")
    return SourcedCalendar(_SOURCES[kind](code), alias, weekend, categories, beyond_data)


@lru_cache(maxsize=1024)
def _with_dates(base: Calendar, excluded: tuple[str, ...], included: tuple[str, ...]) -> Calendar:
    return WithDates(base, frozenset(map(date.fromisoformat, excluded)), frozenset(map(date.fromisoformat, included)))

"""Between a definition and its stored record. The scheduler reads one all the time, so reading loads no data."""

from __future__ import annotations

from collections.abc import Mapping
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
    WithRecurrence,
)
from airflow_business_calendar.calendars.exchanges import Exchange
from airflow_business_calendar.calendars.public_holidays import Country, Market
from airflow_business_calendar.calendars.source import PlainWeek, Source
from airflow_business_calendar.stored.calendar import StoredCalendar, dump_calendar, load_calendar
from airflow_business_calendar.stored.codec import FormatError

_SOURCES: dict[str, type[Source]] = {each.kind: each for each in (PlainWeek, Country, Market, BankDays, Exchange)}


def write_payload(definition: Definition) -> dict[str, Any]:
    return dump_calendar(_record(definition))


def read_payload(payload: Mapping[str, Any]) -> Definition:
    return _shared(_definition(load_calendar(payload)))


@lru_cache(maxsize=1024)
def _shared(definition: Definition) -> Definition:
    """The first equal definition, so that later cache lookups test identity rather than compare dates."""
    return definition


def _record(definition: Definition) -> StoredCalendar:
    match definition:
        case FromSource(source, alias, weekend, categories, beyond_data, holidays):
            return StoredCalendar(source.id, alias, weekend, categories, beyond_data, dict(sorted(holidays)))
        case BothOpen(members):
            return StoredCalendar(all_of=list(map(_record, members)))
        case EitherOpen(members):
            return StoredCalendar(any_of=list(map(_record, members)))
        case Inverted(base):
            return StoredCalendar(inverted=_record(base))
        case WithDates(base, excluded, included, reasons):
            return StoredCalendar(
                base=_record(base), exclude=sorted(excluded), include=sorted(included), reasons=dict(sorted(reasons))
            )
        case WithRecurrence(base, rrule, starting, reason):
            return StoredCalendar(rrule=rrule, starting=starting, reason=reason, on=_record(base))
    assert isinstance(definition, Named)
    return StoredCalendar(name=definition.name, timezone=definition.timezone, of=_record(definition.base))


def _definition(node: StoredCalendar) -> Definition:
    if node.source:
        kind, _, code = node.source.partition(":")
        holidays = frozenset(node.holidays.items())
        return FromSource(_SOURCES[kind](code), node.label, node.weekend, node.categories, node.beyond_data, holidays)
    if node.base:
        excluded, included = frozenset(node.exclude or ()), frozenset(node.include or ())
        return WithDates(_definition(node.base), excluded, included, frozenset(node.reasons.items()))
    if node.on:
        return WithRecurrence(_definition(node.on), node.rrule, node.starting, node.reason)
    if node.of:
        return Named(_definition(node.of), node.name, node.timezone or None)
    if node.inverted:
        return Inverted(_definition(node.inverted))
    if node.all_of or node.any_of:
        return (BothOpen if node.all_of else EitherOpen)(tuple(map(_definition, node.all_of or node.any_of)))
    raise FormatError("this calendar is damaged: it names no source. Parse its DAG again.")

"""Which time a run is for when Airflow's assets decide it: by a partition key, or by a gate's events."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

from airflow_business_calendar.clock import HOUR, Window, get_zone, last_of_month, local_date, to_instant, to_utc

_MONTH = re.compile(r"\d{4}-\d\d")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d(?P<minutes>:\d\d(:\d\d)?)?(Z|[+-]\d\d:?\d\d)?")
_WAY_OUT = 'Use keys like "2026-12", "2026-12-22" or "2026-12-22T13", or give the run conf {"data_day": "YYYY-MM-DD"}.'


class RunPartition(NamedTuple):
    """A run's partition key, and what Airflow knows of its bounds."""

    key: str
    start: datetime | None = None
    end: datetime | None = None


class AssetDates(NamedTuple):
    window: Window
    business_date: date


def dates_of_events(windows: Sequence[Window]) -> AssetDates:
    """The events' windows as one, and its last day."""
    merged, *later = sorted(windows, key=lambda window: (window.start, window.end, window.timezone))
    for window in later:
        if window.start > merged.end:
            raise ValueError(
                f"this run was triggered by events for {merged} and for {window}, and no one window holds both without "
                "the time between them. Trigger a run for each day with conf "
                '{"data_day": "YYYY-MM-DD"}, or give the gate partition_keys=True for one run a day.'
            )
        if window.end > merged.end:
            merged = Window(merged.start, window.end, window.timezone)
    return AssetDates(merged, merged.days[-1])


def dates_of_partition(partition: RunPartition, timezone: str) -> AssetDates:
    """The month, day or hour that the key names, read in ``timezone`` unless it is known to have another."""
    try:
        return _whole_days(partition.key.strip(), timezone) or _from_an_instant(partition, timezone)
    except ValueError as error:
        raise ValueError(f"the run's partition_key {partition.key!r} names no time ({error}). {_WAY_OUT}") from None


def _whole_days(key: str, timezone: str) -> AssetDates | None:
    if _DAY.fullmatch(key):
        first = last = date.fromisoformat(key)
    elif _MONTH.fullmatch(key):
        first = date.fromisoformat(f"{key}-01")
        last = last_of_month(first)
    else:
        return None
    return AssetDates(Window.of_days(first, last, timezone), last)


def _from_an_instant(partition: RunPartition, timezone: str) -> AssetDates:
    zone = get_zone(timezone)
    match = _TIME.fullmatch(partition.key.strip())
    named = datetime.fromisoformat(match[0]) if match else None
    if partition.start and partition.end:
        day = named.date() if named else local_date(partition.start, zone)
        return AssetDates(Window(partition.start, partition.end, timezone), day)
    if match is None or named is None:
        raise ValueError("it is not a month, a day or an hour")
    if named.minute or named.second:
        raise ValueError("it is an instant, with no length")
    if match["minutes"] and named.hour == 0:
        raise ValueError("midnight may stand for an hour or for the whole day")
    if named.tzinfo or partition.start:
        start = partition.start or to_utc(named)
        return AssetDates(Window(start, start + HOUR, timezone), named.date())
    # An hour that a clock change repeats has one key for both passes.
    start, end = to_instant(named, zone, first_pass=True), to_instant(named, zone) + HOUR
    return AssetDates(Window(start, end, timezone), named.date())

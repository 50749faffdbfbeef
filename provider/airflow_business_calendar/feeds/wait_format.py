"""The stored form of a wait's feed, report and memory: a trigger's argument, and its event.

On MySQL a trigger's arguments must fit 64 kB, which a month of hours written out one by one would not.
Version 1 is for plain hours in S3, and lists them as ranges. Version 2 is for any feed, and is compressed.
"""

from __future__ import annotations

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow_business_calendar.calendars import calendar_from_payload
from airflow_business_calendar.clock import HOUR
from airflow_business_calendar.due import Due
from airflow_business_calendar.feeds.feed import Feed
from airflow_business_calendar.feeds.formats import (
    Json,
    every_from_json,
    every_to_json,
    instant_from_json,
    instant_to_json,
    those_set,
)
from airflow_business_calendar.feeds.options import as_rendered
from airflow_business_calendar.feeds.poll import Memory, Sighting
from airflow_business_calendar.feeds.report import CompletenessReport
from airflow_business_calendar.feeds.stores import Location
from airflow_business_calendar.feeds.wording import hour_ranges

WAIT_VERSION = 2

_DURATIONS = ("arrival_delay", "buffer", "settle")
_PLAIN_OPTIONS = ("timezone", "key_timezone", "hour_label", "min_bytes", "allow_missing")
_START_LISTS = ("expected", "present", "pending", "missing", "undersized")
_PERIOD_TIMES = ("start", "end", "due_at")
_EPOCH = datetime.fromtimestamp(0, UTC)


def version_for(feed: Feed) -> int:
    return 1 if feed.is_plain_hourly and feed.pattern.scheme == "s3" else WAIT_VERSION


def feed_to_json(feed: Feed) -> Json:
    """All that it takes to poll again. Which days are expected is left out: the report lists their partitions."""
    marker = feed.marker
    data = {
        "bucket_name": feed.pattern.bucket,
        "key_pattern": feed.pattern.text,
        "marker": {"bucket_name": marker.bucket, "pattern": marker.text} if marker else None,
        **{name: getattr(feed, name) for name in _PLAIN_OPTIONS},
        **{f"{name}_seconds": getattr(feed, name).total_seconds() for name in _DURATIONS},
        "optional_hours": sorted(feed.optional_hours),
    }
    if version_for(feed) == 1:
        return data
    volume_calendar = feed.volume_calendar if feed.min_volume else None
    return data | {
        "scheme": feed.pattern.scheme,
        "every": every_to_json(feed.every),
        "require": _pack([[name, list(values)] for name, values in feed.require.items()]),
        "due": feed.due and [feed.due.at, feed.due.business_days, feed.due.calendar_days],
        "min_volume": feed.min_volume,
        "volume_calendar": volume_calendar and volume_calendar.to_payload(),
        "track_changes": feed.track_changes,
    }


def feed_from_json(data: Mapping[str, Any]) -> Feed:
    scheme, marker = data.get("scheme", "s3"), data["marker"]
    options: dict[str, Any] = {
        "marker_pattern": marker and _url(scheme, marker["bucket_name"], marker["pattern"]),
        **{name: data[name] for name in (*_PLAIN_OPTIONS, "optional_hours")},
        **{name: timedelta(seconds=data[f"{name}_seconds"]) for name in _DURATIONS},
    }
    if "every" in data:
        options |= {
            "every": every_from_json(data["every"]),
            "require": dict(_unpack(data["require"])),
            "min_volume": data["min_volume"],
            "volume_calendar": data["volume_calendar"] and calendar_from_payload(data["volume_calendar"]),
            "track_changes": data["track_changes"],
        }
        if data["due"]:
            options |= {"due": Due(*data["due"]), "arrival_delay": None, "buffer": None}
    return Feed(None, _url(scheme, data["bucket_name"], data["key_pattern"]), **options)


def report_to_json(report: CompletenessReport) -> Json | str:
    data = report.to_json()
    del data["days"]
    if report.version == 1:
        return data | {name: _to_ranges(getattr(report, name)) for name in _START_LISTS}
    # The lists of starts follow from the periods, whose times compress well only as the steps between them.
    previous = dict.fromkeys(_PERIOD_TIMES, _EPOCH)
    for period in data["periods"]:
        for name in _PERIOD_TIMES:
            instant = datetime.fromisoformat(period[name])
            period[name], previous[name] = (instant - previous[name]).total_seconds(), instant
    return _pack(data | {name: [] for name in (*_START_LISTS, "unsettled")})


def report_from_json(stored: Mapping[str, Any] | str) -> CompletenessReport:
    if not isinstance(stored, str):
        hours = {name: [hour.isoformat() for hour in _from_ranges(stored[name])] for name in _START_LISTS}
        return CompletenessReport.from_json({**stored, **hours})
    data = _unpack(stored)
    instants = dict.fromkeys(_PERIOD_TIMES, _EPOCH)
    for period in data["periods"]:
        for name in _PERIOD_TIMES:
            instants[name] += timedelta(seconds=period[name])
            period[name] = instants[name].isoformat()
    return CompletenessReport.from_json(data)


def memory_to_json(memory: Memory, report: CompletenessReport) -> Json:
    """Lists in the order of the report's partitions. What was seen of those that are present is not kept."""
    sightings = [
        None if status.state == "present" else _sighting_to_json(memory.sightings.get(status.partition))
        for status in report.partitions
    ]
    usual = memory.usual_bytes
    return those_set(
        sightings=any(sightings) and _pack(sightings),
        usual_bytes=usual and _pack([usual[status.partition] for status in report.partitions]),
    )


def memory_from_json(data: Mapping[str, Any], report: CompletenessReport) -> Memory:
    memory = Memory()
    if "sightings" in data:
        seen = zip(report.partitions, _unpack(data["sightings"]), strict=True)
        memory.sightings = {status.partition: _sighting_from_json(stored) for status, stored in seen if stored}
    if "usual_bytes" in data:
        usual = zip(report.partitions, _unpack(data["usual_bytes"]), strict=True)
        memory.usual_bytes = {status.partition: size for status, size in usual}
    return memory


def alerted_to_json(alerted: tuple[int, ...] | None, report: CompletenessReport) -> list[list[Any]] | str | None:
    if alerted is None:
        return None
    return _to_ranges(report.expected[position] for position in alerted) if report.version == 1 else _pack(alerted)


def alerted_from_json(stored: list[list[Any]] | str | None, report: CompletenessReport) -> tuple[int, ...] | None:
    if stored is None or isinstance(stored, str):
        return None if stored is None else tuple(_unpack(stored))
    hours = set(_from_ranges(stored))
    return tuple(position for position, hour in enumerate(report.expected) if hour in hours)


def _url(scheme: str, bucket: str, path: str) -> str:
    return as_rendered(str(Location(scheme, bucket, path)))


def _pack(value: object) -> str:
    return b64encode(zlib.compress(json.dumps(value, separators=(",", ":")).encode())).decode()


def _unpack(text: str) -> Any:
    return json.loads(zlib.decompress(b64decode(text)))


def _sighting_to_json(sighting: Sighting | None) -> list[Any] | None:
    if sighting is None:
        return None
    return [sighting.at.timestamp(), sighting.files, sighting.size, instant_to_json(sighting.settles_at)]


def _sighting_from_json(stored: list[Any]) -> Sighting:
    at, files, size, settles_at = stored
    return Sighting(datetime.fromtimestamp(at, UTC), files, size, instant_from_json(settles_at))


def _to_ranges(hours: Iterable[datetime]) -> list[list[Any]]:
    return [[start.isoformat(), (end - start) // HOUR] for start, end in hour_ranges(hours, exact=True)]


def _from_ranges(ranges: Iterable[list[Any]]) -> tuple[datetime, ...]:
    return tuple(datetime.fromisoformat(start) + n * HOUR for start, count in ranges for n in range(count))

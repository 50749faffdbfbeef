"""A deferred wait: the argument of its trigger, and that trigger's event.

Version 1 was for plain hours in S3, and listed them as ranges. Version 2 added a packed form for every other feed.
Version 3 has one form. Both earlier ones spell out ``settle`` and ``min_bytes``, so later defaults do not reach them.
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any

from airflow_business_calendar.clock import HOUR
from airflow_business_calendar.stored.codec import Format, Json, pack, to_json, unpack

_START_LISTS = ("expected", "present", "pending", "missing", "undersized")
_SAME_IN_A_FEED = (
    *("timezone", "key_timezone", "hour_label", "min_bytes", "allow_missing", "optional_hours"),
    *("min_volume", "volume_calendar", "track_changes"),
)


def digest_of(positions: list[int]) -> str:
    """A short digest of some positions in a report's partitions."""
    return sha256(repr(positions).encode()).hexdigest()[:16]


def _wait_from_version_1(wait: Json) -> Json:
    def hours(ranges: Iterable[list[Any]]) -> list[str]:
        return [(datetime.fromisoformat(start) + n * HOUR).isoformat() for start, count in ranges for n in range(count)]

    report, alerted = wait["report"] | {name: hours(wait["report"][name]) for name in _START_LISTS}, wait["alerted"]
    if alerted is not None:
        missing = set(hours(alerted))
        alerted = pack([position for position, hour in enumerate(report["expected"]) if hour in missing])
    return wait | {"spec": wait["spec"] | {"scheme": "s3"}, "report": report, "alerted": alerted}


def _wait_from_version_2(wait: Json) -> Json:
    spec, report = wait["spec"], wait["report"]
    if isinstance(report, str):
        report = _with_instants(unpack(report))
    marker, due = spec["marker"], spec.get("due")
    feed = {name: spec.get(name) for name in _SAME_IN_A_FEED} | _durations(spec)
    feed |= {
        "key_pattern": f"{spec['scheme']}://{spec['bucket_name']}/{spec['key_pattern']}",
        "marker_pattern": marker and f"{spec['scheme']}://{marker['bucket_name']}/{marker['pattern']}",
        "due": due and dict(zip(("at", "business_days", "calendar_days"), [*due, 0], strict=False)),
    }
    sightings = unpack(wait["sightings"]) if "sightings" in wait else []
    memory = {
        "sightings": [seen and _sighting(*seen, settle=spec["settle_seconds"]) for seen in sightings],
        "usual_bytes": unpack(wait["usual_bytes"]) if "usual_bytes" in wait else None,
    }
    return {
        "feed": {name: value for name, value in feed.items() if value is not None},
        "policy": wait["patience"] | _durations(wait["patience"]),
        "report": pack(report),
        "memory": pack(memory),
        "next_poll": wait["next_look"],
        "alerted": wait["alerted"] and digest_of(unpack(wait["alerted"])),
    }


def _durations(fields: Json) -> Json:
    seconds = {name.removesuffix("_seconds"): value for name, value in fields.items() if name.endswith("_seconds")}
    return {name: None if value is None else to_json(timedelta(seconds=value)) for name, value in seconds.items()}


def _with_instants(report: Json) -> Json:
    """Each time of a period was stored as the seconds since the same time of the period before."""
    for name in ("start", "end", "due_at"):
        instant = datetime.fromtimestamp(0, UTC)
        for period in report["periods"]:
            period[name] = instant = instant + timedelta(seconds=period[name])
    return report


def _sighting(at: float, files: int, size: int, settles_at: float | None, *, settle: float) -> Json:
    seen_at, quiet_since = (datetime.fromtimestamp(each, UTC) for each in (at, (settles_at or at) - settle))
    return {"at": seen_at, "files": files, "size": size, "touched_at": quiet_since, "quiet_since": quiet_since}


WAIT = Format("completeness trigger", (_wait_from_version_1, _wait_from_version_2))


def _access_from_version_1(access: Json) -> Json:
    """Version 1 was for S3, and had its options beside the connection."""
    options = {name: value for name, value in access.items() if name != "aws_conn_id"}
    return {"scheme": "s3", "conn_id": access["aws_conn_id"], "options": options}


STORE_ACCESS = Format("trigger's store", (_access_from_version_1,))

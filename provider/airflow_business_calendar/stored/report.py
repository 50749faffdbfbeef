"""The result of a check, as gates leave it in XCom and as waits carry it: a report, or the record of a failed check.

Version 1 of a report had plain hours, as lists of their starts. Version 2 added a table of periods for other feeds.
Version 3 has that table for every feed, packed, and with each partition's file and time of arrival.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise
from math import prod
from typing import Literal, NamedTuple

from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.stored.codec import Format, FormatError, Instant, Json, from_json, pack, to_json, unpack

XCOM_KEY = "completeness"
WAITING_XCOM_KEY = "completeness_so_far"
"""What a gate had found when it began to wait. It is no outcome, so callbacks must not find it under ``XCOM_KEY``."""

PeriodTimes = tuple[datetime, datetime, datetime]
"""A period's start, its end and its due time."""


def window_to_json(window: Window) -> Json:
    """Its bounds are ISO text with an offset, like a report's other times. ``days`` is for those who read the JSON."""
    bounds = {"start": window.start.isoformat(), "end": window.end.isoformat()}
    return bounds | {"timezone": window.timezone, "days": to_json(window.days)}


@dataclass(frozen=True, kw_only=True)
class FailedCheck:
    error: str
    source: str
    window: Window | None
    feed: str | None = None
    feed_id: str | None = None
    checked_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class StoredReport:
    source: str
    marker: str | None
    window: Window
    checked_at: Instant
    deadline: Instant
    nearby_keys: tuple[str, ...]
    due_after_seconds: float
    allow_missing: int
    feed: str | None = None
    feed_id: str | None = None
    accepted: bool = False
    partial: bool = False
    markers_only: bool = False
    hint: str | None = None
    every: str | int
    """A name, or seconds."""
    require: list[tuple[str, tuple[str | int, ...]]]
    """A list, because PostgreSQL's JSONB sorts an object's keys, and the order of the rows depends on this order."""
    min_volume: float | None
    track_changes: bool
    lists_files: bool = False
    periods: str
    """From ``pack_periods``."""


class PartitionRow(NamedTuple):
    """One partition. The rows run through each combination of the first period, then of the second, and so on."""

    state: Literal["present", "pending", "missing"]
    reason: str | None
    lag_seconds: int | None
    """How long after its period's end it arrived."""
    details: Json
    """Those of the other fields of its ``PartitionStatus`` that it has."""


def pack_periods(periods: Iterable[PeriodTimes], rows: Sequence[PartitionRow]) -> str:
    # Times compress well only as the steps between them.
    seconds = [0.0, *(instant.timestamp() for period in periods for instant in period)]
    return pack([[later - earlier for earlier, later in pairwise(seconds)], rows])


def unpack_periods(text: str) -> tuple[list[PeriodTimes], list[PartitionRow]]:
    try:
        steps, rows = from_json(unpack(text), tuple[list[float], list[PartitionRow]])
    except ValueError as error:
        raise FormatError(f"the periods of this report are damaged: {error}") from error
    times = [datetime.fromtimestamp(seconds, UTC) for seconds in accumulate(steps)]
    return list(zip(times[::3], times[1::3], times[2::3], strict=True)), rows


def _from_version_1(report: Json) -> Json:
    settles_at, due_after = dict(report["unsettled"]), timedelta(seconds=report["due_after_seconds"])
    states = dict.fromkeys(report["pending"], "pending") | dict.fromkeys(report["missing"], "missing")
    reasons = (
        dict.fromkeys(report["pending"], "not due yet")
        | dict.fromkeys(report["missing"], "no marker" if report["marker"] else "no files")
        | dict.fromkeys(report["undersized"], "files too small")
        | dict.fromkeys(settles_at, "files still changing")
    )

    def period(hour: str) -> Json:
        end = from_json(hour, datetime) + HOUR
        gaps = [{"state": states[hour], "reason": reasons[hour], "combinations": [[0, 0]]}] if hour in states else []
        settles = datetime.fromisoformat(settles_at[hour]).timestamp() if hour in settles_at else None
        return {"start": hour, "end": end, "due_at": end + due_after, "gaps": gaps, "settles_at": [settles]}

    plain: Json = {"every": "hour", "require": [], "min_volume": None, "track_changes": False}
    return report | plain | {"periods": list(map(period, report["expected"]))}


def _from_version_2(report: Json) -> Json:
    combinations = prod(len(values) for _, values in report["require"])
    times, rows, nothing = [], [], [None] * combinations
    for period in report["periods"]:
        start, end, due_at = from_json([period[name] for name in ("start", "end", "due_at")], list[Instant])
        times.append((start, end, due_at))
        gaps = {
            position: (gap["state"], gap["reason"])
            for gap in period["gaps"]
            for first, last in gap["combinations"]
            for position in range(first, min(last + 1, combinations))
        }
        settles_at, files, usual = (period.get(name, nothing) for name in ("settles_at", "files", "usual_bytes"))
        for at in range(combinations):
            state, reason = gaps.get(at, ("present", None))
            stats = files[at] and {"count": files[at][0], "size": files[at][1], "newest": _instant(files[at][2])}
            details = {"settles_at": _instant(settles_at[at]), "stats": stats, "usual_bytes": usual[at]}
            rows.append(PartitionRow(state, reason, None, {name: it for name, it in details.items() if it is not None}))
    return report | {"periods": pack_periods(times, rows)}


def _instant(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


REPORT = Format("completeness report", (_from_version_1, _from_version_2))
FAILED_CHECK = Format("record of a failed check")

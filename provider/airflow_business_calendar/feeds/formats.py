"""What the stored formats of a report and of a wait share: versions, windows and the table of partitions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any

from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds.partition import PartitionStats, PartitionStatus, Reason, State, Value
from airflow_business_calendar.feeds.periods import Every, as_every

Json = dict[str, Any]


def require_known_version(data: Mapping[str, Any], what: str, newest: int) -> None:
    if data.get("version") not in range(1, newest + 1):
        raise ValueError(
            f"this {what} has format version {data.get('version')!r}, and this release reads up to {newest}. "
            "Install the same release of airflow-provider-business-calendar in every Airflow component."
        )


def those_set(**fields: object) -> Json:
    """Fields that are stored only when they say something, so that a plain gate's JSON has none of them."""
    return {name: value for name, value in fields.items() if value}


def window_to_json(window: Window) -> Json:
    return {
        "start": window.start.isoformat(),
        "end": window.end.isoformat(),
        "timezone": window.timezone,
        "days": [day.isoformat() for day in window.days],
    }


def window_from_json(data: Mapping[str, Any]) -> Window:
    return Window(datetime.fromisoformat(data["start"]), datetime.fromisoformat(data["end"]), data["timezone"])


def every_to_json(every: Every) -> str | int:
    return int(every.total_seconds()) if isinstance(every, timedelta) else every


def every_from_json(stored: str | int) -> Every:
    return as_every(stored if isinstance(stored, str) else timedelta(seconds=stored))


def instant_to_json(instant: datetime | None) -> float | None:
    """POSIX seconds, which take half the room of ISO text where there is one for each partition."""
    return instant.timestamp() if instant else None


def instant_from_json(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def periods_to_json(partitions: Iterable[PartitionStatus]) -> list[Json]:
    """One entry for each period. Within it a partition is only its position, so that 1,000 shards stay small."""
    return [_period_to_json(list(group)) for _, group in groupby(partitions, key=lambda status: status.start)]


def periods_from_json(
    periods: Iterable[Mapping[str, Any]], combinations: Sequence[Mapping[str, Value]]
) -> tuple[PartitionStatus, ...]:
    return tuple(status for period in periods for status in _period_from_json(period, combinations))


def _period_to_json(statuses: Sequence[PartitionStatus]) -> Json:
    positions: dict[tuple[State, Reason], list[int]] = defaultdict(list)
    for position, status in enumerate(statuses):
        if status.reason:
            positions[status.state, status.reason].append(position)
    columns: dict[str, list[Any]] = {
        "settles_at": [instant_to_json(status.settles_at) for status in statuses],
        "files": [_stats_to_json(status.stats) for status in statuses],
        "usual_bytes": [status.usual_bytes for status in statuses],
    }
    return {
        "start": statuses[0].start.isoformat(),
        "end": statuses[0].end.isoformat(),
        "due_at": statuses[0].due_at.isoformat(),
        "gaps": [
            {"state": state, "reason": reason.value, "combinations": _ranges(numbers)}
            for (state, reason), numbers in positions.items()
        ],
        **{name: column for name, column in columns.items() if column.count(None) < len(column)},
    }


def _period_from_json(
    period: Mapping[str, Any], combinations: Sequence[Mapping[str, Value]]
) -> Iterator[PartitionStatus]:
    start, end, due_at = (datetime.fromisoformat(period[name]) for name in ("start", "end", "due_at"))
    gap_at = {
        position: gap
        for gap in period["gaps"]
        for first, last in gap["combinations"]
        for position in range(first, last + 1)
    }
    nothing = [None] * len(combinations)
    settles_at, files, usual_bytes = (period.get(name, nothing) for name in ("settles_at", "files", "usual_bytes"))
    for position, values in enumerate(combinations):
        gap = gap_at.get(position)
        yield PartitionStatus(
            start,
            end,
            values,
            state=gap["state"] if gap else "present",
            reason=Reason(gap["reason"]) if gap else None,
            due_at=due_at,
            settles_at=instant_from_json(settles_at[position]),
            stats=_stats_from_json(files[position]),
            usual_bytes=usual_bytes[position],
        )


def _stats_to_json(stats: PartitionStats | None) -> list[Any] | None:
    return None if stats is None else [stats.count, stats.size, instant_to_json(stats.newest)]


def _stats_from_json(stored: Sequence[Any] | None) -> PartitionStats | None:
    return None if stored is None else PartitionStats(stored[0], stored[1], newest=instant_from_json(stored[2]))


def _ranges(numbers: Iterable[int]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges

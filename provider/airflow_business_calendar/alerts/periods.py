"""What an incident remembers of each hour, day or month of a feed, however many partitions it has."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import groupby
from typing import Any

from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds import CompletenessReport, PartitionStatus, Reason
from airflow_business_calendar.feeds.wording import describe_values

_HAS_FILES = (Reason.UNSETTLED, Reason.TOO_SMALL, Reason.LOW_VOLUME)


class State(StrEnum):
    PRESENT = "present"
    PENDING = "pending"
    MISSING = "missing"
    UNFINISHED = "unfinished"
    """Missing, though it has files: they are too small, or still changing."""
    TOLERATED = "tolerated"
    """Absent, but the gate has passed without it."""
    ACCEPTED = "accepted"
    """Absent, and someone has said that it will not come."""
    ABANDONED = "abandoned"
    """Absent when last seen. The gate that waited for it was changed, and checks something else."""


@dataclass(frozen=True, kw_only=True)
class Period:
    """All partitions that share a start: one for each combination of the feed's dimensions."""

    start: datetime
    end: datetime
    due_at: datetime
    state: State
    absent: int = 0
    """How many of its partitions are not present."""
    values: str = ""
    """Which ones, as in ``region=ap``. Empty for a feed without dimensions."""
    checked_at: datetime = field(compare=False)

    @property
    def is_gap(self) -> bool:
        return self.state in (State.MISSING, State.UNFINISHED)

    @property
    def is_awaited(self) -> bool:
        return self.is_gap or self.state is State.PENDING

    def overlaps(self, window: Window) -> bool:
        return window.start < self.end and self.start < window.end

    def lacks_more_than(self, other: Period) -> bool:
        """Whether a partition is absent here that was not in ``other``, as far as counts and names can tell."""
        return self.absent > other.absent or (self.absent == other.absent and self.values != other.values)


def periods_of(report: CompletenessReport) -> tuple[Period, ...]:
    by_start = groupby(report.partitions, key=lambda partition: partition.start)
    return tuple(_period(list(partitions), report) for _, partitions in by_start)


def _period(partitions: Sequence[PartitionStatus], report: CompletenessReport) -> Period:
    missing = [partition for partition in partitions if partition.state == "missing"]
    absent = [partition for partition in partitions if partition.state != "present"]
    if not absent:
        state = State.PRESENT
    elif report.complete:
        state = State.TOLERATED
    elif report.accepted:
        state = State.ACCEPTED
    elif not missing:
        state = State.PENDING
    elif all(partition.reason in _HAS_FILES for partition in missing):
        state = State.UNFINISHED
    else:
        state = State.MISSING
    named = [partition.values for partition in missing or absent if partition.values]
    return Period(
        start=partitions[0].start,
        end=partitions[0].end,
        due_at=partitions[0].due_at,
        state=state,
        absent=len(absent),
        values=describe_values(named) if named else "",
        checked_at=report.checked_at,
    )


def periods_to_json(periods: Iterable[Period]) -> list[list[Any]]:
    """One row for each run of like periods, so that a year stays small."""
    runs: list[list[Period]] = []
    for period in periods:
        last = runs[-1][-1] if runs else None
        if last and period == _shifted(last, 1) and period.checked_at == last.checked_at:
            runs[-1].append(period)
        else:
            runs.append([period])
    return [_row(run[0], len(run)) for run in runs]


def _row(first: Period, count: int) -> list[Any]:
    length, due_after = (first.end - first.start).total_seconds(), (first.due_at - first.end).total_seconds()
    start, checked_at = first.start.isoformat(), first.checked_at.isoformat()
    return [start, count, length, due_after, first.state.value, first.absent, first.values, checked_at]


def periods_from_json(rows: Iterable[list[Any]]) -> tuple[Period, ...]:
    periods: list[Period] = []
    for start, count, length, due_after, state, absent, values, checked_at in rows:
        end = datetime.fromisoformat(start) + timedelta(seconds=length)
        first = Period(
            start=datetime.fromisoformat(start),
            end=end,
            due_at=end + timedelta(seconds=due_after),
            state=State(state),
            absent=absent,
            values=values,
            checked_at=datetime.fromisoformat(checked_at),
        )
        periods += (_shifted(first, steps) for steps in range(count))
    return tuple(periods)


def _shifted(period: Period, steps: int) -> Period:
    shift = steps * (period.end - period.start)
    return replace(period, start=period.start + shift, end=period.end + shift, due_at=period.due_at + shift)

"""A partition, what a store holds for it, and the state that it is in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import product
from typing import TYPE_CHECKING, Literal, TypeAlias

from airflow_business_calendar.clock import Window

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.checks import Reason

Value: TypeAlias = str | int
Dimensions: TypeAlias = Mapping[str, tuple[Value, ...]]
"""A feed's ``require``: the values of each dimension."""
Presence: TypeAlias = Literal["present", "pending", "missing"]


@dataclass(frozen=True, slots=True)
class Partition:
    """One piece of a feed that has to arrive: a period, and one value of each dimension.

    :param start: The period's first instant, in UTC.
    :param end: The instant at which it ends, in UTC.
    :param values: A value for each name in the feed's ``require``.

    >>> logs = Feed("logs", f"file://{Path.cwd()}/{{at}}_%Y%m%d.gz", every="day", require={"at": ["us", "eu"]})
    >>> [partition.values for partition in logs.check(day="2026-03-01").partitions]
    [{'at': 'us'}, {'at': 'eu'}]
    """

    start: datetime
    end: datetime
    values: Mapping[str, Value] = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash((self.start, frozenset(self.values.values())) if self.values else self.start)

    def days(self, timezone: str) -> tuple[date, ...]:
        """The dates that the partition touches.

        :param timezone: The zone that says what a day is.

        >>> Partition(datetime(2026, 3, 1, 18, tzinfo=UTC), datetime(2026, 3, 1, 19, tzinfo=UTC)).days("Asia/Kolkata")
        (datetime.date(2026, 3, 1), datetime.date(2026, 3, 2))
        """
        return Window(self.start, self.end, timezone).days


@dataclass(slots=True)
class PartitionStats:
    """The files seen for one partition: how many, their bytes, and the first and newest time of modification."""

    count: int = 0
    size: int = 0
    first: datetime | None = None
    newest: datetime | None = None

    def add(self, size: int, modified: datetime) -> None:
        self.count += 1
        self.size += size
        if self.first is None or modified < self.first:
            self.first = modified
        if self.newest is None or modified > self.newest:
            self.newest = modified


@dataclass(frozen=True, slots=True, kw_only=True)
class PartitionStatus(Partition):
    """A partition as a report has it."""

    state: Presence
    reason: Reason | None
    """None if it is present."""
    due_at: datetime
    """When it turns from pending to missing."""
    file: str | None = None
    """The file that its reason is about: one that is there, or the name of one that is absent."""
    arrived_at: datetime | None = None
    """When its newest data file or marker was written, by the file's own time and to the second. None without data.

    For a table, it is when a waiting gate saw its rows change, if one did.
    """
    settles_at: datetime | None = None
    """While its files are too new to count: when they will have settled."""
    stats: PartitionStats | None = field(default=None, hash=False)
    """Its files, if the feed has ``track_changes`` or ``min_volume`` and they were listed."""
    usual_bytes: int | None = None
    """What ``min_volume`` compares it with, if the store has enough history."""
    urls: tuple[str, ...] = ()
    """The URLs of its data files, if it is present and the feed has ``list_files``."""

    def __hash__(self) -> int:
        return Partition.__hash__(self)

    @property
    def partition(self) -> Partition:
        """The partition alone, which stays equal when its state changes."""
        return Partition(self.start, self.end, self.values)


def combinations_of(dimensions: Dimensions) -> tuple[dict[str, Value], ...]:
    """Each way to take one value of every dimension. Without dimensions there is one, which is empty."""
    return tuple(dict(zip(dimensions, values, strict=True)) for values in product(*dimensions.values()))

"""A partition, the state that it is in, and how several are worded, as in "region=ap: Fri 2026-03-06"."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Literal, TypeAlias

from airflow_business_calendar.clock import TICK, Window, get_zone, merged
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, Every, Span

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.checks import Reason

Value: TypeAlias = str | int
Dimensions: TypeAlias = Mapping[str, tuple[Value, ...]]
"""A feed's ``require``: the values of each dimension."""
Presence: TypeAlias = Literal["present", "pending", "missing"]

_DATE_FORMS: dict[Every, str] = {"day": "%a %Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}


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


def describe_partitions(partitions: Iterable[Partition], every: Every, timezone: str, limit: int = 6) -> str:
    """Partitions, in time order, as ranges of time for each group of values. ``limit`` bounds each list."""
    periods_of: dict[tuple[tuple[str, Value], ...], list[Span]] = defaultdict(list)
    for partition in partitions:
        periods_of[tuple(partition.values.items())].append((partition.start, partition.end))
    values_with: dict[tuple[Span, ...], list[Mapping[str, Value]]] = defaultdict(list)
    for values, periods in periods_of.items():
        values_with[tuple(periods)].append(dict(values))

    groups = []
    for same_periods, combinations in list(values_with.items())[:limit]:
        times = _describe_periods(same_periods, every, timezone, limit)
        groups.append(f"{describe_values(combinations, limit)}: {times}" if combinations[0] else times)
    return "; ".join(groups) + _more(len(values_with) - limit, "groups")


def describe_values(combinations: Sequence[Mapping[str, Value]], limit: int = 6) -> str:
    """Combinations of dimension values, such as "shard=3-17, 40" or "region=us, eu tier=gold"."""
    if not combinations:
        return ""
    values_of = {name: list(dict.fromkeys(each[name] for each in combinations)) for name in combinations[0]}
    is_every_combination = prod(map(len, values_of.values())) == len({tuple(each.values()) for each in combinations})
    if is_every_combination:
        return " ".join(f"{name}={_listed(_number_ranges(values), limit)}" for name, values in values_of.items())
    return _listed([" ".join(f"{name}={value}" for name, value in each.items()) for each in combinations], limit)


def _describe_periods(periods: Iterable[Span], every: Every, timezone: str, limit: int) -> str:
    ranges, zone = merged(Window(*period) for period in periods), get_zone(timezone)
    shown = ", ".join(_describe_range(each.start, each.end, every, zone) for each in ranges[:limit])
    has_times = every not in WHOLE_DAYS
    return (f"{shown} {timezone}" if has_times else shown) + _more(len(ranges) - limit, "ranges")


def _describe_range(start: datetime, end: datetime, every: Every, zone: tzinfo) -> str:
    if every in WHOLE_DAYS:
        form = _DATE_FORMS[every]
        first, last = (f"{instant.astimezone(zone):{form}}" for instant in (start, end - TICK))
        return first if first == last else f"{first} to {last}"
    start, end = start.astimezone(zone), end.astimezone(zone)
    end_form = "%H:%M" if end.date() == start.date() else "%Y-%m-%d %H:%M"
    return f"{start:%Y-%m-%d %H:%M} to {end:{end_form}}"


def _number_ranges(values: Sequence[Value]) -> list[str]:
    numbers = sorted(value for value in values if isinstance(value, int))
    runs: list[tuple[int, int]] = []
    for number in numbers:
        continues = runs and runs[-1][1] == number - 1
        runs.append((runs.pop()[0] if continues else number, number))
    ranges = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
    return ranges + [value for value in values if isinstance(value, str)]


def _listed(texts: Sequence[str], limit: int) -> str:
    return ", ".join(texts[:limit]) + _more(len(texts) - limit, "").rstrip()


def _more(count: int, noun: str) -> str:
    return f" and {count:,} more {noun.removesuffix('s') if count == 1 else noun}" if count > 0 else ""

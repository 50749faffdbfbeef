"""A feed's inner form: what is expected and when, and the ``Source`` of the evidence that its checks judge."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from airflow_business_calendar.clock import HOUR, TICK, Window, get_zone, local_date
from airflow_business_calendar.feeds.gate_window import checked_window
from airflow_business_calendar.feeds.partition import Dimensions, Partition, Value, combinations_of
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, Every, name_of, periods_overlapping

if TYPE_CHECKING:
    from airflow_business_calendar.calendars import Calendar
    from airflow_business_calendar.due import Due
    from airflow_business_calendar.feeds.checks import Evidence
    from airflow_business_calendar.feeds.feed import Feed
    from airflow_business_calendar.feeds.hints import Hints
    from airflow_business_calendar.feeds.stores import Store
    from airflow_business_calendar.rules import SelectedDays

MAX_PARTITIONS = 250_000

_ALWAYS = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, kw_only=True, eq=False)
class Expectation:
    """Which partitions a feed has, what they are named after, and when they are due. ``Feed`` describes the fields."""

    every: Every
    require: Dimensions
    delivery_days: SelectedDays | None
    starts: date | None
    ends: date | None
    timezone: str
    timezone_is_default: bool
    key_timezone: str
    hour_label: str
    optional_hours: frozenset[int]
    arrival_delay: timedelta
    buffer: timedelta
    due: Due | None

    @cached_property
    def combinations(self) -> tuple[Mapping[str, Value], ...]:
        """The ``values`` of each partition of a period."""
        return combinations_of(self.require)

    @cached_property
    def key_zone(self) -> tzinfo:
        return get_zone(self.key_timezone)

    @property
    def calendar(self) -> Calendar | None:
        return None if self.delivery_days is None else self.delivery_days.calendar

    def key_time(self, partition: Partition) -> datetime:
        """The local time that a partition is named after."""
        return name_of(partition.end if self.hour_label == "end" else partition.start, self.every, self.key_zone)

    def due_after(self, end: datetime) -> datetime:
        """When the data of the period that ends at ``end`` is due."""
        if self.due is None:
            return end + self.arrival_delay + self.buffer
        return self.due.instant(local_date(end - TICK, get_zone(self.timezone)), self.calendar, self.timezone)

    def has_period(self, start: datetime, end: datetime) -> bool:
        if self.starts or self.ends:
            days = Window(start, end, self.timezone).days
            if days[-1] < (self.starts or date.min) or days[0] > (self.ends or date.max):
                return False
        if self.delivery_days is None:
            return True
        # An hour is in a calendar's day by that calendar's own clock. A daily key names its date outright.
        timezone = self.timezone if self.every in WHOLE_DAYS else own_zone(self.calendar) or self.timezone
        return any(day in self.delivery_days for day in Window(start, end, timezone).days)


class Source(Protocol):
    """Turns partitions into evidence. A poll asks nothing else of it."""

    @property
    def text(self) -> str:
        """What reports call it, such as the key pattern."""

    @property
    def marker_text(self) -> str | None:
        """Its marker pattern. A source that has one says by itself when it has finished."""

    @property
    def scheme(self) -> str:
        """The kind of its store, such as "s3", or "sql" for a database."""

    @property
    def place(self) -> tuple[str, ...]:
        """Its server, bucket or mount. If one source of a place stops answering, the others are likely to as well."""

    @property
    def has_write_times(self) -> bool:
        """Whether it says when its data was written. If not, only polls that agree show that writing has ended."""

    def read(self, store: Store, partitions: Collection[Partition]) -> dict[Partition, Evidence]:
        """What is there now for each partition. Raises ``StoreError`` if it cannot tell."""

    def default_settle(self, *, is_marked: bool) -> timedelta:
        """How long its data must stay unchanged, if ``settle`` is left out. ``is_marked``: a marker has ended it."""

    def finishes_with(self, partition: Partition) -> datetime:
        """The end of the last period that is delivered together with this partition."""

    def hints(self, store: Store, absent: Collection[Partition], found: Collection[Partition], /) -> Hints:
        """Signs that the ``absent`` partitions are only looked for in the wrong place."""


@dataclass(frozen=True, kw_only=True, eq=False)
class FeedSpec:
    """All that polls and tools need of a ``Feed``. ``spec_of(feed)`` gives it."""

    name: str | None
    identity: str
    """Equal, in any process, for feeds with the same patterns, connection and checks."""
    is_templated: bool
    """Whether a pattern or ``conn_id`` has yet to be rendered."""
    states_due_time: bool
    """Whether ``due``, ``arrival_delay`` or ``buffer`` was given, so that its due times are more than a guess."""
    expected: Expectation
    source: Source
    settle: timedelta | None
    """The user's ``settle``. None if it was left out."""
    has_coarse_marker: bool
    """Whether one marker stands for several partitions."""
    is_overwritten: bool
    """Whether each delivery replaces the one before, so that only the latest can be checked."""

    @property
    def title(self) -> str:
        return self.name or self.source.text

    @property
    def usual_settle(self) -> timedelta:
        """How long a partition that is delivered as it should be has to stay unchanged."""
        return self.settle_for(is_marked=self.source.marker_text is not None)

    def settle_for(self, *, is_marked: bool) -> timedelta:
        return self.source.default_settle(is_marked=is_marked) if self.settle is None else self.settle

    def partitions(self, window: Window) -> tuple[Partition, ...]:
        """The partitions that are expected for a window, in time order. The store is not asked."""
        expected, periods = self.expected, []
        for start, end in periods_overlapping(checked_window(window), expected.every, expected.key_zone):
            if expected.has_period(start, end):
                periods.append((start, end))
            if len(periods) * len(expected.combinations) > MAX_PARTITIONS:
                raise ValueError(
                    f"the window {window} has more than the limit of {MAX_PARTITIONS:,} partitions. Check it in parts."
                )
        return tuple(Partition(start, end, values) for start, end in periods for values in expected.combinations)

    def checkable(self, window: Window) -> Window:
        """What a run checks of its window: all of it, or only the last delivery if the feed is overwritten."""
        partitions = self.partitions(window) if self.is_overwritten else ()
        if not partitions or partitions[0].start == partitions[-1].start:
            return window
        return Window(partitions[-1].start, window.end, window.timezone)

    def due_at(self, partition: Partition) -> datetime:
        """When a partition turns from pending to missing. Under a coarse marker, that is when the marker is due."""
        return self.expected.due_after(self.source.finishes_with(partition))

    def ready_at(self, partition: Partition) -> datetime:
        """The earliest that a partition can be present. Without a marker, more may come until the delay is over."""
        if self.expected.due:
            return _ALWAYS
        return partition.end if self.source.marker_text else partition.end + self.expected.arrival_delay

    def quiet_from(self, partition: Partition) -> datetime:
        """The earliest that the quiet time of ``settle`` can start: without ``due``, the period's end."""
        # Rows come all through their period, so a lull in it shows nothing, unless they are due before it ends.
        may_be_early = self.expected.due and (self.source.has_write_times or self.due_at(partition) < partition.end)
        return _ALWAYS if may_be_early else partition.end

    def watch_from(self, partition: Partition) -> datetime:
        """When to start looking, so as to have seen a partition stay unchanged by the time that it can be present."""
        if self.expected.due:
            return _ALWAYS
        return max(partition.end, self.ready_at(partition) - self.usual_settle)

    def is_optional(self, partition: Partition) -> bool:
        """Whether a partition may be empty."""
        hours = self.expected.optional_hours
        return bool(hours) and partition.start.astimezone(get_zone(self.expected.timezone)).hour in hours


def spec_of(feed: Feed) -> FeedSpec:
    """A feed's inner form, which is no part of the public interface."""
    return feed._spec


def own_zone(calendar: Calendar | None) -> str | None:
    """The zone of a calendar's place. "NONE" and "ALL" have no place, and say UTC for want of one."""
    return None if calendar is None or calendar.timezone == "UTC" else calendar.timezone


def step_of(feed: Feed) -> timedelta | None:
    """The length of a period that is shorter than a day. None for days and months."""
    if feed.every == "hour":
        return HOUR
    return feed.every if isinstance(feed.every, timedelta) else None


def one_of_each_period(feed: Feed, window: Window) -> tuple[Partition, ...]:
    """The expected partitions of the first combination alone. The others are due at the same times."""
    if feed.require:
        feed = feed.replace(require={name: values[:1] for name, values in feed.require.items()})
    return spec_of(feed).partitions(window)

"""A feed's inner form: what is expected and when, and the ``Source`` of the evidence that its checks judge."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import TICK, Window, get_zone, local_date
from airflow_business_calendar.feeds.gate_window import checked_window
from airflow_business_calendar.feeds.partition import Partition, Value, combinations_of
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, Span, length_of, name_of, period_at, periods_overlapping
from airflow_business_calendar.validation import is_template

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.checks import Evidence
    from airflow_business_calendar.feeds.feed import Feed
    from airflow_business_calendar.feeds.stores import Store
    from airflow_business_calendar.rules import SelectedDays

MAX_PARTITIONS = 250_000

_ALWAYS = datetime.min.replace(tzinfo=UTC)
_FURTHEST_NEIGHBOUR = 400  # periods; a yearly file has its next one within so many days


class Hints(NamedTuple):
    """Signs that a pattern is mistyped. They change no partition's state."""

    nearby_keys: tuple[str, ...] = ()
    """Keys that exist close to where the data should be."""
    advice: str | None = None
    """A sentence that says what to change, such as ``%H`` to ``%-H``."""


class Source(ABC):
    """Turns a feed's partitions into evidence. Making one raises ``ValueError`` if the feed cannot be right."""

    text: str
    """What reports call it, such as the key pattern."""
    has_write_times: bool
    """Whether it says when its data was written. If not, only polls that agree show that writing has ended."""
    marker_text: str | None = None
    """Its marker pattern. A source that has one says by itself when it has finished."""
    has_coarse_marker: bool = False
    """Whether one marker stands for several partitions."""
    is_overwritten: bool = False
    """Whether each delivery replaces the one before, so that only the latest can be checked."""
    is_templated: bool = False

    def __init__(self, feed: Feed) -> None:
        self.feed = feed

    @cached_property
    def spec(self) -> FeedSpec:
        return spec_of(self.feed)

    @property
    @abstractmethod
    def scheme(self) -> str:
        """The kind of its store, such as "s3", or "sql" for a database."""

    @property
    @abstractmethod
    def place(self) -> tuple[str, ...]:
        """Its server, bucket or mount. If one source of a place stops answering, the others are likely to as well."""

    @abstractmethod
    def read(self, store: Store, partitions: Collection[Partition]) -> dict[Partition, Evidence]:
        """What is there now for each partition. Raises ``StoreError`` if it cannot tell."""

    @abstractmethod
    def default_settle(self, *, is_marked: bool) -> timedelta:
        """How long its data must stay unchanged, if ``settle`` is left out. ``is_marked``: a marker has ended it."""

    def finishes_with(self, partition: Partition) -> datetime:
        """The end of the last period that is delivered together with this partition."""
        return partition.end

    def hints(self, _store: Store, _absent: Collection[Partition], _found: Collection[Partition], /) -> Hints:
        """Signs that the absent partitions are only looked for in the wrong place."""
        return Hints()


@dataclass(frozen=True, eq=False)
class FeedSpec:
    """What follows from a ``Feed``'s options: its partitions, their names and their times. ``spec_of`` gives it."""

    feed: Feed
    source: Source
    identity: str
    """Equal, in any process, for feeds with the same patterns, connection and checks."""
    delivery_days: SelectedDays | None
    timezone_is_default: bool
    states_due_time: bool
    """Whether ``due``, ``arrival_delay`` or ``buffer`` was given, so that its due times are more than a guess."""

    @property
    def title(self) -> str:
        return self.feed.name or self.source.text

    @property
    def is_templated(self) -> bool:
        """Whether a pattern or ``conn_id`` has yet to be rendered."""
        return self.source.is_templated or is_template(self.feed.conn_id)

    # Which partitions are expected

    @cached_property
    def combinations(self) -> tuple[Mapping[str, Value], ...]:
        """The ``values`` of each partition of a period."""
        return combinations_of(self.feed.require)

    @cached_property
    def key_zone(self) -> tzinfo:
        """The zone of its periods. Days follow the feed's own, whichever zone a table's times are in."""
        return get_zone(self.feed.timezone if self.feed.every in WHOLE_DAYS else self.feed.key_timezone)

    def key_time(self, partition: Partition) -> datetime:
        """The local time that a partition is named after."""
        instant = partition.end if self.feed.hour_label == "end" else partition.start
        return name_of(instant, self.feed.every, self.key_zone)

    def partitions(self, window: Window) -> tuple[Partition, ...]:
        """The partitions that are expected for a window, in time order. The store is not asked."""
        periods = []
        for period in periods_overlapping(checked_window(window), self.feed.every, self.key_zone):
            if self._is_in_lifetime(period) and self._is_on_delivery_day(period):
                periods.append(period)
            if len(periods) * len(self.combinations) > MAX_PARTITIONS:
                raise ValueError(
                    f"the window {window} has more than the limit of {MAX_PARTITIONS:,} partitions. Check it in parts."
                )
        return tuple(Partition(start, end, values) for start, end in periods for values in self.combinations)

    def neighbours(self, period: Span, *, later: bool) -> Iterator[Span]:
        """The periods with a delivery before or after this one, nearest first, whatever ``starts`` and ``ends`` say."""
        with suppress(CalendarRangeError):
            for _ in range(_FURTHEST_NEIGHBOUR):
                period = period_at(period[1] if later else period[0] - TICK, self.feed.every, self.key_zone)
                if self._is_on_delivery_day(period):
                    yield period

    def checkable(self, window: Window) -> Window:
        """What a run checks of its window: all of it, or only the last delivery if the feed is overwritten."""
        partitions = self.partitions(window) if self.source.is_overwritten else ()
        if not partitions or partitions[0].start == partitions[-1].start:
            return window
        return Window(partitions[-1].start, window.end, window.timezone)

    def is_optional(self, partition: Partition) -> bool:
        """Whether a partition may be empty."""
        hours = self.feed.optional_hours
        return bool(hours) and partition.start.astimezone(get_zone(self.feed.timezone)).hour in hours

    def _is_in_lifetime(self, period: Span) -> bool:
        first, last = self.feed.starts, self.feed.ends
        days = Window(*period, self.feed.timezone).days if first or last else ()
        return not days or (days[-1] >= (first or date.min) and days[0] <= (last or date.max))

    def _is_on_delivery_day(self, period: Span) -> bool:
        if self.delivery_days is None:
            return True
        # An hour is in a calendar's day by that calendar's own clock. A daily key names its date outright.
        timezone = None if self.feed.every in WHOLE_DAYS else own_zone(self.feed.expected_on)
        return any(day in self.delivery_days for day in Window(*period, timezone or self.feed.timezone).days)

    # When each can count, and when it is due

    @property
    def usual_settle(self) -> timedelta:
        """How long a partition that is delivered as it should be has to stay unchanged."""
        return self.settle_for(is_marked=self.source.marker_text is not None)

    def settle_for(self, *, is_marked: bool) -> timedelta:
        return self.source.default_settle(is_marked=is_marked) if self.feed.settle is None else self.feed.settle

    def due_after(self, end: datetime) -> datetime:
        """When the data of the period that ends at ``end`` is due."""
        feed = self.feed
        if feed.due is None:
            return end + feed.arrival_delay + feed.buffer
        return feed.due.instant(local_date(end - TICK, get_zone(feed.timezone)), feed.expected_on, feed.timezone)

    def due_at(self, partition: Partition) -> datetime:
        """When a partition turns from pending to missing. Under a coarse marker, that is when the marker is due."""
        return self.due_after(self.source.finishes_with(partition))

    def ready_at(self, partition: Partition) -> datetime:
        """The earliest that a partition can be present. Without a marker, more may come until the delay is over."""
        if self.feed.due:
            return _ALWAYS
        return partition.end if self.source.marker_text else partition.end + self.feed.arrival_delay

    def quiet_from(self, partition: Partition) -> datetime:
        """The earliest that the quiet time of ``settle`` can start: without ``due``, the period's end."""
        # Rows come all through their period, so a lull in it shows nothing, unless they are due before it ends.
        may_be_early = self.feed.due and (self.source.has_write_times or self.due_at(partition) < partition.end)
        return _ALWAYS if may_be_early else partition.end

    def watch_from(self, partition: Partition) -> datetime:
        """When to start looking, so as to have seen a partition stay unchanged by the time that it can be present."""
        return _ALWAYS if self.feed.due else max(partition.end, self.ready_at(partition) - self.usual_settle)


def spec_of(feed: Feed) -> FeedSpec:
    """A feed's inner form, which is no part of the public interface."""
    return feed._spec


def own_zone(calendar: Calendar | None) -> str | None:
    """The zone of a calendar's place. "NONE" and "ALL" have no place, and say UTC for want of one."""
    return None if calendar is None or calendar.timezone == "UTC" else calendar.timezone


def step_of(feed: Feed) -> timedelta | None:
    """The length of a period that is shorter than a day. None for days, weeks and months."""
    return None if feed.every in WHOLE_DAYS else length_of(feed.every)


def one_of_each_period(feed: Feed, window: Window) -> tuple[Partition, ...]:
    """The expected partitions of the first combination alone. The others are due at the same times."""
    if feed.require:
        feed = feed.replace(require={name: values[:1] for name, values in feed.require.items()})
    return spec_of(feed).partitions(window)


def require_rendered(argument: str, text: str) -> None:
    if is_template(text):
        raise ValueError(
            f"{argument} {text!r} is a template, which only a task can render. "
            f"Outside one, give the text itself with feed.replace({argument}=...)."
        )

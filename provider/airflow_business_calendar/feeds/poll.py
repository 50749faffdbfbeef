"""One poll of a store: which partitions are present, pending and missing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from airflow_business_calendar.feeds.errors import as_check_error
from airflow_business_calendar.feeds.hints import doubtful_keys, keys_near, padding_hint
from airflow_business_calendar.feeds.inventory import Inventory, is_data
from airflow_business_calendar.feeds.partition import Partition, PartitionStats, PartitionStatus, Reason, State
from airflow_business_calendar.feeds.presence_checks import Evidence, why_not_present
from airflow_business_calendar.feeds.report import CompletenessReport, with_partitions
from airflow_business_calendar.feeds.usual_volume import read_usual_bytes

if TYPE_CHECKING:
    from airflow_business_calendar.clock import Window
    from airflow_business_calendar.feeds.feed import Feed
    from airflow_business_calendar.feeds.pattern import Label
    from airflow_business_calendar.feeds.stores import File, Store

_FEW_PARTITIONS = 4


class Sighting(NamedTuple):
    """A partition's files as the latest poll that listed them saw them."""

    at: datetime
    files: int
    size: int
    settles_at: datetime | None


@dataclass
class Memory:
    """What a wait keeps from poll to poll, besides its report."""

    sightings: dict[Partition, Sighting] = field(default_factory=dict)
    usual_bytes: dict[Partition, int | None] | None = None
    """None until the history has been read."""


def check_window(store: Store, feed: Feed, window: Window, now: datetime) -> CompletenessReport:
    """The report of one poll of ``window``. Raises ``PartitionCheckError`` if the store does not answer."""
    return poll(store, feed, unchecked_report(feed, window, now), now)


def unchecked_report(feed: Feed, window: Window, now: datetime) -> CompletenessReport:
    """What is known before the store is asked: every expected partition is pending."""
    partitions = feed.partitions(window)
    one_of_each_period = partitions[:: len(feed.combinations)]
    due_times = {partition.start: feed.due_at(partition) for partition in one_of_each_period}
    empty = CompletenessReport(
        source=feed.source,
        marker=None if feed.marker is None else str(feed.marker),
        window=window,
        checked_at=now,
        deadline=max(due_times.values(), default=window.end),
        expected=(),
        present=(),
        pending=(),
        missing=(),
        due_after=feed.arrival_delay + feed.buffer,
        allow_missing=feed.allow_missing,
        feed=feed.name,
        every=feed.every,
        require=feed.require,
        min_volume=feed.min_volume,
        tracks_changes=feed.track_changes,
        statuses=None if feed.is_plain_hourly else (),
    )
    if feed.is_plain_hourly:
        return replace(empty, expected=tuple(due_times), pending=tuple(due_times))
    return with_partitions(empty, [_unchecked(each, due_times[each.start]) for each in partitions])


def all_pending(report: CompletenessReport, statuses: Iterable[PartitionStatus]) -> CompletenessReport:
    """A report of these partitions that has forgotten what was found, so that a poll asks about each again."""
    return with_partitions(report, [_unchecked(status, status.due_at) for status in statuses])


def earliest_presence(feed: Feed, status: PartitionStatus) -> datetime:
    """The earliest time at which a partition that is not present can be."""
    ready_at = feed.ready_at(status)
    return max(ready_at, status.settles_at or ready_at)


def poll(
    store: Store, feed: Feed, previous: CompletenessReport, now: datetime, memory: Memory | None = None
) -> CompletenessReport:
    """The report at ``now``. The store is asked only about the partitions that were not present and can be by now."""
    with as_check_error(previous.source, previous.window):
        return _Poll(store, feed, previous, now, memory or Memory()).run()


class _Poll:
    def __init__(self, store: Store, feed: Feed, previous: CompletenessReport, now: datetime, memory: Memory) -> None:
        self.store, self.feed, self.previous, self.now, self.memory = store, feed, previous, now, memory
        self.asked_at = {
            position: status.partition
            for position, status in enumerate(previous.partitions)
            if status.state != "present" and earliest_presence(feed, status) <= now
        }
        self.asked = self.asked_at.values()
        self.last_due = max((status.due_at for status in previous.partitions), default=previous.window.end)
        self.latest_deadline = self.last_due + feed.settle
        self.saw_data = False

    def run(self) -> CompletenessReport:
        evidence = self._gather()
        report = replace(self._judge(evidence), markers_only=self._has_markers_only(evidence))
        return self._with_hints(report, evidence) if report.missing else replace(report, nearby_keys=(), hint=None)

    def _gather(self) -> dict[int, Evidence]:
        """What the store shows for each partition that is asked about, by its position in the report."""
        feed = self.feed
        one_by_one = self.previous.count("present") > 0 and len(self.asked) <= _FEW_PARTITIONS
        # Markers first: files that are read after a marker was seen are the final ones.
        markers = Inventory(self.store, feed, one_by_one, self._note_data).markers(self.asked)
        marked = {partition for partition, stats in markers.items() if stats.count}
        to_list = [each for each in self.asked if not markers or self._files_matter(each, each in marked)]
        enough_bytes = None if feed.settle or feed.records_files else feed.min_bytes
        files = Inventory(self.store, feed, one_by_one).data(to_list, enough_bytes=enough_bytes)

        has_any = bool(marked) or any(stats.count for stats in files.values())
        if feed.min_volume and has_any and self.memory.usual_bytes is None:
            everything = [status.partition for status in self.previous.partitions]
            self.memory.usual_bytes = read_usual_bytes(self.store, feed, everything)
        usual, no_files = self.memory.usual_bytes or {}, PartitionStats()
        return {
            position: Evidence(
                stats=(stats := files.get(partition, no_files)),
                has_marker=bool(marked) and partition in marked,
                is_optional=feed.is_optional(partition),
                settles_at=self._settles_at(partition, stats) if feed.settle else None,
                usual_bytes=usual.get(partition) if usual else None,
            )
            for position, partition in self.asked_at.items()
        }

    def _files_matter(self, partition: Partition, has_marker: bool) -> bool:
        feed = self.feed
        if feed.marker is None or feed.settle or feed.min_bytes or feed.records_files:
            return True
        return feed.has_coarse_marker if has_marker else feed.is_optional(partition)

    def _settles_at(self, partition: Partition, stats: PartitionStats) -> datetime | None:
        """When the partition's files will have settled, if they have not."""
        settle, before = self.feed.settle, self.memory.sightings.get(partition)
        settles_at = None
        if stats.newest:
            settles_at = stats.newest + settle
            if before and (before.files, before.size) == (stats.count, stats.size):
                settles_at = max(settles_at, before.settles_at or settles_at)
            elif before and (stats.newest < before.at or settles_at <= self.now):
                # It changed since the last poll, whatever its time says: S3 dates a multipart upload by its start,
                # and some copies keep the original's time. A poll is always a little late, which must not make it
                # miss the latest deadline.
                from_now = self.now + settle
                settles_at = min(from_now, self.latest_deadline) if self.now < self.latest_deadline else from_now
                settles_at = max(settles_at, stats.newest + settle)
        self.memory.sightings[partition] = Sighting(self.now, stats.count, stats.size, settles_at)
        return settles_at if settles_at and settles_at > self.now else None

    def _judge(self, evidence: Mapping[int, Evidence]) -> CompletenessReport:
        findings = [(status, evidence.get(position)) for position, status in enumerate(self.previous.partitions)]
        settling = [settles_at for status, found in findings if (settles_at := (found or status).settles_at)]
        deadline = min(max([self.last_due, *settling]), self.latest_deadline)
        statuses = [self._status(status, found, deadline) for status, found in findings]
        return with_partitions(self.previous, statuses, checked_at=self.now, deadline=deadline)

    def _status(self, before: PartitionStatus, found: Evidence | None, deadline: datetime) -> PartitionStatus:
        if before.state == "present":
            return before
        limit = deadline if (found or before).settles_at else before.due_at
        if_absent: State = "pending" if self.now < limit else "missing"
        if found is None:
            return before if before.state == if_absent else replace(before, state=if_absent)
        reason = why_not_present(self.feed, found, is_overdue=self.now >= before.due_at)
        return PartitionStatus(
            before.start,
            before.end,
            before.values,
            state=if_absent if reason else "present",
            reason=reason,
            due_at=before.due_at,
            settles_at=found.settles_at,
            stats=replace(found.stats, first=None) if self.feed.records_files else None,
            usual_bytes=found.usual_bytes,
        )

    def _with_hints(self, report: CompletenessReport, evidence: Mapping[int, Evidence]) -> CompletenessReport:
        store, feed, previous = self.store, self.feed, self.previous
        found = {self.asked_at[position] for position, each in evidence.items() if each.has_arrived}
        found |= {
            status.partition
            for status in previous.partitions
            if status.settles_at or (status.state == "present" and not feed.is_optional(status))
        }
        nearby_keys, hint = previous.nearby_keys, previous.hint
        if not previous.missing:
            missing = [status.partition for status in report.partitions if status.state == "missing"]
            near = () if found else keys_near(store, feed, self.asked or missing)
            nearby_keys = doubtful_keys(feed, near)
            if found or near:
                hint = padding_hint(store, feed, [each for each in missing if each not in found], found)
        return replace(report, nearby_keys=() if found else nearby_keys, hint=hint)

    def _has_markers_only(self, evidence: Mapping[int, Evidence]) -> bool:
        had_data = self.previous.count("present") > 0 and not self.previous.markers_only
        if had_data or self.saw_data or any(found.stats.count for found in evidence.values()):
            return False
        if not any(found.has_marker for found in evidence.values()):
            return self.previous.markers_only
        asked = zip(self.asked, evidence.values(), strict=True)
        unlisted = [partition for partition, found in asked if not self._files_matter(partition, found.has_marker)]
        return Inventory(self.store, self.feed).first_key(self.feed.pattern, unlisted, data_only=True) is None

    def _note_data(self, file: File) -> None:
        """Markers mostly lie among the data, so listing them shows that there is some without another request."""
        if not self.saw_data and self.feed.pattern.label_of(file.key) in self._data_labels:
            self.saw_data = is_data(self.feed, file.key)

    @cached_property
    def _data_labels(self) -> set[Label]:
        return {self.feed.label(self.feed.pattern, partition) for partition in self.asked}


def _unchecked(partition: Partition, due_at: datetime) -> PartitionStatus:
    return PartitionStatus(
        partition.start, partition.end, partition.values, state="pending", reason=Reason.NOT_DUE, due_at=due_at
    )

"""One poll of a source: which partitions are present, pending and missing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

from airflow_business_calendar.clock import DAY, Window
from airflow_business_calendar.feeds.checks import (
    TOO_LITTLE,
    Evidence,
    Objection,
    Reason,
    first_objection,
    read_usual_bytes,
)
from airflow_business_calendar.feeds.partition import Partition, PartitionStatus
from airflow_business_calendar.feeds.periods import MINUTE
from airflow_business_calendar.feeds.report import CompletenessReport, PartitionCheckError, as_check_error
from airflow_business_calendar.feeds.spec import FeedSpec, spec_of
from airflow_business_calendar.feeds.stores import StoreError

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.feed import Feed
    from airflow_business_calendar.feeds.stores import Store

T = TypeVar("T")

MAX_LISTED_FILES = 10_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Sighting:
    """A partition as the latest poll that listed it saw it."""

    at: datetime
    files: int
    size: int
    touched_at: datetime | None
    quiet_since: datetime
    marked_at: datetime | None = None
    grew_after_marker: bool = False
    """Its data was seen to change while its marker did not, so that marker was written first, whatever its time."""
    changed_at: datetime | None = None
    """When a poll last found that a table's count had changed."""


@dataclass
class Memory:
    """What a wait keeps from poll to poll, besides its report. Its lists follow the report's partitions."""

    sightings: list[Sighting | None] = field(default_factory=list)
    usual_bytes: list[int | None] | None = None
    """None until the history has been read."""
    is_single_check: bool = False
    has_polled: bool = False
    overdue_since: datetime | None = None
    """When the wait first looked after the last due time. Files that are fresh then have ``settle`` from then."""
    distrusts_times: bool = False
    """The store's clock is ahead, or a copy has kept old times, so only polls that agree show that files settled."""

    def shortened(self, report: CompletenessReport, most: int) -> Memory:
        """With the details of at most so many partitions: first those that are not present, and then the latest."""
        if len(report.partitions) <= most:
            return self
        seen = [position for position, each in enumerate(self.sightings) if each and (each.touched_at or each.files)]
        kept = set(sorted(seen, key=lambda position: report.partitions[position].state != "present")[-most:])
        sightings = [each if position in kept else None for position, each in enumerate(self.sightings)]
        # A row count that is dropped here must be watched for `settle` again, so the deadline must allow for that.
        forgets_rows = any(each and each.files and not each.touched_at for each in self.sightings) and len(seen) > most
        overdue_since = None if forgets_rows else self.overdue_since
        return replace(self, sightings=sightings, usual_bytes=None, overdue_since=overdue_since)


class SharedAnswers:
    """What a source has answered at one instant. Waits that share it ask the store each question once."""

    def __init__(self) -> None:
        self._answers: dict[tuple[object, ...], Any] = {}

    def ask(self, method: Callable[..., T], store: Store, *arguments: Collection[Partition]) -> T:
        question = (method.__name__, *arguments)
        if question not in self._answers:
            try:
                self._answers[question] = method(store, *arguments)
            except StoreError as error:
                self._answers[question] = error
        answer: T | StoreError = self._answers[question]
        if isinstance(answer, StoreError):
            raise answer
        return answer


def check_window(store: Store, feed: Feed, window: Window, now: datetime) -> CompletenessReport:
    """The report of a single check of ``window``. Raises ``PartitionCheckError`` if the store does not answer."""
    return poll(store, feed, unchecked_report(feed, window, now), now)


def check_recent_past(check: Callable[[Window], CompletenessReport], feed: Feed, window: Window) -> CompletenessReport:
    """``check(window)``, except that a feed whose file is overwritten is checked for its newest delivery only."""
    spec = spec_of(feed)
    window = spec.checkable(window)
    try:
        return check(window)
    except PartitionCheckError as error:
        if error.transient or not spec.source.is_overwritten:
            raise
        last = spec.partitions(window)[-1]
        if following := next(spec.neighbours((last.start, last.end), later=True), None):
            return check(Window(*following, window.timezone))  # It came early, and replaced the window's.
        raise


def refuse_too_many_files(report: CompletenessReport) -> None:
    """Limit the list that a run stores for its loader. ``status`` and the monitor store none, and look at many runs."""
    if report.lists_files and len(report.files) > MAX_LISTED_FILES:
        reason = (
            f"the window has {len(report.files):,} files, and list_files has a limit of {MAX_LISTED_FILES:,}. "
            "Check a shorter window, or leave list_files out."
        )
        raise PartitionCheckError(report.source, report.window, reason)


def unchecked_report(feed: Feed, window: Window, now: datetime) -> CompletenessReport:
    """What is known before the store is asked: every expected partition is pending."""
    spec = spec_of(feed)
    partitions = spec.partitions(window)
    due_times = {each.start: spec.due_at(each) for each in partitions[:: len(spec.combinations)]}
    return CompletenessReport(
        source=spec.source.text,
        marker=spec.source.marker_text,
        window=window,
        checked_at=now,
        deadline=max(due_times.values(), default=window.end),
        partitions=tuple(
            PartitionStatus(
                it.start, it.end, it.values, state="pending", reason=Reason.NOT_DUE, due_at=due_times[it.start]
            )
            for it in partitions
        ),
        due_after=feed.arrival_delay + feed.buffer,
        allow_missing=feed.allow_missing,
        feed=feed.name,
        every=feed.every,
        require=feed.require,
        min_volume=feed.min_volume,
        tracks_changes=feed.track_changes,
        lists_files=feed.list_files,
    )


def poll(
    store: Store,
    feed: Feed,
    previous: CompletenessReport,
    now: datetime,
    memory: Memory | None = None,
    *,
    answers: SharedAnswers | None = None,
    everything: bool = False,
) -> CompletenessReport:
    """The report at ``now``. Without ``memory``, it is a single check and no part of a wait.

    The store is not asked about what cannot be there yet, nor, unless for ``everything``, about what was present.
    """
    memory = memory or Memory(overdue_since=previous.window.start, is_single_check=True)
    with as_check_error(previous.source, previous.window):
        return _Poll(store, feed, spec_of(feed), previous, now, memory, answers or SharedAnswers()).run(everything)


@dataclass
class _Poll:
    store: Store
    feed: Feed
    spec: FeedSpec
    previous: CompletenessReport
    now: datetime
    memory: Memory
    answers: SharedAnswers
    real_now: datetime = field(default_factory=lambda: datetime.now(UTC))

    def run(self, everything: bool) -> CompletenessReport:
        statuses, memory = list(self.previous.partitions), self.memory
        asked = {
            position: status.partition
            for position, status in enumerate(statuses)
            if (everything or status.state != "present") and self.spec.watch_from(status) <= self.now
        }
        evidence = self._read(tuple(asked.values())) if asked else {}
        if self.feed.min_volume and memory.usual_bytes is None and any(each.has_arrived for each in evidence.values()):
            memory.usual_bytes = read_usual_bytes(self._read, self.feed, [status.partition for status in statuses])

        memory.sightings = memory.sightings or [None] * len(statuses)
        for position, partition in asked.items():
            statuses[position] = self._judge(position, evidence[partition])
        if not memory.is_single_check and any(map(_is_dated_ahead, memory.sightings, statuses)):
            memory.distrusts_times = True
            # A rescheduled gate now keeps its worker, so it times this itself and not from the start of its wait.
            memory.overdue_since = memory.overdue_since if memory.has_polled else None
        memory.has_polled = True
        report = self._with_states(statuses)
        if not memory.is_single_check:
            refuse_too_many_files(report)

        has_data = any(each.arrived_at for each in statuses) or any(seen and seen.files for seen in memory.sightings)
        has_markers = any(each.marked_at and not each.manifest_mismatch for each in evidence.values())
        markers_only = (has_markers or self.previous.markers_only) and not has_data
        return self._with_hints(replace(report, markers_only=markers_only), evidence)

    def _read(self, partitions: Collection[Partition]) -> dict[Partition, Evidence]:
        return self.answers.ask(self.spec.source.read, self.store, partitions)

    def _judge(self, position: int, found: Evidence) -> PartitionStatus:
        """The partition as present or pending. Whether it is missing depends on the others too."""
        if found.cannot_check and self.now >= (found.cannot_check.since or self.now):
            raise StoreError(found.cannot_check.reason, found.cannot_check.transient)
        before = self.previous.partitions[position]
        usual_bytes = self.memory.usual_bytes[position] if self.memory.usual_bytes else None
        seen = self.memory.sightings[position] = self._sighting(before, self.memory.sightings[position], found)
        objection = first_objection(self.feed, found, self._settles_at(before, seen, found), usual_bytes)
        if self.now < self.spec.ready_at(before):
            objection = objection if objection and objection.ends_at else Objection(Reason.NOT_DUE)
        elif objection and objection.reason in TOO_LITTLE and self.spec.is_optional(before):
            # Only its marker or its due time tells an empty hour from a late one.
            objection = None if found.marked_at or self.now >= before.due_at else objection
        newest = found.stats.newest or seen.changed_at
        return PartitionStatus(
            before.start,
            before.end,
            before.values,
            state="pending" if objection else "present",
            reason=objection.reason if objection else None,
            due_at=before.due_at,
            file=objection.file if objection else None,
            arrived_at=max(newest, found.marked_at or newest).replace(microsecond=0) if newest else None,
            settles_at=objection.ends_at if objection else None,
            stats=replace(found.stats, first=None) if self.feed.track_changes or self.feed.min_volume else None,
            usual_bytes=usual_bytes,
            urls=() if objection else found.urls,
        )

    def _sighting(self, status: PartitionStatus, earlier: Sighting | None, found: Evidence) -> Sighting:
        """What to remember of a partition: above all, since when it has not changed."""
        now, files, size, touched_at = self.now, found.stats.count, found.stats.size, found.touched_at
        has_grown = earlier is not None and (earlier.files, earlier.size) != (files, size)
        has_same_marker = earlier is not None and found.marked_at is not None and earlier.marked_at == found.marked_at
        quiet_since, changed_at = now, None
        if touched_at is None:  # Rows have no time of writing, so their count has to stand still.
            if earlier and files:
                quiet_since, changed_at = (now, now) if has_grown else (earlier.quiet_since, earlier.changed_at)
        elif earlier is None:
            if status.state == "present" or not self.memory.has_polled:
                # There is only the files' own time to go by. One after a `now` in the past goes by the real clock.
                settle = self.spec.settle_for(is_marked=found.is_marked)
                is_long_ago = now < touched_at <= self.real_now - settle
                quiet_since = now - settle if is_long_ago else min(touched_at, max(now, self.real_now))
        elif not has_grown and earlier.touched_at and touched_at <= earlier.touched_at:
            quiet_since = earlier.quiet_since
        elif earlier.at <= touched_at <= now < touched_at + self.spec.settle_for(is_marked=False):
            # Any other change may be later than its time says: S3 dates a multipart upload by its start, some copies
            # keep the original's time, and a server's clock may be wrong.
            quiet_since = touched_at
        return Sighting(
            at=now,
            files=files,
            size=size,
            touched_at=touched_at,
            quiet_since=quiet_since,
            marked_at=found.marked_at,
            grew_after_marker=bool(earlier and has_same_marker and (has_grown or earlier.grew_after_marker)),
            changed_at=changed_at,
        )

    def _settles_at(self, status: PartitionStatus, seen: Sighting, found: Evidence) -> datetime | None:
        """When the partition will have stayed unchanged for long enough. None if it has, or if nothing is there."""
        if self.spec.source.has_write_times:
            may_be_growing = seen.touched_at is not None
        else:
            is_history = self.now >= (status.due_at if self.memory.is_single_check else status.due_at + DAY)
            may_be_growing = bool(seen.changed_at or (seen.files and not is_history))
        settle = self.spec.settle_for(is_marked=found.is_marked and not seen.grew_after_marker)
        settles_at = max(seen.quiet_since, self.spec.quiet_from(status)) + settle
        return settles_at if may_be_growing and settle and settles_at > self.now else None

    def _with_states(self, statuses: list[PartitionStatus]) -> CompletenessReport:
        """What is overdue is missing. What is only settling stays pending until ``settle`` after the last due time."""
        last_due = max((status.due_at for status in statuses), default=self.previous.window.end)
        if self.now >= last_due and self.memory.overdue_since is None:
            self.memory.overdue_since = self.now
        latest = max(last_due, self.memory.overdue_since or last_due) + self.spec.settle_for(is_marked=False)
        deadline = min(max([last_due, *(status.settles_at for status in statuses if status.settles_at)]), latest)
        for position, status in enumerate(statuses):
            if status.state == "pending" and self.now >= (deadline if status.settles_at else status.due_at):
                statuses[position] = replace(status, state="missing")
        return replace(self.previous, partitions=tuple(statuses), checked_at=self.now, deadline=deadline)

    def _with_hints(self, report: CompletenessReport, evidence: Mapping[Partition, Evidence]) -> CompletenessReport:
        """A wait looks for a mistyped pattern once, when the first partition is missing."""
        if not report.count("missing"):
            return replace(report, nearby_keys=(), hint=None)
        found = frozenset(
            status.partition
            for status in report.partitions
            if status.arrived_at or (status.state == "present" and not self.spec.is_optional(status))
        ) | {partition for partition, each in evidence.items() if each.touched_at}
        if not self.previous.count("missing"):
            missing = (status.partition for status in report.partitions if status.state == "missing")
            absent = tuple(partition for partition in missing if partition not in found)
            nearby_keys, hint = self.answers.ask(self.spec.source.hints, self.store, absent, found)
            report = replace(report, nearby_keys=nearby_keys, hint=hint)
        return replace(report, nearby_keys=()) if found else report


def _is_dated_ahead(seen: Sighting | None, status: PartitionStatus) -> bool:
    """Whether the files are held back only by the store's clock, which is ahead."""
    if not (seen and seen.touched_at and status.settles_at):
        return False
    # A file written during the listing also looks ahead. Allow a minute for that, but not past the due time.
    return seen.touched_at > min(seen.at + MINUTE, max(seen.at, status.due_at))

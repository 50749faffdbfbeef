"""One poll of a source: which partitions are present, pending and missing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

from airflow_business_calendar.clock import DAY, Window
from airflow_business_calendar.feeds.checks import (
    TOO_LITTLE,
    Evidence,
    Objection,
    PartitionHistory,
    Reason,
    first_objection,
    read_usual_bytes,
)
from airflow_business_calendar.feeds.partition import Partition, PartitionStatus
from airflow_business_calendar.feeds.periods import MINUTE
from airflow_business_calendar.feeds.report import CompletenessReport, PartitionCheckError, as_check_error
from airflow_business_calendar.feeds.spec import Source, spec_of
from airflow_business_calendar.feeds.stores import StoreError
from airflow_business_calendar.feeds.undated import neighbours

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
    has_polled: bool = False
    overdue_since: datetime | None = None
    """When the wait first looked after the last due time. Files that are fresh then have ``settle`` from then."""

    def sighting_of(self, position: int) -> Sighting | None:
        return self.sightings[position] if self.sightings else None

    def has_files_dated_ahead(self, statuses: Sequence[PartitionStatus]) -> bool:
        """Whether the store's clock is ahead, so that only two listings can show that some files have settled."""
        # A file written during the listing also looks ahead. Allow a minute for that, but not past the due time.
        return any(
            seen.touched_at > min(seen.at + MINUTE, max(seen.at, status.due_at))
            for seen, status in zip(self.sightings, statuses, strict=False)
            if status.settles_at and seen and seen.touched_at
        )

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
        if error.transient or not spec.is_overwritten:
            raise
        last = spec.partitions(window)[-1]
        for early in neighbours(spec.expected, (last.start, last.end), later=True):
            return check(Window(*early, window.timezone))
        raise


def unchecked_report(feed: Feed, window: Window, now: datetime) -> CompletenessReport:
    """What is known before the store is asked: every expected partition is pending."""
    spec = spec_of(feed)
    partitions = spec.partitions(window)
    due_times = {each.start: spec.due_at(each) for each in partitions[:: len(spec.expected.combinations)]}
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
    with as_check_error(previous.source, previous.window):
        return _Poll(store, feed, previous, now, memory, answers or SharedAnswers()).run(everything)


class _Poll:
    def __init__(
        self,
        store: Store,
        feed: Feed,
        previous: CompletenessReport,
        now: datetime,
        memory: Memory | None,
        answers: SharedAnswers,
    ) -> None:
        self.store, self.feed, self.previous, self.now = store, feed, previous, now
        self.is_single_check, self.memory = memory is None, memory or Memory(overdue_since=previous.window.start)
        self.answers, self.spec = answers, spec_of(feed)
        self.source: Source = self.spec.source
        self.real_now = datetime.now(UTC)

    def run(self, everything: bool) -> CompletenessReport:
        before, memory = self.previous.partitions, self.memory
        asked = {
            position: status.partition
            for position, status in enumerate(before)
            if (everything or status.state != "present") and self.spec.watch_from(status) <= self.now
        }
        evidence = self._read(tuple(asked.values())) if asked else {}
        if self.feed.min_volume and memory.usual_bytes is None and any(each.has_arrived for each in evidence.values()):
            memory.usual_bytes = read_usual_bytes(self._read, self.feed, [status.partition for status in before])

        memory.sightings = memory.sightings or [None] * len(before)
        statuses = list(before)
        for position, partition in asked.items():
            statuses[position] = self._judge(position, evidence[partition])
        if not (memory.has_polled or self.is_single_check) and memory.has_files_dated_ahead(statuses):
            # A rescheduled gate now keeps its worker, so it times this itself and not from the start of its wait.
            memory.overdue_since = None
        memory.has_polled = True
        report = self._with_states(statuses)
        if report.lists_files and len(report.files) > MAX_LISTED_FILES:
            raise StoreError(
                f"the window has {len(report.files):,} files, and list_files has a limit of {MAX_LISTED_FILES:,}. "
                "Check a shorter window, or leave list_files out."
            )

        has_data = any(status.arrived_at for status in statuses) or any(
            each and each.files for each in memory.sightings
        )
        has_markers = self.previous.markers_only or any(
            each.marked_at and not each.manifest_mismatch for each in evidence.values()
        )
        return self._with_hints(replace(report, markers_only=has_markers and not has_data), evidence)

    def _read(self, partitions: Collection[Partition]) -> dict[Partition, Evidence]:
        return self.answers.ask(self.source.read, self.store, partitions)

    def _judge(self, position: int, found: Evidence) -> PartitionStatus:
        """The partition as present or pending. Whether it is missing depends on the others too."""
        if found.cannot_check and self.now >= (found.cannot_check.since or self.now):
            raise StoreError(found.cannot_check.reason, found.cannot_check.transient)
        before, usual = self.previous.partitions[position], self.memory.usual_bytes
        settles_at = self._files_settle_at if self.source.has_write_times else self._count_settles_at
        history = PartitionHistory(settles_at(position, found), usual[position] if usual else None)
        objection = first_objection(self.spec.checks, found, history)
        if self.now < self.spec.ready_at(before):
            objection = objection if objection and objection.ends_at else Objection(Reason.NOT_DUE)
        elif objection and objection.reason in TOO_LITTLE and self.spec.is_optional(before):
            # Only its marker or its due time tells an empty hour from a late one.
            objection = None if found.marked_at or self.now >= before.due_at else objection
        seen = self.memory.sightings[position]
        newest = found.stats.newest or (seen.changed_at if seen else None)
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
            usual_bytes=history.usual_bytes,
            urls=() if objection else found.urls,
        )

    def _count_settles_at(self, position: int, found: Evidence) -> datetime | None:
        """As ``_files_settle_at``, for rows. They have no time of writing, so their count has to stand still."""
        status, earlier = self.previous.partitions[position], self.memory.sighting_of(position)
        rows, settle = found.stats.count, self.spec.usual_settle
        is_history = self.now >= (status.due_at if self.is_single_check else status.due_at + DAY)
        if earlier and earlier.files == rows:
            seen = replace(earlier, at=self.now)
        else:
            changed_at = self.now if earlier and rows else None
            seen = Sighting(
                at=self.now, files=rows, size=rows, touched_at=None, quiet_since=self.now, changed_at=changed_at
            )
        self.memory.sightings[position] = seen
        if not (rows and settle) or (is_history and not seen.changed_at):
            return None
        settles_at = max(seen.quiet_since, self.spec.quiet_from(status)) + settle
        return settles_at if settles_at > self.now else None

    def _files_settle_at(self, position: int, found: Evidence) -> datetime | None:
        """Record a sighting of the partition, and return when its files will have settled. None if they have."""
        status, earlier = self.previous.partitions[position], self.memory.sighting_of(position)
        files, size, touched_at = found.stats.count, found.stats.size, found.touched_at
        has_grown = earlier is not None and (earlier.files, earlier.size) != (files, size)
        has_same_marker = earlier is not None and found.marked_at is not None and earlier.marked_at == found.marked_at
        grew_after_marker = bool(earlier and has_same_marker and (has_grown or earlier.grew_after_marker))
        settle = self.spec.settle_for(is_marked=found.is_marked and not grew_after_marker)

        if touched_at is None:
            quiet_since = self.now
        elif earlier is None and (status.state == "present" or not self.memory.has_polled):
            # There is only the files' own time to go by. One after a `now` in the past is judged by the real clock.
            is_long_ago = self.now < touched_at <= self.real_now - settle
            quiet_since = self.now - settle if is_long_ago else min(touched_at, max(self.now, self.real_now))
        elif earlier and not has_grown and earlier.touched_at and touched_at <= earlier.touched_at:
            quiet_since = earlier.quiet_since
        else:
            # It has changed, perhaps later than its time says: S3 dates a multipart upload by its start, some copies
            # keep the original's time, and a server's clock may be wrong.
            is_plausible = earlier and earlier.at <= touched_at <= self.now < touched_at + settle
            quiet_since = touched_at if is_plausible else self.now

        self.memory.sightings[position] = Sighting(
            at=self.now,
            files=files,
            size=size,
            touched_at=touched_at,
            quiet_since=quiet_since,
            marked_at=found.marked_at,
            grew_after_marker=grew_after_marker,
        )
        settles_at = max(quiet_since, self.spec.quiet_from(status)) + settle
        return settles_at if settle and touched_at and settles_at > self.now else None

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
            nearby_keys, hint = self.answers.ask(self.source.hints, self.store, absent, found)
            report = replace(report, nearby_keys=nearby_keys, hint=hint)
        return replace(report, nearby_keys=()) if found else report

"""When a partition counts: the evidence that a source gives, and the checks that it has to pass."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import StrEnum
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from airflow_business_calendar.clock import DAY, HOUR, get_zone, to_instant
from airflow_business_calendar.feeds.partition import Partition, PartitionStats
from airflow_business_calendar.feeds.periods import Span, period_at
from airflow_business_calendar.feeds.spec import spec_of

if TYPE_CHECKING:
    from airflow_business_calendar.calendars import Calendar
    from airflow_business_calendar.feeds.feed import Feed
    from airflow_business_calendar.feeds.stores import File

_LONGEST_MARKER_LAG = HOUR  # a marker that is older than its data by more than this is from an earlier attempt
_WEEKS_OF_HISTORY = 6
_FEWEST_SAMPLES = 3


class Reason(StrEnum):
    """Why a partition is not present. The values are stored in reports."""

    NOT_DUE = "not due yet"
    NO_FILES = "no files"
    EMPTY = "only empty files"
    MARKER_ONLY = "a marker but no data"
    CHECKSUM_ONLY = "a checksum but no data"
    ARCHIVED = "files archived"
    RESENT = "only files sent before"
    UPLOADING = "upload not finished"
    NO_MARKER = "no marker"
    OLD_MARKER = "marker older than the data"
    NO_MANIFEST = "no manifest"
    HALF_MANIFEST = "manifest half written"
    LISTED_ABSENT = "listed files absent"
    WRONG_SIZE = "listed files of the wrong size"
    UNLISTED = "files not in the manifest"
    UNSETTLED = "files still changing"
    STALE = "files left from the previous delivery"
    SKIPPED_NUMBER = "a number skipped"
    PART_ABSENT = "a part absent"
    PART_EMPTY = "a part empty"
    TOO_SMALL = "files too small"
    FEW_FILES = "too few files"
    LOW_VOLUME = "far below its usual volume"
    NO_ROWS = "no rows"
    LOADING = "rows may still be coming"
    FEW_ROWS = "too few rows"
    LOW_ROWS = "far below its usual rows"


# A table has the same checks, in its own words.
_OF_ROWS = {
    Reason.NO_FILES: Reason.NO_ROWS,
    Reason.UNSETTLED: Reason.LOADING,
    Reason.TOO_SMALL: Reason.FEW_ROWS,
    Reason.LOW_VOLUME: Reason.LOW_ROWS,
}

# An optional hour may be empty or small. It may not be unfinished.
TOO_LITTLE = (
    *(Reason.NO_FILES, Reason.EMPTY, Reason.MARKER_ONLY, Reason.TOO_SMALL, Reason.FEW_FILES, Reason.LOW_VOLUME),
    *(Reason.PART_EMPTY, Reason.NO_ROWS, Reason.FEW_ROWS, Reason.LOW_ROWS),
)

EXPLANATIONS = {
    Reason.EMPTY: "{file} is empty. Ask the source for the data. If empty files are normal, give min_bytes=0.",
    Reason.MARKER_ONLY: (
        "The marker is there, but no data matches {file}. Check the key pattern, and ask the source for the data. "
        "If a marker alone is normal, give min_bytes=0."
    ),
    Reason.CHECKSUM_ONLY: "{file} is absent, but its checksum is there. Ask the source for it, or delete the checksum.",
    Reason.ARCHIVED: "{file} is in archive storage, and cannot be read. Restore it.",
    Reason.RESENT: (
        "{file} has an earlier date, and an earlier folder has it too. Ask the source for the new data. "
        "If that is normal, give min_bytes=0."
    ),
    Reason.UPLOADING: (
        "{file} shows a writer that has not finished. If that has crashed, run it again and delete the file. "
        "If such leftovers are normal, give settle=."
    ),
    Reason.NO_MARKER: (
        "The data is there, but its marker {file} is not. Ask the source whether it has finished, "
        "and check marker_pattern."
    ),
    Reason.OLD_MARKER: (
        "The marker {file} is over an hour older than the data, so it is from an earlier attempt. Have the source "
        "write it again. If the data is compacted afterwards, give settle=."
    ),
    Reason.NO_MANIFEST: "The data is there, but its manifest {file} is not. Ask the source whether it has finished.",
    Reason.HALF_MANIFEST: "The manifest {file} cannot be read yet. Ask the source whether it has finished.",
    Reason.LISTED_ABSENT: "Ask the source for these files of the manifest: {file}.",
    Reason.WRONG_SIZE: "Ask the source to send these files of the manifest again: {file}.",
    Reason.UNLISTED: (
        "The manifest may be cut short, as it leaves out {file}. Ask the source for a whole one. "
        "If that is not data, delete it or narrow the key pattern."
    ),
    Reason.UNSETTLED: (
        "{file} is too new to show that writing has ended. It counts once nothing has changed for the feed's settle."
    ),
    Reason.STALE: (
        "{file} is from an earlier delivery, and no new file follows it. Ask the source for the rest. "
        "If that is normal, delete the file, or give min_files= or a narrower key pattern."
    ),
    Reason.SKIPPED_NUMBER: (
        "The number before that of {file} has not come. Ask the source for it. If that is normal, give min_files=."
    ),
    Reason.PART_ABSENT: (
        "{file} is absent, though other names or earlier deliveries call for it. Ask the source. "
        "If that is normal, give min_files=."
    ),
    Reason.PART_EMPTY: "{file} is empty, beside files with data. Ask the source. If that is normal, give min_files=.",
    Reason.TOO_SMALL: "The data, with {file}, is smaller than min_bytes. Ask the source for the rest.",
    Reason.FEW_FILES: "The data, with {file}, has fewer non-empty files than min_files. Ask the source for the rest.",
    Reason.LOW_VOLUME: (
        "The data, with {file}, is far below its usual volume. Ask the source for the rest, or accept the gap."
    ),
    Reason.LOADING: "{file} may still be loading. Its rows count once their number has stood for the feed's settle.",
    Reason.FEW_ROWS: "{file} has fewer rows than min_rows. Ask the source for the rest.",
    Reason.LOW_ROWS: "{file} has far fewer rows than usual. Ask the source for the rest, or accept the gap.",
}


def explain(reason: Reason | None, file: str | None) -> str | None:
    """Why a partition does not count, with its file and the way out. None for a plain gap, which has no file."""
    return EXPLANATIONS[reason].format(file=file) if file and reason in EXPLANATIONS else None


@dataclass(slots=True)
class Evidence:
    """What a source holds for one partition. A file is named by its path, as people are shown it."""

    stats: PartitionStats = field(default_factory=PartitionStats)
    empty_files: int = 0
    touched_at: datetime | None = None
    """When its data, or an upload beside it, was last modified."""
    file: str | None = None
    """Its newest data file or, if it has only a marker, the name that its data should have."""
    archived: str | None = None
    """A data file that cannot be read until it is restored."""
    lacks: Objection | None = None
    """What a comparison of its files, also with earlier partitions', shows to be missing."""
    upload: str | None = None
    """A file that is still being written."""
    marked_at: datetime | None = None
    """When its newest marker was written."""
    marker: str | None = None
    """The marker that is absent, or else the one that is furthest behind its data."""
    marker_lag: timedelta | None = None
    """By how much that marker is older than its data: zero if it is at least as new, and None if it is absent."""
    markers: tuple[File, ...] = ()
    """Each of its markers or manifests."""
    files: tuple[File, ...] = ()
    """Each of its data files, if they are few enough to be compared by name."""
    urls: tuple[str, ...] = ()
    """The URLs of its data files, if the feed has ``list_files``."""
    manifest_mismatch: Objection | None = None
    """How it differs from its manifest."""
    cannot_check: CannotCheck | None = None

    @property
    def has_arrived(self) -> bool:
        return bool(self.stats.count or self.touched_at or self.marked_at)

    @property
    def is_marked(self) -> bool:
        """Whether a marker says that writing has ended."""
        return self.marker_lag == timedelta(0)


class CannotCheck(NamedTuple):
    """Why a source cannot tell whether a partition is there. The poll then raises ``PartitionCheckError``."""

    reason: str
    since: datetime | None = None
    """The poll fails only from this time on. Before it, the cause may be a writer that is still at work."""
    transient: bool = False


class Objection(NamedTuple):
    """Why a partition does not count."""

    reason: Reason
    file: str | None = None
    ends_at: datetime | None = None
    """When it will no longer hold, if nothing changes."""


def first_objection(
    feed: Feed, found: Evidence, settles_at: datetime | None = None, usual_bytes: int | None = None
) -> Objection | None:
    """Why a partition does not count, by the first check that it fails. None if it counts.

    ``settles_at`` is when it will have stayed unchanged for long enough, if it has not yet.
    """
    objection = (
        found.manifest_mismatch
        or _check_uploads(feed, found, settles_at)
        or _check_data(feed, found)
        or _check_writing_ended(feed, found, settles_at)
        or found.lacks
        or _check_size(feed, found, usual_bytes)
    )
    is_of_rows = spec_of(feed).source.scheme == "sql"
    return objection._replace(reason=_OF_ROWS[objection.reason]) if objection and is_of_rows else objection


def _check_uploads(feed: Feed, found: Evidence, settles_at: datetime | None) -> Objection | None:
    """No writer may be at work."""
    return _until_settled(Objection(Reason.UPLOADING, found.upload), feed, settles_at) if found.upload else None


def _check_data(feed: Feed, found: Evidence) -> Objection | None:
    """It needs a readable file that is not empty. With ``min_bytes=0``, an empty file or a marker alone will do."""
    if found.archived:
        return Objection(Reason.ARCHIVED, found.archived)
    if found.stats.count:
        return None if found.stats.size or feed.min_bytes == 0 else Objection(Reason.EMPTY, found.file)
    if not found.marked_at:
        return Objection(Reason.NO_FILES)
    # A partition's own marker can say "finished, and empty". A coarse one says nothing about one partition.
    is_enough = feed.min_bytes == 0 and not spec_of(feed).source.has_coarse_marker
    return None if is_enough else Objection(Reason.MARKER_ONLY, found.file)


def _check_writing_ended(feed: Feed, found: Evidence, settles_at: datetime | None) -> Objection | None:
    """Its marker must be there, and not be left from an earlier attempt. Nothing may have changed for ``settle``."""
    if feed.marker_pattern and found.marker_lag is None:
        return Objection(Reason.NO_MARKER, found.marker)
    if feed.marker_pattern and found.marker_lag and found.marker_lag > _LONGEST_MARKER_LAG:
        return _until_settled(Objection(Reason.OLD_MARKER, found.marker), feed, settles_at)
    return Objection(Reason.UNSETTLED, found.file, settles_at) if settles_at else None


def _check_size(feed: Feed, found: Evidence, usual_bytes: int | None) -> Objection | None:
    """It must reach each ``min_`` option. With too little history to say what is usual, any volume passes."""
    files = found.stats.count - (0 if feed.min_bytes == 0 else found.empty_files)
    if files < (feed.min_files or 0):
        return Objection(Reason.FEW_FILES, found.file)
    if found.stats.size < (feed.min_bytes or feed.min_rows or 0):
        return Objection(Reason.TOO_SMALL, found.file)
    is_low = found.stats.size < (feed.min_volume or 0) * (usual_bytes or 0)
    return Objection(Reason.LOW_VOLUME, found.file) if is_low else None


def _until_settled(objection: Objection, feed: Feed, settles_at: datetime | None) -> Objection | None:
    """With an explicit ``settle``, an upload or an old marker is a leftover once all has been quiet for so long."""
    if feed.settle is None:
        return objection
    return objection._replace(ends_at=settles_at) if settles_at else None


def read_usual_bytes(
    read: Callable[[Collection[Partition]], Mapping[Partition, Evidence]], feed: Feed, partitions: Collection[Partition]
) -> list[int | None]:
    """What ``min_volume`` compares each partition with in turn: the median of the earlier ones that it has to ``read``.

    A holiday is held to the lower of its weekday's median and that of the closed days. With too little history for
    either, the answer is None.
    """
    periods = {start: _comparable_periods(feed, start) for start in {partition.start for partition in partitions}}

    def comparable(partition: Partition) -> list[list[Partition]]:
        return [[Partition(*period, partition.values) for period in group] for group in periods[partition.start]]

    def usual(partition: Partition) -> int | None:
        samples = [[sizes[earlier] for earlier in group if earlier in sizes] for group in comparable(partition)]
        return round(min(median(each) for each in samples)) if min(map(len, samples)) >= _FEWEST_SAMPLES else None

    history = frozenset(earlier for partition in partitions for group in comparable(partition) for earlier in group)
    sizes = {earlier: found.stats.size for earlier, found in read(history).items() if found.stats.count}
    return list(map(usual, partitions))


def _comparable_periods(feed: Feed, start: datetime) -> list[list[Span]]:
    """The same period on the days of the last six weeks: those of its weekday and, for a holiday, the closed ones."""
    zone, key_zone = get_zone(feed.timezone), spec_of(feed).key_zone
    local, calendar = start.astimezone(zone), feed.volume_calendar or feed.expected_on
    earlier_days = [local.date() - n * DAY for n in range(1, 7 * _WEEKS_OF_HISTORY + 1)]
    groups = [earlier_days[6::7]]
    if calendar and _is_holiday(calendar, local.date()):
        known_days = (day for day in earlier_days if day >= (calendar.first_day or date.min))
        groups.append([day for day in known_days if not calendar.is_working_day(day)])
    starts = ([to_instant(datetime.combine(day, local.time()), zone) for day in days] for days in groups)
    return [[period_at(instant, feed.every, key_zone) for instant in group] for group in starts]


def _is_holiday(calendar: Calendar, day: date) -> bool:
    if calendar.is_working_day(day):
        return False
    return not calendar.is_weekend(day) or calendar.holiday_name(day) is not None

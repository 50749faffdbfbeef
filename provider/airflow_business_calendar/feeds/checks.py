"""When a partition counts: the evidence that a source gives, and the checks that it has to pass."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from statistics import median
from typing import TYPE_CHECKING, NamedTuple, Protocol

from airflow_business_calendar.clock import DAY, HOUR, get_zone, local_date, to_instant
from airflow_business_calendar.feeds.partition import Partition, PartitionStats
from airflow_business_calendar.feeds.periods import Span, period_at
from airflow_business_calendar.feeds.spec import spec_of

if TYPE_CHECKING:
    from airflow_business_calendar.calendars import Calendar
    from airflow_business_calendar.feeds.feed import Feed
    from airflow_business_calendar.feeds.stores import File

_LONGEST_MARKER_LAG = HOUR  # a marker that is older than its data by more than this is from an earlier attempt

WEEKS = 6
_FEWEST_SAMPLES = 3


class Reason(StrEnum):
    """Why a partition is not present. The values are stored in reports."""

    NOT_DUE = "not due yet"
    NO_FILES = "no files"
    EMPTY = "only empty files"
    MARKER_ONLY = "a marker but no data"
    ARCHIVED = "files archived"
    UPLOADING = "upload not finished"
    NO_MARKER = "no marker"
    OLD_MARKER = "marker older than the data"
    NO_MANIFEST = "no manifest"
    HALF_MANIFEST = "manifest half written"
    LISTED_ABSENT = "listed files absent"
    WRONG_SIZE = "listed files of the wrong size"
    UNSETTLED = "files still changing"
    TOO_SMALL = "files too small"
    FEW_FILES = "too few files"
    LOW_VOLUME = "far below its usual volume"
    NO_ROWS = "no rows"
    LOADING = "rows may still be coming"
    FEW_ROWS = "too few rows"
    LOW_ROWS = "far below its usual rows"


# An optional hour may be empty or small. It may not be unfinished.
TOO_LITTLE = (
    *(Reason.NO_FILES, Reason.EMPTY, Reason.MARKER_ONLY, Reason.TOO_SMALL, Reason.FEW_FILES, Reason.LOW_VOLUME),
    *(Reason.NO_ROWS, Reason.FEW_ROWS, Reason.LOW_ROWS),
)

EXPLANATIONS = {
    Reason.EMPTY: "{file} is empty. Ask the source for the data. If empty files are normal, give min_bytes=0.",
    Reason.MARKER_ONLY: (
        "The marker is there, but no data matches {file}. Check the key pattern, and ask the source for the data. "
        "If a marker alone is normal, give min_bytes=0."
    ),
    Reason.ARCHIVED: "{file} is in archive storage, and cannot be read. Restore it.",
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
    Reason.UNSETTLED: (
        "{file} is too new to show that writing has ended. It counts once nothing has changed for the feed's settle."
    ),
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
    upload: str | None = None
    """A file that is still being written."""
    marked_at: datetime | None = None
    """When its newest marker was written."""
    marker: str | None = None
    """The marker that is absent, or else the one that is furthest behind its data."""
    marker_lag: timedelta | None = None
    """By how much that marker is older than its data: zero if it is at least as new, and None if it is absent."""
    markers: tuple[File, ...] = ()
    """The newest marker of each folder that needs one, or every manifest."""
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


class PartitionHistory(NamedTuple):
    """What earlier polls and earlier weeks tell of a partition."""

    settles_at: datetime | None = None
    """When it will have stayed unchanged for long enough, if it has not."""
    usual_bytes: int | None = None


class Objection(NamedTuple):
    """Why a partition does not count."""

    reason: Reason
    file: str | None = None
    ends_at: datetime | None = None
    """When it will no longer hold, if nothing changes."""


class Check(Protocol):
    def objection(self, found: Evidence, history: PartitionHistory, /) -> Objection | None: ...


@dataclass(frozen=True)
class NoUpload:
    """No writer is at work. With an explicit ``settle``, an upload that has stopped for so long is a leftover."""

    ends_when_settled: bool

    def objection(self, found: Evidence, history: PartitionHistory) -> Objection | None:
        if found.upload is None:
            return None
        return _until_settled(Objection(Reason.UPLOADING, found.upload), history, self.ends_when_settled)


@dataclass(frozen=True)
class HasData:
    """It has a readable file that is not empty. With ``min_bytes=0``, an empty file or a marker alone will do."""

    may_be_empty: bool
    may_be_marker_alone: bool

    def objection(self, found: Evidence, _history: PartitionHistory, /) -> Objection | None:
        if found.archived:
            return Objection(Reason.ARCHIVED, found.archived)
        if found.stats.count:
            return None if found.stats.size or self.may_be_empty else Objection(Reason.EMPTY, found.file)
        if found.marked_at:
            return None if self.may_be_marker_alone else Objection(Reason.MARKER_ONLY, found.file)
        return Objection(Reason.NO_FILES)


@dataclass(frozen=True)
class HasMarker:
    """The marker is there, and is not left from an earlier attempt."""

    ends_when_settled: bool

    def objection(self, found: Evidence, history: PartitionHistory) -> Objection | None:
        if found.marker_lag is None:
            return Objection(Reason.NO_MARKER, found.marker)
        if found.marker_lag <= _LONGEST_MARKER_LAG:
            return None
        return _until_settled(Objection(Reason.OLD_MARKER, found.marker), history, self.ends_when_settled)


class MatchesManifest:
    """The manifest is there, and so is each file that it lists."""

    def objection(self, found: Evidence, _history: PartitionHistory, /) -> Objection | None:
        return found.manifest_mismatch


@dataclass(frozen=True)
class MinFiles:
    """It has at least ``min_files`` files. An empty one does not count, unless ``min_bytes=0``."""

    least: int
    may_be_empty: bool

    def objection(self, found: Evidence, _history: PartitionHistory, /) -> Objection | None:
        files = found.stats.count - (0 if self.may_be_empty else found.empty_files)
        return Objection(Reason.FEW_FILES, found.file) if files < self.least else None


class HasRows:
    def objection(self, found: Evidence, _history: PartitionHistory, /) -> Objection | None:
        return None if found.stats.count else Objection(Reason.NO_ROWS)


@dataclass(frozen=True)
class HasSettled:
    """Nothing has changed for ``settle``."""

    reason: Reason = Reason.UNSETTLED

    def objection(self, found: Evidence, history: PartitionHistory) -> Objection | None:
        return Objection(self.reason, found.file, history.settles_at) if history.settles_at else None


@dataclass(frozen=True)
class MinSize:
    """It has at least ``min_bytes`` bytes, or ``min_rows`` rows."""

    least: int
    reason: Reason = Reason.TOO_SMALL

    def objection(self, found: Evidence, _history: PartitionHistory, /) -> Objection | None:
        return Objection(self.reason, found.file) if found.stats.size < self.least else None


@dataclass(frozen=True)
class MinVolume:
    """It has at least this share of its usual size. With too little history to say what is usual, it passes."""

    share: float
    reason: Reason = Reason.LOW_VOLUME

    def objection(self, found: Evidence, history: PartitionHistory) -> Objection | None:
        is_low = found.stats.size < self.share * (history.usual_bytes or 0)
        return Objection(self.reason, found.file) if is_low else None


def checks_of(feed: Feed, *, has_coarse_marker: bool) -> tuple[Check, ...]:
    """The checks that a feed's options ask for, in the order in which they are asked."""
    has_settle, may_be_empty = feed.settle is not None, feed.min_bytes == 0
    checks: list[Check | None] = [
        MatchesManifest() if feed.manifest else None,
        NoUpload(has_settle),
        # A partition's own marker can say "finished, and empty". A coarse one says nothing about one partition.
        HasData(may_be_empty, may_be_marker_alone=may_be_empty and not has_coarse_marker),
        HasMarker(has_settle) if feed.marker_pattern else None,
        HasSettled(),
        MinFiles(feed.min_files, may_be_empty) if feed.min_files else None,
        MinSize(feed.min_bytes) if feed.min_bytes else None,
        MinVolume(feed.min_volume) if feed.min_volume else None,
    ]
    return tuple(filter(None, checks))


def checks_of_rows(feed: Feed) -> tuple[Check, ...]:
    """As ``checks_of``, for a table."""
    checks: list[Check | None] = [
        HasRows(),
        HasSettled(Reason.LOADING),
        MinSize(feed.min_rows, Reason.FEW_ROWS) if feed.min_rows else None,
        MinVolume(feed.min_volume, Reason.LOW_ROWS) if feed.min_volume else None,
    ]
    return tuple(filter(None, checks))


def first_objection(checks: Iterable[Check], found: Evidence, history: PartitionHistory) -> Objection | None:
    for check in checks:
        if objection := check.objection(found, history):
            return objection
    return None


def _until_settled(objection: Objection, history: PartitionHistory, ends_when_settled: bool) -> Objection | None:
    if not ends_when_settled:
        return objection
    return objection._replace(ends_at=history.settles_at) if history.settles_at else None


def _usual_bytes(feed: Feed, partition: Partition, sizes: Mapping[Partition, int]) -> int | None:
    """What ``min_volume`` compares a partition with, or None if there is too little history to say.

    ``sizes`` has the bytes of earlier partitions, and leaves out those without files. A holiday is held to the lower
    of its weekday's usual and the closed days' usual, and to nothing if either is unknown.
    """
    medians = []
    for group in _comparable(feed, partition):
        samples = [sizes[earlier] for earlier in group if earlier in sizes]
        if len(samples) < _FEWEST_SAMPLES:
            return None
        medians.append(median(samples))
    return round(min(medians))


def read_usual_bytes(
    read: Callable[[Collection[Partition]], Mapping[Partition, Evidence]], feed: Feed, partitions: Collection[Partition]
) -> list[int | None]:
    """The usual bytes of each partition in turn, from the earlier ones that it has to ``read``."""
    history = {earlier for partition in partitions for group in _comparable(feed, partition) for earlier in group}
    sizes = {earlier: found.stats.size for earlier, found in read(frozenset(history)).items() if found.stats.count}
    return [_usual_bytes(feed, partition, sizes) for partition in partitions]


def _comparable(feed: Feed, partition: Partition) -> list[list[Partition]]:
    groups = _comparable_periods(feed, partition.start)
    return [[Partition(start, end, partition.values) for start, end in periods] for periods in groups]


@lru_cache(maxsize=256)
def _comparable_periods(feed: Feed, start: datetime) -> list[list[Span]]:
    """The same period on earlier days: those of the same weekday and, for a holiday, the closed ones."""
    day = local_date(start, get_zone(feed.timezone))
    earlier_days = [day - n * DAY for n in range(1, 7 * WEEKS + 1)]
    same_weekdays = earlier_days[6::7]
    groups = [same_weekdays]
    calendar = feed.volume_calendar or feed.expected_on
    if calendar and _is_holiday(calendar, day):
        groups.append([earlier for earlier in _known(calendar, earlier_days) if not calendar.is_working_day(earlier)])
    return [[_same_period_on(earlier, feed, start) for earlier in group] for group in groups]


def _is_holiday(calendar: Calendar, day: date) -> bool:
    if calendar.is_working_day(day):
        return False
    return not calendar.is_weekend(day) or calendar.holiday_name(day) is not None


def _known(calendar: Calendar, days: Iterable[date]) -> list[date]:
    return [day for day in days if day >= (calendar.first_day or date.min)]


def _same_period_on(day: date, feed: Feed, start: datetime) -> Span:
    zone = get_zone(feed.timezone)
    same_time = to_instant(datetime.combine(day, start.astimezone(zone).time()), zone)
    return period_at(same_time, feed.every, spec_of(feed).expected.key_zone)

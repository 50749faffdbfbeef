"""Files as a ``Source``: the patterns of the data and of its markers, and what a listing shows of each partition."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain
from operator import attrgetter
from posixpath import basename, splitext
from typing import TYPE_CHECKING

from airflow_business_calendar.clock import ZERO, get_zone
from airflow_business_calendar.feeds.checks import Evidence, Objection, Reason
from airflow_business_calendar.feeds.deliveries import Delivery
from airflow_business_calendar.feeds.earlier_folders import note_absent_files, note_absent_folders, note_resent
from airflow_business_calendar.feeds.hints import files_beside_data, find_hints, refuse_table_format
from airflow_business_calendar.feeds.partition import Partition, PartitionStats
from airflow_business_calendar.feeds.pattern import KeyPattern, Label, example_pattern
from airflow_business_calendar.feeds.periods import (
    MINUTE,
    Every,
    as_every,
    period_at,
    resolution_of,
)
from airflow_business_calendar.feeds.side_files import STAGING_FOLDERS, upload_of
from airflow_business_calendar.feeds.spec import Hints, Source, require_rendered
from airflow_business_calendar.feeds.stores import File, Location, Store, check_store
from airflow_business_calendar.feeds.stores.s3 import DIRECTORY_BUCKETS
from airflow_business_calendar.feeds.stores.store import folder_of, shared_start
from airflow_business_calendar.feeds.undated import read_by_time
from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.validation import as_rendered, is_template

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.feed import Feed

SETTLE_OF_SEVERAL_FILES = 10 * MINUTE

_COLUMN = re.compile(r"(?<![^/])[^/=]+=")  # the start of a folder such as dt=2026-03-01/
_CHECKSUM = re.compile(r"(.+\.\w+)\.(?:md5|sha\d+)(?:sum)?", re.IGNORECASE)  # of one file, so not all.md5
_MOST_NAMES = 100  # of a partition's files, to compare with one another or with an earlier folder's
_modified = attrgetter("modified")


@dataclass(slots=True)
class _Tally:
    """One partition's files as running totals, so that memory does not grow with them."""

    stats: PartitionStats = field(default_factory=PartitionStats)
    empty_files: int = 0
    newest_in: dict[str, File] = field(default_factory=dict)
    """The newest data file of each folder that needs a marker of its own. Mostly there is one, named ""."""
    archived: str | None = None
    files: list[File] = field(default_factory=list)
    """Past ``_MOST_NAMES``, kept only for ``list_files``."""
    filled: set[str] = field(default_factory=set)
    """The folders of ``newest_in`` that have a file which is not empty."""
    checksummed: set[str] = field(default_factory=set)
    uploads: dict[str, File] = field(default_factory=dict)
    """Unfinished uploads, by the key that each will have when it is finished."""


class Files(Source):
    """The files of a feed. A pattern is parsed when first used, as it may be a template until a task renders it."""

    marker_argument, marker_example = "marker_pattern", "_SUCCESS"
    has_write_times = True

    def __init__(self, feed: Feed, key_pattern: str, marker_pattern: str | None) -> None:
        super().__init__(feed)
        self.key_pattern, self.marker_pattern = key_pattern, marker_pattern
        self.is_templated = is_template(key_pattern) or is_template(marker_pattern)
        self.is_dated_by_time = feed.dated_by == "modified"
        self.may_be_empty = feed.min_bytes == 0
        """That also allows an empty manifest, files that were sent before, and a pattern inside a Delta table."""
        self.compares_names = not (feed.min_files or feed.manifest)
        """Whether it takes other deliveries to say what a whole one has."""
        self.text, self.marker_text = key_pattern, marker_pattern
        if is_template(key_pattern):
            self._check_before_rendering()
            return
        self._check_key_pattern(self.pattern)
        check_store(self.scheme, feed.store_options, feed.conn_id)
        self.text = str(self.pattern)
        self.is_overwritten = self.is_dated_by_time and self.reuses_name(self.pattern)
        if not self.is_templated and self.marker:
            self.marker_text = str(self.marker)
            self.has_coarse_marker = bool(self._marker_period or self.marker.placeholders != set(feed.require))
            self._check_marker(self.marker, self.pattern)

    @cached_property
    def pattern(self) -> KeyPattern:
        return self._parse("key_pattern", self.key_pattern, None)

    @cached_property
    def marker(self) -> KeyPattern | None:
        if self.marker_pattern is None:
            return None
        text = self.marker_pattern
        require_rendered(self.marker_argument, text)
        if _is_file_name(text):
            text = as_rendered(f"{self.pattern.folder}{text.strip()}")
        return self._parse(self.marker_argument, text, self.pattern)

    @property
    def scheme(self) -> str:
        return self.pattern.scheme

    @property
    def place(self) -> tuple[str, ...]:
        # A disk has no bucket. Its first folders, as in /mnt/vendor, tell one mount from another.
        return self.scheme, self.pattern.bucket or "/".join(self.pattern.path.split("/")[:2])

    def reuses_name(self, pattern: KeyPattern | None) -> bool:
        """Whether a pattern names one file, and the same one from period to period."""
        return bool(pattern and not pattern.matches_several and not pattern.names_each(self.feed.every))

    def default_settle(self, *, is_marked: bool) -> timedelta:
        if is_marked:
            return ZERO
        if self.is_templated or self.marker or self.pattern.matches_several:
            return SETTLE_OF_SEVERAL_FILES
        # An object appears whole. A file on a disk grows under its name.
        return MINUTE if self.pattern.has_folders else ZERO

    def finishes_with(self, partition: Partition) -> datetime:
        if self._marker_period is None:
            return partition.end
        _, marker_end = period_at(self.spec.key_time(partition), self._marker_period, self.spec.key_zone)
        return max(partition.end, marker_end)

    def hints(self, store: Store, absent: Collection[Partition], found: Collection[Partition]) -> Hints:
        return find_hints(store, self, absent, found)

    def label(self, pattern: KeyPattern, partition: Partition) -> Label:
        """What a partition's keys have in place of each directive and placeholder."""
        return pattern.label_at(self.spec.key_time(partition), partition.values)

    def delivery(self, pattern: KeyPattern, files: Sequence[File], start: datetime) -> Delivery:
        """The data files, or the markers, of the period from ``start``."""
        local_start = start.astimezone(get_zone(self.feed.timezone))
        return Delivery(files, local_start, may_be_empty=self.may_be_empty or pattern is self.marker)

    def path(self, key: str) -> str:
        """A key as people are shown it."""
        return safe_text(f"/{key}" if self.pattern.has_folders else key)

    def urls(self, keys: Iterable[str]) -> tuple[str, ...]:
        """For ``list_files``, in order."""
        return tuple(
            f"{self.pattern.scheme}://{self.pattern.bucket}/{key}" for key in sorted(keys) if self.feed.list_files
        )

    # Listing

    def read(self, store: Store, partitions: Collection[Partition]) -> dict[Partition, Evidence]:
        return read_by_time(self, store, partitions) if self.is_dated_by_time else self.read_by_name(store, partitions)

    def read_by_name(self, store: Store, partitions: Collection[Partition]) -> dict[Partition, Evidence]:
        """The evidence of the files whose names fit each partition, whenever they were written."""
        evidence, unfinished = self._read(store, partitions, ())
        # An upload is a leftover if its finished file is there. To tell without keeping every name, list once more.
        if doubtful := [each for each, found in evidence.items() if found.upload and found.stats.count]:
            evidence |= self._read(store, doubtful, unfinished)[0]
        if not (self.marker or self.may_be_empty):
            refuse_table_format(store, self.pattern, (found.file for found in evidence.values() if found.file))
        if self.is_dated_by_time:
            return evidence
        of_few_files = {each: found for each, found in evidence.items() if found.files}
        if not self.may_be_empty:
            note_resent(self, store, of_few_files)
        if self.compares_names and self._marked_depth:
            note_absent_folders(self, store, {each: it for each, it in evidence.items() if it.marker_lag is not None})
        elif self.compares_names:
            note_absent_files(self, store, of_few_files)
        return evidence

    def matching(
        self, store: Store, pattern: KeyPattern, labels: Collection[Label], *, only_if_few: bool = False
    ) -> dict[Label, list[File]]:
        """The data files, or the markers, that have each label.

        :param only_if_few: Stop, and give none, once they prove too many to be compared by name.
        """
        is_data, room = pattern is self.pattern, _MOST_NAMES * len(labels)
        files: dict[Label, list[File]] = {label: [] for label in labels}
        for file in store.files(pattern.root, set(self._prefixes(labels) if is_data else pattern.prefixes(labels))):
            is_marker = is_data and self.marker and self.marker.label_of(file.key) is not None
            label = pattern.label_of_data(file.key) if is_data else pattern.label_of(file.key)
            if label is not None and label in files and not is_marker:
                files[label].append(file)
                if only_if_few and (room := room - 1) < 0:
                    return {label: [] for label in labels}
        return files

    def _read(
        self, store: Store, partitions: Collection[Partition], sought: Collection[str]
    ) -> tuple[dict[Partition, Evidence], set[str]]:
        """The evidence, and the final key of each upload. An upload whose ``sought`` key exists is a leftover."""
        pattern, marker = self.pattern, self.marker
        labels = {each: (self.label(pattern, each), self.label(marker, each) if marker else ()) for each in partitions}
        tallies = {label: _Tally() for label, _ in labels.values()}
        markers: dict[Label, dict[str, File]] = {label: {} for _, label in labels.values()}
        prefixes = set(self._prefixes(tallies))
        if marker and marker.root == pattern.root:
            prefixes |= marker.prefixes(markers)
        elif marker:  # Markers first: files that are listed after a marker was seen are the final ones.
            for file in store.files(marker.root, marker.prefixes(markers)):
                self._note_marker(file, markers)

        finished, has_markers_among = set(), marker and marker.bucket == pattern.bucket
        for file in store.files(pattern.root, prefixes):
            if file.key in sought:
                finished.add(file.key)
            if not (has_markers_among and self._note_marker(file, markers)):
                self._note_file(file, tallies)
        may_count = [label for label, tally in tallies.items() if tally.stats.count or self.feed.optional_hours]
        for file in self._staged_above(store, may_count):
            self._note_file(file, tallies)
        evidence = {
            partition: self._evidence(label, tallies[label], marker_label, markers[marker_label], finished)
            for partition, (label, marker_label) in labels.items()
        }
        return evidence, {key for tally in tallies.values() for key in tally.uploads}

    def _prefixes(self, labels: Iterable[Label]) -> Iterable[str]:
        """Where the partitions' files are, and the uploads that will become them."""
        pattern = self.pattern
        for prefix in (pattern.folder if pattern.has_own_folder else pattern).prefixes(labels):
            yield prefix
            folder = folder_of(prefix)
            if pattern.has_folders and pattern.matches_several and prefix != folder:
                yield from (folder + hidden + prefix.removeprefix(folder) for hidden in (".", ".in."))

    def _staged_above(self, store: Store, labels: Iterable[Label]) -> Iterator[File]:
        """A job that writes folders such as ``dt=2026-03-01/`` stages their files in a folder above them."""
        pattern = self.pattern
        outputs = {prefix[: at.start()] for prefix in pattern.prefixes(labels) for at in _COLUMN.finditer(prefix)}
        # A directory bucket would list the whole table to find the start of a name.
        names = ("_temporary/",) if pattern.bucket.endswith(DIRECTORY_BUCKETS) else STAGING_FOLDERS
        outside = {folder for folder in outputs if not folder.startswith(pattern.root.path)}
        for folders in filter(None, (outputs - outside, outside)):  # apart, since those outside may be denied
            listed = files_beside_data(store, pattern, [folder + name for folder in folders for name in names])
            yield from (file for file in listed if pattern.label_of_data(file.key) is None)

    def _note_marker(self, file: File, markers: Mapping[Label, dict[str, File]]) -> bool:
        label = self.marker.label_of(file.key) if self.marker else None
        if label is not None and label in markers:
            _keep_newest(markers[label], self._marked_folder(file.key), file)
            markers[label][file.key] = file  # Each may stand for a file or a batch of its own.
        return label is not None

    def _note_file(self, file: File, tallies: Mapping[Label, _Tally]) -> None:
        pattern = self.pattern
        if (label := pattern.label_of_data(file.key)) is not None:
            if tally := tallies.get(label):
                tally.stats.add(file.size, file.modified)
                tally.empty_files += not file.size
                folder = self._marked_folder(file.key) if self._marked_depth else ""
                _keep_newest(tally.newest_in, folder, file)
                if file.size:
                    tally.filled.add(folder)
                if self.feed.list_files or tally.stats.count <= _MOST_NAMES:
                    tally.files.append(file)
                if file.is_archived:
                    tally.archived = file.key
        elif (of := _CHECKSUM.fullmatch(file.key)) and (label := pattern.label_of_data(of[1])) and label in tallies:
            tallies[label].checksummed.add(of[1])
        elif upload := upload_of(file.key):
            if upload.is_staged and pattern.has_own_folder:
                label = pattern.folder.label_of_any(upload.finished) or pattern.folder.label_of_any(file.key)
            else:
                label = pattern.label_of_data(upload.finished)
            if label is not None and label in tallies:
                _keep_newest(tallies[label].uploads, upload.finished, file)

    def _evidence(
        self, label: Label, tally: _Tally, marker_label: Label, markers: Mapping[str, File], finished: Collection[str]
    ) -> Evidence:
        found = Evidence(tally.stats, tally.empty_files, markers=tuple(markers.values()))
        found.files = tuple(tally.files) if tally.stats.count <= _MOST_NAMES else ()
        found.urls = self.urls(file.key for file in tally.files)
        if not (tally.newest_in or tally.uploads or markers):
            return found
        newest = max(tally.newest_in.values(), key=_modified, default=None)
        found.file = self.path(newest.key if newest else self.pattern.name(label))
        found.archived = tally.archived and self.path(tally.archived)
        found.touched_at = max(map(_modified, chain(tally.newest_in.values(), tally.uploads.values())), default=None)
        for key, upload in tally.uploads.items():
            marker = markers.get(self._marked_folder(key))
            if key not in finished and not (marker and marker.modified >= upload.modified):
                found.upload = self.path(upload.key)
                break
        found.lacks = None if self.feed.manifest else self._lacking(tally, found)
        if self.marker is None:
            return found

        found.marked_at = max(map(_modified, markers.values()), default=None)
        if unmarked := sorted(tally.newest_in.keys() - markers.keys()):
            name = self.marker.name(marker_label)
            found.marker = self.path(unmarked[0] + name.split("/", self._marked_depth)[-1])
        elif markers:
            lags = dict.fromkeys((each.key for each in markers.values()), ZERO)
            lags |= {markers[at].key: data.modified - markers[at].modified for at, data in tally.newest_in.items()}
            key = max(lags, key=lags.__getitem__)
            found.marker, found.marker_lag = self.path(key), max(lags[key], ZERO)
            if found.touched_at and found.touched_at > max(map(_modified, markers.values())):
                found.marker_lag = max(found.marker_lag, MINUTE)  # An upload may be about to replace a marked file.
        return found

    def _lacking(self, tally: _Tally, found: Evidence) -> Objection | None:
        """A marker needs data in its folder, and a checksum its file. If one file has its own marker, each does."""
        keys, markers = [file.key for file in found.files], found.markers
        bare = {self._marked_folder(each.key) for each in markers} - tally.filled
        if bare and not (self.may_be_empty or self.has_coarse_marker):
            return Objection(Reason.MARKER_ONLY, self.path(min(bare)))
        _, wildcard, ending = basename(self.marker_pattern or "").rpartition("*")
        stems, marked = set(map(_stem, keys)), {_stem(each.key) for each in markers if wildcard}
        if stems & marked and stems - marked:
            return Objection(Reason.NO_MARKER, self.path(min(stems - marked) + ending))
        extensions = {splitext(key)[1] for key in keys}  # a.csv.gz may have the checksum of a.csv
        absent = [key for key in tally.checksummed.difference(keys) if splitext(key)[1] in extensions]
        return Objection(Reason.CHECKSUM_ONLY, self.path(min(absent))) if absent else None

    def _marked_folder(self, key: str) -> str:
        """The folder whose marker a key needs, where the pattern matches several that each have one. Else empty."""
        depth = self._marked_depth
        return key.removesuffix(key.split("/", depth)[-1]) if depth else ""

    @cached_property
    def _marked_depth(self) -> int:
        folder = folder_of(self.marker.path) if self.marker else ""
        return folder.count("/") if "*" in folder and "**" not in folder and self.pattern.path.startswith(folder) else 0

    @cached_property
    def _marker_period(self) -> Every | None:
        """The period that one marker stands for, if that is longer than a partition's."""
        if self.is_templated or self.is_dated_by_time or not (self.marker and self.marker.resolution):
            return None
        is_longer = self.marker.resolution > resolution_of(self.feed.every)
        return as_every(self.marker.resolution.name.lower()) if is_longer else None

    # Bad patterns

    def _check_before_rendering(self) -> None:
        """Check all that is known while the key pattern is a template."""
        scheme, is_url, _ = self.key_pattern.strip().partition("://")
        if is_url and scheme.isalnum():
            anywhere = Location.parse(f"{scheme}://{'' if scheme == 'file' else 'any'}/")
            check_store(anywhere.scheme, self.feed.store_options, self.feed.conn_id)
        marker = self.marker_pattern
        if marker is not None and not is_template(marker) and not _is_file_name(marker):
            self._parse(self.marker_argument, marker, Location("s3", "any"))

    def _parse(self, argument: str, text: object, relative_to: Location | None) -> KeyPattern:
        is_marker = relative_to is not None
        example = example_pattern(self.feed.every) + (self.marker_example if is_marker else "")
        if not isinstance(text, str):
            raise ValueError(f"{argument} is {text!r}, which is not text. Write it like {example!r}.")
        require_rendered(argument, text)
        if relative_to and "://" not in text:
            path = text.strip().removeprefix("/") if relative_to.has_folders else text.strip()
            location = Location(relative_to.scheme, relative_to.bucket, path)
        else:
            location = Location.parse(text.strip())
        pattern = KeyPattern(location.scheme, location.bucket, location.path, self.feed.require)
        problem = pattern.syntax_problem()
        if not (problem or self.is_dated_by_time):
            problem = pattern.period_problem(self.feed.every, example, may_be_coarser=is_marker)
        if problem:
            raise ValueError(f"{argument} {text!r} {problem}")
        return pattern

    def _check_key_pattern(self, pattern: KeyPattern) -> None:
        for name in self.feed.require:
            if name not in pattern.placeholders:
                raise ValueError(
                    f"require has {name!r}, but key_pattern {self.key_pattern!r} has no {{{name}}}. "
                    f"Write {{{name}}} where the keys have its value, or take it out of require."
                )
        if pattern.label_of_data(pattern.example()) is None:
            raise ValueError(
                f"key_pattern {self.key_pattern!r} matches only markers or staging files, which are never data. "
                "Point it at the data files, and give a completion marker such as _SUCCESS as marker_pattern=."
            )

    def _check_marker(self, marker: KeyPattern, data: KeyPattern) -> None:
        looks_relative = not str(self.marker_pattern).strip().lower().startswith(("/", "file://"))
        in_another_tree = marker.path.partition("/")[0] != data.path.partition("/")[0]
        own_part = marker.path.removeprefix(shared_start([marker.path, data.path]))
        if marker.scheme == data.scheme == "file" and looks_relative and in_another_tree:
            raise ValueError(
                f"{self.marker_argument} {self.marker_pattern!r} would be read from the root of the disk, "
                f"as /{marker.path}. Write its whole path, from /. "
                "For a marker in each partition's folder, write its name alone."
            )
        if _server_of(marker) != _server_of(data):
            problem = "is in another store than the data, and a feed has one connection"
        elif marker.label_of(marker.example()) is None:
            problem = "matches only folder markers or staging files, which never count"
        elif marker.bucket == data.bucket and marker.label_of(data.example()) is not None:
            problem = "matches the data files too, so a partition would count as finished at its first file"
        elif self.has_coarse_marker and marker.bucket == data.bucket and own_part.startswith("*"):
            problem = (
                "has a wildcard where the data's keys tell partitions apart, so one partition's marker would count "
                "for the others. Spell that part as key_pattern does"
            )
        else:
            return
        example = example_pattern(self.feed.every) + self.marker_example
        raise ValueError(
            f"{self.marker_argument} {self.marker_pattern!r} {problem}. Name the marker itself, like {example!r}."
        )


def _keep_newest(files: dict[str, File], place: str, file: File) -> None:
    # By its key too, so that the order of a listing changes nothing.
    if (kept := files.get(place)) is None or (file.modified, file.key) > (kept.modified, kept.key):
        files[place] = file


def _stem(key: str) -> str:
    return folder_of(key) + basename(key).partition(".")[0]


def _is_file_name(marker_pattern: object) -> bool:
    return isinstance(marker_pattern, str) and "/" not in marker_pattern


def _server_of(location: Location) -> tuple[str, str]:
    """What one connection reaches: an SFTP host, an Azure account, or any bucket of the other stores."""
    if location.scheme == "sftp":
        return location.scheme, location.bucket
    return location.scheme, location.bucket.partition("@")[2]

"""Tells a pattern that cannot be right from a gap: one that is mistyped, or that lies inside a Delta table."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from operator import ne
from typing import TYPE_CHECKING

from airflow_business_calendar.clock import DAY, Window
from airflow_business_calendar.feeds.partition import Partition
from airflow_business_calendar.feeds.pattern import KeyPattern
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, periods_overlapping
from airflow_business_calendar.feeds.side_files import is_bookkeeping, is_sidecar
from airflow_business_calendar.feeds.spec import Hints
from airflow_business_calendar.feeds.stores import File, Store, StoreError
from airflow_business_calendar.feeds.stores.store import shared_start
from airflow_business_calendar.safe_text import safe_text

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.files import Files

_PADDED = (("%H",), ("%m", "%d", "%H"), ("%m", "%d"))
_PARTITIONS_TO_TRY = 24
_MOST_NAMES = 5000  # of a listing, so that no hint reads a crowded folder a second time
_NEARBY_PLACES, _NEARBY_SAMPLE, _NEARBY_KEYS = 8, 25, 5
# A table's folder, and then its first column, as in orders/dt=2026-03-01/. Iceberg keeps its files in data/.
_TABLE = re.compile(r"((?:[^/=]*/)*?)(data/)?[^/=]+=")
_LOGS = {"_delta_log/": "Delta", ".hoodie/": "Hudi"}


def find_hints(store: Store, files: Files, absent: Collection[Partition], found: Collection[Partition]) -> Hints:
    if found or not absent:
        return Hints(advice=_padding_hint(store, files, absent, found))
    pattern = files.pattern
    labels = {files.label(pattern, partition) for partition in absent}
    prefixes = pattern.prefixes(labels)
    near = _keys_near(store, pattern, prefixes)
    for key in () if files.marker or files.is_dated_by_time else near:
        if pattern.label_of(key) in labels and is_sidecar(key) and not is_bookkeeping(key):
            return Hints((), f"{files.path(key)} is taken for a side file. If it is data, give the pattern its ending.")
    unmatched = [key for key in near if not _belongs_to(files, key)]
    if not unmatched:
        return Hints()
    # Keys outside the pattern's own folder may be another tenant's, so no report or alert names them.
    if not (unmatched := [key for key in unmatched if key.lower().startswith(pattern.root.path.lower())]):
        return Hints((), f"When the gap was found, {safe_text(str(pattern.root))} was empty. Check that folder's name.")
    padding = _padding_hint(store, files, absent, found)
    is_matched = any(pattern.label_of(key) is not None for key in near)
    if is_matched or _has_delivered_before(store, files, next(iter(absent))):
        # The pattern is right, so show only keys that differ from it in their ending or letter case.
        starts = tuple(map(str.lower, prefixes))
        unmatched = [key for key in unmatched if key.lower().startswith(starts) and not pattern.matches_several]
    return Hints(tuple(map(files.path, unmatched)), padding)


def refuse_table_format(store: Store, pattern: KeyPattern, data_files: Iterable[str]) -> None:
    """Raise ``StoreError`` inside a table whose log says which files count. Only Parquet files can be in one."""
    table = _TABLE.match(pattern.fixed_start)
    if not table or not any(name.endswith(".parquet") for name in data_files):
        return
    logs = {table[1] + (table[2] or "") + folder: kind for folder, kind in _LOGS.items()}
    if table[2]:
        logs[f"{table[1]}metadata/snap-"] = "Iceberg"
    keys = (file.key for file in files_beside_data(store, pattern, logs))
    if log := next((prefix for key in keys for prefix in logs if key.startswith(prefix)), None):
        raise StoreError(
            f"the pattern is inside a table in the {logs[log]} format, as {log} shows. A listing also shows files that "
            "were deleted or never committed. Have the job write a marker after its commit, and give marker_pattern=."
        )


def files_beside_data(store: Store, pattern: KeyPattern, prefixes: Collection[str]) -> Iterator[File]:
    """As ``store.files``, but a refusal ends it: credentials that are limited to the data may not list the rest."""
    try:
        yield from store.files(pattern.root, prefixes)
    except StoreError as error:
        if error.transient:
            raise


def _keys_near(store: Store, pattern: KeyPattern, prefixes: Collection[str]) -> list[str]:
    """A few keys from the closest place that has any: what the prefixes share, and then each folder above it."""
    shared = shared_start(prefixes)
    folders = [shared[: index + 1] for index in reversed(range(len(shared))) if shared[index] == "/"]
    # Above its root, a disk holds files that have nothing to do with the feed.
    top = pattern.root.path if pattern.has_folders else ""
    places = [place for place in dict.fromkeys([shared, *folders, ""]) if place.startswith(top)]
    with suppress(StoreError):  # Credentials that are limited to one prefix may not list its parents.
        for place in places[:_NEARBY_PLACES]:
            listed = (file.key for file in store.files(pattern.root, [place], _MOST_NAMES))
            if keys := list(islice((key for key in listed if key.startswith(place)), _NEARBY_SAMPLE)):
                return sorted(keys, key=lambda key: key.endswith("/"))[:_NEARBY_KEYS]
    return []


def _belongs_to(files: Files, key: str) -> bool:
    patterns = filter(None, (files.pattern, files.marker))
    return is_bookkeeping(key) or any(each.label_of_any(key) is not None for each in patterns)


def _has_delivered_before(store: Store, files: Files, first: Partition) -> bool:
    every = files.feed.every
    before = Window(first.start - (70 if every in WHOLE_DAYS else 8) * DAY, first.start)
    periods = periods_overlapping(before, every, files.spec.key_zone)
    return any(_data_keys(store, files, files.pattern, [Partition(*period, first.values) for period in periods]))


def _padding_hint(
    store: Store, files: Files, absent: Collection[Partition], found: Collection[Partition]
) -> str | None:
    """Advice to write ``%-H`` or the like, if such keys exist and no ``found`` partition has padded ones."""
    for unpadded in dict.fromkeys(map(files.pattern.unpadded, _PADDED)):
        count_respelled = partial(_count_respelled, files, unpadded)
        if unpadded == files.pattern or unpadded.syntax_problem() or any(map(count_respelled, found)):
            continue
        # Hour 15 cannot show whether hours are padded, so only the partitions that differ the most are asked for.
        differences = {partition: count_respelled(partition) for partition in islice(absent, _PARTITIONS_TO_TRY)}
        most = max(differences.values(), default=0)
        suspects = [partition for partition, count in differences.items() if count == most]
        if most and (key := next(_data_keys(store, files, unpadded, suspects), None)):
            return f"The keys are not padded with zeros, as in {safe_text(key)!r}. Write the pattern as {unpadded}."
    return None


def _count_respelled(files: Files, unpadded: KeyPattern, partition: Partition) -> int:
    return sum(map(ne, files.label(files.pattern, partition), files.label(unpadded, partition)))


def _data_keys(store: Store, files: Files, pattern: KeyPattern, partitions: Collection[Partition]) -> Iterator[str]:
    labels = {files.label(pattern, partition) for partition in partitions}
    with suppress(StoreError):
        for file in store.files(pattern.root, pattern.prefixes(labels), _MOST_NAMES):
            if pattern.label_of_data(file.key) in labels:
                yield file.key

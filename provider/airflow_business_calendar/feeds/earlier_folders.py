"""What the dated folders of earlier partitions show to be wrong with one that looks whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import timedelta
from itertools import chain, islice
from posixpath import basename
from typing import TYPE_CHECKING

from airflow_business_calendar.clock import DAY, ZERO, Window
from airflow_business_calendar.feeds.checks import Evidence, Objection, Reason
from airflow_business_calendar.feeds.deliveries import DATE_IN_NAME, MOST_COMPARED, absent_regular
from airflow_business_calendar.feeds.partition import Partition
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, periods_overlapping
from airflow_business_calendar.safe_text import safe_text

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.files import Files
    from airflow_business_calendar.feeds.pattern import Label
    from airflow_business_calendar.feeds.stores import Store

_RESENT_WITHIN = 7 * DAY
_LONGEST_DATE_LAG = 3 * DAY  # A date that moves with the folders may be Friday's in Monday's folder.


def note_resent(files: Files, store: Store, evidence: Mapping[Partition, Evidence]) -> None:
    """Where the names' dates move with the folders, a folder with only an earlier one's names has no new data."""
    pattern, marker = files.pattern, files.marker
    if not (pattern.has_own_folder and files.feed.every in WHOLE_DAYS):
        return

    def is_dated_before(keys: Iterable[str], partition: Partition, by_over: timedelta = ZERO) -> bool:
        dates = ["".join(parts) for key in keys for parts in DATE_IN_NAME.findall(basename(key))]
        return bool(dates) and max(dates) < f"{files.spec.key_time(partition) - by_over:%Y%m%d}"

    before = {}
    for each, found in evidence.items():
        if is_dated_before([found.file or ""], each):
            week = Window(each.start - _RESENT_WITHIN, each.start)
            periods = periods_overlapping(week, files.feed.every, files.spec.key_zone)
            before[each] = [Partition(*period, each.values) for period in periods]
    labels = {each: files.label(pattern, each) for each in chain(before, *before.values())}
    names: dict[Label | None, set[str]] = defaultdict(set)
    for file in store.files(pattern.root, pattern.prefixes(labels.values())) if labels else ():
        if not marker or marker.label_of(file.key) is None:
            names[pattern.label_of_data(file.key)].add(basename(file.key))
    for each, earlier in before.items():
        own = names[labels[each]]
        if (
            any(own <= names[labels[it]] for it in earlier)
            and all(is_dated_before([name], each) for name in own)
            and not any(is_dated_before(names[labels[it]], it, _LONGEST_DATE_LAG) for it in earlier)
        ):
            evidence[each].lacks = Objection(Reason.RESENT, evidence[each].file)


def note_absent_folders(files: Files, store: Store, evidence: Mapping[Partition, Evidence]) -> None:
    """Under ``region=*``, each folder's marker speaks only for that folder. So those that come regularly are needed."""
    marker = files.marker
    assert marker is not None
    depths = [depth for depth, part in enumerate(marker.path.split("/")[:-1]) if "*" in part and "%" not in part]
    if not (depths and evidence):
        return

    def folder_name(key: str) -> str:
        return "/".join(key.split("/")[depth] for depth in depths)

    def labels_before(partition: Partition) -> list[Label]:
        periods = islice(files.spec.neighbours((partition.start, partition.end), later=False), MOST_COMPARED)
        return list(dict.fromkeys(files.label(marker, Partition(*period, partition.values)) for period in periods))

    before = {each: labels_before(each) for each in evidence}
    folders: dict[Label | None, set[str]] = defaultdict(set)
    for file in store.files(marker.root, marker.prefixes(set(chain(*before.values())))):
        if (label := marker.label_of(file.key)) is not None:
            folders[label].add(folder_name(file.key))
    for each, found in evidence.items():
        own = {folder_name(file.key) for file in found.markers}
        if not found.lacks and (name := absent_regular(own, [folders[label] for label in before[each]])):
            found.lacks = Objection(Reason.FOLDER_ABSENT, safe_text(f"{name}/"))

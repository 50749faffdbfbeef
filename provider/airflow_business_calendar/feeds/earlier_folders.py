"""What the dated folders of earlier partitions show to be wrong with one that looks whole."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, timedelta
from functools import partial
from itertools import chain, count, islice
from posixpath import basename
from typing import TYPE_CHECKING

from airflow_business_calendar.clock import DAY, ZERO, Window
from airflow_business_calendar.feeds.checks import Evidence, Objection, Reason
from airflow_business_calendar.feeds.deliveries import (
    DATE_IN_NAME,
    MOST_COMPARED,
    REGULAR_RUN,
    Delivery,
    NamesOf,
    absent_regulars,
    is_renamed,
    kinds_with_data,
    short_of_shards,
)
from airflow_business_calendar.feeds.partition import Partition
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, Span, period_at, periods_overlapping
from airflow_business_calendar.feeds.stores.store import folder_of
from airflow_business_calendar.safe_text import safe_text

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.files import Files
    from airflow_business_calendar.feeds.pattern import KeyPattern
    from airflow_business_calendar.feeds.stores import File, Store

_RESENT_WITHIN = 7 * DAY
_LONGEST_DATE_LAG = 3 * DAY  # A date that moves with the folders may be Friday's in Monday's folder.


def note_resent(files: Files, store: Store, evidence: Mapping[Partition, Evidence]) -> None:
    """Where the names' dates move with the folders, a folder with only an earlier one's names has no new data."""
    pattern = files.pattern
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
    listed = files.matching(store, pattern, set(labels.values())) if labels else {}
    names = {label: {basename(file.key) for file in found} for label, found in listed.items()}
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
    if not depths:
        return

    def folders(delivery: Delivery) -> set[str]:
        return {"/".join(key.split("/")[depth] for depth in depths) for key in delivery.keys}

    own = {each: files.delivery(marker, found.markers, each.start) for each, found in evidence.items()}
    for each, earlier in _histories(files, own, partial(_deliveries, files, store, marker), folders).items():
        if name := next(absent_regulars(own[each], earlier, folders), None):
            evidence[each].lacks = evidence[each].lacks or Objection(Reason.PART_ABSENT, safe_text(f"{name}/"))


def note_absent_files(files: Files, store: Store, evidence: Mapping[Partition, Evidence]) -> None:
    """A day needs each of its numbered shards, and data under each name that has come regularly."""
    if not (files.pattern.matches_several and files.feed.every in WHOLE_DAYS) or files.feed.require:
        return

    def folder(partition: Partition) -> str:
        return folder_of(files.pattern.before_wildcard(files.label(files.pattern, partition)))

    def within_folder(partition: Partition, found: Iterable[File]) -> Delivery:
        start = folder(partition)
        inside = [file._replace(key=file.key.removeprefix(start)) for file in found]
        return files.delivery(files.pattern, inside, partition.start)

    def read(partitions: Collection[Partition]) -> dict[Partition, Delivery]:
        listed = _deliveries(files, store, files.pattern, partitions)
        return {each: within_folder(each, delivery.files) for each, delivery in listed.items()}

    own = {each: within_folder(each, found.files) for each, found in evidence.items() if not found.lacks}
    histories = _histories(files, own, read, kinds_with_data)
    for each, its in own.items():
        earlier = list(filter(None, histories.get(each, ())))
        absent = absent_regulars(its, earlier) if len(earlier) >= REGULAR_RUN else ()
        kind = next((kind for kind in absent if not is_renamed(kind, its, earlier)), None)
        if kind in its.kinds:
            evidence[each].lacks = Objection(Reason.PART_EMPTY, files.path(folder(each) + its.kinds[kind][0]))
        elif kind:
            evidence[each].lacks = Objection(Reason.PART_ABSENT, files.path(folder(each) + kind.replace("#", "*")))
        elif shards := short_of_shards(its):
            evidence[each].lacks = Objection(Reason.PART_ABSENT, f"one of {files.path(folder(each) + shards)}")


def _histories(
    files: Files,
    own: Mapping[Partition, Delivery],
    read: Callable[[Collection[Partition]], Mapping[Partition, Delivery]],
    names_of: NamesOf,
) -> dict[Partition, list[Delivery]]:
    """The deliveries before each one that may lack a regular name, the latest first."""
    before = {each: _comparable(files, each) for each in own}
    # A regular name is in one of these few, so a healthy feed's whole history is not listed.
    samples = {each: earlier[:2] + earlier[REGULAR_RUN::REGULAR_RUN] for each, earlier in before.items()}
    found = read(set(chain(*samples.values())))
    doubtful = [each for each in own if any(names_of(found[it]) - names_of(own[each]) for it in samples[each])]
    found = read({it for each in doubtful for it in before[each]})
    return {each: [found[it] for it in before[each]] for each in doubtful}


def _deliveries(
    files: Files, store: Store, pattern: KeyPattern, partitions: Collection[Partition]
) -> dict[Partition, Delivery]:
    labels = {each: files.label(pattern, each) for each in partitions}
    is_data = pattern is files.pattern
    listed = files.matching(store, pattern, set(labels.values()), only_if_few=is_data) if labels else {}
    return {each: files.delivery(pattern, listed[label], each.start) for each, label in labels.items()}


def _comparable(files: Files, partition: Partition) -> list[Partition]:
    """The deliveries before it, the latest first. For a period under a day, those at its time of day."""
    every, spec = files.feed.every, files.spec
    periods: Iterable[Span] = spec.neighbours((partition.start, partition.end), later=False)
    if every not in WHOLE_DAYS:
        times = (partition.start.astimezone(spec.key_zone) - days * DAY for days in count(1))
        periods = (period_at(time.astimezone(UTC), every, spec.key_zone) for time in times)
    return [Partition(*period, partition.values) for period in islice(periods, MOST_COMPARED)]

"""What the dated folders of earlier partitions show to be wrong with one that looks whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, timedelta
from itertools import chain, count, islice
from posixpath import basename
from typing import TYPE_CHECKING

from airflow_business_calendar.clock import DAY, ZERO, Window
from airflow_business_calendar.feeds.checks import Evidence, Objection, Reason
from airflow_business_calendar.feeds.deliveries import DATE_IN_NAME, MOST_COMPARED, REGULAR_RUN, absent_regular
from airflow_business_calendar.feeds.partition import Partition
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, Span, period_at, periods_overlapping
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

    def folders(keys: Iterable[str]) -> set[str]:
        return {"/".join(key.split("/")[depth] for depth in depths) for key in keys}

    before = {each: [files.label(marker, it) for it in _comparable(files, each)] for each in evidence}
    own = {each: folders(file.key for file in found.markers) for each, found in evidence.items()}
    # A regular folder is in one of these few, so a healthy feed's whole history is not listed.
    samples = {each: labels[:2] + labels[REGULAR_RUN::REGULAR_RUN] for each, labels in before.items()}
    keys = files.keys(store, set(chain(*samples.values())))
    doubtful = [each for each in evidence if any(folders(keys[label]) - own[each] for label in samples[each])]
    keys = files.keys(store, {label for each in doubtful for label in before[each]}) if doubtful else {}
    for each in doubtful:
        if name := absent_regular(own[each], [folders(keys[label]) for label in before[each]]):
            evidence[each].lacks = evidence[each].lacks or Objection(Reason.FOLDER_ABSENT, safe_text(f"{name}/"))


def _comparable(files: Files, partition: Partition) -> list[Partition]:
    """The deliveries before it, the latest first. For a period under a day, those at its time of day."""
    every, spec = files.feed.every, files.spec
    periods: Iterable[Span] = spec.neighbours((partition.start, partition.end), later=False)
    if every not in WHOLE_DAYS:
        times = (partition.start.astimezone(spec.key_zone) - days * DAY for days in count(1))
        periods = (period_at(time.astimezone(UTC), every, spec.key_zone) for time in times)
    return [Partition(*period, partition.values) for period in islice(periods, MOST_COMPARED)]

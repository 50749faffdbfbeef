"""``dated_by="modified"``: a file belongs to a period by when it was written, and not by its name."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import HOUR
from airflow_business_calendar.feeds.checks import CannotCheck, Evidence, Objection, Reason
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, Every, Span

if TYPE_CHECKING:
    from airflow_business_calendar.due import Due
    from airflow_business_calendar.feeds.files import Files
    from airflow_business_calendar.feeds.partition import Partition
    from airflow_business_calendar.feeds.spec import FeedSpec
    from airflow_business_calendar.feeds.stores import File, Location, Store

DATE_IN_NAME = re.compile(r"(?<!\d)(20\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-3]\d)")
_EARLY_ON_A_CLOSED_DAY = 3 * HOUR  # a file that is due on Monday at 00:30 may come late on Sunday
_RECENT = 3  # A file that so many deliveries have left alone is taken for one that seldom changes.
_FURTHEST, _MOST_COMPARED = 30, 5  # how many earlier deliveries are searched for files, and how many are compared
# What changes in a name from one delivery to the next.
_NUMBER_OR_ID = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a UUID
    r"|(?<![a-z0-9])(?:[0-9a-f]{8,}|(?=[a-z0-9]*\d[a-z])[a-z0-9]{16,})(?![a-z0-9])"  # a hash, or a long random word
    r"|(?<!\d[-_.])\d\d(?:[-_.]\d\d[-_.]|[-_.]?[a-z]{3}[-_.]?)20\d\d(?!\d)"  # a date that ends with its year
    r"|\d+",
    re.ASCII | re.IGNORECASE,
)
_COUNTER = re.compile(r"0*\d{1,4}")  # A longer number, such as a time of day, has no order.
_modified = attrgetter("modified")


def read_by_time(files: Files, store: Store, partitions: Collection[Partition]) -> dict[Partition, Evidence]:
    """Each period's evidence, from a view of the store that has only the files that were written for it."""
    of_period: dict[Span, list[Partition]] = defaultdict(list)
    for partition in partitions:
        of_period[partition.start, partition.end].append(partition)
    if not of_period:
        return {}
    span_of = cache(partial(_times_of_writing, files.spec))
    before = partial(files.spec.neighbours, later=False)
    kept = (span_of(min([*of_period, *islice(before(min(of_period)), _FURTHEST)]))[0], span_of(max(of_period))[1])
    view = WrittenIn(store, kept, kept, recent_from=kept[0])
    may_be_partial = files.pattern.matches_several and not (files.marker or files.feed.min_files)

    @cache
    def keys_of(period: Span, written_for: Span) -> dict[Partition, list[str]]:
        return files.data_keys(replace(view, span=span_of(written_for)), of_period[period])

    evidence: dict[Partition, Evidence] = {}
    for period, its_partitions in of_period.items():
        recent_from = span_of(min([period, *islice(before(period), _RECENT)]))[0]
        evidence |= files.read_by_name(replace(view, span=span_of(period), recent_from=recent_from), its_partitions)
        for each in (each for each in its_partitions if may_be_partial and evidence[each].stats.count):
            earlier = (keys_of(period, other)[each] for other in islice(before(period), _FURTHEST))
            if stale := _without_successor(earlier, keys_of(period, period)[each]):
                evidence[each].lacks = Objection(Reason.STALE, files.path(stale))

    present = {each for each, found in evidence.items() if found.stats.count and (found.markers or not files.marker)}
    doubtful = evidence.keys() - present if files.is_overwritten else set()
    doubtful |= present if files.reuses_name(files.marker) else set()
    for partition, ever in files.read_by_name(store, doubtful).items() if doubtful else ():
        start, end = span_of((partition.start, partition.end))
        # A newer file may have replaced one of this period's, unless an older one shows that the folder keeps them.
        if partition in present and ever.stats.first and ever.stats.first < start:
            continue
        written = ((ever.marker, ever.marked_at), (ever.file, ever.stats.newest))
        if newer := [name or ever.file for name, at in written if at and at >= end]:
            evidence[partition].cannot_check = CannotCheck(
                f"{newer[0]} has been overwritten for a later period, so an earlier one cannot be checked. "
                "Run the DAG before the next delivery, and check that due or arrival_delay fits it."
            )
    return evidence


def check_time_of_writing(every: Every, due: Due | None, arrival_delay: timedelta | None) -> None:
    """Refuse a feed that leaves open whether a file holds the period in which it is written, or the one before."""
    if due and every not in WHOLE_DAYS:
        raise ValueError(
            f"with every={every!r}, a day's periods share one due time, so it cannot date their files. "
            "Give arrival_delay and buffer in place of due, or every='day'."
        )
    if due or (arrival_delay is not None and not (arrival_delay and every in WHOLE_DAYS)):
        return
    choices = (
        "due=Due('18:30') if it comes by then on its own day, due=Due('03:00', calendar_days=1) if in the night after"
        if every in WHOLE_DAYS
        else "arrival_delay='30m' if it is written at most so long after its period"
    )
    raise ValueError(
        "with dated_by='modified', a file may hold the period in which it is written, or the one before. "
        f"Say when it comes: {choices}, or arrival_delay='0s' if files come all through their own period."
    )


def _without_successor(earlier: Iterator[list[str]], keys: list[str]) -> str | None:
    """A key of the ``earlier`` deliveries, latest first, that shows a file to be missing from ``keys``."""
    left = dict(islice(((age, each) for age, each in enumerate(earlier) if each), _MOST_COMPARED))
    if not left or min(left) >= _RECENT:
        return None
    gathers_files = any(age + 1 in left for age in left)
    last_of_kind = {_kind(key): key for key in sorted(keys, key=_natural_order)}
    kinds, *older_kinds = (set(map(_kind, each)) for each in left.values())
    # Random names never recur, and neither does a number of files that varies.
    kinds_recur = not kinds.isdisjoint(last_of_kind) and all(each == kinds for each in older_kinds)

    def is_stale(key: str) -> bool:
        if gathers_files or DATE_IN_NAME.search(key):  # Such a name is never overwritten.
            return kinds_recur and _kind(key) not in last_of_kind
        return _kind(key) not in last_of_kind or not _follows(last_of_kind[_kind(key)], key)

    return min(filter(is_stale, left[min(left)]), default=None)


def _kind(key: str) -> str:
    """A key without its numbers and ids. Those before a date stay, as in ``store1_20260309.csv``."""
    start = date.start() if (date := DATE_IN_NAME.search(key)) else 0
    return key[:start] + _NUMBER_OR_ID.sub("#", key[start:])


def _natural_order(key: str) -> list[int]:
    return [int(part) if part.isdigit() else 0 for part in _NUMBER_OR_ID.findall(key)]


def _follows(key: str, earlier: str) -> bool:
    """Of two names that differ only in their numbers and ids, the first difference decides."""
    pairs = zip(_NUMBER_OR_ID.findall(key), _NUMBER_OR_ID.findall(earlier), strict=False)
    new, old = next(((new, old) for new, old in pairs if new != old), ("", ""))
    if not (_COUNTER.fullmatch(new) and _COUNTER.fullmatch(old)):
        return True
    has_wrapped = old.startswith("9") and 10 * (int(new) + 1) < int(old)  # as from 9999 to 0001
    return int(new) >= int(old) or has_wrapped


def _times_of_writing(spec: FeedSpec, period: Span) -> Span:
    """When a period's files are written: ``arrival_delay`` after their data or, with ``due``, around its due time."""
    if spec.feed.due is None:
        return period[0] + spec.feed.arrival_delay, period[1] + spec.feed.arrival_delay
    due = spec.due_after(period[1])

    def border(*, later: bool) -> datetime:
        with suppress(CalendarRangeError):
            for other in spec.neighbours(period, later=later):
                if spec.due_after(other[1]) != due:
                    return _border_between(spec, *sorted([period, other]))
        return due + (period[1] - period[0]) / (2 if later else -2)

    # What is due on a later day holds its whole period, so it cannot be written before that ends.
    start, is_due_later = border(later=False), spec.feed.due.calendar_days or spec.feed.due.business_days
    return max(start, period[1]) if is_due_later else start, border(later=True)


def _border_between(spec: FeedSpec, earlier: Span, later: Span) -> datetime:
    """From when a file is the later delivery's: halfway between the due times, but not on the closed days between."""
    first_due, next_due = spec.due_after(earlier[1]), spec.due_after(later[1])
    halfway = first_due + (next_due - first_due) / 2
    return halfway if earlier[1] == later[0] else max(halfway, min(later[0], next_due - _EARLY_ON_A_CLOSED_DAY))


@dataclass(frozen=True)
class WrittenIn:
    """A store with only the files that were written in ``span``. Its copies share listings, which cover ``kept``."""

    store: Store
    span: Span
    kept: Span
    recent_from: datetime
    """A file from before this is one that seldom changes, and not one that a delivery has failed to replace."""
    listings: dict[object, list[File]] = field(default_factory=dict)

    def files(self, root: Location, prefixes: Collection[str], limit: int | None = None) -> Iterator[File]:
        question = (root, frozenset(prefixes), limit)
        if question not in self.listings:
            listed = self.store.files(root, prefixes, limit)
            kept = (file for file in listed if self.kept[0] <= file.modified < self.kept[1])
            self.listings[question] = sorted(kept, key=_modified)
        files = self.listings[question]
        first, end = (bisect_left(files, instant, key=_modified) for instant in self.span)
        return iter(files[first:end])

    def read(self, location: Location) -> bytes | None:
        return self.store.read(location)

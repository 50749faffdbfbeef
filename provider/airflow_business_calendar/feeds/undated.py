"""``dated_by="modified"``: a file belongs to a period by when it was written, and not by its name."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import HOUR
from airflow_business_calendar.feeds.checks import CannotCheck, Evidence, Objection, Reason
from airflow_business_calendar.feeds.deliveries import (
    DELIVERIES_THAT_GATHER,
    MOST_COMPARED,
    MOST_COMPARED_OF_SHORT_PERIODS,
    Delivery,
    absent_regulars,
    after_skipped_number,
    empty_among_data,
    gathers_files,
    left_behind,
    number_without_successor,
    short_of_shards,
)
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, Every, Span

if TYPE_CHECKING:
    from airflow_business_calendar.due import Due
    from airflow_business_calendar.feeds.files import Files
    from airflow_business_calendar.feeds.partition import Partition
    from airflow_business_calendar.feeds.pattern import KeyPattern, Label
    from airflow_business_calendar.feeds.spec import FeedSpec
    from airflow_business_calendar.feeds.stores import File, Location, Store

_EARLY_ON_A_CLOSED_DAY = 3 * HOUR  # a file that is due on Monday at 00:30 may come late on Sunday
_RECENT = 3  # A file that so many deliveries have left alone is taken for one that seldom changes.
_MOST_KEPT_OUTSIDE = 100  # files on either side of the deliveries that are compared
_EVER = (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))
_modified = attrgetter("modified")


def read_by_time(files: Files, store: Store, partitions: Collection[Partition]) -> dict[Partition, Evidence]:
    """Each period's evidence, from a view of the store that has only the files that were written for it."""
    of_period: dict[Span, list[Partition]] = defaultdict(list)
    for partition in partitions:
        of_period[partition.start, partition.end].append(partition)
    if not of_period:
        return {}
    span_of = cache(partial(_times_of_writing, files.spec))
    most_before = MOST_COMPARED if files.feed.every in WHOLE_DAYS else MOST_COMPARED_OF_SHORT_PERIODS

    @cache
    def beside(period: Span, *, later: bool) -> dict[Span, Span]:
        """The periods that it is compared with, the nearest first, and when the files of each are written."""
        spans: dict[Span, Span] = {}
        with suppress(CalendarRangeError):
            others, most = files.spec.neighbours(period, later=later), DELIVERIES_THAT_GATHER if later else most_before
            spans.update((other, span_of(other)) for other in islice(others, most))
        return spans

    def reach_of(period: Span) -> Span:
        spans = [*beside(period, later=False).values(), span_of(period), *beside(period, later=True).values()]
        return min(spans)[0], max(spans)[1]

    kept = (reach_of(min(of_period))[0], reach_of(max(of_period))[1])
    view = WrittenIn(store, kept, kept, recent_from=kept[0])
    # One of several markers, as under region=*, speaks only for its own files. Then the markers are compared too.
    patterns = (files.marker, files.pattern) if files.compares_names else ()
    compared = [pattern for pattern in patterns if pattern and pattern.matches_several]

    @cache
    def written_in(period: Span, span: Span, pattern: KeyPattern, labels: frozenset[Label]) -> dict[Label, Delivery]:
        listed = files.matching(replace(view, span=span), pattern, labels)
        return {label: files.delivery(pattern, listed[label], period[0]) for label in labels}

    evidence: dict[Partition, Evidence] = {}
    for period, its_partitions in of_period.items():
        earlier, own, later = beside(period, later=False), span_of(period), beside(period, later=True)
        recent_from = min([own, *islice(earlier.values(), _RECENT)])[0]
        evidence |= files.read_by_name(replace(view, span=own, recent_from=recent_from), its_partitions)
        first, end = reach_of(period)
        long_before, long_after = (period, (_EVER[0], first)), (period, (end, _EVER[1]))
        spans = [(period, own), *earlier.items(), long_before, *later.items(), long_after]
        for pattern in compared:
            labels = {each: files.label(pattern, each) for each in its_partitions}
            for each in (each for each in its_partitions if evidence[each].stats.count and not evidence[each].lacks):
                its, *others = (written_in(*span, pattern, frozenset(labels.values()))[labels[each]] for span in spans)
                before, after = others[: len(earlier) + 1], others[len(earlier) + 1 :]
                _compare(files, pattern, labels[each], evidence[each], its, before, after)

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
            evidence[partition].cannot_check = _overwritten(newer[0])
    return evidence


def _compare(
    files: Files,
    pattern: KeyPattern,
    label: Label,
    found: Evidence,
    own: Delivery,
    earlier: list[Delivery],
    later: list[Delivery],
) -> None:
    """Note what the other deliveries show. Each list has the nearest first, and ends with all that are further off."""
    fixed_start = pattern.before_wildcard(label)

    def objections() -> Iterator[tuple[Reason, str | None]]:
        if not gathers_files([*reversed(earlier), *later]):
            previous, following = (next(filter(None, side), None) for side in (earlier, later))
            yield Reason.STALE, left_behind(previous, own, fixed_start) if previous else None
            if following and left_behind(own, following, fixed_start):
                found.cannot_check = _overwritten(files.path(following.keys[0]), "may have")
            yield Reason.PART_EMPTY, empty_among_data(own)
        for kind in absent_regulars(own, earlier[:-1]):
            reason, has_it = (Reason.PART_EMPTY, [own]) if kind in own.kinds else (Reason.STALE, earlier)
            yield reason, next(each.kinds[kind][-1] for each in has_it if kind in each.kinds)
        if files.marker in (None, pattern):  # A job that writes a marker may number its files as it likes.
            yield Reason.STALE, number_without_successor(own, earlier[:-1])
            yield Reason.SKIPPED_NUMBER, after_skipped_number(own, earlier[:-1], later)
        if files.feed.every in WHOLE_DAYS:  # A stream leaves out its empty shards.
            yield Reason.PART_ABSENT, short_of_shards(own)

    found.lacks = next((Objection(reason, files.path(key)) for reason, key in objections() if key), None)


def _overwritten(name: str | None, has: str = "has") -> CannotCheck:
    return CannotCheck(
        f"{name} {has} been overwritten for a later period, so an earlier one cannot be checked. "
        "Run the DAG before the next delivery, and check that due or arrival_delay fits it."
    )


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
    """A store with only the files that were written in ``span``.

    Its copies share listings. Those have all of ``kept``, and only the nearest files outside it, so memory stays flat.
    """

    store: Store
    span: Span
    kept: Span
    recent_from: datetime
    """A file from before this is one that seldom changes, and not one that a delivery has failed to replace."""
    listings: dict[object, list[File]] = field(default_factory=dict)

    def files(self, root: Location, prefixes: Collection[str], limit: int | None = None) -> Iterator[File]:
        question = (root, frozenset(prefixes), limit)
        if question not in self.listings:
            self.listings[question] = self._nearest(self.store.files(root, prefixes, limit))
        files = self.listings[question]
        first, end = (bisect_left(files, instant, key=_modified) for instant in self.span)
        if self.span[0] == _EVER[0]:
            first = max(first, end - _MOST_KEPT_OUTSIDE)
        return iter(files[first : first + _MOST_KEPT_OUTSIDE if self.span[1] == _EVER[1] else end])

    def _nearest(self, listed: Iterable[File]) -> list[File]:
        older: list[File] = []
        inside: list[File] = []
        newer: list[File] = []
        for file in listed:
            if self.kept[0] <= file.modified < self.kept[1]:
                inside.append(file)
            else:
                insort(older if file.modified < self.kept[0] else newer, file, key=_modified)
                del older[:-_MOST_KEPT_OUTSIDE], newer[_MOST_KEPT_OUTSIDE:]
        return [*older, *sorted(inside, key=_modified), *newer]

    def read(self, location: Location) -> bytes | None:
        return self.store.read(location)

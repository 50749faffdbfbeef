"""``dated_by="modified"``: a file belongs to a period by when it was written, and not by its name."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import attrgetter
from typing import TYPE_CHECKING

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import TICK
from airflow_business_calendar.feeds.checks import CannotCheck, Evidence
from airflow_business_calendar.feeds.periods import Span, period_at

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.files import Files
    from airflow_business_calendar.feeds.partition import Partition
    from airflow_business_calendar.feeds.spec import Expectation
    from airflow_business_calendar.feeds.stores import File, Location, Store

_FURTHEST_NEIGHBOUR = 400  # periods; a yearly file has its next one within so many days
_modified = attrgetter("modified")


def read_by_time(files: Files, store: Store, partitions: Collection[Partition]) -> dict[Partition, Evidence]:
    """Each period's evidence, from a view of the store that has only the files that were written for it."""
    of_period: dict[Span, list[Partition]] = defaultdict(list)
    for partition in partitions:
        of_period[partition.start, partition.end].append(partition)
    if not of_period:
        return {}
    spans = {period: _times_of_writing(files.expected, period) for period in of_period}
    everything = (min(start for start, _ in spans.values()), max(end for _, end in spans.values()))
    view = _WrittenIn(store, everything, everything)
    evidence: dict[Partition, Evidence] = {}
    for period, span in spans.items():
        evidence |= files.read_by_name(replace(view, span=span), of_period[period])

    absent = [each for each, found in evidence.items() if not found.stats.count or (files.marker and not found.markers)]
    if absent and files.is_overwritten:
        for partition, found in files.read_by_name(store, absent).items():
            written_at = max(filter(None, (found.marked_at, found.stats.newest)), default=None)
            if written_at and written_at >= spans[partition.start, partition.end][1]:
                evidence[partition].cannot_check = CannotCheck(
                    f"{found.marker or found.file} has been overwritten for a later period, so an earlier one cannot "
                    "be checked. Run the DAG before the next delivery. "
                    "For a daily, weekly or monthly file, say with due= when it comes."
                )
    return evidence


def neighbours(expected: Expectation, period: Span, *, later: bool) -> Iterator[Span]:
    """The periods with a delivery before or after this one, the nearest first, whatever ``starts`` and ``ends`` say."""
    always = replace(expected, starts=None, ends=None)
    with suppress(CalendarRangeError):
        for _ in range(_FURTHEST_NEIGHBOUR):
            period = period_at(period[1] if later else period[0] - TICK, expected.every, expected.key_zone)
            if always.has_period(*period):
                yield period


def _times_of_writing(expected: Expectation, period: Span) -> Span:
    """When a period's files are written: within it or, with ``due``, nearer to its due time than to any other."""
    if expected.due is None:
        return period
    due = expected.due_after(period[1])

    def halfway(*, later: bool) -> datetime:
        with suppress(CalendarRangeError):
            for _, end in neighbours(expected, period, later=later):
                if (other := expected.due_after(end)) != due:
                    return due + (other - due) / 2
        return due + (period[1] - period[0]) / (2 if later else -2)

    return halfway(later=False), halfway(later=True)


@dataclass(frozen=True)
class _WrittenIn:
    """A store with only the files that were written in ``span``. Its copies share listings, which cover ``kept``."""

    store: Store
    span: Span
    kept: Span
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

    def read(self, location: Location, limit: int) -> bytes | None:
        return self.store.read(location, limit)

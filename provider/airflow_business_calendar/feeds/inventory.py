"""What a store holds for each partition, as running totals, so that memory does not grow with the files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds.errors import as_check_error
from airflow_business_calendar.feeds.partition import Partition, PartitionStats
from airflow_business_calendar.feeds.pattern import KeyPattern, Label, is_bookkeeping

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.feed import Feed
    from airflow_business_calendar.feeds.stores import File, Store


def is_data(feed: Feed, key: str) -> bool:
    """Whether a key that the feed's pattern matches is data, and not a marker or a hidden file among it."""
    pattern, marker = feed.pattern, feed.marker
    is_marker = marker and marker.bucket == pattern.bucket and marker.label_of(key)
    return not (is_marker or is_bookkeeping(key) or pattern.is_hidden(key))


@dataclass(frozen=True)
class Inventory:
    """Counts a feed's data files and markers by partition."""

    store: Store
    feed: Feed
    one_by_one: bool = False
    """Ask for each partition's own prefix, rather than for what the partitions share."""
    on_file: Callable[[File], None] | None = None

    def data(self, partitions: Collection[Partition], *, enough_bytes: int | None) -> dict[Partition, PartitionStats]:
        """Each partition's data files: all of them, or only until there is one and they add up to ``enough_bytes``."""

        def is_enough(stats: PartitionStats) -> bool:
            return enough_bytes is not None and stats.count > 0 and stats.size >= enough_bytes

        return self._count(self.feed.pattern, partitions, partial(is_data, self.feed), is_enough)

    def markers(self, partitions: Collection[Partition]) -> dict[Partition, PartitionStats]:
        """Each partition's first marker. Empty if the feed has none."""
        if self.feed.marker is None:
            return {}
        return self._count(self.feed.marker, partitions, lambda _key: True, lambda stats: stats.count > 0)

    def first_key(self, pattern: KeyPattern, partitions: Collection[Partition], *, data_only: bool) -> str | None:
        """The first key that ``pattern`` matches for any of the partitions. The listing stops there."""
        labels = {self.feed.label(pattern, partition) for partition in partitions}
        keys = (file.key for file in self._files(pattern, set(map(pattern.prefix, labels)), lambda _prefix: False))
        matching = (key for key in keys if pattern.label_of(key) in labels)
        return next((key for key in matching if not data_only or is_data(self.feed, key)), None)

    def _count(
        self,
        pattern: KeyPattern,
        partitions: Collection[Partition],
        counts: Callable[[str], bool],
        is_enough: Callable[[PartitionStats], bool],
    ) -> dict[Partition, PartitionStats]:
        labels = [self.feed.label(pattern, partition) for partition in partitions]
        totals = {label: PartitionStats() for label in labels}
        labels_under: dict[str, list[Label]] = defaultdict(list)
        for label in totals:
            labels_under[pattern.prefix(label)].append(label)

        def is_answered(prefix: str) -> bool:
            # Totals only grow, so what is answered need not be asked about again.
            unanswered = labels_under[prefix]
            while unanswered and is_enough(totals[unanswered[-1]]):
                unanswered.pop()
            return not unanswered

        for prefixes in [[prefix] for prefix in labels_under] if self.one_by_one else [list(labels_under)]:
            wanted = {label for prefix in prefixes for label in labels_under[prefix]}
            for file in self._files(pattern, prefixes, is_answered):
                if (named := pattern.label_of(file.key)) and named in wanted and counts(file.key):
                    totals[named].add(file.size, file.modified)
        return {partition: totals[label] for partition, label in zip(partitions, labels, strict=True)}

    def _files(
        self, pattern: KeyPattern, prefixes: Collection[str], is_answered: Callable[[str], bool]
    ) -> Iterator[File]:
        for file in self.store.files(pattern.root, prefixes, is_answered):
            if self.on_file:
                self.on_file(file)
            yield file


@dataclass(frozen=True, slots=True)
class PartitionSurvey:
    """All that arrived for a partition, and when its marker was written."""

    partition: Partition
    stats: PartitionStats
    marked_at: datetime | None


def survey(
    store: Store, feed: Feed, window: Window, on_file: Callable[[], None] | None = None
) -> list[PartitionSurvey]:
    """Read every key of each expected partition. ``on_file`` is called for each file that is listed."""
    partitions = feed.partitions(window)
    inventory = Inventory(store, feed, on_file=on_file and (lambda _file: on_file()))
    with as_check_error(feed.source, window):
        markers, data = inventory.markers(partitions), inventory.data(partitions, enough_bytes=None)
    return [PartitionSurvey(each, data[each], markers[each].first if markers else None) for each in partitions]

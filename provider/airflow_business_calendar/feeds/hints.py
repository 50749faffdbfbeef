"""Tells a mistyped pattern from a gap. A hint is only ever a hint: it changes no partition's state."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from operator import ne
from typing import TYPE_CHECKING

from airflow_business_calendar.feeds.inventory import Inventory
from airflow_business_calendar.feeds.pattern import FOLDER_SCHEMES, is_bookkeeping
from airflow_business_calendar.feeds.stores import StoreError
from airflow_business_calendar.safe_text import safe_text

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.feed import Feed
    from airflow_business_calendar.feeds.partition import Partition
    from airflow_business_calendar.feeds.pattern import KeyPattern
    from airflow_business_calendar.feeds.stores import Store

_PADDED = (("%H",), ("%m", "%d", "%H"), ("%m", "%d"))
_PARTITIONS_TO_TRY = 24


def keys_near(store: Store, feed: Feed, partitions: Iterable[Partition]) -> tuple[str, ...]:
    """A few keys that exist close to where these partitions' keys should be."""
    pattern = feed.marker or feed.pattern
    return store.nearby_keys(pattern.root, {pattern.prefix(feed.label(pattern, each)) for each in partitions})


def doubtful_keys(feed: Feed, keys: Sequence[str]) -> tuple[str, ...]:
    """Those of ``keys`` that suggest a mistyped pattern. Other days' files that fit it show only that it is right."""
    if any((feed.marker or feed.pattern).label_of(key) for key in keys):
        keys = [key for key in keys if not _belongs_to(feed, key)]
    top = "/" if feed.pattern.scheme in FOLDER_SCHEMES else ""
    return tuple(safe_text(top + key) for key in keys)


def padding_hint(store: Store, feed: Feed, absent: Collection[Partition], found: Collection[Partition]) -> str | None:
    """A sentence that says to write ``%-H`` or the like, if that would find files of an ``absent`` partition.

    The store is asked only if no partition that was ``found`` shows that its keys are padded.
    """
    pattern = feed.marker or feed.pattern
    for unpadded in dict.fromkeys(map(pattern.unpadded, _PADDED)):
        count_respelled = partial(_count_respelled, feed, pattern, unpadded)
        if unpadded == pattern or unpadded.syntax_problem() or any(map(count_respelled, found)):
            continue
        # Hour 15 cannot show whether hours are padded, so only the partitions that differ the most are asked for.
        differences = {partition: count_respelled(partition) for partition in islice(absent, _PARTITIONS_TO_TRY)}
        most = max(differences.values(), default=0)
        suspects = [partition for partition, count in differences.items() if count == most]
        with suppress(StoreError):
            if most and (key := Inventory(store, feed).first_key(unpadded, suspects, data_only=feed.marker is None)):
                return f"The keys are not padded with zeros, as in {safe_text(key)!r}. Write the pattern as {unpadded}."
    return None


def _count_respelled(feed: Feed, pattern: KeyPattern, unpadded: KeyPattern, partition: Partition) -> int:
    return sum(map(ne, feed.label(pattern, partition), feed.label(unpadded, partition)))


def _belongs_to(feed: Feed, key: str) -> bool:
    is_marker = is_bookkeeping(key) or (feed.marker is not None and feed.marker.label_of(key) is not None)
    return is_marker or key.endswith("/") or feed.pattern.label_of(key) is not None

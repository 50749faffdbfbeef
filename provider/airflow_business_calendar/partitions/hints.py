"""Tells a mistyped pattern from a gap. A hint is only ever a hint: it changes no partition's state."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from airflow_business_calendar.partitions.inventory import Inventory
from airflow_business_calendar.stores import StoreError

if TYPE_CHECKING:
    from airflow_business_calendar.partitions.feed import Feed
    from airflow_business_calendar.partitions.partition import Partition
    from airflow_business_calendar.partitions.pattern import KeyPattern
    from airflow_business_calendar.stores import Store

_PADDED = (("%H",), ("%m", "%d"), ("%m", "%d", "%H"))
_PARTITIONS_TO_TRY = 24


def keys_near(store: Store, feed: Feed, partitions: Iterable[Partition]) -> tuple[str, ...]:
    """A few keys that exist close to where these partitions' keys should be."""
    pattern = feed.marker or feed.pattern
    return store.nearby_keys(pattern.root, {pattern.prefix(feed.label(pattern, each)) for each in partitions})


def padding_hint(store: Store, feed: Feed, absent: Collection[Partition], found: Collection[Partition]) -> str | None:
    """A sentence that says to write ``%-H`` or the like, if that would find files of an ``absent`` partition.

    The store is asked only if no partition that was ``found`` shows that its keys are padded.
    """
    pattern = feed.marker or feed.pattern
    unpadded_patterns = dict.fromkeys(map(pattern.unpadded, _PADDED))
    for unpadded in unpadded_patterns:
        if unpadded == pattern or unpadded.syntax_problem() or any(_respelled(feed, pattern, unpadded, found)):
            continue
        suspects = list(islice(_respelled(feed, pattern, unpadded, absent), _PARTITIONS_TO_TRY))
        with suppress(StoreError):
            if key := Inventory(store, feed).first_key(unpadded, suspects, data_only=feed.marker is None):
                return f"The keys are not padded with zeros, as in {key!r}. Write the pattern as {unpadded}."
    return None


def _respelled(
    feed: Feed, pattern: KeyPattern, unpadded: KeyPattern, partitions: Iterable[Partition]
) -> Iterable[Partition]:
    return (each for each in partitions if feed.label(pattern, each) != feed.label(unpadded, each))

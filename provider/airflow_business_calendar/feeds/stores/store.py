"""What every store can do, and the arithmetic of key prefixes that they share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime
from os.path import commonprefix
from typing import NamedTuple, Protocol

from airflow_business_calendar.feeds.stores.location import Location


class File(NamedTuple):
    key: str
    """The path within the bucket or host, with no leading slash."""
    size: int
    modified: datetime
    """When its content was written, in UTC."""
    is_archived: bool = False
    """Whether it has to be restored before it can be read."""


class Store(Protocol):
    """Somewhere that holds files. ``root`` is the fixed folder that a feed's keys lie in."""

    def files(self, root: Location, prefixes: Collection[str], limit: int | None = None) -> Iterator[File]:
        """Each file under ``prefixes`` once, in any order and perhaps among others, as the store holds them now.

        Raises ``StoreError`` if it cannot tell. With a ``limit``, which is for hints, the store reads no more than so
        many names of a listing, and so may leave files out.
        """

    def read(self, location: Location, limit: int) -> bytes | None:
        """A whole file, or None if it is not there. One of more than ``limit`` bytes raises ``StoreError``."""


def folder_of(key: str) -> str:
    return key[: key.rfind("/") + 1]


def shared_start(prefixes: Iterable[str]) -> str:
    return commonprefix(list(prefixes))  # noqa: RUF071  # prefixes are plain text, not paths


def group_by_listing(prefixes: Iterable[str], widen: Callable[[str], str] = str) -> dict[str, list[str]]:
    """What to list, in key order, with the prefixes that each listing covers. No two listings overlap.

    ``widen`` gives the start of a prefix that is to be listed in its place.
    """
    groups: dict[str, list[str]] = {}
    listed = None
    for widened, prefix in sorted((widen(prefix), prefix) for prefix in prefixes):
        # With "_%-H*", the keys of hours 10 to 19 lie inside hour 1's prefix.
        if listed is None or not widened.startswith(listed):
            listed = widened
        groups.setdefault(listed, []).append(prefix)
    return groups

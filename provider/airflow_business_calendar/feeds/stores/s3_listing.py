"""Reads the keys under many prefixes of an S3 bucket in few requests. No page is kept, so memory stays flat."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple, Protocol

from airflow_business_calendar.feeds.stores.errors import StoreError
from airflow_business_calendar.feeds.stores.store import File, folder_of, group_by_listing, shared_start

FULL_PAGE = 1000
SMALL_PAGE = 25

_PROOF_OF_ORDER = 10  # so many keys come sorted by chance once in 3.6 million times


class Page(NamedTuple):
    files: list[File]
    token: str | None
    """What continues the listing, or None at its end. A page may be short, or empty, without being the last."""

    @property
    def keys(self) -> list[str]:
        return [file.key for file in self.files]


class Bucket(Protocol):
    lists_only_folders: bool
    """Such a bucket also lists in no order, and cannot start after a key."""
    is_known_to_sort: bool

    def page(self, prefix: str, *, size: int = FULL_PAGE, after: str = "", token: str | None = None) -> Page: ...


def scan(bucket: Bucket, prefixes: Collection[str]) -> Iterator[Page]:
    """Pages that hold each key under ``prefixes`` once, among others."""
    if bucket.lists_only_folders:
        yield from _scan_unordered(bucket, prefixes)
        return
    # Prefixes that share nothing are listed apart, since credentials are often denied the bucket's root.
    for _, alike in groupby(group_by_listing(prefixes), key=lambda prefix: prefix[:1]):
        yield from _scan_in_order(bucket, list(alike))


def _scan_in_order(bucket: Bucket, prefixes: list[str]) -> Iterator[Page]:
    """One pass in key order. A page that ends between two prefixes is followed by one that starts at the second."""
    remaining = deque(prefixes)
    shared, after = shared_start(prefixes), _just_before(prefixes[0])
    page = bucket.page(shared, after=after)
    if not _lists_in_order(bucket, prefixes, after, page):
        yield from _scan_unordered(bucket, prefixes)
        return
    yield page
    while token := page.token:
        if page.files:
            last_key = page.files[-1].key
            while remaining and remaining[0] < last_key and not last_key.startswith(remaining[0]):
                remaining.popleft()
            if not remaining:
                return
            after = max(last_key, _just_before(remaining[0]))
            if after > last_key:
                token, shared = None, shared_start([remaining[0], remaining[-1]])
        page = bucket.page(shared, after=after, token=token)
        if not _is_sorted([after, *page.keys]):
            raise StoreError(
                "the endpoint does not list keys in order, or ignores StartAfter, so files could be overlooked. "
                "If this is a directory bucket, give its own name, which ends in --x-s3."
            )
        yield page


def _lists_in_order(bucket: Bucket, prefixes: list[str], after: str, first_page: Page) -> bool:
    """Whether a listing that started ``after`` a key can be trusted to have passed over only smaller ones."""
    shared, keys = shared_start(prefixes), first_page.keys
    if not _is_sorted([after, *keys]):
        return False
    if len(keys) >= _PROOF_OF_ORDER:
        bucket.is_known_to_sort = True
    started_midway = prefixes[0] != shared
    if bucket.is_known_to_sort or not started_midway or first_page.token:
        return True
    if all(any(key.startswith(prefix) for key in keys) for prefix in prefixes):
        return True
    # A few keys, or none, may be in order by chance. Look at the start of the listing before reporting a gap.
    from_start = bucket.page(shared, size=SMALL_PAGE).keys
    passed_over = {key for key in from_start if key > after} - set(keys)
    is_sound = _is_sorted(from_start) and not passed_over
    bucket.is_known_to_sort = is_sound and len(from_start) >= _PROOF_OF_ORDER
    return is_sound


def _is_sorted(keys: list[str]) -> bool:
    return keys == sorted(keys)


def _just_before(prefix: str) -> str:
    """Printable text that sorts before ``prefix``, which may be a whole key, and after the hours before it."""
    # Not after "/0", which would give "//": stores that keep keys as files refuse an empty segment.
    if "!" < prefix[-1:] <= "~" and not prefix.endswith("/0"):
        return prefix[:-1] + chr(ord(prefix[-1]) - 1) + "~"
    return prefix[:-1]


def _scan_unordered(bucket: Bucket, prefixes: Collection[str]) -> Iterator[Page]:
    """One request if all that the prefixes share fits on a page, else one listing after another."""
    widen = folder_of if bucket.lists_only_folders else str
    groups = group_by_listing(prefixes, widen)
    shared = widen(shared_start(groups))
    if len(groups) > 1 and shared:
        page = bucket.page(shared)
        if page.token is None:
            yield page
            return
    for listed in groups:
        yield from _pages(bucket, listed)


def _pages(bucket: Bucket, prefix: str) -> Iterator[Page]:
    yield (page := bucket.page(prefix))
    while page.token:
        yield (page := bucket.page(prefix, token=page.token))

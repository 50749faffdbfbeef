"""Reading as little of a bucket as a question needs. Pages are handed on and dropped, so memory stays flat."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from os.path import commonprefix
from typing import Any

from airflow_business_calendar.partitions.listing import FULL_PAGE, Lister, Page, folder_of, is_directory_bucket

_SMALL_PAGE = 25
_CROWDED = 4  # a full page that covers no more prefixes than this is mostly keys that nobody needs
_NEARBY_KEYS = 5
_NEARBY_REQUESTS = 8

Objects = list[Mapping[str, Any]]


def scan(
    lister: Lister, bucket: str, prefixes: Collection[str], is_answered: Callable[[str], bool]
) -> Iterator[Objects]:
    """Pages that hold each key under ``prefixes`` once, among others, but leave a prefix as soon as it is answered."""
    strategy = _scan_folders if is_directory_bucket(bucket) else _scan_in_order
    return strategy(lister, bucket, prefixes, is_answered)


def _scan_in_order(
    lister: Lister, bucket: str, prefixes: Collection[str], is_answered: Callable[[str], bool]
) -> Iterator[Objects]:
    """One pass in key order that jumps to the next open prefix: a request for a small day, one an hour for a large."""
    remaining = deque(sorted(prefixes))
    last_key, token, sizes = "", None, _PageSizes()
    while remaining:
        if token is None:
            shared, after = commonprefix([remaining[0], remaining[-1]]), max(last_key, _just_before(remaining[0]))
        page = lister.page(bucket, shared, size=sizes.next, after=after, token=token)
        yield page.objects
        if page.token is None:
            return
        token = page.token
        if page.objects:
            last_key, open_before = page.objects[-1]["Key"], len(remaining)
            while remaining and (is_answered(remaining[0]) or _is_past(last_key, remaining[0])):
                answered = is_answered(remaining.popleft())
            closed = open_before - len(remaining)
            skips = bool(closed and remaining and answered and remaining[0] > last_key)
            sizes.learn(closed, skips)
            if remaining and _just_before(remaining[0]) > last_key:
                token = None


class _PageSizes:
    """Full pages, unless prefixes are so crowded that the first few keys of each are the cheaper answer."""

    def __init__(self) -> None:
        self.next = FULL_PAGE
        self._small = _SMALL_PAGE

    def learn(self, closed: int, skips: bool) -> None:
        was_small = self.next < FULL_PAGE
        if was_small and not closed:
            self._small = FULL_PAGE  # staging files come first here; a second request for each hour would cost more
        self.next = self._small if skips and closed <= (1 if was_small else _CROWDED) else FULL_PAGE


def _is_past(key: str, prefix: str) -> bool:
    return key > prefix and not key.startswith(prefix)


def _just_before(prefix: str) -> str:
    """Printable text that sorts before ``prefix``, which may be a whole key, and after the hours before it."""
    if "0" < prefix[-1:] <= "~":
        return prefix[:-1] + chr(ord(prefix[-1]) - 1) + "~"
    return prefix[:-1]


def _scan_folders(
    lister: Lister, bucket: str, prefixes: Collection[str], is_answered: Callable[[str], bool]
) -> Iterator[Objects]:
    by_folder = defaultdict(list)
    for prefix in sorted(prefixes):
        by_folder[folder_of(prefix)].append(prefix)
    for folder, remaining in by_folder.items():
        for page in _pages(lister, bucket, folder):
            yield page.objects
            while remaining and is_answered(remaining[-1]):
                remaining.pop()
            if not remaining:
                break


def _pages(lister: Lister, bucket: str, prefix: str) -> Iterator[Page]:
    yield (page := lister.page(bucket, prefix))
    while page.token:
        yield (page := lister.page(bucket, prefix, token=page.token))


def nearby_keys(lister: Lister, bucket: str, prefixes: Collection[str]) -> tuple[str, ...]:
    """A few keys from what ``prefixes`` share, or else from the nearest folder above it that has any."""
    shared = commonprefix(list(prefixes))
    places = [shared[: index + 1] for index in reversed(range(len(shared))) if shared[index] == "/"]
    if not is_directory_bucket(bucket):
        places.insert(0, shared)
    # Only a hint: credentials that are limited to one prefix may not list its parents.
    with suppress(Exception):
        for place in list(dict.fromkeys([*places, ""]))[:_NEARBY_REQUESTS]:
            keys = [found["Key"] for found in lister.page(bucket, place, size=_SMALL_PAGE).objects]
            if keys:
                return tuple(sorted(keys, key=lambda key: key.endswith("/"))[:_NEARBY_KEYS])
    return ()

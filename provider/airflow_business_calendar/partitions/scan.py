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
    after, token, sizes = "", None, _PageSizes()
    while remaining:
        if token is None:
            shared, after = _shared_start([remaining[0], remaining[-1]]), after or _just_before(remaining[0])
        page = lister.page(bucket, shared, size=sizes.next, after=after, token=token)
        keys = [found["Key"] for found in page.objects]
        if page.token or len(remaining) < len(prefixes):  # order matters only once keys may be passed over
            _require_order([after, *keys])
        yield page.objects
        if page.token is None:
            return
        token = page.token
        if keys:
            closed = _close(remaining, keys[-1], is_answered)
            after = max(keys[-1], _next_stop(remaining, closed, keys[-1]))
            jumps = after > keys[-1]
            sizes.learn(len(closed), skips=jumps and bool(closed) and is_answered(closed[-1]))
            if jumps:
                token = None


def _close(remaining: deque[str], last_key: str, is_answered: Callable[[str], bool]) -> list[str]:
    """Take the prefixes that need no key after ``last_key`` out of ``remaining``, and return them."""
    reached = []
    while remaining and remaining[0] <= last_key:
        reached.append(remaining.popleft())
    still_open = [prefix for prefix in reached if last_key.startswith(prefix) and not is_answered(prefix)]
    remaining.extendleft(reversed(still_open))
    return [prefix for prefix in reached if prefix not in still_open]


def _next_stop(remaining: deque[str], closed: list[str], last_key: str) -> str:
    """A place in key order up to which no key is needed."""
    if not remaining:
        return ""
    # With "_%-H*", the keys of hours 10 to 19 lie inside hour 1's prefix.
    if closed and closed[-1].startswith(remaining[0]) and last_key.startswith(closed[-1]):
        return closed[-1] + "~"
    return _just_before(remaining[0])


def _require_order(keys: list[str]) -> None:
    if keys != sorted(keys):
        raise OSError(
            "the endpoint does not list keys in order, or ignores StartAfter, so hours could be overlooked. "
            "If this is a directory bucket, give its own name, which ends in --x-s3."
        )


class _PageSizes:
    """Full pages, unless prefixes are so crowded that the first few keys of each are the cheaper answer."""

    def __init__(self) -> None:
        self.next = FULL_PAGE
        self._small = _SMALL_PAGE

    def learn(self, closed: int, *, skips: bool) -> None:
        was_small = self.next < FULL_PAGE
        if was_small and not closed:
            self._small = FULL_PAGE  # staging files come first here; a second request for each hour would cost more
        self.next = self._small if skips and closed <= (1 if was_small else _CROWDED) else FULL_PAGE


def _shared_start(texts: list[str]) -> str:
    return commonprefix(texts)  # noqa: RUF071  # S3's prefixes are plain text, not paths


def _just_before(prefix: str) -> str:
    """Printable text that sorts before ``prefix``, which may be a whole key, and after the hours before it."""
    # Not after "/0", which would give "//": stores that keep keys as files refuse an empty segment.
    if "!" < prefix[-1:] <= "~" and not prefix.endswith("/0"):
        return prefix[:-1] + chr(ord(prefix[-1]) - 1) + "~"
    return prefix[:-1]


def _scan_folders(
    lister: Lister, bucket: str, prefixes: Collection[str], is_answered: Callable[[str], bool]
) -> Iterator[Objects]:
    """One request if all that the folders share fits on a page, else folder by folder."""
    by_folder = defaultdict(list)
    for prefix in sorted(prefixes):
        by_folder[folder_of(prefix)].append(prefix)
    if len(by_folder) > 1 and (page := lister.page(bucket, folder_of(_shared_start(list(by_folder))))).token is None:
        yield page.objects
        return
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
    shared = _shared_start(list(prefixes))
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

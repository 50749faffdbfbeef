"""GCS, Azure, SFTP and disks through fsspec: two ways to list, and what a failure means."""

from __future__ import annotations

import errno
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from airflow_business_calendar.feeds.stores.errors import TRANSIENT_STATUSES, StoreError, as_store_error
from airflow_business_calendar.feeds.stores.location import Location
from airflow_business_calendar.feeds.stores.store import (
    NEARBY_KEYS,
    File,
    IsAnswered,
    folder_of,
    group_by_listing,
    never,
    places_around,
)

# For one listing with its pages and retries. The libraries' own limit is hours, or none.
TIMEOUT_SECONDS = 300

_FILES_IN_A_LISTING = 5000
_DENSE = 4  # a listing may stand in for this many prefixes that differ only in their last digit
_LAST_DIGIT = re.compile(r"[0-9][^0-9]*\Z")

# By name, because each comes from a library that may not be installed.
_TRANSIENT_ERRORS = {
    "ClientConnectionError",
    "ClientPayloadError",
    "ConnectionError",
    "ConnectionLost",
    "IncompleteReadError",
    "SFTPConnectionLost",
    "SFTPNoConnection",
    "ServiceRequestError",
    "ServiceResponseError",
    "TimeoutError",
    "TransportError",
    "gaierror",
}
_TRANSIENT_ERRNOS = {errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.EIO, errno.ENETDOWN, errno.ENETUNREACH, errno.ESTALE}
_HINTS = {
    "HostKeyNotVerifiable": "Put the server's key in the connection's host_key, or in ~/.ssh/known_hosts.",
}

Entry = Mapping[str, Any]
"""What fsspec says about one file or folder."""
Contents = list[tuple[object, ...]]
"""What a folder holds, whichever path it was reached by."""


class BlobStore:
    """GCS or Azure, where one listing finds every key that starts with some text."""

    def __init__(self, filesystem: Any) -> None:
        self._filesystem = filesystem

    def files(self, root: Location, prefixes: Collection[str], is_answered: IsAnswered = never) -> Iterator[File]:
        if not prefixes:
            return
        bucket, groups = self._bucket(root), group_by_listing(prefixes)
        # A listing is held in memory whole, so the first prefix is taken as a sample of how many can share one.
        first, *others = groups
        sample = self._find(bucket, first)
        yield from sample
        has_files = bool(sample)
        unanswered = [listed for listed in others if not all(map(is_answered, groups[listed]))]
        for listed in _widened(unanswered, most_prefixes=_FILES_IN_A_LISTING // max(len(sample), 1)):
            for file in self._find(bucket, listed):
                has_files = True
                if not file.key.startswith(first):
                    yield file
        if not has_files and root.scheme == "abfs":
            self._require_container(bucket)

    def nearby_keys(self, root: Location, prefixes: Collection[str]) -> tuple[str, ...]:
        with suppress(StoreError):
            return _Folders(self._filesystem, top=f"{self._bucket(root)}/").nearby_keys(root, prefixes)
        return ()

    def _find(self, bucket: str, prefix: str) -> list[File]:
        with as_store_error(diagnose):
            try:
                found: dict[str, Entry] = _ask(self._filesystem, "find", bucket, prefix=prefix, detail=True)
            except FileNotFoundError:
                raise _no_bucket(bucket) from None
        by_key = {name.removeprefix(f"{bucket}/"): entry for name, entry in found.items()}
        # adlfs drops a prefix's last slash, so that "hour=1/" would also bring "hour=10/".
        return [_file(key, entry) for key, entry in by_key.items() if key.startswith(prefix)]

    def _require_container(self, container: str) -> None:
        """To adlfs, a container that is not there looks empty."""
        with as_store_error(diagnose):
            exists = _ask(self._filesystem, "exists", container)
        if not exists:
            raise _no_bucket(container)

    def _bucket(self, root: Location) -> str:
        """The bucket's own name, which for Azure may be followed by its account's host."""
        bucket, _, host = root.bucket.partition("@")
        if host:
            wanted, connected = host.partition(".")[0], self._filesystem.service_client.account_name
            if connected not in (wanted, None):
                raise StoreError(
                    f"the URL names the storage account {wanted!r}, but the connection is to {connected!r}. "
                    "Correct one of them."
                )
        return bucket


def _no_bucket(bucket: str) -> StoreError:
    return StoreError(f"there is no bucket or container {bucket!r}. Check its name and the connection.")


def _widened(prefixes: Collection[str], most_prefixes: int) -> list[str]:
    """Fewer listings that cover ``prefixes``. They cannot skip, so they are widened only where most keys are wanted.

    The hours 10 to 19 become one listing, and so do the shards 000 to 999. Two days remain two, not their month.
    """
    listings = set(prefixes)
    covered_by = dict.fromkeys(prefixes, 1)
    while covered_by:
        siblings = defaultdict(list)
        for listed, covered in covered_by.items():
            siblings[_LAST_DIGIT.sub("", listed)].append(covered)
        covered_by = {
            parent: sum(counts)
            for parent, counts in siblings.items()
            if parent and len(counts) >= _DENSE and sum(counts) <= most_prefixes
        }
        listings.update(covered_by)
    return list(group_by_listing(listings))


class FolderStore:
    """SFTP or a disk, where a listing shows one folder. ``connect`` gives a file system for one question."""

    def __init__(self, connect: Callable[[Location], AbstractContextManager[Any]]) -> None:
        self._connect = connect

    def files(self, root: Location, prefixes: Collection[str], is_answered: IsAnswered = never) -> Iterator[File]:
        if not prefixes:
            return
        with self._connect(root) as filesystem:
            folders = _Folders(filesystem, top="/")
            # Any folder below it may be yet to come, but without the root, an unmounted disk would pass for a gap.
            if not folders.exists(root.path):
                raise StoreError(f"there is no folder /{root.path}. Check the path, and that its disk is mounted.")
            yield from folders.files(prefixes, is_answered)

    def nearby_keys(self, root: Location, prefixes: Collection[str]) -> tuple[str, ...]:
        with suppress(StoreError), self._connect(root) as filesystem:
            return _Folders(filesystem, top="/").nearby_keys(root, prefixes)
        return ()


class _Folders:
    """Walks folders itself: fsspec's ``find`` takes one that it may not read for an empty one."""

    def __init__(self, filesystem: Any, top: str) -> None:
        self._filesystem = filesystem
        self._top = top

    def exists(self, key: str) -> bool:
        return self._info(key) is not None

    def files(self, prefixes: Collection[str], is_answered: IsAnswered) -> Iterator[File]:
        """Each folder that holds prefixes is listed once, and only what they name is entered."""
        groups = group_by_listing(prefixes)
        wanted_in = defaultdict(list)
        for listed in groups:
            wanted_in[folder_of(listed)].append(listed)
        for folder, wanted in wanted_in.items():
            entries = self._entries(folder)
            above = [_contents(entries)]
            for key, entry in entries:
                nearest = wanted[bisect_right(wanted, key) - 1]
                if not key.startswith(nearest) or all(map(is_answered, groups[nearest])):
                    continue
                for file in self._files_at(key, entry, above):
                    yield file
                    if all(map(is_answered, groups[nearest])):
                        break

    def nearby_keys(self, root: Location, prefixes: Collection[str]) -> tuple[str, ...]:
        # Not above the root, where a disk holds files that have nothing to do with the feed.
        for place in places_around(prefixes):
            if place.startswith(root.path) and (files := list(islice(self.files([place], never), NEARBY_KEYS))):
                return tuple(file.key for file in files)
        return ()

    def _files_at(self, key: str, entry: Entry, above: list[Contents], is_linked: bool = False) -> Iterator[File]:
        """The file, or all that the folder holds. ``above`` has the contents of each folder on the way here."""
        is_link = entry["type"] == "link" or entry.get("islink")
        target = self._info(key) if is_link else entry
        if target is None:
            return
        if target["type"] == "file":
            yield _file(key, target)
        elif target["type"] == "directory":
            entries, is_linked = self._entries(f"{key}/"), is_linked or bool(is_link)
            contents = _contents(entries)
            # A link has led back to a folder on the way here. SFTP shows no inode to tell that by.
            if is_linked and contents in above:
                return
            for inner_key, inner_entry in entries:
                yield from self._files_at(inner_key, inner_entry, [*above, contents], is_linked)

    def _entries(self, folder: str) -> list[tuple[str, Entry]]:
        """What a folder holds, by key. One that is not there holds nothing."""
        listing = []
        with as_store_error(diagnose), suppress(FileNotFoundError, NotADirectoryError):
            listing = _ask(self._filesystem, "ls", self._top + folder, detail=True)
        by_key = {entry["name"].removeprefix(self._top).rstrip("/"): entry for entry in listing}
        # A file, and a bucket's marker for a folder, list themselves.
        return [(key, by_key[key]) for key in sorted(by_key) if key.startswith(folder)]

    def _info(self, key: str) -> Entry | None:
        with as_store_error(diagnose), suppress(FileNotFoundError, NotADirectoryError):
            entry: Entry = _ask(self._filesystem, "info", self._top + key)
            return entry
        return None


def _contents(entries: list[tuple[str, Entry]]) -> Contents:
    return [(key.rpartition("/")[2], entry["type"], entry["size"], entry.get("mtime")) for key, entry in entries]


def _ask(filesystem: Any, method: str, path: str, **options: Any) -> Any:
    """A fresh answer within the time limit. gcsfs and adlfs would otherwise repeat an earlier listing."""
    from fsspec.asyn import sync

    filesystem.invalidate_cache()
    if not filesystem.async_impl:
        return getattr(filesystem, method)(path, **options)
    # Through the method's coroutine, because some of adlfs's blocking methods take no timeout.
    return sync(filesystem.loop, getattr(filesystem, f"_{method}"), path, timeout=TIMEOUT_SECONDS, **options)


def _file(key: str, entry: Entry) -> File:
    modified = entry.get("mtime", entry.get("last_modified"))
    if modified is None or entry["size"] is None:
        raise StoreError(f"the store does not tell the size and the time of {key!r}, which a check needs.")
    if isinstance(modified, datetime):
        return File(key, entry["size"], modified.astimezone(UTC))
    return File(key, entry["size"], datetime.fromtimestamp(modified, UTC))


def diagnose(error: Exception) -> StoreError:
    """The reason to show for an error of a file system's library, and whether asking again may help."""
    kinds = {kind.__name__ for kind in type(error).__mro__}
    status = getattr(error, "status_code", getattr(error, "code", None))
    transient = (
        not kinds.isdisjoint(_TRANSIENT_ERRORS)
        or status in TRANSIENT_STATUSES
        or getattr(error, "errno", None) in _TRANSIENT_ERRNOS
        # asyncio reports a host with several addresses, none of which answers, as a bare OSError.
        or "Connect call failed" in str(error)
    )
    # Azure adds an id and a time, which would make each failure look like news.
    message = " ".join(str(error).partition("RequestId:")[0].split())
    reason = f"{type(error).__name__}: {message.rstrip('.') or 'no answer'}. {_HINTS.get(type(error).__name__, '')}"
    return StoreError(reason.rstrip(), transient)

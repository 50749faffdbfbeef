"""Stores in which a listing shows one folder: a disk, SFTP, and a caller's own fsspec file system."""

from __future__ import annotations

import asyncio
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path, PurePosixPath
from stat import S_IFDIR, S_IFLNK, S_IFREG, S_ISDIR, S_ISLNK, S_ISREG
from typing import Any, NamedTuple, Protocol, TypeVar
from urllib.parse import urlsplit

from airflow_business_calendar.feeds.stores.errors import StoreError, as_store_error
from airflow_business_calendar.feeds.stores.store import File, Location, folder_of, outermost

T = TypeVar("T")

_ABSENT = (FileNotFoundError, NotADirectoryError)
_NAMES_AT_A_TIME, _BYTES_AT_A_TIME = 500, 1_000_000


class Stat(NamedTuple):
    """The file mode, which tells a file from a folder or a link, with the size and the time of writing."""

    mode: int
    size: int | None = None
    modified: float | None = None


class FileSystem(Protocol):
    """Paths start with a slash. One that does not exist raises ``FileNotFoundError`` or ``NotADirectoryError``."""

    def scan(self, folder: str) -> Iterator[tuple[str, Stat | None]]:
        """Each name in the folder, with its ``Stat`` if the listing gives that too. Links are not followed."""

    def stat(self, path: str) -> Stat:
        """Links are followed."""

    def identity(self, folder: str) -> object:
        """A value that is equal for all the paths that lead to this folder."""

    def read(self, path: str) -> bytes:
        """A whole file."""


class FolderStore:
    """``connect`` gives a file system for one call. With ``needs_root``, a feed's fixed folder has to exist."""

    def __init__(self, connect: Callable[[Location], AbstractContextManager[FileSystem]], needs_root: bool = True):
        self._connect = connect
        self._needs_root = needs_root

    def files(self, root: Location, prefixes: Collection[str], limit: int | None = None) -> Iterator[File]:
        if not prefixes:
            return
        with self._connect(root) as filesystem:
            walk = _Walk(filesystem, limit)
            # Any folder below it may be yet to come, but without the root, an unmounted disk would pass for a gap.
            if walk.stat(root.path if self._needs_root else "") is None:
                raise StoreError(f"there is no folder {root}. Check the path, and that its disk is mounted.")
            yield from islice(walk.files(prefixes), limit)

    def read(self, location: Location) -> bytes | None:
        with self._connect(location) as filesystem, as_store_error(), suppress(*_ABSENT):
            return filesystem.read(f"/{location.path}")
        return None


class _Walk:
    """Finds files without holding a folder in memory. With ``most_names``, it reads only so many of each, in order."""

    def __init__(self, filesystem: FileSystem, most_names: int | None) -> None:
        self._filesystem = filesystem
        self._most_names = most_names

    def files(self, prefixes: Collection[str]) -> Iterator[File]:
        """Each folder that holds prefixes is listed once, and only what they name is entered."""
        wanted_in = defaultdict(list)
        for prefix in outermost(prefixes):
            wanted_in[folder_of(prefix)].append(prefix)
        for folder, wanted in wanted_in.items():
            for name, listed in self._scan(folder):
                key = folder + name
                if key.startswith(wanted[bisect_right(wanted, key) - 1]):
                    yield from self._files_at(key, listed)

    def stat(self, key: str) -> Stat | None:
        with as_store_error(), suppress(*_ABSENT):
            return self._filesystem.stat(f"/{key}")
        return None

    def _files_at(self, key: str, listed: Stat | None) -> Iterator[File]:
        is_known = listed is not None and not S_ISLNK(listed.mode)
        found = listed if is_known else self.stat(key)
        if found and S_ISREG(found.mode):
            if found.size is None or found.modified is None:
                raise StoreError(f"the store does not tell the size and the time of {key!r}, which a check needs.")
            yield File(key, found.size, datetime.fromtimestamp(found.modified, UTC))
        elif found and S_ISDIR(found.mode) and (is_known or not self._leads_back(key)):
            file = None
            for name, inner in self._scan(f"{key}/"):
                for file in self._files_at(f"{key}/{name}", inner):
                    yield file
            # Spark makes this folder before its first file, so the folder stands in for that.
            if not file and key.endswith("/_temporary") and (folder := self.stat(key)) and folder.modified:
                yield File(f"{key}/.", 0, datetime.fromtimestamp(folder.modified, UTC))

    def _leads_back(self, key: str) -> bool:
        """Whether this is a link to a folder on the way to it."""
        with as_store_error():
            target = self._filesystem.identity(f"/{key}")
            return any(self._filesystem.identity(str(above)) == target for above in PurePosixPath("/", key).parents)

    def _scan(self, folder: str) -> Iterator[tuple[str, Stat | None]]:
        with as_store_error(), suppress(*_ABSENT):
            entries = self._filesystem.scan(f"/{folder}")
            yield from sorted(islice(entries, self._most_names)) if self._most_names else entries


class Disk:
    """This machine's own file system."""

    def scan(self, folder: str) -> Iterator[tuple[str, Stat | None]]:
        with os.scandir(folder) as entries:
            for entry in entries:
                yield entry.name, Stat(S_IFDIR) if entry.is_dir(follow_symlinks=False) else None

    def stat(self, path: str) -> Stat:
        found = os.stat(path)  # noqa: PTH116  # a Path for each file would take longer than the call
        return Stat(found.st_mode, found.st_size, found.st_mtime)

    def identity(self, folder: str) -> object:
        return os.path.realpath(folder)

    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()


class Fsspec:
    """An fsspec file system, whose paths start with ``bucket``. fsspec holds each folder's listing in memory."""

    def __init__(self, client: Any, bucket: str) -> None:
        self._client = client
        self._bucket = bucket

    def scan(self, folder: str) -> Iterator[tuple[str, Stat | None]]:
        self._client.invalidate_cache()
        for entry in self._client.ls(self._bucket + folder, detail=True):
            parent, _, name = entry["name"].rstrip("/").rpartition("/")
            # A file, and a bucket's marker for a folder, list themselves.
            if parent == (self._bucket + folder).rstrip("/"):
                yield name, None if entry.get("islink") else self._as_stat(entry)

    def stat(self, path: str) -> Stat:
        return self._as_stat(self._client.info(self._bucket + path))

    def identity(self, folder: str) -> object:
        return dict(self.scan(f"{folder}/"))

    def read(self, path: str) -> bytes:
        return bytes(self._client.cat_file(self._bucket + path))

    def _as_stat(self, entry: dict[str, Any]) -> Stat:
        mode = {"file": S_IFREG, "directory": S_IFDIR, "link": S_IFLNK}.get(entry["type"], 0)
        # To gcsfs, "mtime" is also a change of metadata. adlfs says "last_modified".
        modified = entry.get("ctime") if "timeCreated" in entry else entry.get("mtime", entry.get("last_modified"))
        return Stat(mode, entry.get("size"), modified.timestamp() if isinstance(modified, datetime) else modified)


@contextmanager
def sftp_session(settings: Mapping[str, Any], location: Location) -> Iterator[Sftp]:
    """A login for one listing or read. Servers limit their sessions, and firewalls silently drop idle ones.

    ``settings`` are those of ``asyncssh.connect``, and each request's ``timeout``. The URL's host is the default.
    """
    with ExitStack() as stack:
        with as_store_error():
            url = urlsplit(f"//{location.bucket}")
            in_url = {name: value for name in ("username", "port") if (value := getattr(url, name))}
            for name, value in in_url.items():
                if settings.get(name, value) != value:
                    raise StoreError(
                        f"the URL has the {name} {value!r}, but the connection or store_options have "
                        f"{settings[name]!r}. Leave it out of the URL."
                    )
            session = Sftp(stack, **{"host": url.hostname, "connect_timeout": 30, **in_url, **settings})
        yield session


class Sftp:
    """A session that ends with ``stack``. It has an event loop and a thread of its own, so it holds up no other."""

    def __init__(self, stack: ExitStack, timeout: float = 60, **settings: Any) -> None:
        import asyncssh

        self._timeout = timeout
        self._thread, self._runner = stack.enter_context(ThreadPoolExecutor(1, "sftp")), asyncio.Runner()
        stack.callback(self._thread.submit, self._runner.close)
        connection = self._run(asyncssh.connect(**settings))
        stack.callback(self._run, _close(connection))
        # One file whose name is not UTF-8 would otherwise make its whole folder unreadable.
        self._client = self._run(connection.start_sftp_client(path_errors="surrogateescape"))

    def scan(self, folder: str) -> Iterator[tuple[str, Stat | None]]:
        entries: Any = self._client.scandir(folder)
        try:
            while batch := self._run(_take(entries, _NAMES_AT_A_TIME)):
                yield from ((each.filename, _as_stat(each.attrs)) for each in batch if each.filename not in (".", ".."))
        finally:
            with suppress(Exception):  # The folder's handle ends with the session anyway.
                self._run(entries.aclose())

    def stat(self, path: str) -> Stat:
        if found := _as_stat(self._run(self._client.stat(path))):
            return found
        raise StoreError(f"the server does not tell whether {path!r} is a file or a folder, which a check needs.")

    def identity(self, folder: str) -> object:
        return self._run(self._client.realpath(folder))

    def read(self, path: str) -> bytes:
        file: Any = self._run(self._client.open(path, "rb"))  # Its handle ends with the session.
        content = b""
        while block := self._run(file.read(_BYTES_AT_A_TIME)):
            content += block
        return content

    def _run(self, request: Awaitable[T]) -> T:
        from asyncssh import SFTPNoSuchFile, SFTPNoSuchPath, SFTPNotADirectory

        async def in_time() -> T:
            # Shielded, because a cancelled request would wait for the server to close its handle.
            return await asyncio.wait_for(asyncio.shield(request), self._timeout)

        try:
            return self._thread.submit(self._runner.run, in_time()).result()
        except (SFTPNoSuchFile, SFTPNoSuchPath, SFTPNotADirectory) as error:
            raise FileNotFoundError(error.reason) from error


def _as_stat(attributes: Any) -> Stat | None:
    return Stat(attributes.permissions, attributes.size, attributes.mtime) if attributes.permissions else None


async def _take(entries: AsyncIterator[T], count: int) -> list[T]:
    taken: list[T] = []
    while len(taken) < count and (entry := await anext(entries, None)):
        taken.append(entry)
    return taken


async def _close(connection: Any) -> None:
    connection.close()
    await connection.wait_closed()

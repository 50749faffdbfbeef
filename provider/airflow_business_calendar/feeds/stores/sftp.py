"""SFTP through asyncssh."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

from airflow_business_calendar.feeds.stores.errors import StoreError, as_store_error
from airflow_business_calendar.feeds.stores.folders import Stat
from airflow_business_calendar.feeds.stores.store import Location

T = TypeVar("T")

_NAMES_AT_A_TIME = 500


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

    def read(self, path: str, size: int) -> bytes:
        return self._run(_read(self._client, path, size))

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


async def _read(client: Any, path: str, size: int) -> bytes:
    content = b""
    async with client.open(path, "rb") as file:
        while len(content) < size and (block := await file.read(size - len(content))):
            content += block
    return content


async def _close(connection: Any) -> None:
    connection.close()
    await connection.wait_closed()

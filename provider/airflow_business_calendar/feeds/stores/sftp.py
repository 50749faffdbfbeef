"""SFTP through sshfs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from airflow_business_calendar.feeds.stores.errors import StoreError, as_store_error
from airflow_business_calendar.feeds.stores.filesystems import FolderStore, diagnose
from airflow_business_calendar.feeds.stores.location import Location

_DEFAULTS = {
    "connect_timeout": 30,
    # asyncssh's own default, which is ~/.ssh/known_hosts. sshfs would trust any server.
    "known_hosts": (),
    # One file whose name is not UTF-8 would otherwise make its whole folder unreadable.
    "sftp_client_kwargs": {"path_errors": "replace"},
}


def sftp_store(settings: Mapping[str, Any]) -> FolderStore:
    """``settings`` are the arguments of ``SSHFileSystem``. Without a host among them, the URL names the server."""
    return FolderStore(partial(_session, settings))


@contextmanager
def _session(settings: Mapping[str, Any], root: Location) -> Iterator[Any]:
    """A login for one question. Servers limit their sessions, and firewalls drop idle ones without a word."""
    from sshfs import SSHFileSystem

    with as_store_error(diagnose):
        server = _server_in(root)
        for name in ("username", "port"):
            if name in server and settings.get(name, server[name]) != server[name]:
                raise StoreError(
                    f"the URL has the {name} {server[name]!r}, but the connection or store_options have "
                    f"{settings[name]!r}. Leave it out of the URL."
                )
        filesystem = SSHFileSystem(**{**_DEFAULTS, **server, **settings}, skip_instance_cache=True)
    try:
        yield filesystem
    finally:
        filesystem.loop.call_soon_threadsafe(filesystem.client.close)


def _server_in(root: Location) -> dict[str, Any]:
    url = urlsplit(f"//{root.bucket}")
    server = {"host": url.hostname, "port": url.port, "username": url.username}
    return {name: value for name, value in server.items() if value}

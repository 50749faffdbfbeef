"""From a URL to its store, and what each store needs before it can be opened."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import nullcontext
from importlib.metadata import PackageNotFoundError, distribution
from typing import Any, NamedTuple

from airflow_business_calendar.feeds.stores import s3
from airflow_business_calendar.feeds.stores.errors import as_store_error
from airflow_business_calendar.feeds.stores.filesystems import BlobStore, FolderStore, diagnose
from airflow_business_calendar.feeds.stores.location import Location
from airflow_business_calendar.feeds.stores.sftp import sftp_store
from airflow_business_calendar.feeds.stores.store import Store
from airflow_business_calendar.safe_text import holds_secret


class _Extra(NamedTuple):
    name: str
    library: str
    provider: str | None
    """What reads the store's Airflow connection."""


_EXTRAS = {
    "gs": _Extra("gcs", "gcsfs", "apache-airflow-providers-google"),
    "abfs": _Extra("azure", "adlfs", "apache-airflow-providers-microsoft-azure"),
    "sftp": _Extra("sftp", "sshfs", None),
}
_SECRET_OPTIONS = {
    "account_key",
    "authorization",
    "client_secret",
    "connection_string",
    "credential",
    "passphrase",
    "password",
    "proxy-authorization",
    "proxy_auth",
    "sas_token",
}


def open_store(location: Location, client: Any = None, options: Mapping[str, Any] | None = None) -> Store:
    """The store that holds ``location``, with no help from Airflow.

    ``client`` is a boto3 client for S3, else an fsspec file system. Without one, the store's library finds the
    machine's own credentials, and ``options`` are its settings.
    """
    options = options or {}
    if location.scheme == "s3":
        client = s3.machine_client(options) if client is None else client
        return s3.S3Store(client, requester_pays=options.get("requester_pays", False))
    if client is None:
        require_extra(location.scheme)
        if location.scheme == "sftp":
            return sftp_store(options)
        client = _machine_filesystem(location, options)
    if location.scheme in ("gs", "abfs"):
        return BlobStore(client)
    return FolderStore(lambda _root: nullcontext(client))


def _machine_filesystem(location: Location, options: Mapping[str, Any]) -> Any:
    from fsspec.core import url_to_fs

    with as_store_error(diagnose):
        # From the URL, because Azure's may name the account. A cached instance would keep outdated credentials.
        filesystem, _ = url_to_fs(f"{location.scheme}://{location.bucket}/", **options, skip_instance_cache=True)
    return filesystem


def check_store(scheme: str, options: Mapping[str, Any], conn_id: str | None = None) -> None:
    """Raise ``ValueError`` for what is sure to keep a store from being listed. It loads none of fsspec's libraries."""
    require_extra(scheme, reads_connection=bool(conn_id))
    if scheme == "file" and (options or conn_id):
        raise ValueError("a file:// feed is read from the disk, and takes no conn_id or store_options. Leave them out.")
    for name, value in options.items():
        if _is_secret(name, value):
            raise ValueError(
                f"store_options has a secret in {name!r}, but is stored with the DAG, where any user can read it. "
                "Put it in an Airflow connection, and give conn_id=."
            )
        try:
            json.dumps(value)
        except (TypeError, ValueError):
            raise ValueError(
                f"{name} is a {type(value).__name__} that a trigger cannot store. "
                "Give plain values: text, numbers, lists and dicts such as {'retries': {'max_attempts': 10}}."
            ) from None
    if scheme == "s3":
        s3.check_options(options)


def _is_secret(name: str, value: object) -> bool:
    if isinstance(value, Mapping) and any(_is_secret(str(key), each) for key, each in value.items()):
        return True
    if isinstance(value, list | tuple) and any(_is_secret("", each) for each in value):
        return True
    if name == "token":  # gcsfs takes a way to find credentials, a key file's path, or the secret itself
        return value not in (None, "anon", "cache", "cloud", "google_default") and not str(value).endswith(".json")
    return name.lower() in _SECRET_OPTIONS or (
        isinstance(value, str) and ("PRIVATE KEY" in value or holds_secret(value))
    )


def require_extra(scheme: str, *, reads_connection: bool = False) -> None:
    if scheme not in _EXTRAS:
        return
    extra = _EXTRAS[scheme]
    needed = [extra.library]
    if reads_connection and extra.provider:
        needed.append(extra.provider)
    for package in needed:
        try:
            distribution(package)
        except PackageNotFoundError:
            raise ValueError(
                f"{scheme}:// needs {package}, which is not installed. "
                f'Run: pip install "airflow-provider-business-calendar[{extra.name}]"'
            ) from None

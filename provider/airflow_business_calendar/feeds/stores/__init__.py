"""Lists and reads files on S3, GCS, Azure, SFTP and disks. Each library loads when its store is first used."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from importlib.metadata import PackageNotFoundError, distribution
from typing import Any

from airflow_business_calendar.feeds.stores import blobs, s3
from airflow_business_calendar.feeds.stores.errors import StoreError, as_store_error
from airflow_business_calendar.feeds.stores.folders import Disk, FolderStore, Fsspec, sftp_session
from airflow_business_calendar.feeds.stores.store import File, Location, Store
from airflow_business_calendar.safe_text import holds_secret
from airflow_business_calendar.validation import as_flag

__all__ = ["File", "Location", "Store", "StoreError", "check_store", "open_store"]

# For each store: our extra, the library that lists it, and the provider that reads its connection.
_EXTRAS = {
    "gs": ("gcs", "google-cloud-storage", "apache-airflow-providers-google"),
    "abfs": ("azure", "azure-storage-blob", "apache-airflow-providers-microsoft-azure"),
    "sftp": ("sftp", "asyncssh", "asyncssh"),
}
_OPTIONS = {"s3": ("S3", s3.OPTIONS), "gs": ("GCS", blobs.GCS_OPTIONS), "abfs": ("Azure", blobs.AZURE_OPTIONS)}


def open_store(location: Location, client: Any = None, options: Mapping[str, Any] | None = None) -> Store:
    """The store that holds ``location``, with no help from Airflow.

    ``client`` is a boto3 client for S3, else an fsspec file system. Without one, the store's library finds the
    machine's own credentials, and ``options`` are its settings.
    """
    options = options or {}
    if location.scheme == "s3":
        client = s3.machine_client(options) if client is None else client
        return s3.S3Store(client, requester_pays=options.get("requester_pays", False))
    if client is not None:
        bucket = location.bucket.partition("@")[0] if location.scheme in ("gs", "abfs") else ""
        return FolderStore(lambda _location: nullcontext(Fsspec(client, bucket)), needs_root=not bucket)
    require_extra(location.scheme)
    with as_store_error():
        if location.scheme == "gs":
            return blobs.GcsStore(options)
        if location.scheme == "abfs":
            return blobs.AzureStore(blobs.machine_azure_client(location, options), options)
    if location.scheme == "sftp":
        return FolderStore(partial(sftp_session, options))
    return FolderStore(lambda _location: nullcontext(Disk()))


def check_store(scheme: str, options: Mapping[str, Any], conn_id: str | None = None) -> None:
    """Raise ``ValueError`` for what is sure to keep a store from being listed. It loads no extra's library."""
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
    store, known = _OPTIONS.get(scheme, ("", tuple(options)))
    if unknown := sorted(set(options) - set(known)):
        raise ValueError(
            f"store_options has {unknown[0]!r}, but {store} takes only {', '.join(known)}. "
            "Is it a credential or an endpoint? Put it in an Airflow connection."
        )
    if scheme == "s3":
        as_flag(options.get("requester_pays", False), "requester_pays")
        s3.config_of(options)


def _is_secret(name: str, value: object) -> bool:
    if isinstance(value, Mapping) and any(_is_secret(str(key), each) for key, each in value.items()):
        return True
    if isinstance(value, list | tuple) and any(_is_secret("", each) for each in value):
        return True
    if name == "token":  # for GCS: a way to find credentials, a key file's path, or the secret itself
        return value not in (None, "anon", "cloud", "google_default") and not str(value).endswith(".json")
    return name in ("password", "passphrase") or (
        isinstance(value, str) and ("PRIVATE KEY" in value or holds_secret(value))
    )


def require_extra(scheme: str, *, reads_connection: bool = False) -> None:
    if scheme not in _EXTRAS:
        return
    extra, library, provider = _EXTRAS[scheme]
    for package in (library, provider) if reads_connection else (library,):
        try:
            distribution(package)
        except PackageNotFoundError:
            raise ValueError(
                f"{scheme}:// needs {package}, which is not installed. "
                f'Run: pip install "airflow-provider-business-calendar[{extra}]"'
            ) from None

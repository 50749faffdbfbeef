"""A GCS or Azure store for a connection, which Airflow's object storage turns into a file system."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from airflow_business_calendar import version_compat
from airflow_business_calendar.feeds.stores import Store, StoreError
from airflow_business_calendar.feeds.stores.errors import as_store_error
from airflow_business_calendar.feeds.stores.filesystems import BlobStore, diagnose
from airflow_business_calendar.feeds.stores.opening import require_extra


def open_object_storage(scheme: str, conn_id: str, options: Mapping[str, Any]) -> Store:
    # Not ObjectStoragePath, and no cached instance: either would keep outdated credentials for the process's life.
    uncached: dict[str, Any] = {**options, "skip_instance_cache": True}
    with as_store_error(diagnose):
        require_extra(scheme, reads_connection=True)
        filesystem = version_compat.get_fs(scheme, conn_id, uncached)
    if ignored := sorted(set(options) - set(filesystem.storage_options)):
        raise StoreError(
            f"Airflow ignores store_options, such as {ignored[0]!r}, when the connection {conn_id!r} has a connection "
            "string. Leave them out, or give the connection's settings one by one."
        )
    return BlobStore(filesystem)

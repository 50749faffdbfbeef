"""An SFTP store for an SFTP or SSH connection.

Airflow's object storage does not serve here. Older SFTP providers have no file system, and that of later ones ignores
``host_key`` and takes the text of ``private_key`` for a file's name.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from airflow_business_calendar.feeds.stores import Store, StoreError
from airflow_business_calendar.feeds.stores.sftp import sftp_store
from airflow_business_calendar.hooks.connections import ConnectionFields


def open_sftp(connection: ConnectionFields, options: Mapping[str, Any]) -> Store:
    if not connection.host:
        raise StoreError(f"the Airflow connection {connection.conn_id!r} has no host. Give it the SFTP server's name.")
    extra = connection.extra_dejson
    private_key = extra.get("private_key")
    given = {
        "host": connection.host,
        "port": connection.port,
        "username": connection.login,
        "password": connection.password,
        "client_keys": [private_key.encode()] if private_key else extra.get("key_file"),
        "passphrase": extra.get("private_key_passphrase"),
    }
    settings = {name: value for name, value in given.items() if value}
    if host_key := extra.get("host_key", "").strip():
        # As for Airflow's SSH hook, a key without its type is an RSA key.
        typed_key = host_key if " " in host_key else f"ssh-rsa {host_key}"
        settings["known_hosts"] = ([typed_key.encode()], [], [])  # trusted keys, authorities and revoked keys
    elif str(extra.get("no_host_key_check")).lower() == "true":
        settings["known_hosts"] = None
    return sftp_store({**settings, **options})

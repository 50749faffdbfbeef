"""Reads an Airflow connection, and opens its store as the provider's own hook would. Providers load when needed."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any, cast

from airflow_business_calendar.airflow_internals.names import redact
from airflow_business_calendar.feeds.stores import Location, Store, StoreError, blobs, open_store, require_extra, s3
from airflow_business_calendar.feeds.stores.errors import as_store_error
from airflow_business_calendar.safe_text import also_mask
from airflow_business_calendar.version_compat import AirflowNotFoundException, BaseHook

# Airflow knows the secrets of each connection and Variable that this process has read, but hides them only in logs.
also_mask(lambda text: str(redact(text)))

_PAUSES_BETWEEN_TRIES = (0.1, 0.4)
# A provider's modules import each other in circles, which is safe in one thread at a time.
importing = Lock()

# SFTPHook's name for each kind of algorithm, asyncssh's, and the old ones that only the hook offers by default.
_SSH_ALGORITHMS = {
    "ciphers": ("encryption_algs", "+aes*-cbc,3des-cbc"),
    "kex": ("kex_algs", "+diffie-hellman-group-exchange-sha1,diffie-hellman-group1-sha1"),
    "macs": ("mac_algs", "+hmac-sha1-96,hmac-md5,hmac-md5-96"),
    "keys": ("server_host_key_algs", None),
    "pubkeys": ("signature_algs", None),
}
_TRUST_ANY_HOST = ("no_host_key_check", "ignore_hostkey_verification", "allow_host_key_change")


@dataclass(frozen=True)
class ConnectionFields:
    """A copy of a connection, under Airflow's names, that can be compared and that asks Airflow nothing more."""

    conn_id: str
    conn_type: str | None
    host: str | None
    port: int | None
    schema: str | None
    login: str | None = field(repr=False)
    password: str | None = field(repr=False)
    extra_dejson: dict[str, Any] = field(repr=False)


def read_connection(conn_id: str) -> ConnectionFields | None:
    """The connection, or None if there is none.

    Airflow says "not found" both for a connection that does not exist and when its secrets backend fails, so that
    answer is believed only after a few tries.
    """

    def diagnose(error: Exception) -> StoreError:
        reason = f"the Airflow connection {conn_id!r} could not be read: {type(error).__name__}: {error}"
        return StoreError(reason, transient=not isinstance(error, PermissionError))

    for pause in (*_PAUSES_BETWEEN_TRIES, 0):
        with as_store_error(diagnose), suppress(AirflowNotFoundException):
            found = BaseHook.get_connection(conn_id)
            server = found.conn_type, found.host, found.port, found.schema
            return ConnectionFields(conn_id, *server, found.login, found.password, found.extra_dejson)
        time.sleep(pause)
    return None


def open_connected(root: Location, connection: ConnectionFields | None, options: Mapping[str, Any]) -> Store:
    """Without a connection, the store's library finds the machine's own credentials."""
    if connection is None:
        return open_store(root, options=options)
    if root.scheme == "s3":
        return open_store(root, _s3_client(connection, options), options)
    with as_store_error():
        require_extra(root.scheme, reads_connection=True)
        if root.scheme == "gs":
            return _open_gcs(connection, options)
        if root.scheme == "abfs":
            return _open_azure(root, connection, options)
        return open_store(root, options={**_ssh_settings(connection), **options})


def _s3_client(connection: ConnectionFields, options: Mapping[str, Any]) -> Any:
    with importing:
        from airflow.providers.amazon.aws.hooks.s3 import S3Hook
        from airflow.providers.amazon.aws.utils.connection_wrapper import AwsConnectionWrapper

    with as_store_error(s3.diagnose):
        # Given the id, S3Hook would only warn of a connection that it cannot read, and use the machine's credentials.
        hook = S3Hook(aws_conn_id=None)
        hook.conn_config = AwsConnectionWrapper(
            conn=cast(Any, connection),
            region_name=options.get("region_name"),
            botocore_config=s3.config_of(options),
            verify=options.get("verify"),
        )
        # Not hook.get_conn(): for its user agent that loads every provider's metadata, which takes a second.
        session, endpoint_url = hook.get_session(hook.region_name), hook.conn_config.get_service_endpoint_url("s3")
        return s3.new_client(session, hook.config, endpoint_url=endpoint_url, verify=hook.verify)


def _open_gcs(connection: ConnectionFields, options: Mapping[str, Any]) -> Store:
    with importing:
        from airflow.providers.google.common.hooks.base_google import GoogleBaseHook

    credentials, project = _hook_for(GoogleBaseHook, connection).get_credentials_and_project_id()
    # These two extras are those of Airflow's object storage.
    extra = connection.extra_dejson
    given = {"endpoint_url": extra.get("gcs.endpoint"), "requester_pays": extra.get("gcs.requester-pays")}
    return blobs.GcsStore({"project": project or None, **given, **options}, credentials)


def _open_azure(root: Location, connection: ConnectionFields, options: Mapping[str, Any]) -> Store:
    with importing:
        from airflow.providers.microsoft.azure.hooks.wasb import WasbHook

    # WasbHook hands the extras to its client.
    extra = {**blobs.AZURE_LIMITS, **connection.extra_dejson, **options}
    login = options.get("client_id", connection.login)
    host = extra.get("account_host") or connection.host or ""
    # An adls connection names its account in an extra, and a default connection may name none.
    account = extra.get("account_name") or (root.account if extra.get("tenant_id") or not login else None)
    if account and "." not in host:
        host = f"{account}.blob.core.windows.net"
    for_blobs = replace(connection, host=host.replace(".dfs.", ".blob."), login=login, extra_dejson=extra)
    is_public = str(extra.get("anon")).lower() == "true"
    return blobs.AzureStore(_hook_for(WasbHook, for_blobs, public_read=is_public).get_conn(), options)


def _hook_for(kind: type, connection: ConnectionFields, **arguments: object) -> Any:
    """A hook that uses the connection as it was read, and does not ask Airflow for it again."""
    bound = type(kind.__name__, (kind,), {"get_connection": staticmethod(lambda _conn_id: connection)})
    return bound(connection.conn_id, **arguments)


def _ssh_settings(connection: ConnectionFields) -> dict[str, Any]:
    """The connection as ``SFTPHook`` and ``SFTPHookAsync`` read it, in the arguments of ``asyncssh.connect``.

    The hook's own client cannot list a folder that holds a name which is not UTF-8, and it repeats a refused password.
    """
    if not connection.host:
        raise StoreError(f"the Airflow connection {connection.conn_id!r} has no host. Give it the SFTP server's name.")
    extra, password = connection.extra_dejson, (connection.password or "").strip()
    given = {"host": connection.host, "port": connection.port, "username": connection.login, "password": password}
    given["connect_timeout"] = int(extra.get("conn_timeout") or 0)
    for kind, (argument, old_ones) in _SSH_ALGORITHMS.items():
        disabled = (extra.get("disabled_algorithms") or {}).get(kind)
        given[argument] = f"-{','.join(disabled)}" if disabled else old_ones
    if ciphers := extra.get("ciphers"):
        given["encryption_algs"] = f"^{','.join(ciphers)}"
    settings: dict[str, Any] = {name: value for name, value in given.items() if value}
    if host_key := (extra.get("host_key") or "").strip():
        typed_key = host_key if " " in host_key else f"ssh-rsa {host_key}"
        settings["known_hosts"] = ([typed_key.encode()], [], [])  # trusted keys, authorities and revoked keys
    elif any(str(extra.get(name)).lower() == "true" for name in _TRUST_ANY_HOST):
        settings["known_hosts"] = None
    elif path := extra.get("known_hosts"):
        settings["known_hosts"] = None if path.lower() == "none" else path
    return settings | _ssh_keys(extra, password)


def _ssh_keys(extra: Mapping[str, Any], password: str) -> dict[str, Any]:
    """The keys to try. Left out, they are those of the SSH agent and of ``~/.ssh`` that need no passphrase."""
    from asyncssh import KeyEncryptionError, KeyImportError, load_keypairs

    given = extra["private_key"].encode() if extra.get("private_key") else extra.get("key_file")
    passphrase = extra.get("private_key_passphrase") or extra.get("passphrase") or password or None
    if not password or extra.get("private_key"):
        return {"client_keys": [given], "passphrase": passphrase} if given else {}
    # The password may be the passphrase of any key file. If it opens none, it is the login's own.
    looks_for_keys = str(extra.get("look_for_keys")).lower() != "false"
    own = [Path.home() / ".ssh" / f"id_{kind}" for kind in ("rsa", "ecdsa", "ed25519") if looks_for_keys]
    keys: list[Any] = []
    for key in filter(None, [given, *filter(Path.exists, own)]):
        with suppress(KeyEncryptionError, KeyImportError):
            keys += load_keypairs([key], passphrase)
    return {"client_keys": keys or (() if looks_for_keys else None)}

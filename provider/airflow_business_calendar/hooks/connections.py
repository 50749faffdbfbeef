"""Reads an Airflow connection, allowing for a secrets backend that fails now and then."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from airflow_business_calendar.feeds.stores import StoreError
from airflow_business_calendar.feeds.stores.errors import as_store_error
from airflow_business_calendar.safe_text import also_mask
from airflow_business_calendar.version_compat import AirflowNotFoundException, BaseHook, redact

# Airflow knows the secrets of each connection and Variable that this process has read, but hides them only in logs.
also_mask(lambda text: str(redact(text)))

_PAUSES_BETWEEN_TRIES = (0.1, 0.4)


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
    for pause in _PAUSES_BETWEEN_TRIES:
        if connection := _read_once(conn_id):
            return connection
        time.sleep(pause)
    return _read_once(conn_id)


def _read_once(conn_id: str) -> ConnectionFields | None:
    def diagnose(error: Exception) -> StoreError:
        reason = f"the Airflow connection {conn_id!r} could not be read: {type(error).__name__}: {error}"
        return StoreError(reason, transient=not isinstance(error, PermissionError))

    with as_store_error(diagnose):
        try:
            found = BaseHook.get_connection(conn_id)
        except AirflowNotFoundException:
            return None
        extra = found.extra_dejson
    return ConnectionFields(
        conn_id, found.conn_type, found.host, found.port, found.schema, found.login, found.password, extra
    )

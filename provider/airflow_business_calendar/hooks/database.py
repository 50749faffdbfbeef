"""Runs a table's query through the ``DbApiHook`` of an Airflow connection, within a time limit."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import import_module
from math import ceil
from threading import Event, Thread
from time import sleep
from typing import Any

from airflow.sdk import Connection
from asgiref.sync import async_to_sync, sync_to_async

from airflow_business_calendar.feeds.stores.errors import StoreError, as_store_error, diagnose
from airflow_business_calendar.feeds.table import RowCount
from airflow_business_calendar.hooks.connections import ConnectionFields, importing

_DEFAULT_TIMEOUT_SECONDS = 120
_CANCEL_TRIES = 30
_BIGQUERY, _DATABRICKS = "gcpbigquery", "databricks"
# These drivers take parameters by name, and not by the placeholder that their hooks give.
_NAMED_PLACEHOLDERS = {"athena": "%(p{})s", _BIGQUERY: "%(p{})s", _DATABRICKS: ":p{}"}
# DB-API has these for a lost connection or a lock, but drivers also raise them for what no wait can mend.
# The others are Trino's.
_OPERATIONAL_ERRORS = {"OperationalError", "InterfaceError", *(f"Http{status}Error" for status in (502, 503, 504))}
_LASTING = re.compile(
    r"no such|unknown (column|database|or incorrect)|does not exist|denied|authentication|AuthError|password|pg_hba"
    r"|syntax|unable to open|not a database|unrecognized token|too many SQL variables|_NOT_FOUND|TYPE_MISMATCH",
    re.IGNORECASE,
)


def count_rows(connection: ConnectionFields, question: RowCount, options: Mapping[str, Any]) -> list[Sequence[Any]]:
    """Run the query in a session of its own, so that none stays open between polls."""
    timeout = options.get("query_timeout", _DEFAULT_TIMEOUT_SECONDS)
    is_bigquery, by_name = connection.conn_type == _BIGQUERY, _NAMED_PLACEHOLDERS.get(connection.conn_type or "")
    with as_store_error(_diagnose):
        hook = _hook_of(connection)
        placeholder = by_name or hook.placeholder
    dialect = question.dialect(options.get("dialect", connection.conn_type))
    sql, values = question.statement(dialect, placeholder)
    parameters = {f"p{position}": value for position, value in enumerate(values)} if by_name else tuple(values)
    opened: list[object] = []
    is_given_up = Event()

    def run() -> list[Sequence[Any]]:
        with as_store_error(_diagnose), closing(hook.get_conn()) as session, closing(session.cursor()) as cursor:
            opened.extend((cursor, session))
            try:
                if is_given_up.is_set():  # Connecting took all the time.
                    return []
                if setup := question.setup(dialect, ceil(timeout)):
                    cursor.execute(setup)
                cursor.execute(sql, parameters)
                return [tuple(row.values()) if isinstance(row, Mapping) else row for row in cursor.fetchall()]
            finally:
                opened.clear()

    if (rows := async_to_sync(_within)(timeout, run)) is not None:
        if is_bigquery and not question.source.table.time_format:  # Its hook gives a TIMESTAMP as seconds.
            return [(datetime.fromtimestamp(at, UTC) if isinstance(at, float) else at, *rest) for at, *rest in rows]
        return rows
    is_given_up.set()
    Thread(target=_cancel, args=(opened,), daemon=True).start()  # A server that hangs would not answer this either.
    raise StoreError(
        f"the database did not answer within {timeout:g} seconds. Index or partition the table by its time_column, "
        f"or allow more, as in store_options={{'query_timeout': {timeout * 5:g}}}.",
        transient=True,
    )


def _hook_of(fields: ConnectionFields) -> Any:
    """A hook that uses the connection as it was read, and does not ask Airflow for it again."""
    arguments = asdict(fields)
    connection = Connection(extra=json.dumps(arguments.pop("extra_dejson")), **arguments)
    advice = f"Give the connection {fields.conn_id!r} an SQL type, such as postgres, and install that type's provider."
    with importing:
        try:
            hook = _sql_hook(connection)
        except Exception as error:
            raise StoreError(f"{diagnose(error)} {advice}") from None
    if not any(kind.__name__ == "DbApiHook" for kind in type(hook).__mro__):
        raise StoreError(f"{type(hook).__name__} is not a DbApiHook. {advice}")
    look_up = hook.get_connection  # Athena's hook also reads aws_default.
    hook.get_connection = lambda conn_id: connection if conn_id == fields.conn_id else look_up(conn_id)
    return hook


def _sql_hook(connection: Connection) -> Any:
    if connection.conn_type == _DATABRICKS:  # The connection's own hook is for jobs.
        return import_module("airflow.providers.databricks.hooks.databricks_sql").DatabricksSqlHook(connection.conn_id)
    return connection.get_hook(hook_params={"use_legacy_sql": False} if connection.conn_type == _BIGQUERY else {})


async def _within(seconds: float, run: Callable[[], list[Sequence[Any]]]) -> list[Sequence[Any]] | None:
    """Not a plain thread: a hook may look up another connection, and only asgiref leads that to a triggerer's loop."""
    thread = ThreadPoolExecutor(1, thread_name_prefix="completeness-query")
    task = asyncio.create_task(sync_to_async(run, thread_sensitive=False, executor=thread)())
    task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())  # or asyncio logs a late error
    await asyncio.wait([task], timeout=seconds)
    thread.shutdown(wait=False)
    return task.result() if task.done() else None


def _cancel(opened: Sequence[object]) -> None:
    """DB-API has no way to stop a query. Most drivers have one of these, on the cursor or on the session."""
    for _ in range(_CANCEL_TRIES):  # A driver ignores one that comes just before the query starts.
        for each in tuple(opened):
            if stop := getattr(each, "cancel", None) or getattr(each, "interrupt", None):
                with suppress(Exception):
                    stop()
        if not opened:
            return
        sleep(1)


def _diagnose(error: Exception) -> StoreError:
    found = diagnose(error)
    is_operational = any(kind.__name__ in _OPERATIONAL_ERRORS for kind in type(error).__mro__)
    return StoreError(found.reason, found.transient or (is_operational and not _LASTING.search(found.reason)))

"""A store behind an Airflow connection, which stays usable when that connection's credentials change."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial
from threading import Lock
from time import monotonic
from typing import Any, TypeVar

from airflow_business_calendar.feeds.stores import File, Location, Store, StoreError
from airflow_business_calendar.feeds.table import RowCount
from airflow_business_calendar.hooks.connections import ConnectionFields, open_connected, read_connection
from airflow_business_calendar.hooks.database import count_rows
from airflow_business_calendar.stored.wait import STORE_ACCESS

T = TypeVar("T")

# SFTP has none: it would be used in place of the server that the URL names.
DEFAULT_CONN_IDS = {"s3": "aws_default", "gs": "google_cloud_default", "abfs": "wasb_default"}
"""The connection that Airflow's own operators use for each store unless told otherwise. It need not exist."""
_RENEWAL_SECONDS = 60


@dataclass(frozen=True)
class StoreAccess:
    """How to reach a store. Its JSON is a trigger's stored argument, so it holds no secret."""

    scheme: str
    conn_id: str | None
    """None for the machine's own credentials."""
    options: Mapping[str, Any] = field(default_factory=dict)
    was_found: bool = False
    """The connection has been read in this wait, so "not found" is more likely a failure of the secrets backend."""

    def to_json(self) -> dict[str, Any]:
        return STORE_ACCESS.dump(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> StoreAccess:
        return STORE_ACCESS.load(data, cls)


class StoreHook:
    """A wait's ``Store`` or ``Database``. It reads its connection when first asked, and again after any failure.

    Its methods block, and ask Airflow for the connection. A trigger must call them through ``sync_to_async``.
    """

    def __init__(self, access: StoreAccess) -> None:
        self.access = access
        self._connection: ConnectionFields | None = None
        self._read_at: float | None = None

    def files(self, root: Location, prefixes: Collection[str], limit: int | None = None) -> Iterator[File]:
        return self._ask(root, lambda store: store.files(root, prefixes, limit))

    def read(self, location: Location) -> bytes | None:
        (content,) = self._ask(location, lambda store: [store.read(location)])
        return content

    def query(self, question: RowCount) -> list[Sequence[Any]]:
        connection = self._read_connection()
        assert connection, "a table has a conn_id, and no default one"
        return count_rows(connection, question, self.access.options)

    def _ask(self, root: Location, question: Callable[[Store], Iterable[T]]) -> Iterator[T]:
        """The store's answers. If it refuses, read the connection again, and retry if its credentials may be new."""
        shared = self._shared(root)
        store, has_begun = None, False
        try:
            store = shared.store()
            for answer in question(store):
                has_begun = True
                yield answer
            return
        except StoreError as error:
            self._read_at = None
            if error.transient:
                raise
            shared.expire()
            latest = self._shared(root)
            if has_begun:
                # Starting again would count files twice, so that is left to the next poll.
                raise StoreError(error.reason, transient=latest is not shared) from error.__cause__
            if latest is shared and (store is None or latest.store() is store):
                raise
        yield from question(latest.store())

    def _shared(self, root: Location) -> _SharedStore:
        # A default connection that seemed absent is asked for again, in case its backend was only out of reach.
        if self._read_at is None or (self._connection is None and monotonic() > self._read_at + _RENEWAL_SECONDS):
            self._connection = self._read_connection()
            self._read_at = monotonic()
        fields, options = self._connection and asdict(self._connection), dict(self.access.options)
        settings = json.dumps([root.scheme, root.account, fields, options], sort_keys=True)
        return _shared_store(_SharedStore(settings, partial(open_connected, root, self._connection, options)))

    def _read_connection(self) -> ConnectionFields | None:
        conn_id = self.access.conn_id
        if not conn_id:
            return None
        if connection := read_connection(conn_id):
            self.access = replace(self.access, was_found=True)
            return connection
        if self.access.was_found:
            raise StoreError(
                f"the Airflow connection {conn_id!r} was there earlier in this wait, and is not found now. "
                "It was deleted, or the secrets backend does not answer.",
                transient=True,
            )
        if conn_id != DEFAULT_CONN_IDS.get(self.access.scheme):
            or_none = "" if self.access.scheme == "sql" else ", or give None to use the machine's own credentials"
            raise StoreError(
                f"there is no Airflow connection {conn_id!r}, or the secrets backend does not answer. "
                f"Correct the id{or_none}."
            )
        return None


@dataclass(unsafe_hash=True, repr=False)
class _SharedStore:
    """A client takes megabytes and a tenth of a second to make, so waits with the same settings share one."""

    settings: str
    open: Callable[[], Store] = field(compare=False)

    def __post_init__(self) -> None:
        self._opening = Lock()
        self._store: Store | None = None
        self._opened_at = 0.0

    def store(self) -> Store:
        with self._opening:
            if self._store is None:
                self._store, self._opened_at = self.open(), monotonic()
            return self._store

    def expire(self) -> None:
        """Have the store opened anew, at most once a minute however many waits ask."""
        with self._opening:
            if monotonic() > self._opened_at + _RENEWAL_SECONDS:
                self._store = None


@lru_cache(maxsize=32)
def _shared_store(wanted: _SharedStore) -> _SharedStore:
    """The cached store with the same settings as ``wanted``, or else ``wanted`` itself."""
    return wanted

"""Versioned JSON records in a key-value store that has no atomic operation, such as Airflow's Variables."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar, cast

FORMAT_VERSION = 2

log = logging.getLogger(__name__)

T = TypeVar("T")


class KeyValueStore(Protocol):
    def get(self, key: str) -> str | None: ...

    def set(self, key: str, value: str) -> None: ...

    def delete(self, key: str) -> None: ...


class Records:
    """A store's failure is logged, and what cannot be read counts as absent: neither may hold back an alert."""

    def __init__(self, store: KeyValueStore, version: int = FORMAT_VERSION) -> None:
        self._store = store
        self._version = version
        self._last_read: dict[tuple[str, object], tuple[str, Any]] = {}

    def read(self, key: str, parse: Callable[[Mapping[str, Any]], T]) -> T | None:
        try:
            text = self._store.get(key)
            if text is None:
                return None
            # A task that waits reads the same text many times.
            last_text, value = self._last_read.get((key, parse), (None, None))
            if text != last_text:
                value = parse(decode(text, self._version))
                self._last_read[key, parse] = text, value
            return cast("T", value)
        except Exception as error:
            log.warning("Could not read %s, so an alert may be repeated: %r", key, error)
            return None

    def write(self, key: str, data: Mapping[str, Any] | None) -> None:
        """Store ``data``, or delete the record if it is None."""
        try:
            if data is None:
                self._store.delete(key)
            else:
                self._store.set(key, json.dumps({"version": self._version, **data}))
        except Exception as error:
            log.warning("Could not write %s, so an alert may be repeated: %r", key, error)


def decode(text: str, version: int = FORMAT_VERSION) -> dict[str, Any]:
    data: dict[str, Any] = json.loads(text)
    if data["version"] != version:
        raise ValueError(f"it has format version {data['version']!r}, where this release expects {version}")
    return data

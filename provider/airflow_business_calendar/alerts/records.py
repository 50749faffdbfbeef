"""Versioned JSON records, and taking turns, in a key-value store that can neither list its keys nor lock them."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from operator import itemgetter
from time import sleep
from typing import Any, Protocol, TypeVar
from uuid import uuid4

FORMAT_VERSION = 1

_PAUSE_SECONDS = 1
_MAX_PAUSES = 30

log = logging.getLogger(__name__)

T = TypeVar("T")


class Store(Protocol):
    def get(self, key: str) -> str | None: ...

    def set(self, key: str, value: str) -> None: ...

    def delete(self, key: str) -> None: ...


class Records:
    """A store's failure is logged, and what cannot be read counts as absent: neither may hold back an alert."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self, key: str, parse: Callable[[Mapping[str, Any]], T]) -> T | None:
        try:
            if (text := self._store.get(key)) is None:
                return None
            data = json.loads(text)
            if data["version"] != FORMAT_VERSION:
                raise ValueError(f"it has format version {data['version']!r}, and this release reads {FORMAT_VERSION}")
            return parse(data)
        except Exception as error:
            log.warning("Could not read %s, so an alert may be repeated: %r", key, error)
            return None

    def write(self, key: str, data: Mapping[str, Any] | None) -> None:
        """Store ``data``, or delete the record if it is None."""
        try:
            if data is None:
                self._store.delete(key)
            else:
                self._store.set(key, json.dumps({"version": FORMAT_VERSION, **data}))
        except Exception as error:
            log.warning("Could not write %s, so an alert may be repeated: %r", key, error)

    @contextmanager
    def turn(self, key: str) -> Iterator[None]:
        """Run the block while no other process runs its own, as far as that can be had without a real lock.

        This is Fischer's protocol: sign a free key, pause until rivals who also saw it free have signed, and go if
        the signature still stands. It fails open: past a slow store or a killed holder, the block runs anyway.
        """
        me = uuid4().hex
        holder = itemgetter("holder")
        try:
            for _ in range(_MAX_PAUSES):
                if not self.read(key, holder):
                    self.write(key, {"holder": me})
                    if not self.read(key, holder):
                        break  # the store is failing, so there is nothing to wait for
                sleep(_PAUSE_SECONDS)
                if self.read(key, holder) == me:
                    break
            yield
        finally:
            self.write(key, None)

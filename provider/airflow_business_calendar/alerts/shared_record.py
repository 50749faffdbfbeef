"""A record that many tasks change, in a store with no atomic operation, such as Airflow's Variables.

This is Fischer's protocol: write, pause until every rival who read the old text has written too, and read again. A
change is safe once the record has stood still for a whole pause. Until then, each writer puts its own back in.
A write that stalls for longer undoes what others took for safe. Its writer can tell, by ``has_stalled``.
"""

from __future__ import annotations

import json
import logging
import random
from collections.abc import Callable
from functools import lru_cache
from time import monotonic, sleep
from typing import Any, Generic, Protocol, TypeVar

from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.stored.codec import Format, FormatError

GIVE_UP_AFTER_SECONDS = 30

_PAUSE_SECONDS = 0.5
_BETWEEN_READS_SECONDS = 0.1
_FRESH_FOR_SECONDS = 0.05
_MAX_FAILURES = 3

log = logging.getLogger(__name__)

T = TypeVar("T")


class KeyValueStore(Protocol):
    def get(self, key: str) -> str | None:
        """The text, or None if there is no such key. A read that fails must raise."""

    def set(self, key: str, value: str) -> None: ...

    def delete(self, key: str) -> None: ...


class SharedRecord(Generic[T]):
    """One task's view of a record. If the store fails, it goes on from what it last knew, and writes nothing more."""

    def __init__(self, store: KeyValueStore, key: str, stored_as: Format, empty: T) -> None:
        self._store, self._key, self._format = store, key, stored_as
        self._empty = self._value = empty
        self._shape: type = type(empty)
        self._text: str | None = None
        self._failures = self._rival_writes = 0
        self._call_seconds = self._read_seconds = self._still_for = 0.0
        self._began = self._patient_since = self._changed_at = self._read_at = monotonic()
        self._has_stood_still = True
        self.has_stalled = False
        """The last write came more than a pause after its read."""

    @property
    def age(self) -> float:
        """The seconds for which this task has worked on it."""
        return monotonic() - self._began

    @property
    def is_detached(self) -> bool:
        """Whether the store has failed, or holds what this release cannot read."""
        return self._failures >= _MAX_FAILURES

    @property
    def is_settled(self) -> bool:
        """Whether what is left of this task's last write is safe, or there is no point in waiting for that."""
        return self._has_stood_still or self.is_detached or monotonic() - self._patient_since > GIVE_UP_AFTER_SECONDS

    def renew_patience(self) -> None:
        """Wait for the next write to be safe, however long the earlier ones took."""
        self._patient_since = monotonic()

    def is_unchanged_for(self, seconds: float) -> bool:
        """Whether reads have found no change for so long, and for five calls more, in case the store is slow."""
        return self._still_for > seconds + 5 * self._call_seconds

    def read(self) -> T:
        while not self.is_detached:
            try:
                began, text = monotonic(), self._store.get(self._key)
                self._read_at = monotonic()
                self._read_seconds = self._read_at - began
                if text != self._text:
                    self._value = self._empty if text is None else _load(text, self._format, self._shape)
                    self._text, self._changed_at = text, self._read_at
                    self._rival_writes += not self._has_stood_still
                self._call_seconds = max(self._call_seconds, self._read_seconds)
                self._still_for = began - self._changed_at
                self._has_stood_still |= self._still_for >= max(_PAUSE_SECONDS, self._call_seconds)
                break
            except Exception as error:
                self._note_failure("read", error)
        return self._value

    def fresh(self) -> T:
        """The latest ``read``, or a new one if time has passed: a write must follow its read at once."""
        return self._value if monotonic() - self._read_at < _FRESH_FOR_SECONDS else self.read()

    def write(self, value: T) -> None:
        """Store a value that was made from the latest ``read``."""
        began, self._value = monotonic(), value
        if self.is_detached:
            return
        self._text = None if value == self._empty else json.dumps(self._format.dump(value))
        try:
            if self._text is None:
                self._store.delete(self._key)
            else:
                self._store.set(self._key, self._text)
            self._call_seconds = max(self._call_seconds, monotonic() - began)
        except Exception as error:
            self._note_failure("write", error)
        self._changed_at, self._still_for, self._has_stood_still = monotonic(), 0, False
        self.has_stalled = self._changed_at - self._read_at + self._read_seconds / 2 > _PAUSE_SECONDS

    def pause(self) -> None:
        """Wait until another read is worth making."""
        seconds = max(_PAUSE_SECONDS, self._call_seconds)
        if self._rival_writes and not self._has_stood_still and self._still_for < _PAUSE_SECONDS:
            # Of rivals who write in step, one wins each round. If half of them sit out one call, two do.
            sits_out = self._rival_writes == 1 and random.random() < 0.5
            seconds = max(_BETWEEN_READS_SECONDS - self._call_seconds, 0) + sits_out * 1.1 * self._call_seconds
        elif not self._has_stood_still:
            seconds = max(self._changed_at + seconds - monotonic(), 0) + 0.001  # A sleep can end a little early.
        if not self.is_detached:
            sleep(seconds)

    def wait(self, seconds: float) -> None:
        sleep(seconds)

    def update(self, change: Callable[[T], T]) -> None:
        """Make a change that does no harm when it is made twice."""
        while True:
            if (wanted := change(stored := self.read())) != stored:
                self.write(wanted)
            if self.is_settled:
                return
            self.pause()

    def _note_failure(self, action: str, error: Exception) -> None:
        self._failures += _MAX_FAILURES if isinstance(error, FormatError) else 1
        if self.is_detached:
            problem = safe_text(f"{type(error).__name__}: {error}")
            log.error("Could not %s the Variable %s, so an alert may be repeated. %s", action, self._key, problem)
        else:
            sleep(_PAUSE_SECONDS)


@lru_cache(maxsize=4)  # The monitor reads the same record for each of its feeds.
def _load(text: str, stored_as: Format, shape: Any) -> Any:
    try:
        data = dict(json.loads(text))
    except (TypeError, ValueError):
        raise FormatError("it is not the JSON that was stored. Delete it.") from None
    return stored_as.load(data, shape)

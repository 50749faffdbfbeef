"""A record that many tasks change, in a store with no atomic operation, such as Airflow's Variables.

This is Fischer's protocol: write, pause until every rival who read the old text has written too, and read again. A
change is safe once the record has stood still for a whole pause. Until then, each writer puts its own back in.
"""

from __future__ import annotations

import json
import logging
import random
from collections.abc import Callable
from time import monotonic, sleep
from typing import Generic, Protocol, TypeVar

from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.stored.codec import Format, FormatError

GIVE_UP_AFTER_SECONDS = 30

_PAUSE_SECONDS = 0.5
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
        self._text: str | None = None
        self._failures = 0
        self._call_seconds = 0.0
        self._began = self._changed_at = self._read_at = monotonic()

    @property
    def age(self) -> float:
        """The seconds for which this task has worked on it."""
        return monotonic() - self._began

    @property
    def still_for(self) -> float:
        """The seconds for which its reads have found no change."""
        return self._read_at - self._changed_at

    @property
    def slowness(self) -> float:
        """How much longer everything takes because the store is slow, in seconds."""
        return 5 * self._call_seconds

    @property
    def is_detached(self) -> bool:
        """Whether the store has failed, or holds what this release cannot read."""
        return self._failures >= _MAX_FAILURES

    def read(self) -> T:
        while not self.is_detached:
            try:
                began, text = monotonic(), self._store.get(self._key)
                self._call_seconds = max(self._call_seconds, monotonic() - began)
                if text != self._text:
                    self._value = self._empty if text is None else self._format.load(_json(text), type(self._empty))
                    self._text, self._changed_at = text, monotonic()
                self._read_at = monotonic()
                break
            except Exception as error:
                self._note_failure("read", error)
        return self._value

    def write(self, value: T) -> None:
        """Store a value that was made from the latest ``read``."""
        began = self._changed_at = monotonic()
        self._value = value
        if self.is_detached:
            return
        self._text = None if value == self._empty else json.dumps(self._format.dump(value))
        try:
            if self._text is None:
                self._store.delete(self._key)
            else:
                self._store.set(self._key, self._text)
        except Exception as error:
            self._note_failure("write", error)
        self._call_seconds = max(self._call_seconds, monotonic() - began)

    def pause(self) -> None:
        """Long enough for a rival's write to land."""
        if not self.is_detached:
            sleep(max(_PAUSE_SECONDS, self._call_seconds))

    def give_way(self) -> None:
        """After a write was overwritten: pause for a random time, so that rivals do not meet again."""
        sleep(random.uniform(0, self._call_seconds))

    def wait(self, seconds: float) -> None:
        sleep(seconds)

    def update(self, change: Callable[[T], T]) -> None:
        """Make a change that does no harm when it is made twice."""
        last = stored = self.read()
        while ((wanted := change(stored)) != stored or stored != last) and self.age < GIVE_UP_AFTER_SECONDS:
            if wanted != stored:
                self.write(wanted)
            self.pause()
            last, stored = wanted, self.read()

    def _note_failure(self, action: str, error: Exception) -> None:
        self._failures += _MAX_FAILURES if isinstance(error, FormatError) else 1
        if self.is_detached:
            problem = safe_text(f"{type(error).__name__}: {error}")
            log.error("Could not %s the Variable %s, so an alert may be repeated. %s", action, self._key, problem)
        self.pause()


def _json(text: str) -> dict[str, object]:
    try:
        return dict(json.loads(text))
    except (TypeError, ValueError):
        raise FormatError("it is not the JSON that was stored. Delete it.") from None

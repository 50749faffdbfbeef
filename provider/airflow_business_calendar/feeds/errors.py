"""``PartitionCheckError``: "could not check", which is never a gap and never a pass. Its JSON is a stored format."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds.formats import (
    require_known_version,
    those_set,
    window_from_json,
    window_to_json,
)
from airflow_business_calendar.feeds.stores import StoreError

FAILURE_VERSION = 1


class PartitionCheckError(Exception):
    """The check could not run, so nothing is known about the data.

    :param source: The key pattern.
    :param window: The window, if it was known by then.
    :param reason: What went wrong, and what to do about it.
    :param transient: Whether asking again may help.

    A gate also sets ``feed``, ``feed_id`` and ``checked_at``, which are those of a report.

    >>> try:
    ...     Feed("logs", "file:///not/mounted/%Y/%m/%d/%H/").check(day="2026-03-01")
    ... except PartitionCheckError as error:
    ...     print(error)
    could not check file:///not/mounted/%Y/%m/%d/%H/: ...
    """

    def __init__(self, source: str, window: Window | None, reason: str, transient: bool = False) -> None:
        super().__init__(source, window, reason, transient)
        self.source = source
        self.window = window
        self.reason = reason
        self.transient = transient
        self.feed: str | None = None
        self.feed_id: str | None = None
        self.checked_at: datetime | None = None

    def __str__(self) -> str:
        return f"could not check {self.source}: {self.reason}"

    def to_json(self) -> dict[str, Any]:
        """What is stored in place of a report.

        >>> PartitionCheckError("s3://logs/%s", None, "denied").to_json()
        {'version': 1, 'complete': False, 'error': 'denied', 'source': 's3://logs/%s', 'window': None}
        """
        checked_at = self.checked_at and self.checked_at.isoformat()
        return {
            "version": FAILURE_VERSION,
            "complete": False,
            "error": self.reason,
            "source": self.source,
            "window": window_to_json(self.window) if self.window else None,
            **those_set(feed=self.feed, feed_id=self.feed_id, checked_at=checked_at),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> PartitionCheckError:
        """The error that ``to_json`` wrote.

        :param data: The stored record.

        >>> PartitionCheckError.from_json(PartitionCheckError("s3://logs/%s", None, "denied").to_json()).reason
        'denied'
        """
        require_known_version(data, "record of a failed check", FAILURE_VERSION)
        error = cls(data["source"], window_from_json(data["window"]) if data["window"] else None, data["error"])
        error.feed, error.feed_id = data.get("feed"), data.get("feed_id")
        error.checked_at = datetime.fromisoformat(data["checked_at"]) if "checked_at" in data else None
        return error


@contextmanager
def as_check_error(source: str, window: Window | None) -> Iterator[None]:
    """Turn a store's failure into "could not check". Any other error is a bug, and stays what it is."""
    try:
        yield
    except StoreError as error:
        raise PartitionCheckError(source, window, error.reason, error.transient) from error.__cause__

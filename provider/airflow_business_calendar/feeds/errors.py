"""``PartitionCheckError``: "could not check", which is never a gap and never a pass. Its JSON is a stored format."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds.stores import StoreError
from airflow_business_calendar.safe_text import safe_pattern, safe_text
from airflow_business_calendar.stored.report import FAILED_CHECK, FailedCheck, StoredWindow


class PartitionCheckError(Exception):
    """The check could not run, so nothing is known about the data.

    :param source: The key pattern.
    :param window: The window, if it was known by then.
    :param reason: What went wrong, and what to do about it.
    :param transient: Whether asking again may help.

    A gate also sets ``feed``, ``feed_id`` and ``checked_at``, which are those of a report, and ``conn_id``.

    >>> try:
    ...     Feed("logs", "file:///not/mounted/%Y/%m/%d/%H/").check(day="2026-03-01")
    ... except PartitionCheckError as error:
    ...     print(error)
    could not check file:///not/mounted/%Y/%m/%d/%H/: ...
    """

    def __init__(self, source: str, window: Window | None, reason: str, transient: bool = False) -> None:
        source, reason = safe_pattern(source), safe_text(reason)
        super().__init__(source, window, reason, transient)
        self.source = source
        self.window = window
        self.reason = reason
        self.transient = transient
        self.feed: str | None = None
        self.feed_id: str | None = None
        self.checked_at: datetime | None = None
        self.conn_id: str | None = None

    def __str__(self) -> str:
        return f"could not check {self.source}: {self.reason}"

    def to_json(self) -> dict[str, Any]:
        """What is stored in place of a report.

        >>> PartitionCheckError("s3://logs/%s", None, "denied").to_json()
        {'version': 1, 'complete': False, 'error': 'denied', 'source': 's3://logs/%s', 'window': None}
        """
        record = FailedCheck(
            error=self.reason,
            source=self.source,
            window=StoredWindow.of(self.window) if self.window else None,
            feed=self.feed,
            feed_id=self.feed_id,
            checked_at=self.checked_at,
        )
        stored = FAILED_CHECK.dump(record)
        return {name: value for name, value in stored.items() if value is not None or name == "window"}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> PartitionCheckError:
        """The error that ``to_json`` wrote.

        :param data: The stored record.

        >>> PartitionCheckError.from_json(PartitionCheckError("s3://logs/%s", None, "denied").to_json()).reason
        'denied'
        """
        record = FAILED_CHECK.load(data, FailedCheck)
        error = cls(record.source, record.window.as_window() if record.window else None, record.error)
        error.feed, error.feed_id, error.checked_at = record.feed, record.feed_id, record.checked_at
        return error


@contextmanager
def as_check_error(source: str, window: Window | None) -> Iterator[None]:
    """Turn a store's failure into "could not check". Any other error is a bug, and stays what it is."""
    try:
        yield
    except StoreError as error:
        raise PartitionCheckError(source, window, error.reason, error.transient) from error.__cause__

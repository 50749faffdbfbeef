"""The record that a gate leaves in XCom, and a trigger in its event, when it could not check."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime

from airflow_business_calendar.clock import Window
from airflow_business_calendar.stored.codec import Format

FAILED_CHECK = Format("record of a failed check")


@dataclass(frozen=True)
class StoredWindow:
    """Its bounds are ISO text with an offset, as in a report. ``days`` is for those who read the JSON."""

    start: str
    end: str
    timezone: str
    days: tuple[date, ...] = ()

    @classmethod
    def of(cls, window: Window) -> StoredWindow:
        return cls(window.start.isoformat(), window.end.isoformat(), window.timezone, window.days)

    def as_window(self) -> Window:
        return Window(datetime.fromisoformat(self.start), datetime.fromisoformat(self.end), self.timezone)


@dataclass(frozen=True, kw_only=True)
class FailedCheck:
    complete: bool = False
    """Always False. It lets a task read this record as it would a report."""
    error: str
    source: str
    window: StoredWindow | None
    feed: str | None = None
    feed_id: str | None = None
    checked_at: datetime | None = None

"""What a channel is given, and what it must do. Nothing here is in any channel's format."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple, Protocol

from airflow_business_calendar.feeds import CompletenessReport


class EventKind(StrEnum):
    OPENED = "opened"
    REMINDER = "reminder"
    OWED = "owed"
    """Runs are owed, though no data is missing, and the recipient has not heard of them."""
    UPDATED = "updated"
    RESOLVED = "resolved"

    @property
    def pings(self) -> bool:
        return self in (EventKind.OPENED, EventKind.REMINDER, EventKind.OWED)


class MessageRef(NamedTuple):
    """Where a message is, so that it can be edited and replied to."""

    channel_id: str
    message_id: str


class Tone(StrEnum):
    MISSING = "missing"
    UNKNOWN = "unknown"
    PARTLY_RESOLVED = "partly_resolved"
    RESOLVED = "resolved"


class Paragraph(NamedTuple):
    """Our own words, which hold nothing that a user or a store wrote."""

    label: str = ""
    text: str = ""
    items: Sequence[str] = ()

    def lines(self, label_format: str = "{}:") -> list[str]:
        label = label_format.format(self.label) if self.label else ""
        return [f"{label} {self.text}".strip(), *(f"• {item}" for item in self.items)]


class Quote(NamedTuple):
    """Lines with keys, names or error texts in them. A channel must show them as they are."""

    lines: Sequence[str]


class Chart(NamedTuple):
    """Rows for a fixed-width font."""

    rows: Sequence[str]
    legend: str


Part = Paragraph | Quote | Chart


@dataclass(frozen=True, kw_only=True)
class Text:
    """One message. The title, the source and the tasks may hold other people's text."""

    tone: Tone
    title: str
    source: str
    parts: Sequence[Part]
    url: str
    tasks: str
    """The tasks concerned, in a few words."""

    def plain(self) -> str:
        lines = [self.title, self.source]
        for part in self.parts:
            if isinstance(part, Chart):
                lines += [*part.rows, part.legend]
            else:
                lines += part.lines if isinstance(part, Quote) else part.lines()
        return "\n".join([*lines, self.tasks, self.url])


@dataclass(frozen=True, kw_only=True)
class AlertEvent:
    """Something that one recipient has yet to hear about an incident."""

    kind: EventKind
    key: str
    """The same for every event of the incident."""
    feed: str
    days: tuple[date, ...] = ()
    status: Text
    """The incident as it stands: what its message should say."""
    news: Text | None
    """What is worth a message of its own: the alert, a reminder, a new day or reason, or the all-clear."""
    pings: bool
    is_open: bool = True
    message: MessageRef | None = None
    """The incident's message, if the recipient has one that can be edited."""
    has_stray_copy: bool = False
    """An answer was lost, so there may be a copy of that message that cannot be edited."""
    report: CompletenessReport | None = None


class DeliveryError(Exception):
    """An event was not delivered, or not for certain. The text is safe to log.

    :param transient: Trying again in a moment may work.
    :param retry_after: How many seconds the other side asked us to wait.
    :param unconfirmed: The answer was lost, so the message may have arrived.
    """

    def __init__(
        self, reason: str, *, transient: bool = False, retry_after: float | None = None, unconfirmed: bool = False
    ) -> None:
        super().__init__(reason)
        self.transient = transient
        self.retry_after = retry_after
        self.unconfirmed = unconfirmed


class Channel(Protocol):
    """Delivers events to recipients, each of which has a name that is safe to store."""

    @property
    def destination(self) -> str:
        """Channels with the same destination share their incidents."""

    def subscribers(self, *, failed_check: bool) -> Sequence[str]:
        """Whom this task's notifier tells of a gap, or of a failed check."""

    def recipients(self, kind: EventKind, subscribed: Collection[str]) -> Sequence[str]:
        """Whom this task can give an event that is due to these subscribers."""

    def deliver(self, event: AlertEvent, recipient: str) -> MessageRef | None:
        """Deliver the event, or raise ``DeliveryError``. Returns the incident's message, if it can be edited."""

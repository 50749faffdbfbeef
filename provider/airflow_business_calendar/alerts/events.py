"""What a channel is given, and what it must do. Nothing here is in any channel's format."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from airflow_business_calendar.alerts.incident import MessageRef


class EventKind(StrEnum):
    OPENED = "opened"
    COULD_NOT_CHECK = "could_not_check"
    UPDATED = "updated"
    RESOLVED = "resolved"

    @property
    def is_opening(self) -> bool:
        return self in (EventKind.OPENED, EventKind.COULD_NOT_CHECK)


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
    days: tuple[date, ...]
    status: Text
    """The incident as it stands: what its message should say."""
    news: Text | None
    """What is worth a message of its own: the alert, a new day or reason, or the all-clear."""
    pings: bool
    report: Mapping[str, Any] | None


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

    @property
    def wants_report(self) -> bool:
        """Whether events must carry the whole report, which is then stored with the incident."""

    @property
    def is_self_contained(self) -> bool:
        """Whether ``deliver`` asks Airflow for nothing, so that the lock can be renewed while it runs.

        In older releases of Airflow, two threads of a task must not ask at once.
        """

    def subscribers(self, opening: EventKind) -> Sequence[str]:
        """Who must hear of a gap, or of a failed check, that this task meets."""

    def recipients(self, kind: EventKind, subscribed: Collection[str]) -> Sequence[str]:
        """Whom this task can give such an event, about an incident to which these have ``subscribed``."""

    def prepare(self) -> None:
        """Do what is slow and sends nothing, such as imports, so that the lock is held only briefly."""

    def deliver(self, event: AlertEvent, recipient: str, message: MessageRef | None) -> MessageRef | None:
        """Deliver the event, or raise ``DeliveryError``. Takes and returns the incident's message, if it has one."""

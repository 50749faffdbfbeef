"""What to send: one pure decision from an incident, what a recipient has been told of it, any mute, and the time."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from airflow_business_calendar.alerts.incident import QUIET_AFTER_A_PING, Incident, MessageRef, Told
from airflow_business_calendar.feeds.ledger import FeedRef
from airflow_business_calendar.stored.codec import Format, FormatError, Instant
from airflow_business_calendar.stored.incidents import digest

MUTE = Format("mute")
MUTE_PREFIX = "business-calendar-mute-"
LONGEST_MUTE = timedelta(days=60)
LONGEST_REASON = 200

_MAX_LOST_ANSWERS = 2
# A daily run starts a little earlier on some days, and must not put its reminder off for a whole day.
_EARLY_SHARE = 0.01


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


@dataclass(frozen=True, kw_only=True)
class PingPolicy:
    after: timedelta = timedelta(0)
    """How overdue a gap must be before a new recipient hears of it."""
    remind_every: timedelta | None = None
    muted_until: datetime | None = None
    """Nobody is pinged before this. An incident that is still open pings then."""


def decide(incident: Incident, recipient: str, policy: PingPolicy, now: datetime) -> EventKind | None:
    """The event that is due to one recipient, if any."""
    told = incident.told[recipient]
    if told.has_all_clear and told.message:
        # Its message goes on saying which runs are owed, since that takes only an edit.
        return EventKind.UPDATED if told.revision != incident.revision else None
    if told.has_all_clear:
        # The recipient may have been paged about owed runs. That page is resolved once none is left.
        return None if incident.held_up else EventKind.RESOLVED
    has_heard = told.pinged_at is not None
    if not incident.is_open and (has_heard or told.has_stray_copy):
        return EventKind.RESOLVED
    if (due_at := next_ping_at(incident, told, policy)) and due_at <= now:
        if not incident.is_open:
            return EventKind.OWED
        return EventKind.REMINDER if has_heard and not told.is_in_doubt else EventKind.OPENED
    return EventKind.UPDATED if has_heard and told.revision != incident.revision else None


def next_ping_at(incident: Incident, told: Told, policy: PingPolicy) -> datetime | None:
    """When the recipient is to be pinged if nothing changes. None for never."""
    due_at = None
    if not incident.is_open:
        # What was over before anyone heard of it is dropped, unless it leaves a run owed.
        if not (told.has_all_clear or told.after or told.pinged_at) and incident.ledger.owed:
            due_at = incident.opened_at
    elif told.pinged_at is None:
        overdue_since = min((gap.due_at for gap in incident.ledger.gaps), default=incident.opened_at)
        due_at = overdue_since + told.after
    elif told.is_in_doubt:
        due_at = told.pinged_at + QUIET_AFTER_A_PING
    elif policy.muted_until and told.pinged_at < policy.muted_until:
        due_at = policy.muted_until
    elif policy.remind_every and (incident.cause or incident.ledger.gaps):
        due_at = told.pinged_at + policy.remind_every * (1 - _EARLY_SHARE)
    return due_at and max(due_at, policy.muted_until or due_at)


def after_delivery(incident: Incident, told: Told, kind: EventKind, message: MessageRef | None, now: datetime) -> Told:
    return replace(
        told,
        pinged_at=now if kind.pings else told.pinged_at,
        message=message,
        revision=incident.revision,
        topics=tuple(dict.fromkeys([*told.topics, *incident.topics])),
        has_all_clear=not incident.is_open,
        lost_answers=0,
        is_in_doubt=told.is_in_doubt and not kind.pings,
    )


def after_lost_answer(incident: Incident, told: Told, kind: EventKind, now: datetime) -> Told:
    """One more copy is due, with no ping. If that answer is lost too, the event counts as delivered."""
    is_opening = kind is EventKind.OPENED
    told = replace(told, lost_answers=told.lost_answers + 1, has_stray_copy=told.has_stray_copy or is_opening)
    if told.lost_answers < _MAX_LOST_ANSWERS:
        return told
    return replace(after_delivery(incident, told, kind, told.message, now), is_in_doubt=is_opening)


@dataclass(frozen=True)
class Mute:
    """The Feeds page stores it in a Variable. One that has ended is kept, since an open gap pings for its end."""

    until: Instant
    reason: str
    set_by: str
    set_at: Instant

    def to_text(self) -> str:
        return json.dumps(MUTE.dump(self))

    @classmethod
    def from_text(cls, text: str | None) -> Mute | None:
        """None if there is none, or it cannot be read: a ping too many is better than silence."""
        try:
            return MUTE.load(json.loads(text), cls) if text else None
        except (FormatError, json.JSONDecodeError):
            return None


def new_mute(until: datetime, reason: str, set_by: str, now: datetime) -> Mute:
    if not now < until <= now + LONGEST_MUTE:
        raise ValueError(f"A mute must end within the next {LONGEST_MUTE.days} days. Choose another time.")
    if not 0 < len(reason.strip()) <= LONGEST_REASON:
        raise ValueError(f"Give a reason of up to {LONGEST_REASON} characters, for whoever is on call next.")
    return Mute(until, reason.strip(), set_by, now)


def mute_key(feed: FeedRef) -> str:
    return MUTE_PREFIX + digest(feed.source, feed.id)

"""A feed's mute. The Feeds page stores it in a Variable, and alerts read it while they have something to say."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256

from airflow_business_calendar.feeds.ledger import FeedRef
from airflow_business_calendar.stored.codec import Format, FormatError, Instant

MUTE = Format("mute")
MUTE_PREFIX = "business-calendar-mute-"
LONGEST_MUTE = timedelta(days=60)
LONGEST_REASON = 200


@dataclass(frozen=True)
class Mute:
    """Nobody is pinged about the feed before ``until``. One that has ended is kept: an open gap pings for its end."""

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
    return MUTE_PREFIX + sha256(json.dumps([feed.source, feed.id]).encode()).hexdigest()[:20]

"""The checks that a partition has to pass. Each says why it does not count yet, or has nothing to say."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, TypeAlias

from airflow_business_calendar.feeds.partition import PartitionStats, Reason

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.feed import Feed


@dataclass(slots=True)
class Evidence:
    """What a poll found out about one partition."""

    stats: PartitionStats
    has_marker: bool
    is_optional: bool
    settles_at: datetime | None
    """When its files will have settled, if they have not."""
    usual_bytes: int | None

    @property
    def has_arrived(self) -> bool:
        return self.has_marker or self.stats.count > 0


Check: TypeAlias = Callable[["Feed", Evidence], Reason | None]


def check_settled(_feed: Feed, evidence: Evidence) -> Reason | None:
    return Reason.UNSETTLED if evidence.settles_at else None


def check_files(feed: Feed, evidence: Evidence) -> Reason | None:
    """A partition's own marker can say "finished, and empty". A coarse one says nothing about one partition."""
    needs_files = feed.marker is None or (feed.has_coarse_marker and evidence.has_marker and not evidence.is_optional)
    return Reason.NO_FILES if needs_files and not evidence.stats.count else None


def check_size(feed: Feed, evidence: Evidence) -> Reason | None:
    return Reason.TOO_SMALL if evidence.has_arrived and evidence.stats.size < feed.min_bytes else None


def check_marker(feed: Feed, evidence: Evidence) -> Reason | None:
    return Reason.NO_MARKER if feed.marker and not evidence.has_marker else None


def check_volume(feed: Feed, evidence: Evidence) -> Reason | None:
    if feed.min_volume is None or evidence.usual_bytes is None:
        return None
    return Reason.LOW_VOLUME if evidence.stats.size < feed.min_volume * evidence.usual_bytes else None


CHECKS: tuple[Check, ...] = (check_settled, check_files, check_size, check_marker, check_volume)
"""The first that has something to say gives the partition its reason."""


def why_not_present(feed: Feed, evidence: Evidence, *, is_overdue: bool) -> Reason | None:
    """Why the partition does not count, or None if it does."""
    # Only its due time tells an empty hour from a late one. Files that still lack their marker are not an empty hour.
    is_unfinished = evidence.settles_at or (evidence.stats.count and check_marker(feed, evidence))
    if evidence.is_optional and is_overdue and not is_unfinished:
        return None
    for check in CHECKS:
        if reason := check(feed, evidence):
            return reason
    return None

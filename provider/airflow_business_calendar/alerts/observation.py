"""What one task found, in a form that another task can add to the incidents. Its JSON is a stored format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import uuid4

from airflow_business_calendar.alerts.incident import (
    FeedRef,
    Incident,
    TaskRef,
    digest,
    instant_from_json,
    instant_to_json,
    window_to_json,
)
from airflow_business_calendar.alerts.periods import Period, periods_from_json, periods_of, periods_to_json
from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.feeds.formats import window_from_json

_MAX_REASON = 1000
_MAX_NEARBY_KEYS = 5


@dataclass(frozen=True, kw_only=True)
class Observation:
    id: str = field(default_factory=lambda: uuid4().hex)
    task: TaskRef
    backfill: str | None = None
    feed: FeedRef
    window: Window | None
    checked_at: datetime
    recipients: tuple[str, ...] = ()
    """Who must hear of it, if it is a gap or a failure."""
    inherited: tuple[Incident, ...] = ()
    """The task's incidents from format version 1."""

    # From a report:
    periods: tuple[Period, ...] = ()
    has_gap: bool = False
    has_passed: bool = False
    nearby_keys: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    report: Mapping[str, Any] | None = None

    # From a check that could not run:
    reason: str | None = None
    failed_at: datetime | None = None

    @classmethod
    def of_report(cls, task: TaskRef, report: CompletenessReport) -> Observation:
        periods = periods_of(report)
        feed = FeedRef(
            # A report that no gate of this release made tells only so much about its feed.
            id=report.feed_id or digest(report.marker, report.allow_missing, report.window.timezone),
            name=report.feed,
            source=report.source,
            marker=report.marker,
            every=report.every if isinstance(report.every, str) else "interval",
            unit=report.unit,
            combinations=len(report.partitions) // len(periods) if periods else 1,
        )
        return cls(
            task=task,
            feed=feed,
            window=report.window,
            checked_at=report.checked_at,
            periods=periods,
            has_gap=report.has_gap and not report.accepted,
            has_passed=report.complete or report.accepted,
            nearby_keys=report.nearby_keys[:_MAX_NEARBY_KEYS],
            warnings=report.warnings,
        )

    @classmethod
    def of_error(cls, task: TaskRef, error: PartitionCheckError, now: datetime) -> Observation:
        return cls(
            task=task,
            feed=FeedRef(error.feed_id, error.feed, error.source),
            window=error.window,
            checked_at=error.checked_at or now,
            reason=" ".join(error.reason.split())[:_MAX_REASON],
            failed_at=error.checked_at,
        )

    @property
    def is_failed_check(self) -> bool:
        return self.reason is not None

    @property
    def is_bad_news(self) -> bool:
        return self.has_gap or self.is_failed_check

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "task": self.task._asdict(),
            "backfill": self.backfill,
            "feed": self.feed._asdict(),
            "window": self.window and window_to_json(self.window),
            "checked_at": self.checked_at.isoformat(),
            "recipients": list(self.recipients),
            "inherited": [incident.to_json() for incident in self.inherited],
            "periods": periods_to_json(self.periods),
            "has_gap": self.has_gap,
            "has_passed": self.has_passed,
            "nearby_keys": list(self.nearby_keys),
            "warnings": list(self.warnings),
            "report": self.report,
            "reason": self.reason,
            "failed_at": instant_to_json(self.failed_at),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Observation:
        return cls(
            id=data["id"],
            task=TaskRef(**data["task"]),
            backfill=data["backfill"],
            feed=FeedRef(**data["feed"]),
            window=data["window"] and window_from_json(data["window"]),
            checked_at=datetime.fromisoformat(data["checked_at"]),
            recipients=tuple(data["recipients"]),
            inherited=tuple(map(Incident.from_json, data["inherited"])),
            periods=periods_from_json(data["periods"]),
            has_gap=data["has_gap"],
            has_passed=data["has_passed"],
            nearby_keys=tuple(data["nearby_keys"]),
            warnings=tuple(data["warnings"]),
            report=data["report"],
            reason=data["reason"],
            failed_at=instant_from_json(data["failed_at"]),
        )

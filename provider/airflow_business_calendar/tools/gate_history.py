"""What gates have left in XCom, read into plain values. A report that cannot be read is set aside, not raised."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, date, datetime
from typing import Any, Literal, NamedTuple

from airflow_business_calendar.clock import Window, as_instant, get_zone
from airflow_business_calendar.feeds import CompletenessReport, PartitionStatus
from airflow_business_calendar.stored.report import REPORT, window_from_json

State = Literal["could not check", "missing", "late", "waiting", "accepted", "complete"]
STATES: tuple[State, ...] = ("could not check", "missing", "late", "waiting", "accepted", "complete")
"""The worst first."""

_UNFINISHED = ("scheduled", "queued", "running", "restarting", "deferred", "up_for_reschedule", "up_for_retry")
_MOST_DAYS_IN_A_WINDOW = 40_000


def worst(states: Iterable[State]) -> State:
    return min(states, key=STATES.index)


class GateTask(NamedTuple):
    """A task instance of a gate, with its state in Airflow."""

    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    state: str | None

    @property
    def is_waiting(self) -> bool:
        return self.state in _UNFINISHED


class StoredReport(NamedTuple):
    task: GateTask
    stored_at: datetime
    text: str
    """Its JSON, as the database has it."""


@dataclass(frozen=True, slots=True, eq=False)
class GateOutcome:
    """The latest that one task has found: a report, or that it could not check."""

    task: GateTask
    title: str
    """The feed's name, or else its pattern."""
    source: str
    feed_id: str | None
    checked_at: datetime
    window: Window | None
    """None if the check failed before its window was known."""
    days: tuple[date, ...]
    """The days of the window on which anything is expected."""
    error: str | None = None
    report: CompletenessReport | None = None
    """None after an error, and for a complete report that was only skimmed."""

    @property
    def absent(self) -> list[PartitionStatus]:
        """The partitions that keep the window from being complete."""
        report = self.report
        if report is None or report.complete:
            return []
        blocking = ("missing", "pending") if report.has_gap else ("pending",)
        return [partition for partition in report.partitions if partition.state in blocking]

    @property
    def checked(self) -> Window | None:
        """The part of the window that was looked at. A rescheduled gate polls only the last period while it waits."""
        if self.window and self.report and self.report.pending:
            start = max(self.window.start, self.report.expected[0])
            return Window(start, self.window.end, self.window.timezone)
        return self.window

    def state_of(self, partition: PartitionStatus, now: datetime) -> State:
        """What has become of one of :attr:`absent` by ``now``, as far as this task knows."""
        if self.report and self.report.accepted:
            return "accepted"
        if partition.state == "missing":
            return "late" if self.task.is_waiting else "missing"
        # Before its deadline a gate does not report what arrives, so an overdue partition may well be there.
        return "late" if self.report and self.report.deadline <= now else "waiting"

    def state(self, now: datetime) -> State:
        if self.error is not None:
            return "could not check"
        return worst([self.state_of(partition, now) for partition in self.absent] or ["complete"])


class GateHistory(NamedTuple):
    outcomes: list[GateOutcome]
    """The newest first."""
    unreadable: list[GateTask]


def read_history(stored: Iterable[StoredReport], *, skim: bool) -> GateHistory:
    """Each task's latest report. With ``skim``, a complete one is read only as far as its days."""
    latest = {each.task: each for each in sorted(stored, key=lambda each: each.stored_at)}
    history = GateHistory([], [])
    for each in latest.values():
        try:
            history.outcomes.append(_read(each, skim))
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
            history.unreadable.append(each.task)
    history.outcomes.sort(key=lambda outcome: outcome.checked_at, reverse=True)
    return history


def _read(stored: StoredReport, skim: bool) -> GateOutcome:
    data = json.loads(stored.text)
    if isinstance(data, str):  # Some of Airflow's ways to store an XCom encode it twice.
        data = json.loads(data)
    source, feed_id = str(data["source"]), data.get("feed_id")
    checked_at = as_instant(data.get("checked_at") or stored.stored_at, "checked_at")
    if not MINYEAR < checked_at.year < MAXYEAR:
        raise ValueError("not every zone can show this time")
    heading = stored.task, str(data.get("feed") or source), source, feed_id and str(feed_id), checked_at
    if "error" in data:
        window = _read_window(data["window"]) if data["window"] else None
        return GateOutcome(*heading, window, window.days if window else (), error=str(data["error"]))

    days = tuple(date.fromisoformat(day) for day, counts in data["days"].items() if counts["expected"])
    report = (
        None
        if skim and data["complete"] is True and data["version"] <= REPORT.version
        else CompletenessReport.from_json(data)
    )
    outcome = GateOutcome(*heading, _read_window(data["window"]), days, report=report)
    if report:  # Whatever else is wrong with it must show here, and not halfway through a page.
        has_zones = all(each.start.tzinfo and each.due_at.tzinfo for each in report.partitions)
        if not (has_zones and report.deadline.tzinfo and outcome.checked):
            raise ValueError("a time has no zone")
        outcome.state(checked_at)
    return outcome


def _read_window(data: Mapping[str, Any]) -> Window:
    window = window_from_json(data)
    get_zone(window.timezone)
    if not (window.start.tzinfo and 0 <= (window.end - window.start).days < _MOST_DAYS_IN_A_WINDOW):
        raise ValueError("no gate checks such a window")
    return window

"""What a check finds out beside its own window: runs that were missed, tasks that have changed, and older gaps."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Protocol

from airflow_business_calendar.alerts.grouping import Observation, edit_holds_for_all
from airflow_business_calendar.alerts.incident import Incident
from airflow_business_calendar.clock import Window, merged
from airflow_business_calendar.feeds import CompletenessReport
from airflow_business_calendar.feeds.ledger import DataState, FeedRef, Finding, GateState, TaskRef, gate_state, without

_MAX_RECHECKS = 20


class Lookups(Protocol):
    """The questions that a gate, or the monitor, can answer."""

    def check(self, window: Window) -> CompletenessReport:
        """Check another window of the same feed."""

    def task_states(self, tasks: Collection[TaskRef]) -> Mapping[TaskRef, str | None]:
        """Airflow's states of those tasks that exist."""

    def missed_runs(self, own: Finding, known: Collection[TaskRef]) -> Sequence[Finding]:
        """The gate's earlier runs that are owed and could not say so, apart from the ``known`` ones."""

    def leave_to_next_run(self) -> None:
        """Have the gate's next run look for those again, since they could be neither told nor stored."""

    def feed_id_at(self, instant: datetime) -> str | None:
        """The feed that the gate had last checked by then, if that is known."""


def feed_before_edit(incidents: Sequence[Incident], own: Finding, lookups: Lookups) -> FeedRef | None:
    """The feed of an open incident that this gate was checking when the incident opened, and that was edited since."""
    if not (own.run.has_fixed_feed and any(period.absent for period in own.periods)):
        return None
    others = (it for it in reversed(incidents) if it.is_open and it.feed.id and not it.is_about(own.feed))
    alike = (it for it in others if edit_holds_for_all(it, own.feed))
    return next((it.feed for it in alike if lookups.feed_id_at(it.opened_at) == it.feed.id), None)


def missed_runs(incidents: Sequence[Incident], own: Finding, lookups: Lookups) -> Iterator[Observation]:
    """The gate's earlier runs that are owed, and that no incident knows of."""
    runs = (own.run, *(run for it in incidents for run in it.runs))
    for missed in lookups.missed_runs(own, {run.task for run in runs if run.task}):
        if missed.run.has_fixed_feed and own.feed.id:  # Its report may be from before an edit.
            missed = replace(missed, feed=replace(missed.feed, id=own.feed.id))
        yield Observation(missed)


def changed_tasks(incidents: Sequence[Incident], own: Finding, lookups: Lookups) -> Iterator[Observation]:
    """What has become of the runs that are owed or waiting: they may have been cleared, stopped or marked."""
    for incident in (it for it in incidents if it.concerns(own)):
        runs = {run.task: run for run in incident.held_up if run.task and run.task != own.run.task}
        for task, task_state in lookups.task_states(runs).items() if runs else ():
            run, state = runs[task], gate_state(task_state, None) or GateState.HELD_BACK
            # A gate that has just held back its load is still running for a moment.
            if state is not run.state and task_state != "running":
                periods = tuple(
                    replace(it, state=DataState.ACCEPTED) if it.absent and state is GateState.PASSED else it
                    for it in incident.ledger.periods_in(run.window)
                )
                changed = replace(run, state=state, checked_at=max(own.run.checked_at, run.checked_at))
                yield Observation(Finding(incident.feed, changed, periods))


def rechecks(incidents: Sequence[Incident], own: Finding, lookups: Lookups) -> Iterator[Observation]:
    """The feed's open gaps outside the check's own window, as they are now."""
    if not (own.is_report and own.run.window):
        return
    open_gaps = (it for it in incidents if it.is_open and it.is_about(own.feed))
    gaps = merged(Window(it.start, it.end, own.run.window.timezone) for each in open_gaps for it in each.awaited)
    windows = [part for gap in gaps for part in without(gap, [own.run.window])]
    if len(windows) > _MAX_RECHECKS:
        windows[_MAX_RECHECKS - 1 :] = [replace(windows[_MAX_RECHECKS - 1], end=windows[-1].end)]
    windows.reverse()  # An old gap may be past checking, as in a file that is overwritten. It must hide no later one.
    if not own.periods:  # It has not asked the store, and so says nothing about a failed check.
        failed_checks = (it for it in incidents if it.is_open and it.cause and it.concerns(own))
        windows += (it.windows[-1] for it in failed_checks if it.windows)
    for report in map(lookups.check, windows):
        yield Observation(Finding.of(report, now=report.checked_at), report=report)

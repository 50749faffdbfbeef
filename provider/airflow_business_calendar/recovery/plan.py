"""Which days need a recovery run. It is plain Python: the gate's history and the check come as arguments."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count
from typing import NamedTuple

from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds import CompletenessReport
from airflow_business_calendar.feeds.wording import merge_periods

MAX_DAYS = 366
MAX_FAILED_RECOVERIES = 3

_PREFIX = "recovery__"
_FINISHED = ("success", "failed", "skipped", "upstream_failed", "removed")
_DATED_ID = re.compile(r"(scheduled|manual|backfill|asset_triggered|recovery)__(\d{4}-\d\d-\d\d)")
# How far a run's window usually reaches beyond the date in its id.
_MARGIN = timedelta(days=7)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GateRun:
    """The gate in one run of its DAG. One that could not check, or never ended its wait, has a window and no report."""

    run_id: str
    state: str | None
    window: Window | None = None
    report: CompletenessReport | None = None

    @property
    def held_back_its_window(self) -> bool:
        """Whether it failed, or skipped as ``on_missing="skip"`` and ``soft_fail`` do."""
        had_nothing_to_load = self.report is not None and not self.report.expected
        return self.state == "failed" or (self.state == "skipped" and not had_nothing_to_load)

    def recovers(self, day: date) -> bool:
        return self.run_id.startswith(f"{_PREFIX}{day}")


class Recovery(NamedTuple):
    day: date
    run_id: str


def runs_to_read(run_ids: Collection[str], first_day: date) -> list[str]:
    """The runs that may have checked that day or a later one, so that years of reports need not be read."""
    dated = filter(None, map(_DATED_ID.match, run_ids))
    older = {match.string: match[1] for match in dated if match[2] < str(first_day - _MARGIN)}
    # A monthly run may be named after the start of its window.
    last_scheduled = max((run_id for run_id, kind in older.items() if kind == "scheduled"), default=None)
    return [run_id for run_id in run_ids if run_id not in older or run_id == last_scheduled]


def first_day_to_recover(runs: Iterable[GateRun], first_day: date) -> date:
    """``first_day``, or earlier where that would cut a held-back window in two, as with a monthly run."""
    windows = [run.window.days for run in runs if run.window and run.held_back_its_window]
    earliest = min([first_day, *(days[0] for days in windows if days[-1] >= first_day)])
    return max(earliest, first_day - timedelta(MAX_DAYS))


def plan_recovery(
    runs: Sequence[GateRun], days: Iterable[date], timezone: str, check: Callable[[Window], CompletenessReport]
) -> list[Recovery]:
    """A run for each of these days that was held back or has been rewritten, and is complete now."""
    unfinished = [run for run in runs if run.state not in _FINISHED]
    if unknown := [run.run_id for run in unfinished if run.window is None and _is_started_by_hand(run)]:
        log.info("Nothing is recovered yet: %s may be loading the same days", ", ".join(unknown))
        return []
    recoveries = []
    for day in days:
        window = Window.of_days(day, day, timezone)
        if any(run.recovers(day) or _overlap(run.window, window) for run in unfinished):
            continue
        is_held_back, loads = _is_held_back(runs, window), _tracked_loads(runs, window)
        if not (is_held_back or loads):
            continue
        if sum(run.recovers(day) and run.state != "success" for run in runs) >= MAX_FAILED_RECOVERIES:
            log.warning("%s is left alone: %d recovery runs did not get past the gate", day, MAX_FAILED_RECOVERIES)
            continue
        report = check(window)
        comparable = [load for load in loads if report.tracks_changes and load.source == report.source]
        if not (is_held_back or any(day in report.changed_since(load) for load in comparable)):
            continue
        if report.expected and report.complete:
            recoveries.append(Recovery(day, _free_run_id(runs, day)))
        elif report.expected:
            log.info("%s is not complete yet: %s", day, report)
    return recoveries


def _is_started_by_hand(run: GateRun) -> bool:
    return not run.run_id.startswith(("scheduled__", "asset_triggered__", _PREFIX))


def _is_held_back(runs: Sequence[GateRun], day: Window) -> bool:
    """Whether a gate held back a part of the day that no other run has let through."""
    passed = merge_periods(
        sorted((it.window.start, it.window.end) for it in runs if it.window and it.state == "success")
    )
    held_back = [part for run in runs if run.held_back_its_window and (part := _overlap(run.window, day))]
    return any(not any(start <= part.start and part.end <= end for start, end in passed) for part in held_back)


def _tracked_loads(runs: Sequence[GateRun], day: Window) -> list[CompletenessReport]:
    """The reports that say what the day's files were when it was loaded: by its latest whole load, or part by part."""
    passed = [run.report for run in runs if run.report and run.state == "success" and _overlap(run.window, day)]
    whole = [report for report in passed if _overlap(report.window, day) == day]
    loads = [max(whole, key=lambda report: report.checked_at)] if whole else passed
    return [report for report in loads if report.tracks_changes]


def _overlap(window: Window | None, day: Window) -> Window | None:
    if window is None or window.end <= day.start or day.end <= window.start:
        return None
    return Window(max(window.start, day.start), min(window.end, day.end), day.timezone)


def _free_run_id(runs: Sequence[GateRun], day: date) -> str:
    """Two plans made from the same history give the same id, so Airflow creates that run only once."""
    taken = {run.run_id for run in runs}
    ids = (f"{_PREFIX}{day}" if number == 1 else f"{_PREFIX}{day}__{number}" for number in count(1))
    return next(run_id for run_id in ids if run_id not in taken)

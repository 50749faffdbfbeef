"""Which day a run is for, and which time it covers: one answer for the tasks, the macros and the sensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, tzinfo
from typing import Any

from airflow_business_calendar.clock import DAY, TICK, Window, as_date, get_zone, local_date, start_of_day, zone_name
from airflow_business_calendar.schedule.assets import AssetDates, RunPartition, dates_of_events, dates_of_partition
from airflow_business_calendar.schedule.intervals import Interval
from airflow_business_calendar.schedule.next_run import NUDGE
from airflow_business_calendar.schedule.schedule import PlannedRun, Schedule


class _ZoneLeftOut(str):
    """Equal to its text, but can be told from the same text given by a caller."""


UTC_BY_DEFAULT: str = _ZoneLeftOut("UTC")


@dataclass(frozen=True)
class RunFacts:
    """What is known of a DAG run. ``interval`` counts only where it starts at the logical date or holds it."""

    run_after: datetime
    logical_date: datetime | None = None
    interval: Interval | None = None
    conf: Mapping[str, Any] = field(default_factory=dict)
    automated: bool = False
    """Made by the scheduler or a backfill."""
    scheduled_for: date | None = None
    """The business date that the scheduler made the run for, whatever has become of the schedule since."""
    partition: RunPartition | None = None
    event_windows: Sequence[Window] = ()
    """What the gates checked whose asset events triggered the run."""

    @property
    def instant(self) -> datetime:
        return self.logical_date or self.run_after

    def conf_days(self) -> tuple[date | None, date | None]:
        """``data_day`` and ``business_date``. Both are read, so that a malformed one never goes unnoticed."""
        data_day, business_date = (
            None if self.conf.get(key) in (None, "") else as_date(self.conf[key], f"the run's conf[{key!r}]")
            for key in ("data_day", "business_date")
        )
        return data_day, business_date

    def asset_dates(self, timezone: str | tzinfo) -> AssetDates | None:
        """What the run's partition key says, or else its asset events. One event can stand behind many keys."""
        if self.partition:
            zone = self.event_windows[0].timezone if self.event_windows else None
            return dates_of_partition(self.partition, zone or zone_name(timezone))
        return dates_of_events(self.event_windows) if self.event_windows else None


def business_date_of(run: RunFacts, schedule: Schedule, timezone: str | tzinfo = "UTC") -> date:
    """The business date under a calendar schedule. ``timezone`` is the zone of ``conf["data_day"]``."""
    data_day, business_date = run.conf_days()
    if data_day:
        planned = _run_holding(schedule, data_day, timezone)
        return planned.business_date if planned else data_day
    if day := business_date or run.scheduled_for:
        return day
    if from_assets := run.asset_dates(timezone):
        return from_assets.business_date
    planned = _planned_run_of(run, schedule)
    return planned.business_date if planned else schedule.clock.day_at(run.instant)


def business_date_at(schedule: Schedule, instant: datetime) -> date:
    """The business date of a run that starts at ``instant``."""
    planned = schedule.due_at(instant) if schedule.has_intervals else schedule.starting_at(instant)
    return planned.business_date if planned else schedule.clock.day_at(instant)


def window_of(run: RunFacts, schedule: Schedule, timezone: str | tzinfo) -> Window:
    """The data window under a calendar schedule."""
    data_day, business_date = run.conf_days()
    if data_day:
        return Window.of_days(data_day, data_day, timezone)
    if business_date:
        windows = [planned_window(schedule, planned, timezone) for planned in schedule.runs_on(business_date)]
        if not windows:
            return Window.of_days(business_date, business_date, timezone)
        return Window(windows[0].start, windows[-1].end, windows[0].timezone)
    if run.scheduled_for and run.interval:
        start, end = run.interval
        return Window(_before_nudge(schedule, start), end, zone_name(timezone))
    if not run.scheduled_for and (from_assets := run.asset_dates(timezone)):
        return _seen_from(timezone, from_assets.window)
    planned = _planned_run_of(run, schedule)
    return planned_window(schedule, planned, timezone) if planned else _days_ended(run.instant, run.instant, timezone)


def plain_business_date(run: RunFacts, timezone: str | tzinfo) -> date:
    """The business date under any other timetable."""
    data_day, business_date = run.conf_days()
    if day := data_day or business_date:
        return day
    if from_assets := run.asset_dates(timezone):
        return from_assets.business_date
    instant = run.interval[0] if run.interval and run.logical_date is None else run.instant
    return local_date(instant, get_zone(timezone))


def plain_window(run: RunFacts, timezone: str | tzinfo) -> Window:
    """The data window under any other timetable."""
    data_day, business_date = run.conf_days()
    if day := data_day or business_date:
        return Window.of_days(day, day, timezone)
    if from_assets := run.asset_dates(timezone):
        return _seen_from(timezone, from_assets.window)
    if run.interval:
        return Window(*run.interval, zone_name(timezone))
    return _days_ended(run.instant, run.instant, timezone)


def planned_window(schedule: Schedule, planned: PlannedRun, timezone: str | tzinfo) -> Window:
    """A planned run's interval or, if that is empty, the whole days that have ended since the previous one."""
    if planned.start < planned.end:
        return Window(planned.start, planned.end, zone_name(timezone))
    previous = None if schedule.has_intervals else schedule.run_times.last_at_or_before(planned.run_at - TICK)
    return _days_ended(previous.at if previous else planned.run_at, planned.run_at, timezone)


def _before_nudge(schedule: Schedule, start: datetime) -> datetime:
    """The first interval after an edit may start a second late. Its window must not: rows are often dated midnight."""
    was_nudged = start.second == NUDGE.seconds and schedule.starting_at(start) is None
    return start - NUDGE if was_nudged else start


def _seen_from(timezone: str | tzinfo, window: Window) -> Window:
    """A gate's window keeps the gate's days, unless the caller names a zone."""
    return window if timezone is UTC_BY_DEFAULT else replace(window, timezone=zone_name(timezone))


def _days_ended(since: datetime, until: datetime, timezone: str | tzinfo) -> Window:
    """The whole days that ended between two instants, and at least the last one."""
    zone = get_zone(timezone)
    last = local_date(until, zone) - DAY
    return Window.of_days(min(local_date(since, zone), last), last, timezone)


def _planned_run_of(run: RunFacts, schedule: Schedule) -> PlannedRun | None:
    if run.logical_date and (planned := schedule.starting_at(run.logical_date)):
        return planned
    if day := run.scheduled_for:
        as_planned = PlannedRun(run.run_after, day, run.instant, run.instant)
        return min(schedule.runs_on(day), key=lambda planned: abs(planned.run_at - run.run_after), default=as_planned)
    if run.automated:
        raise ValueError(
            f"the schedule has no run with the logical date {run.instant.isoformat()}, so it was edited after this "
            'run was made. Backfill the date again, or trigger a run with conf {"business_date": "YYYY-MM-DD"}.'
        )
    return schedule.due_at(run.instant) if schedule.has_intervals else None


def _run_holding(schedule: Schedule, day: date, timezone: str | tzinfo) -> PlannedRun | None:
    """The first planned run whose window holds the whole of ``day``."""
    if schedule.has_intervals:
        planned = schedule.first_ending_from(schedule.clock.start_of(day + DAY))
        return planned if planned and planned.start <= schedule.clock.start_of(day) else None
    planned = schedule.first_ending_from(start_of_day(day + DAY, get_zone(timezone)))
    return planned if planned and day in planned_window(schedule, planned, timezone).days else None

"""Which day a run is for, and which time it covers: one answer for the tasks, the macros and the sensors."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta, tzinfo
from typing import Any, NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import (
    DAY,
    HOUR,
    TICK,
    Interval,
    Window,
    as_date,
    as_instant,
    day_around,
    get_zone,
    last_of_month,
    local_date,
    to_instant,
    to_utc,
)
from airflow_business_calendar.schedule.last_run import NUDGE
from airflow_business_calendar.schedule.schedule import PlannedRun, Schedule

WindowAt = Callable[[datetime], Window]
"""Gives the window of a run that starts at an instant and names no time of its own."""

_Neighbour = Callable[[datetime], datetime | None]

_CONF_KEYS = ("data_day", "business_date", "data_window")
_LIKE_A_CONF_KEY = re.compile(r"[\W_]*(business|data)[\W_]*(date|day)[\W_]*", re.IGNORECASE)

_MONTH = re.compile(r"\d{4}-\d\d")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d(?P<minutes>:\d\d(:\d\d)?)?(Z|[+-]\d\d:?\d\d)?")
_USE_KEYS = 'Use keys like "2026-12", "2026-12-22" or "2026-12-22T13", or give the run conf {"data_day": "YYYY-MM-DD"}.'


class Cadence:
    """When a timetable of any kind plans its runs, whatever the DAG's start and end dates.

    :param timezone: The zone on whose clocks the runs keep their times. It is UTC if they are a fixed time apart.
    :param before: Finds the last run time before an instant. Left out, there is none.
    :param after: Finds the first run time after an instant.
    """

    def __init__(self, timezone: str, before: _Neighbour | None = None, after: _Neighbour | None = None) -> None:
        self.timezone = timezone
        self._find_before, self._find_after = before, after
        self._before: dict[datetime, datetime | None] = {}
        self._after: dict[datetime, datetime | None] = {}
        self._shares_its_day: dict[datetime, bool] = {}

    @classmethod
    def of(cls, schedule: Schedule) -> Cadence:
        return cls(
            "UTC" if schedule.times.origin else schedule.clock.timezone,
            before=lambda instant: (found := schedule.last_run_time(instant - TICK)) and found.at,
            after=lambda instant: (found := schedule.next_run_time(instant)) and found.at,
        )

    def before(self, instant: datetime) -> datetime | None:
        return _looked_up(self._before, self._find_before, instant)

    def after(self, instant: datetime) -> datetime | None:
        return _looked_up(self._after, self._find_after, instant)

    def is_planned(self, instant: datetime) -> bool:
        return self._nearest(instant) == instant

    def runs_several_times_a_day(self, instant: datetime) -> bool:
        """Whether the run planned at ``instant``, or last before it, shares its day with another."""
        if instant not in self._shares_its_day and (run_at := self._nearest(instant)):
            start, end = day_around(run_at, get_zone(self.timezone))
            shares = (self.before(run_at) or start - TICK) >= start or (self.after(run_at) or end) < end
            self._shares_its_day[instant] = shares
        return self._shares_its_day.get(instant, False)

    def last_of_each_day(self, zone: tzinfo) -> Cadence:
        return Cadence(
            self.timezone,
            before=lambda instant: self.before(day_around(instant, zone)[0]),
            after=lambda instant: (run_at := self.after(instant)) and self.before(day_around(run_at, zone)[1]),
        )

    def usual_gap(self, instant: datetime) -> timedelta | None:
        """The mean time between the planned runs around ``instant``."""
        run_at = self._nearest(instant)
        before, after = (self.before(run_at), self.after(run_at)) if run_at else (None, None)
        return (after - before) / 2 if before and after else None

    def remember(self, run_at: datetime, following: datetime) -> None:
        """Note that two run times are neighbours, which saves a search for them."""
        self._before[following], self._after[run_at] = run_at, following

    def window_at(self, instant: datetime, timezone: str) -> Window:
        """The window of a run with no gate. It starts where that of the previous planned run ends."""
        end = self._covered_until(instant, timezone)
        if not self.runs_several_times_a_day(instant):
            previous = self.before(instant)
        elif (previous := self.before(end)) is None:  # The very first run covers as much as the second.
            return Window(end - ((self.after(end) or end + DAY) - end), end, timezone)
        start = self._covered_until(previous, timezone) if previous else end
        return Window(start, end, timezone) if start < end else self.days_ended(instant, timezone)

    def _covered_until(self, instant: datetime, timezone: str) -> datetime:
        """A run that shares its day covers the time up to its own, and any other the days that have ended."""
        if self.runs_several_times_a_day(instant):
            return self._nearest(instant) or instant
        return day_around(instant, get_zone(timezone))[0]

    def days_ended(self, run_at: datetime, timezone: str) -> Window:
        """The whole days since the previous planned run, and at least the latest."""
        zone = get_zone(timezone)
        last = local_date(run_at, zone) - DAY
        return Window.of_days(min(local_date(self.before(run_at) or run_at, zone), last), last, timezone)

    def _nearest(self, instant: datetime) -> datetime | None:
        """The run planned at ``instant``, or else the last before it, or else the first after it."""
        previous = self.before(instant)
        if previous is None:
            return self.after(instant - timedelta(seconds=1))
        return instant if self.after(previous) == instant else previous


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

    def conf_window(self, timezone: str) -> Window | None:
        """The time that ``data_window`` or ``data_day`` names."""
        data_day, _ = self.conf_days()
        if (text := self.conf.get("data_window")) in (None, ""):
            return Window.of_days(data_day, data_day, timezone) if data_day else None
        start, _, end = str(text).partition("/")
        name = "the {} of the run's conf['data_window'], which is written START/END,"
        window = Window(as_instant(start, name.format("start")), as_instant(end, name.format("end")), timezone)
        if data_day or window.end <= window.start:
            raise ValueError(f"the run's conf has data_window={text!r}. Give an end after the start, and no data_day.")
        return window

    def asset_dates(self, timezone: str) -> AssetDates | None:
        """What the run's partition key says, or else its asset events. One event can stand behind many keys."""
        if self.partition:
            zone = self.event_windows[0].timezone if self.event_windows else timezone
            return dates_of_partition(self.partition, zone)
        return dates_of_events(self.event_windows) if self.event_windows else None


def refuse_misspelt_keys(keys: Iterable[str]) -> None:
    """A run whose conf has ``business-date`` would otherwise succeed, for another day than was meant."""
    for key in keys:
        if key not in _CONF_KEYS and _LIKE_A_CONF_KEY.fullmatch(key):
            raise ValueError(
                f"the run's conf has {key!r}, which would not change its day. Write 'business_date' or 'data_day'. "
                f"If {key!r} is the DAG's own, declare it in the DAG's params."
            )


def business_date_of(run: RunFacts, schedule: Schedule, timezone: str, window_at: WindowAt) -> date:
    """The business date under a calendar schedule. ``timezone`` is the zone of ``conf["data_day"]``."""
    data_day, business_date = run.conf_days()
    if business_date and not data_day:
        return business_date
    if window := run.conf_window(timezone):
        if data_day and schedule.has_intervals:  # They are made of the schedule's own days.
            window = Window(schedule.clock.start_of(data_day), schedule.clock.start_of(data_day + DAY))
        planned = _run_holding(schedule, window, window_at)
        return planned.business_date if planned else data_day or window.days[-1]
    if run.scheduled_for:
        return run.scheduled_for
    if from_assets := run.asset_dates(timezone):
        return from_assets.business_date
    planned = _planned_run_of(run, schedule)
    return planned.business_date if planned else schedule.clock.day_at(run.instant)


def plain_business_date(run: RunFacts, timezone: str) -> date:
    """The business date under any other timetable."""
    data_day, business_date = run.conf_days()
    if day := data_day or business_date:
        return day
    if window := run.conf_window(timezone):
        return window.days[-1]
    if from_assets := run.asset_dates(timezone):
        return from_assets.business_date
    instant = run.interval[0] if run.interval and run.logical_date is None else run.instant
    return local_date(instant, get_zone(timezone))


def window_of(run: RunFacts, schedule: Schedule | None, timezone: str, window_at: WindowAt) -> Window:
    """The time that a run covers. ``schedule`` is None under another timetable than ours."""
    if window := run.conf_window(timezone):
        return window
    _, business_date = run.conf_days()
    if business_date:
        runs = schedule.runs_on(business_date) if schedule else []
        if not runs:
            return Window.of_days(business_date, business_date, timezone)
        first, last = (planned_window(planned, timezone, window_at) for planned in (runs[0], runs[-1]))
        return Window(first.start, last.end, timezone)
    if schedule and run.scheduled_for and run.interval:
        start, end = run.interval
        return Window(_before_nudge(schedule, start), end, timezone)
    if not run.scheduled_for and (from_assets := run.asset_dates(timezone)):
        return replace(from_assets.window, timezone=timezone)
    if schedule is None:
        return Window(*run.interval, timezone) if run.interval else window_at(run.instant)
    planned = _planned_run_of(run, schedule)
    return planned_window(planned, timezone, window_at) if planned else window_at(run.instant)


def end_before_edit(
    earlier: RunFacts,
    recorded: datetime | None,
    was_next: datetime | None,
    cadence: Cadence,
    schedule: Schedule | None,
    window_at: WindowAt,
) -> datetime | None:
    """Where the window of an ``earlier`` run ended, if the schedule has been edited since. The next one starts there.

    None if that run was as the schedule plans it.

    :param recorded: That end, if the task has recorded it.
    :param was_next: When the run after it was planned at the time, if the task has recorded that.
    """
    run_at = earlier.run_after
    planned_end = window_at(run_at).end
    if recorded and (recorded != planned_end or was_next not in (None, cadence.after(run_at))):
        return recorded
    if earlier.interval:
        return recorded or earlier.interval[1]
    is_planned = cadence.is_planned(run_at)
    if schedule and earlier.scheduled_for:  # An edit can keep a run's time, and give it another date.
        with suppress(CalendarRangeError):
            is_planned = any(each.at == run_at for each in schedule.run_times_on(earlier.scheduled_for))
    if is_planned:
        return None
    return recorded or (run_at if cadence.runs_several_times_a_day(run_at) else planned_end)


def planned_window(planned: PlannedRun, timezone: str, window_at: WindowAt) -> Window:
    """A planned run's interval, unless that is empty."""
    return Window(planned.start, planned.end, timezone) if planned.start < planned.end else window_at(planned.run_at)


def _looked_up(known: dict[datetime, datetime | None], find: _Neighbour | None, instant: datetime) -> datetime | None:
    if find and instant not in known:
        with suppress(CalendarRangeError):  # No run is planned outside the calendar's data.
            known[instant] = find(instant)
    return known.get(instant)


def _before_nudge(schedule: Schedule, start: datetime) -> datetime:
    """The first interval after an edit may start a second late. Its window must not: rows are often dated midnight."""
    was_nudged = start.second == NUDGE.seconds and schedule.starting_at(start) is None
    return start - NUDGE if was_nudged else start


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


def _run_holding(schedule: Schedule, wanted: Window, window_at: WindowAt) -> PlannedRun | None:
    """The first planned run whose window holds the whole of ``wanted``."""
    if schedule.has_intervals:
        planned = schedule.first_ending_from(wanted.end)
        return planned if planned and planned.start <= wanted.start else None
    return next(
        (run for run in schedule.runs_after(wanted.start - TICK) if window_at(run.run_at).end >= wanted.end), None
    )


class RunPartition(NamedTuple):
    """A run's partition key, and what Airflow knows of its bounds."""

    key: str
    start: datetime | None = None
    end: datetime | None = None


class AssetDates(NamedTuple):
    window: Window
    business_date: date


def dates_of_events(windows: Sequence[Window]) -> AssetDates:
    """The events' windows as one, and its last day."""
    merged, *later = sorted(windows, key=lambda window: (window.start, window.end, window.timezone))
    for window in later:
        if window.start > merged.end:
            raise ValueError(
                f"this run was triggered by events for {merged} and for {window}, and no one window holds both without "
                "the time between them. Trigger a run for each day with conf "
                '{"data_day": "YYYY-MM-DD"}, or give the gate partition_keys=True for one run a day.'
            )
        if window.end > merged.end:
            merged = Window(merged.start, window.end, window.timezone)
    return AssetDates(merged, merged.days[-1])


def dates_of_partition(partition: RunPartition, timezone: str) -> AssetDates:
    """The month, day or hour that the key names, read in ``timezone`` unless it is known to have another."""
    try:
        if _DAY.fullmatch(key := partition.key.strip()):
            first = last = date.fromisoformat(key)
        elif _MONTH.fullmatch(key):
            last = last_of_month(first := date.fromisoformat(f"{key}-01"))
        else:
            return _from_an_instant(partition, timezone)
    except ValueError as error:
        raise ValueError(f"the run's partition_key {partition.key!r} names no time ({error}). {_USE_KEYS}") from None
    return AssetDates(Window.of_days(first, last, timezone), last)


def _from_an_instant(partition: RunPartition, timezone: str) -> AssetDates:
    zone = get_zone(timezone)
    match = _TIME.fullmatch(partition.key.strip())
    named = datetime.fromisoformat(match[0]) if match else None
    if partition.start and partition.end:
        day = named.date() if named else local_date(partition.start, zone)
        return AssetDates(Window(partition.start, partition.end, timezone), day)
    if match is None or named is None:
        raise ValueError("it is not a month, a day or an hour")
    if named.minute or named.second:
        raise ValueError("it is an instant, with no length")
    if match["minutes"] and named.hour == 0:
        raise ValueError("midnight may stand for an hour or for the whole day")
    if named.tzinfo or partition.start:
        start = partition.start or to_utc(named)
        return AssetDates(Window(start, start + HOUR, timezone), named.date())
    # An hour that a clock change repeats has one key for both passes.
    start, end = to_instant(named, zone, first_pass=True), to_instant(named, zone) + HOUR
    return AssetDates(Window(start, end, timezone), named.date())

"""Builds a schedule from what the user wrote, and refuses one that is ambiguous or that Airflow could not run."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import islice, pairwise
from typing import Any

from airflow_business_calendar.calendars import Calendar, CalendarRangeError, as_calendar
from airflow_business_calendar.calendars.source import NO_CALENDAR
from airflow_business_calendar.clock import DAY, SECONDS_A_DAY, as_instant, start_of_day, whole_seconds, zone_name
from airflow_business_calendar.rules import select_days
from airflow_business_calendar.schedule.cron import CronTimes, names_days_of_month, parse_crons
from airflow_business_calendar.schedule.schedule import INTERVAL_MODES, OwnTimes, PlannedRun, Schedule
from airflow_business_calendar.schedule.stops import coming_stop
from airflow_business_calendar.schedule.times import BusinessClock, FixedStep, TimesOfDay
from airflow_business_calendar.times_of_day import (
    MarketTime,
    ParsedTimes,
    TimeOfDay,
    clock_seconds,
    clock_text,
    parse_clock,
    parse_times,
)
from airflow_business_calendar.validation import as_choice

_DEFAULT_HOUR = 9
_LONGEST_CADENCE = timedelta(days=3660)
_SAMPLE_SIZE = 400
_SAMPLE_YEARS = timedelta(days=8 * 366)
_PAST_SAMPLE_SIZE = 36


def build_schedule(
    calendar_id: str | Calendar | None = None,
    hour: int | None = None,
    minute: int | None = None,
    timezone: str | tzinfo | None = None,
    exclude_dates: Iterable[date | str] | None = None,
    include_dates: Iterable[date | str] | None = None,
    rules: Iterable[Any] | None = None,
    base_day: int = 1,
    run_on: str = "open",
    *,
    base_time: str | time = "00:00",
    at: TimeOfDay | Iterable[TimeOfDay] | None = None,
    cron: str | Iterable[str] | None = None,
    every: timedelta | None = None,
    anchor: datetime | None = None,
    data_interval: str = "instant",
) -> Schedule:
    """The schedule for ``CalendarTimetable``'s arguments. :func:`check_schedule` looks at its runs."""
    ways = {"hour=/minute=": hour if minute is None else minute, "at=": at, "cron=": cron, "every=": every}
    if len(given := [name for name, value in ways.items() if value is not None]) > 1:
        raise ValueError(f"{' and '.join(given)} each say when to run. Keep one; at= takes several times.")
    if (every is None) != (anchor is None):
        raise ValueError("every= and anchor= go together: the cadence counts elapsed time from the aware anchor.")
    if calendar_id is None and (cron is not None or every is not None):
        raise ValueError(
            "cron= and every= need a calendar_id, because the default would drop weekends. "
            "Give 'ALL' for every day, 'NONE' for Monday to Friday, or a calendar such as 'US'."
        )
    calendar = as_calendar(NO_CALENDAR if calendar_id is None else calendar_id)
    clock = BusinessClock(resolve_zone(timezone, calendar), parse_clock(base_time, "base_time"))
    if not 0 <= clock.roll_over < SECONDS_A_DAY:
        raise ValueError(f"base_time is {base_time!r}, but must be a time from '00:00' to '23:59'.")
    calendar = calendar.with_dates(exclude_dates, include_dates)
    if as_choice(run_on, ("open", "closed"), "run_on") == "closed":
        calendar = calendar.inverted()

    times: OwnTimes
    if cron is not None:
        times = CronTimes(parse_crons(cron), clock)
    elif every is not None:
        times = _fixed_step(every, anchor, clock)
    else:
        reading = clock_seconds(_DEFAULT_HOUR if hour is None else hour, 0 if minute is None else minute)
        times_of_day = (reading,) if at is None else parse_times(at, "at=")
        check_times(times_of_day, clock, calendar)
        times = TimesOfDay(times_of_day, clock, calendar)

    interval_mode = INTERVAL_MODES[as_choice(data_interval, INTERVAL_MODES, "data_interval")]
    if interval_mode.name == "session":
        _require_sessions(calendar, "data_interval='session'")
    days = select_days(calendar, rules, base_day)
    for rule_times in days.rule_times:
        check_times(rule_times, clock, calendar)
    return Schedule(days, times, interval_mode)


def resolve_zone(timezone: str | tzinfo | None, calendar: Calendar) -> str:
    if timezone is not None:
        return zone_name(timezone)
    if calendar.timezone is None:
        raise ValueError(
            f"the calendar {calendar.label} has no one evident time zone. Give timezone=, such as 'America/New_York'."
        )
    return calendar.timezone


def check_times(times: ParsedTimes, clock: BusinessClock, calendar: Calendar) -> None:
    """Refuse a time that this clock or this calendar cannot place."""
    for each in times:
        if isinstance(each, MarketTime):
            _require_sessions(calendar, "market_open() or market_close()")
        elif clock.roll_over and not 0 <= each < SECONDS_A_DAY:
            raise ValueError(
                f"{clock_text(each)} and base_time={clock_text(clock.roll_over)!r} both move a run to another date. "
                "With base_time, keep the hour in 0..23: a time before the roll-over is the next morning."
            )


def _fixed_step(every: timedelta, anchor: object, clock: BusinessClock) -> FixedStep:
    seconds = whole_seconds(every, "every")
    if not 0 < seconds <= _LONGEST_CADENCE.total_seconds():
        raise ValueError(f"every is {every}, but must be from one second to ten years.")
    start = as_instant(anchor, "anchor")
    if start.microsecond:
        raise ValueError(
            f"anchor is {start.isoformat()}, which has a fraction of a second. Give a fixed instant: "
            "one taken from the clock would change the schedule each time the DAG is parsed."
        )
    return FixedStep(seconds, start, clock)


def _require_sessions(calendar: Calendar, feature: str) -> None:
    if not calendar.has_sessions:
        raise ValueError(
            f"{feature} needs trading hours, and the calendar {calendar.label} has none. "
            "Use an exchange id, such as 'exchange:NYSE'."
        )


def check_schedule(schedule: Schedule, now: datetime) -> None:
    """Refuse a schedule that never runs, or whose runs Airflow could not tell apart or start on time."""
    times = schedule.own_times
    schedule.days.validate(
        has_time=None if isinstance(times, TimesOfDay) else lambda day: times.count_on(day) > 0,
        is_monthly=any(map(names_days_of_month, times.crons)),
    )
    # The sample starts a month ago, or a year before a calendar's data ends if that is earlier.
    last_days = filter(None, (calendar.last_day for calendar in schedule.days.calendars))
    since = min([now - 31 * DAY, *(start_of_day(day, schedule.clock.zone) - 366 * DAY for day in last_days)])
    # Sessions come first, or the next check would search decades for one.
    for check in (_check_sessions, _check_times_meet_days, _check_logical_dates):
        with suppress(CalendarRangeError):  # Where the data ends is no fault of the arguments; see check_next_run.
            check(schedule, since)


def schedule_warnings(schedule: Schedule, now: datetime) -> list[str]:
    """What is worth saying about a schedule that :func:`check_schedule` accepts."""
    return [str(each) for each in (coming_stop(schedule, now), past_clash(schedule, now)) if each]


def past_clash(schedule: Schedule, now: datetime, earliest: datetime | None = None) -> str | None:
    """Two recent runs, from ``earliest`` on, that share a logical date. Only a catchup or a backfill loses one."""
    if schedule.interval_mode.name not in ("previous_period", "period_to_date"):
        return None
    with suppress(CalendarRangeError):
        for later, earlier in pairwise(islice(schedule.runs_until(now), _PAST_SAMPLE_SIZE)):
            if (earliest or later.start) <= later.start <= earlier.start:
                return f"a catchup or a backfill would lose a run: {_shared_logical_date(schedule, earlier, later)}"
    return None


def _check_times_meet_days(schedule: Schedule, since: datetime) -> None:
    if not (isinstance(schedule.times, TimesOfDay) or schedule.next_run_time(since) or schedule.last_run_time(since)):
        raise ValueError(
            f"this schedule never runs: no time {schedule.own_times.describe()} falls on {schedule.days.describe()} "
            f"of the calendar {schedule.days.calendar.label}. Change one of them, or use calendar_id='ALL'."
        )


def _check_sessions(schedule: Schedule, since: datetime) -> None:
    days, own_market_times = schedule.days, schedule.own_times.market_times
    covers_sessions = schedule.interval_mode.name == "session"
    if not (covers_sessions or own_market_times or days.rule_times):
        return
    calendar, day = days.calendar, since.date()
    until = day + _SAMPLE_SIZE * DAY
    while selected := days.first_on_or_after(day, until):
        times = days.times_on(selected) or own_market_times
        needs_session = covers_sessions or any(isinstance(each, MarketTime) for each in times)
        if needs_session and calendar.session(selected) is None:
            raise ValueError(
                f"this schedule follows the exchange's session, but selects {selected}, when {calendar.label} has "
                "none. Select trading days only, or give a clock time and another data_interval."
            )
        day = selected + DAY


def _check_logical_dates(schedule: Schedule, since: datetime) -> None:
    if (mode := schedule.interval_mode.name) in ("instant", "since_previous_run"):
        return
    previous, until = None, None
    for run in islice(schedule.runs_after(since), _SAMPLE_SIZE):
        # Airflow starts no task while the logical date is in the future.
        if run.start > run.run_at:
            raise ValueError(
                f"data_interval={mode!r} would give the run at {_local(schedule, run.run_at)} the later logical date "
                f"{_local(schedule, run.start)}, and Airflow would hold it until then. "
                "Run once the interval has begun, or use 'instant'."
            )
        if previous and run.start <= previous.start:
            raise ValueError(_shared_logical_date(schedule, previous, run))
        previous, until = run, until or run.run_at + _SAMPLE_YEARS
        if run.run_at > until:
            return


def _shared_logical_date(schedule: Schedule, one: PlannedRun, other: PlannedRun) -> str:
    return (
        f"data_interval={schedule.interval_mode.name!r} would give the runs at {_local(schedule, one.run_at)} and "
        f"{_local(schedule, other.run_at)} the same logical date, and Airflow makes one run for each. "
        "Run once for each interval, or use 'since_previous_run' or 'instant'."
    )


def _local(schedule: Schedule, instant: datetime) -> str:
    return f"{instant.astimezone(schedule.clock.zone):%Y-%m-%d %H:%M}"

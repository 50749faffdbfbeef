"""Builds a schedule from what the user wrote, and refuses one that is ambiguous or that Airflow could not run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import islice, pairwise
from typing import Any

from airflow_business_calendar.calendars import Calendar, CalendarRangeError, as_calendar
from airflow_business_calendar.calendars.source import NO_CALENDAR
from airflow_business_calendar.clock import (
    DAY,
    SECONDS_A_DAY,
    MarketTime,
    ParsedTimes,
    TimeOfDay,
    as_instant,
    clock_seconds,
    clock_text,
    parse_clock,
    parse_times,
    start_of_day,
    zone_name,
)
from airflow_business_calendar.rules import select_days
from airflow_business_calendar.schedule.cron import cron_times, names_days_of_month, parse_crons
from airflow_business_calendar.schedule.intervals import INTERVAL_MODES
from airflow_business_calendar.schedule.schedule import PlannedRun, Schedule
from airflow_business_calendar.schedule.stops import coming_stop
from airflow_business_calendar.schedule.times import BusinessClock, FixedStep, Times, TimesOfDay
from airflow_business_calendar.validation import as_choice, whole_seconds

_DEFAULT_HOUR = 9
_LONGEST_CADENCE = timedelta(days=3660)
_SAMPLE_SIZE = 400
_SAMPLE_YEARS = timedelta(days=8 * 366)
_PAST_SAMPLE_SIZE = 36
_MONTHLY = (INTERVAL_MODES["previous_period"], INTERVAL_MODES["period_to_date"])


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
    _refuse_mixed_times(hour=hour if minute is None else minute, at=at, cron=cron, every=every)
    if (every is None) != (anchor is None):
        raise ValueError("every= and anchor= go together: the cadence counts elapsed time from the aware anchor.")
    if calendar_id is None and (cron is not None or every is not None):
        raise ValueError(
            "cron= and every= need a calendar_id, because the default would drop weekends. "
            "Give 'ALL' for every day, 'NONE' for Monday to Friday, or a calendar such as 'US'."
        )
    calendar = as_calendar(NO_CALENDAR if calendar_id is None else calendar_id)
    clock = BusinessClock(resolve_zone(timezone, calendar), _roll_over(base_time))
    calendar = calendar.with_dates(exclude_dates, include_dates)
    if as_choice(run_on, ("open", "closed"), "run_on") == "closed":
        calendar = calendar.inverted()

    times: Times
    if cron is not None:
        times = cron_times(parse_crons(cron), clock)
    elif every is not None:
        times = _fixed_step(every, anchor, clock)
    else:
        reading = clock_seconds(_DEFAULT_HOUR if hour is None else hour, 0 if minute is None else minute)
        times_of_day = (reading,) if at is None else parse_times(at, "at=")
        check_times(times_of_day, clock, calendar)
        times = TimesOfDay(times_of_day, clock, calendar)

    interval_mode = INTERVAL_MODES[as_choice(data_interval, INTERVAL_MODES, "data_interval")]
    if interval_mode is INTERVAL_MODES["session"]:
        _require_sessions(calendar, "data_interval='session'")
    days = select_days(calendar, rules, base_day)
    for rule_times in days.rule_times:
        check_times(rule_times, clock, calendar)
    return Schedule(days, times, clock, interval_mode)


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


def _refuse_mixed_times(**arguments: object) -> None:
    given = [name.replace("hour", "hour=/minute") for name, value in arguments.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{'= and '.join(given)}= each say when to run. Keep one; at= takes several times.")


def _roll_over(base_time: str | time) -> int:
    seconds = parse_clock(base_time, "base_time")
    if not 0 <= seconds < SECONDS_A_DAY:
        raise ValueError(f"base_time is {base_time!r}, but must be a time from '00:00' to '23:59'.")
    return seconds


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
        has_time=None if isinstance(times, TimesOfDay) else lambda day: bool(times.on(day).offsets),
        is_monthly=any(map(names_days_of_month, schedule.times.crons)),
    )
    since = _sample_start(schedule, now)
    # Sessions come first, or the next check would search decades for one.
    for check in (_check_sessions, _check_times_meet_days, _check_logical_dates):
        with suppress(CalendarRangeError):  # Where the data ends is no fault of the arguments; see check_next_run.
            check(schedule, since)


def schedule_warnings(schedule: Schedule, now: datetime) -> list[str]:
    """What is worth saying about a schedule that :func:`check_schedule` accepts."""
    return [str(each) for each in (coming_stop(schedule, now), past_clash(schedule, now)) if each]


def past_clash(schedule: Schedule, now: datetime, earliest: datetime | None = None) -> str | None:
    """Two recent runs, from ``earliest`` on, that share a logical date. Only a catchup or a backfill loses one."""
    if schedule.interval_mode not in _MONTHLY:
        return None
    with suppress(CalendarRangeError):
        for later, earlier in pairwise(islice(schedule.runs_until(now), _PAST_SAMPLE_SIZE)):
            if (earliest or later.start) <= later.start <= earlier.start:
                return f"a catchup or a backfill would lose a run: {_shared_logical_date(schedule, earlier, later)}"
    return None


def _sample_start(schedule: Schedule, now: datetime) -> datetime:
    """A month ago, or a year before a calendar's data ends if that is earlier."""
    since = now - 31 * DAY
    for last_day in filter(None, (calendar.last_day for calendar in schedule.days.calendars)):
        since = min(since, start_of_day(last_day, schedule.clock.zone) - 366 * DAY)
    return since


def _check_times_meet_days(schedule: Schedule, since: datetime) -> None:
    if isinstance(schedule.times, TimesOfDay):
        return
    if schedule.run_times.first_after(since) is None and schedule.run_times.last_at_or_before(since) is None:
        raise ValueError(
            f"this schedule never runs: no time {schedule.times.describe()} falls on {schedule.days.describe()} "
            f"of the calendar {schedule.days.calendar.label}. Change one of them, or use calendar_id='ALL'."
        )


def _check_sessions(schedule: Schedule, since: datetime) -> None:
    days, own_times = schedule.days, schedule.own_times
    own_market_times = [moment for _, moment in own_times.market_times]
    covers_sessions = schedule.interval_mode is INTERVAL_MODES["session"]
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
    if schedule.interval_mode in (INTERVAL_MODES["instant"], INTERVAL_MODES["since_previous_run"]):
        return
    for one, other in pairwise(_sample_of_runs(schedule, since)):
        if other.start <= one.start:
            raise ValueError(_shared_logical_date(schedule, one, other))


def _shared_logical_date(schedule: Schedule, one: PlannedRun, other: PlannedRun) -> str:
    return (
        f"data_interval={schedule.interval_mode.name!r} would give the runs at {_local(schedule, one.run_at)} and "
        f"{_local(schedule, other.run_at)} the same logical date, and Airflow makes one run for each. "
        "Run once for each interval, or use 'since_previous_run' or 'instant'."
    )


def _sample_of_runs(schedule: Schedule, since: datetime) -> Iterator[PlannedRun]:
    """The next runs, each refused if it would come before its own logical date."""
    mode, until = f"data_interval={schedule.interval_mode.name!r}", None
    for run in islice(schedule.runs_after(since), _SAMPLE_SIZE):
        # Airflow starts no task while the logical date is in the future.
        if run.start > run.run_at:
            raise ValueError(
                f"{mode} would give the run at {_local(schedule, run.run_at)} the later logical date "
                f"{_local(schedule, run.start)}, and Airflow would hold it until then. "
                "Run once the interval has begun, or use 'instant'."
            )
        yield run
        if run.run_at > (until := until or run.run_at + _SAMPLE_YEARS):
            return


def _local(schedule: Schedule, instant: datetime) -> str:
    return f"{instant.astimezone(schedule.clock.zone):%Y-%m-%d %H:%M}"

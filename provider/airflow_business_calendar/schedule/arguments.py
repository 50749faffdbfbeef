"""Builds a schedule from what the user wrote, and refuses what is ambiguous or would be ignored."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any

from airflow_business_calendar.calendars import NO_CALENDAR, Calendar, as_calendar
from airflow_business_calendar.clock import (
    SECONDS_A_DAY,
    MarketTime,
    ParsedTimes,
    TimeOfDay,
    as_instant,
    clock_seconds,
    clock_text,
    parse_clock,
    parse_times,
    whole_seconds,
    zone_name,
)
from airflow_business_calendar.rules import select_days
from airflow_business_calendar.schedule.business_clock import BusinessClock
from airflow_business_calendar.schedule.cron import cron_times, parse_crons
from airflow_business_calendar.schedule.intervals import INTERVAL_MODES
from airflow_business_calendar.schedule.schedule import Schedule
from airflow_business_calendar.schedule.time_of_day import TimesOfDay
from airflow_business_calendar.schedule.times import Cadence, Times

_DEFAULT_HOUR = 9
_LONGEST_CADENCE = timedelta(days=3660)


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
    """The schedule for ``CalendarTimetable``'s arguments. ``checks.check_schedule`` looks at its runs."""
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
    if one_of(run_on, "run_on", ("open", "closed")) == "closed":
        calendar = calendar.inverted()

    times: Times
    if cron is not None:
        times = cron_times(parse_crons(cron), clock)
    elif every is not None:
        times = _cadence(every, anchor, clock)
    elif at is not None:
        times = times_of_day(parse_times(at, "at="), clock, calendar)
    else:
        reading = clock_seconds(_DEFAULT_HOUR if hour is None else hour, 0 if minute is None else minute)
        times = times_of_day((reading,), clock, calendar)

    interval_mode = INTERVAL_MODES[one_of(data_interval, "data_interval", INTERVAL_MODES)]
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


def times_of_day(times: ParsedTimes, clock: BusinessClock, calendar: Calendar) -> TimesOfDay:
    check_times(times, clock, calendar)
    return TimesOfDay(times, clock, calendar)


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


def one_of(value: object, argument: str, choices: Iterable[str]) -> str:
    if isinstance(value, str) and (choice := value.strip().lower()) in choices:
        return choice
    raise ValueError(f"{argument} is {value!r}, but must be one of {', '.join(map(repr, choices))}.")


def _refuse_mixed_times(**arguments: object) -> None:
    given = [name.replace("hour", "hour=/minute") for name, value in arguments.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{'= and '.join(given)}= each say when to run. Keep one; at= takes several times.")


def _roll_over(base_time: str | time) -> int:
    seconds = parse_clock(base_time, "base_time")
    if not 0 <= seconds < SECONDS_A_DAY:
        raise ValueError(f"base_time is {base_time!r}, but must be a time from '00:00' to '23:59'.")
    return seconds


def _cadence(every: timedelta, anchor: object, clock: BusinessClock) -> Cadence:
    seconds = whole_seconds(every, "every")
    if not 0 < seconds <= _LONGEST_CADENCE.total_seconds():
        raise ValueError(f"every is {every}, but must be from one second to ten years.")
    start = as_instant(anchor, "anchor")
    if start.microsecond:
        raise ValueError(
            f"anchor is {start.isoformat()}, which has a fraction of a second. Give a fixed instant: "
            "one taken from the clock would change the schedule each time the DAG is parsed."
        )
    return Cadence(seconds, start, clock)


def _require_sessions(calendar: Calendar, feature: str) -> None:
    if not calendar.has_sessions:
        raise ValueError(
            f"{feature} needs trading hours, and the calendar {calendar.label} has none. "
            "Use an exchange id, such as 'exchange:NYSE'."
        )

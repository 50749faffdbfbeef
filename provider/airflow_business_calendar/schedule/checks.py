"""Parse-time checks on a schedule's runs. Airflow stops a DAG in silence if these faults are found any later."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice, pairwise

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, MarketTime, start_of_day
from airflow_business_calendar.schedule.intervals import INTERVAL_MODES
from airflow_business_calendar.schedule.schedule import PlannedRun, Schedule
from airflow_business_calendar.schedule.stops import coming_stop
from airflow_business_calendar.schedule.time_of_day import TimesOfDay

_SAMPLE_SIZE = 400
_SAMPLE_YEARS = timedelta(days=8 * 366)
_PAST_SAMPLE_SIZE = 36
_MONTHLY = (INTERVAL_MODES["previous_period"], INTERVAL_MODES["period_to_date"])


def check_schedule(schedule: Schedule, now: datetime) -> None:
    """Refuse a schedule that never runs, or whose runs Airflow could not tell apart or start on time."""
    schedule.days.validate()
    since = _sample_start(schedule, now)
    # Where the data ends is no fault of the arguments; stops.check_next_run reports that.
    with suppress(CalendarRangeError):
        _check_sessions(schedule, since)  # First, or the next check would search decades for a session.
    with suppress(CalendarRangeError):
        _check_times_meet_days(schedule, since)
    with suppress(CalendarRangeError):
        _check_logical_dates(schedule, since)


def schedule_warnings(schedule: Schedule, now: datetime) -> list[str]:
    """What is worth saying about a schedule that :func:`check_schedule` accepts."""
    return [str(each) for each in (coming_stop(schedule, now), _past_runs_warning(schedule, now)) if each]


def _past_runs_warning(schedule: Schedule, now: datetime) -> str | None:
    """Two past runs that share a logical date do no harm to the coming ones, so they are not refused."""
    if schedule.interval_mode not in _MONTHLY:
        return None
    with suppress(CalendarRangeError):
        for later, earlier in pairwise(islice(schedule.runs_until(now), _PAST_SAMPLE_SIZE)):
            if later.start <= earlier.start:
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
    own_market_times = own_times.market_times if isinstance(own_times, TimesOfDay) else []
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
    for one, other in pairwise(_timely_runs(schedule, since)):
        if other.start <= one.start:
            raise ValueError(_shared_logical_date(schedule, one, other))


def _shared_logical_date(schedule: Schedule, one: PlannedRun, other: PlannedRun) -> str:
    return (
        f"data_interval={schedule.interval_mode.name!r} would give the runs at {_local(schedule, one.run_at)} and "
        f"{_local(schedule, other.run_at)} the same logical date, and Airflow makes one run for each. "
        "Run once for each interval, or use 'since_previous_run' or 'instant'."
    )


def _timely_runs(schedule: Schedule, since: datetime) -> Iterator[PlannedRun]:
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

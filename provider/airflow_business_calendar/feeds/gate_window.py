"""Which time a gate checks: the window that its arguments give, or else the periods that belong to its run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from statistics import median
from typing import TYPE_CHECKING, Literal

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import (
    HOUR,
    TICK,
    Window,
    as_date,
    as_instant,
    get_zone,
    local_date,
    start_of_day,
    to_instant,
)
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, Every, period_at

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.feed import Feed
    from airflow_business_calendar.schedule.which_day import Cadence

_LONGEST_WAIT_FOR_TODAY = 3 * HOUR
_NEAR = 0.25  # of a period
_SHARE_AT_USUAL_TIME = 0.9
_NEIGHBOURS = 7  # on either side. Months that end on a closed day are up to seven apart.
# What a DAG usually does is judged on fixed runs, so that all its runs agree. Two month ends in seven are closed days.
_SAMPLE_FROM, _SAMPLED_RUNS, _SHARE_THAT_FOLLOWS = datetime(2024, 1, 1, tzinfo=UTC), 24, 0.25
_LONGEST_WINDOW = timedelta(days=5 * 365 + 2, hours=1)  # five years, with their leap days and a clock change
_YEARS = range(1974, 3000)  # where %Y has four digits and %s at least nine


def run_window(cadence: Cadence, run_at: datetime, feed: Feed) -> Window:
    """What a gate on ``feed`` checks in a run that names no time of its own.

    That is the whole periods since the previous planned run, and at least the latest one. Each run starts where the
    one before it stopped, so planned runs leave no hole.
    """
    previous = cadence.before(run_at)
    end = _checked_until(cadence, run_at, feed)
    start = _checked_until(cadence, previous, feed) if previous else end
    if start > end and not cadence.is_planned(run_at):
        end = start  # The planned run before it waited for a period that had not ended.
    if start >= end:
        start, _ = _period_at(end - TICK, gate_period(cadence, run_at, feed.every), feed)
    return Window(start, end, feed.timezone)


def gate_period(cadence: Cadence, run_at: datetime, every: Every) -> Every:
    """The period by which a gate goes: its feed's, but no less than a day unless the DAG runs several times a day."""
    return "day" if every not in WHOLE_DAYS and not cadence.runs_several_times_a_day(run_at) else every


def _checked_until(cadence: Cadence, run_at: datetime, feed: Feed) -> datetime:
    """The end of the last period that belongs to this run or to an earlier one."""
    every = gate_period(cadence, run_at, feed.every)
    if every not in WHOLE_DAYS:
        return _period_at(run_at, every, feed)[0]
    usual_time = _usual_time(cadence, run_at, feed.timezone)
    start, end = _period_at(usual_time, every, feed)
    due = _due_on_its_own_day(end, feed)
    # A run that is a little early waits for the file if the day has no later run.
    waits = due and due - usual_time <= _LONGEST_WAIT_FOR_TODAY and cadence.is_planned(run_at)
    is_due = due and (due <= usual_time or (waits and (cadence.after(run_at) or end) >= end))
    until = end if is_due else start
    if due and every == "day" and cadence.runs_several_times_a_day(run_at):
        cadence = cadence.last_of_each_day(get_zone(feed.timezone))
    match _moved_across_border(cadence, run_at, every, feed):
        case "earlier":
            return _period_at(until, every, feed)[1]
        case "later":
            return _period_at(until - TICK, every, feed)[0]
    return until


def _due_on_its_own_day(end: datetime, feed: Feed) -> datetime | None:
    """When the data of the period that ends at ``end`` comes, if that is before its end: on its last working day."""
    if feed.due is None or feed.due.business_days or feed.due.calendar_days:
        return None
    day = local_date(end - TICK, get_zone(feed.timezone))
    if feed.expected_on and feed.every in ("week", "month"):
        with suppress(CalendarRangeError):
            day = day if feed.expected_on.is_working_day(day) else feed.expected_on.previous_working_day(day)
    due = feed.due.instant(day, None, feed.timezone)
    return due if due < end else None


def _moved_across_border(
    cadence: Cadence, run_at: datetime, every: Every, feed: Feed
) -> Literal["earlier", "later"] | None:
    """How a run of a DAG that runs once a period has been moved across the time from which it would check one more.

    A weekend does so to a month-end run, and an early close to one after the bell. Taken as it comes, such a run would
    check the same period as its neighbour. A daily run that is later than usual does take the day's file.
    """
    start, end = _period_at(run_at, every, feed)
    gaps = [abs(other - run_at) for other in (cadence.before(run_at), cadence.after(run_at)) if other]
    keeps_its_time = every != "month" and not any(gap % (end - start) for gap in gaps)
    if keeps_its_time or any(2 * gap <= end - start for gap in gaps):
        return None

    def lateness(instant: datetime) -> float:
        """By what share of a period a run follows the nearest such border."""
        time = _usual_time(cadence, instant, feed.timezone)
        dues = {each: _due_on_its_own_day(each, feed) for each in _period_at(time, every, feed)}
        borders = (due - _LONGEST_WAIT_FOR_TODAY if due else each for each, due in dues.items())
        return min(((time - border) / (end - start) for border in borders), key=abs)

    own = lateness(run_at)
    if abs(own) > _NEAR or (own >= 0 and every == "day") or not cadence.is_planned(run_at):
        return None
    nearby = [lateness(it) for step in (cadence.before, cadence.after) for it in _steps(step, run_at, _NEIGHBOURS)]
    if all((each < 0) == (own < 0) for each in nearby):
        return None
    sample = list(map(lateness, _steps(cadence.after, _SAMPLE_FROM, _SAMPLED_RUNS))) or nearby
    usual = median(sample)
    if sum(abs(each - usual) <= _NEAR for each in sample) < _SHARE_AT_USUAL_TIME * len(sample):
        return None  # Its runs fall anywhere in the period, as monthly ones do in a week.
    is_meant_to_follow = sum(0 <= each <= _NEAR for each in sample) >= _SHARE_THAT_FOLLOWS * len(sample)
    if own < 0:
        return "earlier" if is_meant_to_follow else None
    return "later" if usual < 0 and not is_meant_to_follow else None


def _steps(neighbour: Callable[[datetime], datetime | None], start: datetime, most: int) -> list[datetime]:
    steps = [start]
    while len(steps) <= most and (step := neighbour(steps[-1])):
        steps.append(step)
    return steps[1:]


def _usual_time(cadence: Cadence, run_at: datetime, timezone: str) -> datetime:
    """When a daily run would start if summer time did not move it against the feed's clock: the later of its two times.

    01:00 in Berlin is midnight in UTC in winter, and 23:00 in summer. Taken as it comes, that run would check one day
    twice in spring. So all year it checks the day that ends at midnight, and in summer it waits an hour.
    """
    if cadence.timezone == timezone:
        return run_at
    dag_zone, feed_zone = get_zone(cadence.timezone), get_zone(timezone)
    wall = run_at.astimezone(dag_zone).replace(tzinfo=None)
    seasons = [datetime(wall.year, month, 15) for month in (1, 7)]  # noqa: DTZ001
    lead = max(_offset(feed_zone, season) - _offset(dag_zone, season) for season in seasons)
    usual = to_instant(wall + lead, feed_zone)
    if usual == run_at or not cadence.is_planned(run_at) or cadence.runs_several_times_a_day(run_at):
        return run_at
    return usual


def _offset(zone: tzinfo, wall: datetime) -> timedelta:
    return zone.utcoffset(wall) or timedelta()


def _period_at(instant: datetime, every: Every, feed: Feed) -> tuple[datetime, datetime]:
    return period_at(instant, every, get_zone(feed.timezone if every in WHOLE_DAYS else feed.key_timezone))


def conf_key(windows: Iterable[Window]) -> str:
    """The key of a run's conf that can name these windows. A day would load more than an hour that is owed."""
    return "data_day" if all(map(is_whole_days, windows)) else "data_window"


def is_whole_days(window: Window) -> bool:
    return window == Window.of_days(window.days[0], window.days[-1], window.timezone)


def is_given(value: object) -> bool:
    """False for None, and for what a template makes of nothing: empty text, or the text "None"."""
    return value is not None and not (isinstance(value, str) and value.strip() in ("", "None"))


def given_window(day: object, start: object, end: object, timezone: str) -> Window | None:
    """The window that ``day``, or ``start`` and ``end``, describe. None if none of them is given."""
    has_day, has_start, has_end = map(is_given, (day, start, end))
    if has_day and (has_start or has_end):
        raise ValueError(f"day is {day!r}, but start or end is given too. Give day=, or start= and end=.")
    if has_start != has_end:
        raise ValueError(f"start is {start!r} and end is {end!r}. Give both, or day= alone.")
    if has_day:
        only_day = as_date(day, "day")
        _require_plausible(only_day)
        return Window.of_days(only_day, only_day, timezone)
    if has_start:
        return checked_window(Window(_as_bound(start, "start", timezone), _as_bound(end, "end", timezone), timezone))
    return None


def checked_window(window: Window) -> Window:
    if window.end <= window.start:
        raise ValueError(f"the window {window} is empty. Give an end that is after the start.")
    if window.end - window.start > _LONGEST_WINDOW:
        raise ValueError(f"the window {window} is longer than the limit of 5 years. Check it in parts.")
    _require_plausible(window.start.date())
    _require_plausible(window.end.date())
    return window


def _as_bound(value: object, argument: str, timezone: str) -> datetime:
    try:
        day = as_date(value, argument)
    except ValueError:
        return as_instant(value, argument)
    _require_plausible(day)
    zone = get_zone(timezone)
    midnight = start_of_day(day, zone).astimezone(zone).isoformat(timespec="minutes")
    raise ValueError(
        f"{argument} is {day}, a bare date, which leaves open whether that day is inside the window. "
        f"Give an instant such as '{midnight}' (the end is not included), or use day=."
    )


def _require_plausible(day: date) -> None:
    if day.year not in _YEARS:
        raise ValueError(f"{day} is outside the years {_YEARS[0]} to {_YEARS[-1]} that can be checked. Is it a typo?")

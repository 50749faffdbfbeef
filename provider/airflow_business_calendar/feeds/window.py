"""The window to check, from a day or from a start and an end."""

from __future__ import annotations

from datetime import date, datetime, timedelta

from airflow_business_calendar.clock import Window, as_date, as_instant, get_zone, start_of_day

_LONGEST_WINDOW = timedelta(days=5 * 365 + 2, hours=1)  # five years, with their leap days and a clock change
_YEARS = range(1974, 3000)  # where %Y has four digits and %s at least nine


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

"""The days that an iCalendar file's all-day events cover."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any

from airflow_business_calendar.calendars.files.dates import Closure
from airflow_business_calendar.calendars.files.full_closures import Record, Selection, Where
from airflow_business_calendar.recurrence import never_recurs

# A fixed year rather than so many from today, so that a DAG's stored dates do not change from one parse to the next.
LAST_YEAR = 2100

_END_OF_DAY = time(23, 59)
# Some programs write these lines for every event. A value may also begin on the next line, after a space.
_EMPTY_RECURRENCE = re.compile(rb"(?im)^(?:RRULE|RDATE|EXRULE|EXDATE)(?:;[^:\r]*)?:\r\n(?![ \t])")


def read_events(text: str, where: Where | None) -> Iterator[Closure]:
    """Each occurrence that is not cancelled, with recurrences followed through ``LAST_YEAR``."""
    import icalendar

    if not text.rstrip().upper().endswith("END:VCALENDAR"):
        raise ValueError("the file stops before END:VCALENDAR, so events may be missing. Export it again.")
    lines = b"\r\n".join(line.rstrip() for line in text.strip().encode().splitlines())
    try:
        calendars = icalendar.Calendar.from_ical(_EMPTY_RECURRENCE.sub(b"", lines), multiple=True)
    except ValueError as error:
        raise ValueError(f"this is not valid iCalendar ({str(error)[:200]}). Export it again.") from None
    records = [_record(event) for calendar in calendars for event in calendar.walk("VEVENT")]
    if not records:
        raise ValueError("the file has no events. Export the calendar that holds the closures.")
    selection = Selection(where, records)
    rows: dict[tuple[Any, ...], Record] = {}  # By first day and text: an event is one row, however often it recurs.
    for calendar in (each for each in calendars if str(each.get("METHOD")).upper() != "CANCEL"):
        for series in _series(calendar, selection):
            for event in _expand(series, calendar):
                if str(event.get("STATUS")).upper() != "CANCELLED" and selection.keeps(record := _record(event)):
                    rows[_wall(series[0]["DTSTART"].dt).date(), *record.values()] = record
                    yield *_days_of(event), record["summary"]
    selection.refuse_unclear_rows(list(rows.values()), [first for first, *_ in rows])


def _record(event: Any) -> Record:
    """An event's columns, for ``where``."""
    categories = [str(name) for each in _all(event, "CATEGORIES") for name in getattr(each, "cats", [each])]
    texts = {name: " ".join(map(str, _all(event, name))).strip() for name in ("summary", "description")}
    return texts | {"categories": ",".join(categories)}


def _all(event: Any, name: str) -> list[Any]:
    """The values of a property that may be given several times."""
    value = event.get(name, [])
    return value if isinstance(value, list) else [value]


def _series(calendar: Any, selection: Selection) -> Iterator[list[Any]]:
    """Each event with the changes to its single occurrences. One that ``where`` leaves out is not even checked."""
    events = calendar.walk("VEVENT")
    wanted = {event.get("UID", n) for n, event in enumerate(events) if selection.keeps(_record(event))}
    originals: dict[object, list[Any]] = defaultdict(list)
    changes: dict[object, list[Any]] = defaultdict(list)
    for n, event in enumerate(events):
        if (uid := event.get("UID", n)) in wanted:
            _check(event)
            (changes if "RECURRENCE-ID" in event else originals)[uid].append(event)
    for uid, versions in originals.items():
        # Files made by hand reuse a UID for unrelated events. Only a higher SEQUENCE replaces one.
        latest = max(event.get("SEQUENCE", 0) for event in versions)
        yield from ([event, *changes[uid]] for event in versions if event.get("SEQUENCE", 0) == latest)
    yield from (orphans for uid, orphans in changes.items() if uid not in originals)


def _check(event: Any) -> None:
    for name, problem in event.errors:
        if name in (None, "DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE", "RECURRENCE-ID", "SEQUENCE"):
            raise ValueError(f"{_name(event)} has a broken {name or 'line'} ({problem[:200]}). Correct it.")
    if "DTSTART" not in event or isinstance(event["DTSTART"], list) or isinstance(event.get("DTEND"), list):
        raise ValueError(f"{_name(event)} needs exactly one DTSTART and at most one DTEND. Correct it.")
    if "DTEND" in event and _wall(event["DTEND"].dt).date() < _wall(event["DTSTART"].dt).date():
        raise ValueError(f"{_name(event)} ends before it starts. Correct its DTEND.")
    if "EXRULE" in event:
        raise ValueError(f"{_name(event)} has an EXRULE, which iCalendar has dropped. List those days as EXDATE.")
    for rule in _all(event, "RRULE"):
        if min(rule.get("INTERVAL", [1])) < 1:
            raise ValueError(f"{_name(event)} repeats with an INTERVAL below 1. Correct its RRULE.")
        several_times = any(len(rule.get(part, ())) > 1 for part in ("BYHOUR", "BYMINUTE", "BYSECOND"))
        if several_times or {"HOURLY", "MINUTELY", "SECONDLY"}.intersection(rule.get("FREQ", ())):
            raise ValueError(f"{_name(event)} repeats more than once a day. Make it an all-day event, or remove it.")


def _expand(series: list[Any], source: Any) -> list[Any]:
    import recurring_ical_events

    # The copy has the file's own properties, X-WR-TIMEZONE among them, and none of its events.
    calendar = source.copy()
    calendar.subcomponents = series
    starts = [_wall(event["DTSTART"].dt).year for event in series]
    try:
        for event in series:
            # A rule that no day fits adds nothing to the event's first, and following it takes seconds.
            first = _wall(event["DTSTART"].dt).date()
            event["RRULE"] = [rule for rule in _all(event, "RRULE") if not never_recurs(rule.to_ical().decode(), first)]
        since, until = date(min(1900, *starts), 1, 1), date(max(LAST_YEAR, *starts), 12, 31)
        return list(recurring_ical_events.of(calendar).between(since, until + timedelta(1)))
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{_name(series[0])} cannot be followed ({str(error)[:200]}). Correct it.") from None


def _days_of(event: Any) -> tuple[date, date]:
    """An occurrence's first and last day. Outlook writes an all-day event as midnight to midnight."""
    start, end = _wall(event["DTSTART"].dt), _wall(event["DTEND"].dt)
    if start.time() != time.min or time.min < end.time() < _END_OF_DAY:
        raise ValueError(
            f"{_name(event)} runs from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}, and a day is either open or "
            "closed. If the whole day is closed, make it an all-day event. If not, leave it out with where=."
        )
    # DTEND is exclusive.
    return start.date(), max(start, end - timedelta(seconds=1)).date()


def _wall(value: date) -> datetime:
    return value.replace(tzinfo=None) if isinstance(value, datetime) else datetime.combine(value, time.min)


def _name(event: Any) -> str:
    return f"the event {str(event.get('SUMMARY') or event.get('UID') or 'without a name')[:80]!r}"

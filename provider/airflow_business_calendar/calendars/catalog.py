"""The list of calendars, for people who are looking for an id."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, date, datetime

from airflow_business_calendar.calendars.ids import all_ids, resolve
from airflow_business_calendar.calendars.table import WEEKDAYS, to_days


@dataclass(frozen=True, slots=True)
class CalendarInfo:
    """One id, and what it stands for."""

    id: str
    name: str
    #: ``plain``, ``country``, ``financial`` or ``exchange``.
    kind: str
    timezone: str | None
    #: Short names, such as ``("Fri", "Sat")``.
    weekend: tuple[str, ...]
    last_day: date | None


def describe_calendars(text: str | None = None, *, year: int | None = None) -> list[CalendarInfo]:
    """The calendars whose id or name holds ``text``, with the weekend as at the end of ``year`` (default: this one).

    A country's code, such as ``DE``, gives that country and its subdivisions rather than every name with "de" in it.
    """
    ids, wanted = all_ids(), (text or "").strip().casefold()
    if len(wanted) == 2 and wanted.upper() in ids:
        ids = [each for each in ids if each.partition("-")[0] == wanted.upper()]
    elif wanted:
        ids = [each for each in ids if wanted in f"{each}\n{resolve(each).source.name}".casefold()]
    return [_describe(each, year or datetime.now(UTC).year) for each in ids]


def _describe(calendar_id: str, year: int) -> CalendarInfo:
    source = resolve(calendar_id).source
    weekend = {day.weekday() for day in to_days(source.year(year, ()).weekend, year) if day >= date(year, 12, 25)}
    return CalendarInfo(
        id=calendar_id,
        name=source.name,
        kind=source.kind,
        timezone=source.timezone,
        weekend=tuple(WEEKDAYS[n][:3] for n in sorted(weekend)),
        last_day=date(source.years[-1], 12, 31) if source.years else None,
    )

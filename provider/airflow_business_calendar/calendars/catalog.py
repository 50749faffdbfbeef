"""The list of calendars, for people who are looking for an id."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, date, datetime

from airflow_business_calendar.calendars.ids import all_ids, resolve
from airflow_business_calendar.calendars.public_holidays import Country
from airflow_business_calendar.calendars.table import WEEKDAYS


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
    """The calendars whose id, name or city holds ``text``, with their weekend at the end of this year or ``year``.

    A country's code, such as ``DE``, gives that country and its subdivisions rather than every name with "de" in it.
    """
    ids, wanted = all_ids(), (text or "").strip().casefold()
    if len(wanted) == 2 and wanted.upper() in ids:
        ids = [each for each in ids if each.partition("-")[0] == wanted.upper()]
    elif wanted:
        ids = [each for each in ids if wanted in _search_text(each)]
    return [_describe(each, year or datetime.now(UTC).year) for each in ids]


def _search_text(calendar_id: str) -> str:
    source = resolve(calendar_id).source
    # Many exchanges have no name but their code, so the zone's city is how people find them.
    city = "" if isinstance(source, Country) else (source.timezone or "").rpartition("/")[2].replace("_", " ")
    return f"{calendar_id}\n{source.name}\n{city}".casefold()


def _describe(calendar_id: str, year: int) -> CalendarInfo:
    source = resolve(calendar_id).source
    return CalendarInfo(
        id=calendar_id,
        name=source.name,
        kind=source.kind,
        timezone=source.timezone,
        weekend=tuple(WEEKDAYS[n][:3] for n in source.usual_weekend(year)),
        last_day=date(source.years[-1], 12, 31) if source.years else None,
    )

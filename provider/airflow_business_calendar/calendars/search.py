"""Finds calendars by the words that people type."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, date, datetime

from airflow_business_calendar.calendars.calendar import Calendar
from airflow_business_calendar.calendars.company import CalendarsFile
from airflow_business_calendar.calendars.definitions import FromSource
from airflow_business_calendar.calendars.ids import all_ids, resolve
from airflow_business_calendar.calendars.public_holidays import Country
from airflow_business_calendar.calendars.settings import configured_calendars_file
from airflow_business_calendar.calendars.source import days_of
from airflow_business_calendar.wording import WEEKDAYS

# holidays names a region only in its own language.
ENGLISH_NAMES = {
    "AT-2": "Carinthia",
    "AT-3": "Lower Austria",
    "AT-4": "Upper Austria",
    "AT-6": "Styria",
    "AT-7": "Tyrol",
    "AT-9": "Vienna",
    "CH-GE": "Geneva",
    "CH-GR": "Grisons",
    "CH-LU": "Lucerne",
    "DE-BY": "Bavaria",
    "DE-HE": "Hesse",
    "DE-MV": "Mecklenburg-Western Pomerania",
    "DE-NI": "Lower Saxony",
    "DE-NW": "North Rhine-Westphalia",
    "DE-RP": "Rhineland-Palatinate",
    "DE-SN": "Saxony",
    "DE-ST": "Saxony-Anhalt",
    "DE-TH": "Thuringia",
    "ES-AN": "Andalusia",
    "ES-CL": "Castile and León",
    "ES-CM": "Castile-La Mancha",
    "ES-CN": "Canary Islands",
    "ES-CT": "Catalonia",
    "ES-IB": "Balearic Islands",
    "ES-NC": "Navarre",
    "ES-PV": "Basque Country",
    "FI-10": "Lapland",
    "FR-973": "French Guiana",
    "FR-NC": "New Caledonia",
    "FR-PF": "French Polynesia",
    "IT-FI": "Florence",
    "IT-GE": "Genoa",
    "IT-MI": "Milan",
    "IT-NA": "Naples",
    "IT-RM": "Rome",
    "IT-TO": "Turin",
    "IT-VE": "Venice",
    "PL-14": "Masovia",
    "PL-24": "Silesia",
    "PT-11": "Lisbon",
    "PT-20": "Azores",
}

_BANK_WORDS = "banks banking business days holidays payments payroll settlement"
_OTHER_WORDS = {
    "bank:AUSY": f"{_BANK_WORDS} australia australian aud",
    "bank:BRBD": f"{_BANK_WORDS} brazilian brasil brl",
    "bank:CATO": f"{_BANK_WORDS} canada canadian cad",
    "bank:CHZU": f"{_BANK_WORDS} switzerland swiss chf",
    "bank:CNBE": f"{_BANK_WORDS} china chinese interbank cny rmb",
    "bank:DKCO": f"{_BANK_WORDS} denmark danish dkk",
    "bank:EUTA": f"{_BANK_WORDS} european eurozone sepa t2 target2",
    "bank:GBLO": f"{_BANK_WORDS} uk united kingdom great britain british england wales gbp",
    "bank:HKHK": f"{_BANK_WORDS} hk hongkong hkd",
    "bank:JPTO": f"{_BANK_WORDS} japanese jpy",
    "bank:NOOS": f"{_BANK_WORDS} norway norwegian nok",
    "bank:SEST": f"{_BANK_WORDS} sweden swedish sek",
    "bank:SGSI": f"{_BANK_WORDS} sgd",
    "financial:XECB": f"{_BANK_WORDS} target2",
    "financial:XFED": f"{_BANK_WORDS} usa united states american fedwire usd",
    "financial:XSIF": "usa united states government securities bonds treasury",
}


@dataclass(frozen=True, slots=True)
class CalendarInfo:
    """One id, and what it stands for."""

    id: str
    name: str
    #: ``plain``, ``country``, ``bank``, ``financial``, ``exchange`` or ``company``.
    kind: str
    timezone: str | None
    #: Short names, such as ``("Fri", "Sat")``.
    weekend: tuple[str, ...]
    last_day: date | None


def describe_calendars(text: str | None = None, *, year: int | None = None) -> list[CalendarInfo]:
    """The calendars that match ``text``, with their weekend at the end of this year or ``year``.

    It matches if it is part of an id, a name or a city, or if each of its words begins one of theirs.
    A country's code, such as ``DE``, gives that country and its subdivisions rather than every name with "de" in it.
    """
    ids, wanted, year = all_ids(), _plain(text or ""), year or datetime.now(UTC).year
    if len(wanted) == 2 and wanted.upper() in ids:
        return [_describe(Calendar(resolve(each)), year) for each in ids if each.partition("-")[0] == wanted.upper()]
    own = []
    if path := configured_calendars_file():
        file = CalendarsFile(path)
        own = [file.calendar(name) for name in file.names.values() if _matches(wanted, _plain(f"company:{name}"))]
    others = [Calendar(resolve(each)) for each in ids if not wanted or _matches(wanted, _search_text(each))]
    return [_describe(calendar, year) for calendar in own + others]


def _matches(wanted: str, text: str) -> bool:
    return wanted in text or all(re.search(rf"\b{re.escape(word)}", text) for word in wanted.split())


def _search_text(calendar_id: str) -> str:
    source = resolve(calendar_id).source
    # Many exchanges have no name but their code, so the zone's city is how people find them.
    city = "" if isinstance(source, Country) else (source.timezone or "").rpartition("/")[2].replace("_", " ")
    other_words = ENGLISH_NAMES.get(calendar_id) or _OTHER_WORDS.get(source.id, "")
    return _plain(f"{calendar_id}\n{source.name}\n{city}\n{other_words}")


def _plain(text: str) -> str:
    """In lower case and without accents."""
    letters = unicodedata.normalize("NFKD", text.strip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _describe(calendar: Calendar, year: int) -> CalendarInfo:
    if isinstance(definition := calendar.definition, FromSource):
        # Asking the calendar would load a year of every exchange.
        weekend = definition.source.usual_weekend(year)
        calendar_id, name, kind = calendar.label, definition.source.name, definition.source.kind
    else:
        weekend = tuple(day.weekday() for day in days_of(year)[-7:] if calendar.is_weekend(day))
        calendar_id, name, kind = f"company:{calendar.label}", f"Based on {definition.children[0].label}", "company"
    weekdays = tuple(WEEKDAYS[number][:3] for number in sorted(weekend))
    return CalendarInfo(calendar_id, name, kind, calendar.timezone, weekdays, calendar.last_day)

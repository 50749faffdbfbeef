"""Finds calendars by the names that people type. ``holidays`` names a region only in its own language."""

from __future__ import annotations

import unicodedata

from airflow_business_calendar.calendars import CalendarInfo, available_country_calendars, describe_calendars
from airflow_business_calendar.calendars.ids import resolve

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


def find_calendars(text: str | None, year: int) -> list[CalendarInfo]:
    """``describe_calendars``, and the regions that match in English or without their accents."""
    found = describe_calendars(text, year=year)
    wanted = _plain(text or "")
    if len(wanted) <= 2:  # a country's code
        return found
    listed = {each.id for each in found}
    for calendar_id in available_country_calendars():
        names = f"{resolve(calendar_id).source.name}\n{ENGLISH_NAMES.get(calendar_id, '')}"
        if calendar_id not in listed and wanted in _plain(names):
            found += [each for each in describe_calendars(calendar_id, year=year) if each.id == calendar_id]
    return found


def _plain(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text.strip().casefold()) if not unicodedata.combining(c))

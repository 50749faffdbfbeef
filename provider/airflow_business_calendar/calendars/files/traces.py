"""Signs that a text names a day which cannot be read. They only ever stop a file; no date comes from them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import date

from airflow_business_calendar.calendars.files.spelling import DAY, GAP, holds_date

# In English, German, French and Spanish.
_MONTH_NAMES = (
    "jan|januar|january|janvier|enero",
    "feb|februar|february|février|febrero",
    "mar|march|märz|mars|marzo",
    "apr|april|avril|abril",
    "may|mai|mayo",
    "jun|june|juni|juin|junio",
    "jul|july|juli|juillet|julio",
    "aug|august|août|agosto",
    "sep|sept|september|septembre|septiembre",
    "oct|october|okt|oktober|octobre|octubre",
    "nov|november|novembre|noviembre",
    "dec|december|dez|dezember|décembre|diciembre",
)
_MONTH_NUMBERS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split("|")}
_NAME = rf"(?P<m>{'|'.join(_MONTH_NUMBERS)})\b"
_DAY_AND_MONTH = [
    re.compile(rf"(?<![\d:]){DAY}(?:er)?(?: of| de)?{GAP}{_NAME}"),
    re.compile(rf"\b{_NAME}{GAP}{DAY}\b(?!:)"),
]
_UNREAD_DATE = re.compile(
    r"\b\d\d?\W+[^\W\d]{3,}\W+(?:19|20)\d\d\b"  # 31 grudnia 2026
    r"|[\d一二三四五六七八九十] ?[月월] ?[\d一二三四五六七八九十]"  # 令和8年1月2日
    r"|\d[-/.]\d\d?[-/.]\d"  # R8.1.2
    r"|(?<![\d:./-])(?:\d\d?/\d\d?|\d\d-\d\d|\d\d?\.\d\d?\.)(?![\d:/-])"  # 12/31, 12-31, 31.12.
    r"|^[45]\d{4}(?:\.\d+)?$"  # A spreadsheet's number for a day of 2009 to 2064.
    r"|^(?:until|till|through|thru|bis)\b",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\W*(?:tb[acd]|n/a)\b|[?#]+$", re.IGNORECASE)
_SEVERAL = r"(?<![\d.,/])(?:[2-9]|[1-9]\d|two|three|four|five|six|seven|eight|nine|ten)"
_LENGTH = re.compile(
    rf"(?:{_SEVERAL} ?(?:(?:working |business )?days\b|-day\b|tage\b|jours|días|日間|天)"
    rf"|\b(?:1|one|{_SEVERAL})[ -]weeks?\b)(?! before| after)",
    re.IGNORECASE,
)
_SEASON = re.compile(r"(?<![\d./-])(?:19|20)\d\d ?[-/–] ?(?:(?:19|20)\d\d|[2-9]\d)(?![\d./-])")
# Not the number in "FY26" or "令和8年".
_DAY_NUMBER = re.compile(r"(?<![\dA-Za-z])\d\d?(?![\d年])")


def mentions_day(text: str, besides: Iterable[date] = ()) -> bool:
    """Whether a day stands anywhere in ``text``. "4th of July" is only a name if that day is among ``besides``."""
    found = (match for pattern in _DAY_AND_MONTH for match in pattern.finditer(text.casefold()))
    named = {(_MONTH_NUMBERS[match["m"]], int(match["d"])) for match in found}
    return bool(named - {(day.month, day.day) for day in besides} or _UNREAD_DATE.search(text) or holds_date(text))


def mentions_length(text: str) -> bool:
    """Whether ``text`` speaks of more days than one, as "Christmas (2 days)" does."""
    return bool(_LENGTH.search(text))


def may_be_date(text: str) -> bool:
    """Whether ``text`` could be a date in any language, or stands in for one. A mere year could not."""
    text = _SEASON.sub("season", text)
    return bool(_DAY_NUMBER.search(text) or _PLACEHOLDER.match(text)) or mentions_day(text)

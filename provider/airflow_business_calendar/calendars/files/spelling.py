"""The ways in which people write a date, and every date that each could mean."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

from dateutil.parser import parserinfo

YEARS = range(1900, 2200)

_ENGLISH = parserinfo()
MONTH = f"(?:{'|'.join(name for names in parserinfo.MONTHS for name in reversed(names))})"
WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?)\b"
DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
GAP = r"[ ,./-]{0,3}"

_SPELLINGS = [
    re.compile(rf"(?:(?P<weekday>{WEEKDAY})[.,]? ?(?:the )?)?(?P<date>{pattern})(?![\d])", re.IGNORECASE)
    for pattern in (
        r"(?P<y>\d{4})(?P<mark>[-/.]) ?(?P<m>\d\d?)(?P=mark) ?(?P<d>\d\d?)",
        r"(?P<y>\d{4}) ?[年년] ?(?P<m>\d\d?) ?[月월] ?(?P<d>\d\d?) ?[日일]",
        r"(?P<y>(?:19|20)\d\d)(?P<m>0[1-9]|1[0-2])(?P<d>[0-3]\d)",
        rf"(?P<y>\d{{4}}){GAP}(?P<m>{MONTH}){GAP}{DAY}",
        rf"{DAY}(?: of)?{GAP}(?P<m>{MONTH}){GAP}(?P<y>\d{{4}}|(?<=-)\d\d|\d\d$)",
        rf"(?P<m>{MONTH}){GAP}{DAY}[ ,./-]{{1,3}}(?P<y>\d{{4}})",
        # No country writes the month first with dots.
        r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d{4})",
        r"(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<c>\d{4}|\d\d)",
    )
]
_MIDNIGHT = r"(?:[T ]|, )(?:0?0:00(?::00(?:\.0+)?)?(?! ?pm)|12:00(?::00)? ?am)(?: ?(?:am|Z|UTC|[+-]\d\d(?::?\d\d)?))?"
_TRIMMINGS = re.compile(rf"(?:{_MIDNIGHT})?(?: ?\((?:{WEEKDAY}|[月火水木金土日祝・曜]+)\))?\.?", re.IGNORECASE)


class Written(NamedTuple):
    """A date as it stands in a file."""

    text: str
    #: Dates of one style share their order of day and month.
    style: str
    #: The date under each order, such as ``"dmy"``, that gives a real one.
    readings: dict[str, date]


def split_date(text: str, date_format: str | None) -> tuple[Written, str] | None:
    """The date that ``text`` starts with and what follows it, or None if it does not start with one."""
    if date_format and (day := _formatted(text, date_format)):
        return Written(text, "", {"": day}), ""
    match = next(filter(None, (spelling.match(text) for spelling in _SPELLINGS)), None)
    if match is None:
        return None
    readings = _readings_by_format(match, date_format) if date_format else _readings(match)
    if match["weekday"]:
        weekday = _ENGLISH.weekday(match["weekday"][:3])
        readings = {order: day for order, day in readings.items() if day.weekday() == weekday}
    style = f"{match['mark']}{len(match['c'])}" if "c" in match.re.groupindex and not date_format else ""
    trimmings = _TRIMMINGS.match(text, match.end())
    assert trimmings is not None
    rest = text[match.end() :] if text.startswith("..", match.end()) else text[trimmings.end() :]
    return Written(match[0], style, readings), rest.strip()


def holds_date(text: str) -> bool:
    """Whether a whole date stands anywhere in ``text``."""
    return any(spelling.search(text) for spelling in _SPELLINGS)


def check_format(date_format: str) -> None:
    """Refuse a format that would leave a part of each date to ``strptime``'s defaults."""
    sample = datetime(2031, 11, 23)  # noqa: DTZ001
    if "%z" not in date_format and _formatted(sample.strftime(date_format), date_format) != sample.date():
        raise ValueError(f"date_format is {date_format!r}. It needs a day, a month and a year, as in '%d/%m/%Y'.")


def _readings(match: re.Match[str]) -> dict[str, date]:
    if "c" not in match.re.groupindex:
        parts = {"": match.group("y", "m", "d")}
    else:
        a, b, c = match.group("a", "b", "c")
        parts = {"dmy": (c, b, a)}
        if match["mark"] != ".":
            parts["mdy"] = (c, a, b)
        if len(a) == len(c):
            parts["ymd"] = (a, b, c)
    return {order: day for order, each in parts.items() if (day := _date(*each))}


def _readings_by_format(match: re.Match[str], date_format: str) -> dict[str, date]:
    if day := _formatted(match["date"], date_format):
        return {"": day}
    # A format for 03/04/2026 has no quarrel with 2026-04-03 or 3 Apr 2026 elsewhere in the file.
    is_plain = re.match(r"\d{4}|.*[a-z]", match["date"], re.IGNORECASE) and not date_format.startswith("%Y")
    return _readings(match) if is_plain else {}


def _date(year: str, month: str, day: str) -> date | None:
    number = int(month) if month.isdigit() else _ENGLISH.month(month)
    with suppress(ValueError):
        found = datetime.strptime(year, "%y").year if len(year) == 2 else int(year)  # noqa: DTZ007
        return date(found, number, int(day)) if found in YEARS else None
    return None


def _formatted(text: str, date_format: str) -> date | None:
    with suppress(ValueError, re.error):
        return datetime.strptime(text, date_format).date()  # noqa: DTZ007
    return None

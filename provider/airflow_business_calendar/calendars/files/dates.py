"""The days that a cell names: how people write a date or a range, and the signs of a day that cannot be read."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from functools import cache, partial
from typing import NamedTuple, TypeAlias

from dateutil.parser import parserinfo

_YEARS = range(1900, 2200)

_ENGLISH = parserinfo()
_MONTH = f"(?:{'|'.join(name for names in parserinfo.MONTHS for name in reversed(names))})"
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?)\b"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_GAP = r"[ ,./-]{0,3}"

_SPELLINGS = [
    re.compile(rf"(?:(?P<weekday>{_WEEKDAY})[.,]? ?(?:the )?)?(?P<date>{pattern})(?![\d])", re.IGNORECASE)
    for pattern in (
        r"(?P<y>\d{4})(?P<mark>[-/.]) ?(?P<m>\d\d?)(?P=mark) ?(?P<d>\d\d?)",
        r"(?P<y>\d{4}) ?[年년] ?(?P<m>\d\d?) ?[月월] ?(?P<d>\d\d?) ?[日일]",
        r"(?P<y>(?:19|20)\d\d)(?P<m>0[1-9]|1[0-2])(?P<d>[0-3]\d)",
        rf"(?P<y>\d{{4}}){_GAP}(?P<m>{_MONTH}){_GAP}{_DAY}",
        # After a space, two digits are no year: "1 January 26, 2027" is row number 1.
        rf"{_DAY}(?: of)?{_GAP}(?P<m>{_MONTH}){_GAP}(?P<y>\d{{4}}|(?<=[-/])\d\d|(?<=[a-z])\d\d$)",
        rf"(?P<m>{_MONTH}){_GAP}{_DAY}[ ,./-]{{1,3}}(?P<y>\d{{4}})",
        # No country writes the month first with dots.
        r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d{4})",
        r"\d\d?(?P<mark>[-/.])\d\d?(?P=mark)(?P<last>\d{4}|\d\d)",
    )
]
_MIDNIGHT = r"(?:[T ]|, )(?:0?0:00(?::00(?:\.0+)?)?(?! ?pm)|12:00(?::00)? ?am)(?: ?(?:am|Z|UTC|[+-]\d\d(?::?\d\d)?))?"
_TRIMMINGS = re.compile(
    rf"(?:{_MIDNIGHT})?(?: ?\((?:{_WEEKDAY}|[月火水木金土日祝・曜]+)\))?(?:\.(?!\.))?", re.IGNORECASE
)
_UNTIL = "to|until|till|through|thru|bis"
_RANGE_MARK = re.compile(rf"(?:[-–—~〜/]{{1,2}}|\.{{2,3}}|から|(?:{_UNTIL})\b) ?", re.IGNORECASE)
# What may be more of the date, rather than the closure's name.
_MORE_DATE = re.compile(
    r"\W*(?:(?:and|und|T) ?)?\d+(?![^\W\d]{2}\b \D|\d)"  # "- 26", "and 27", "13:00", but not "80th party"
    rf"|\W*(?:{_UNTIL}|onwards?)\b|から|[~〜]"  # "until Monday"
    r"|[a-z](?![^\W\d])",  # A stray letter, as in "2026-04-1O"
    re.IGNORECASE,
)

# Signs of a day or a length in other text. They only ever stop a file; no date comes from them.
_FOREIGN_MONTHS = (
    "januar februar märz april mai juni juli august september oktober november dezember",
    "jan feb mär apr mai jun jul aug sep okt nov dez",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
)
_MONTH_NUMBERS = {name: number for year in _FOREIGN_MONTHS for number, name in enumerate(year.split(), 1)}
_NAME = rf"(?P<m>{'|'.join(_MONTH_NUMBERS)}|{_MONTH.lower()})\b"
_DAY_AND_MONTH = [
    re.compile(rf"(?<![\d:]){_DAY}(?:er)?(?: of| de)?{_GAP}{_NAME}"),
    re.compile(rf"\b{_NAME}{_GAP}{_DAY}\b(?!:)"),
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
PLACEHOLDER = re.compile(r"\b(?:tb[acd]|n/a)\b|^[?#]+$", re.IGNORECASE)
_SEVERAL = r"(?<![\d.,/])(?:[2-9]|[1-9]\d|two|three|four|five|six|seven|eight|nine|ten)"
_LENGTH = re.compile(
    rf"(?:{_SEVERAL} ?(?:(?:working |business )?days\b|-day\b|tage\b|jours|días|日間|天)"
    rf"|\b(?:1|one|{_SEVERAL})[ -]weeks?\b)(?! before| after)",
    re.IGNORECASE,
)
_SEASON = re.compile(r"(?<![\d./-])(?:19|20)\d\d ?[-/–] ?(?:(?:19|20)\d\d|[2-9]\d)(?![\d./-])")
# Not the number in "FY26" or "令和8年".
_DAY_NUMBER = re.compile(r"(?<![\dA-Za-z])\d\d?(?![\d年])")


class Written(NamedTuple):
    """A date as it stands in a file."""

    text: str
    readings: dict[str, date]  # The date under each format, such as "%d/%m/%Y", that gives a real one.
    formats: tuple[str, ...] = ("",)  # All that it might have. Dates with equal lists must agree on one.


class Entry(NamedTuple):
    """What a cell says: one date or the two ends of a range, and any words after that."""

    dates: tuple[Written, ...]
    remark: str

    @property
    def possible_days(self) -> list[date]:
        """Each day that its dates could mean."""
        return [day for written in self.dates for day in written.readings.values()]

    def lacks_length_in(self, text: str) -> bool:
        """Whether ``text`` speaks of several days, as "Christmas (2 days)" does, and this entry has one."""
        return len(self.dates) == 1 and bool(_LENGTH.search(text))


Parse: TypeAlias = Callable[[str], Entry | None]
Closure: TypeAlias = tuple[date, date, str]  # Its first day, its last day and its reason.


def parser_for(date_format: str | None) -> Parse:
    """A function that gives the entry in a cell, or None if the cell does not start with a date."""
    sample = datetime(2031, 11, 23)  # noqa: DTZ001
    if date_format and "%z" not in date_format and _formatted(f"{sample:{date_format}}", date_format) != sample.date():
        raise ValueError(f"date_format is {date_format!r}. It needs a day, a month and a year, as in '%d/%m/%Y'.")
    return cache(partial(_parse_entry, date_format=date_format))


def days_in(entries: dict[int, Entry]) -> dict[int, tuple[date, date]]:
    """The first and last day of each entry. The keys are line numbers."""
    fitting = _fitting_formats(entries)
    days = {}
    for line, entry in entries.items():
        remark = entry.remark
        if _MORE_DATE.match(remark) or mentions_day(remark, entry.possible_days) or entry.lacks_length_in(remark):
            raise ValueError(
                f"line {line} has {remark[:60]!r} after its date, which may be a time or more days. Write one "
                "date a line or a range such as '2026-12-24 to 2026-12-31'. "
                "If it is only a time, and the whole of that date is closed, give date_format= for the whole cell."
            )
        first, last = (_read(each, fitting[each.formats], line) for each in (entry.dates[0], entry.dates[-1]))
        if last < first:
            raise ValueError(f"line {line} has a range that ends on {last}, before it starts on {first}.")
        days[line] = first, last
    return days


def _fitting_formats(entries: dict[int, Entry]) -> dict[tuple[str, ...], set[str]]:
    """Of each choice of formats, those that fit all its dates: 25/12/2026 settles 03/04/2026."""
    fitting: dict[tuple[str, ...], set[str]] = {}
    for line, written in ((line, each) for line, entry in entries.items() for each in entry.dates):
        fitting.setdefault(written.formats, set(written.formats)).intersection_update(written.readings)
        if not fitting[written.formats]:
            raise ValueError(
                f"line {line} has {written.text!r}, which is not a real date, does not fit its weekday, or has day and "
                "month in another order than the lines above. Correct it, or give the date_format= of all the dates."
            )
    return fitting


def _read(written: Written, formats: set[str], line: int) -> date:
    readings = {each: day for each, day in written.readings.items() if each in formats}
    if len(set(readings.values())) > 1:
        choices = " or ".join(f"date_format={each!r} for {day}" for each, day in readings.items())
        raise ValueError(f"line {line} has {written.text!r}, which can be read in several ways. Give {choices}.")
    return next(iter(readings.values()))


def mentions_day(text: str, besides: Iterable[date] = ()) -> bool:
    """Whether a day stands anywhere in ``text``. "4th of July" is only a name if that day is among ``besides``."""
    found = (match for pattern in _DAY_AND_MONTH for match in pattern.finditer(text.casefold()))
    named = {(_MONTH_NUMBERS.get(match["m"]) or _ENGLISH.month(match["m"]), int(match["d"])) for match in found}
    holds_date = any(pattern.search(text) for pattern in (_UNREAD_DATE, *_SPELLINGS))
    return holds_date or bool(named - {(day.month, day.day) for day in besides})


def may_be_date(text: str) -> bool:
    """Whether ``text`` could be a date in any language, or stands in for one. A mere year could not."""
    text = _SEASON.sub("season", text)
    return bool(_DAY_NUMBER.search(text) or PLACEHOLDER.search(text)) or mentions_day(text)


def _parse_entry(cell: str, date_format: str | None) -> Entry | None:
    if (start := _split_date(cell, date_format)) is None:
        return None
    first, rest = start
    if (mark := _RANGE_MARK.match(rest)) and (end := _split_date(rest[mark.end() :], date_format)):
        return Entry((first, end[0]), end[1])
    return Entry((first,), rest)


def _split_date(text: str, date_format: str | None) -> tuple[Written, str] | None:
    """The date that ``text`` starts with and what follows it, or None if it does not start with one."""
    if date_format and (day := _formatted(text, date_format)):
        return Written(text, {"": day}), ""
    match = next(filter(None, (spelling.match(text) for spelling in _SPELLINGS)), None)
    if match is None:
        return None
    candidates = _candidates(match, date_format)
    weekdays = [_ENGLISH.weekday(match["weekday"][:3])] if match["weekday"] else range(7)
    readings = {
        each: day for each, day in candidates.items() if day and day.year in _YEARS and day.weekday() in weekdays
    }
    return Written(match[0], readings, tuple(candidates)), _TRIMMINGS.sub("", text[match.end() :], count=1).strip()


def _candidates(match: re.Match[str], date_format: str | None) -> dict[str, date | None]:
    """What a date is under each format that it may have. If it can only have one, that is called ""."""
    text = match["date"]
    if date_format:
        day = _formatted(text, date_format)
        # A format for 03/04/2026 has no quarrel with 2026-04-03 or 3 Apr 2026 elsewhere in the file.
        if day or date_format.startswith("%Y") or not re.match(r"\d{4}|.*[A-Za-z]", text):
            return {"": day}
    if "y" in match.re.groupindex:
        year, month, number = match.group("y", "m", "d")
        text = f"{year}-{_ENGLISH.month(month) or month}-{number}"
        return {"": _formatted(text, "%Y-%m-%d" if len(year) == 4 else "%y-%m-%d")}
    orders = ("%d/%m/%Y", "%m/%d/%Y") if len(match["last"]) == 4 else ("%d/%m/%y", "%m/%d/%y", "%y/%m/%d")
    formats = [order.replace("/", match["mark"]) for order in orders]
    return {each: _formatted(text, each) for each in formats if not each.startswith("%m.")}


def _formatted(text: str, date_format: str) -> date | None:
    with suppress(ValueError, re.error):
        return datetime.strptime(text, date_format).date()  # noqa: DTZ007
    return None

"""iCalendar recurrence rules (RFC 5545), by dateutil, with the checks that it leaves to its caller."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from datetime import MAXYEAR, date, datetime, time
from functools import lru_cache
from typing import Any

MAX_INTERVAL_YEARS = 100

_PER_YEAR = {"DAILY": 365, "WEEKLY": 52, "MONTHLY": 12, "YEARLY": 1}
_WEEKDAY = "MO|TU|WE|TH|FR|SA|SU"
_PARTS = {
    "FREQ": ("|".join(_PER_YEAR), "DAILY, WEEKLY, MONTHLY or YEARLY"),
    "INTERVAL": (r"[1-9]\d{0,5}", "a whole number from 1"),
    "COUNT": (r"[1-9]\d{0,5}", "a whole number from 1"),
    "UNTIL": (r"\d{8}(T\d{6}Z?)?", "a date such as 20271231"),
    "WKST": (_WEEKDAY, "a weekday such as MO"),
}
# The parts that take a list, each with the highest number that it may hold.
_LISTS = {"BYDAY": 53, "BYMONTHDAY": 31, "BYYEARDAY": 366, "BYWEEKNO": 53, "BYMONTH": 12, "BYSETPOS": 366}
_NAMING_DAYS = {"BYDAY", "BYMONTHDAY", "BYYEARDAY"}
# The highest number that every period has, of the parts where a short one may lack a higher.
_ALWAYS_THERE = {"BYDAY": 52, "BYMONTHDAY": 28, "BYYEARDAY": 365, "BYWEEKNO": 52, "BYSETPOS": 1}
# After 400 years, dates fall on the same weekdays again, leap days included.
_GREGORIAN_CYCLE = 400


def check_recurrence(text: object, starting: date) -> str:
    """``text`` in canonical form, if it is a rule for whole days that yields some day from ``starting`` on."""
    try:
        if not isinstance(text, str):
            raise ValueError("it is not text")
        parts = _split(text)
        _check_parts(parts)
        canonical = _joined(parts)
        if "UNTIL" in parts and date.fromisoformat(parts["UNTIL"][:8]) < starting:
            raise ValueError(f"it ends before it starts on {starting}")
        if never_recurs(canonical, starting):
            raise ValueError("no day fits all its parts")
    except ValueError as error:
        raise ValueError(
            f"cannot use the recurrence {str(text)[:200]!r}: {error}. "
            "Write one RRULE, such as 'FREQ=MONTHLY;BYDAY=3FR'."
        ) from None
    return canonical


def never_recurs(text: str, starting: date) -> bool:
    """Whether no day fits the rule, whatever its ``COUNT`` or ``UNTIL``, as with 30 February.

    dateutil would look for one up to the year 9999, for seconds. So the question is put in years close to that end.
    """
    parts = {name: value for name, value in _split(text).items() if name not in ("COUNT", "UNTIL")}
    _refuse_mixed_weekdays(parts)
    # With an interval of 1 there is no phase to keep, and every kind of year comes round after the leap year 9968.
    if _is_empty({**parts, "INTERVAL": "1"}, starting.replace(year=9968)):
        return True
    whole_cycles = max(MAXYEAR - MAX_INTERVAL_YEARS - starting.year, 0) // _GREGORIAN_CYCLE
    return _is_empty(parts, starting.replace(year=starting.year + whole_cycles * _GREGORIAN_CYCLE))


def needs_first_day(text: str) -> bool:
    """Whether a checked rule counts from its first day, or takes its weekday or its day of the month from it."""
    parts = _split(text)
    names_days = parts["FREQ"] == "DAILY" or bool(parts.keys() & _NAMING_DAYS)
    return "COUNT" in parts or parts.get("INTERVAL", "1") != "1" or not names_days


def _refuse_mixed_weekdays(parts: Mapping[str, str]) -> None:
    """``BYDAY=MO,3FR`` means Mondays and the third Friday, but dateutil keeps only the days that are both."""
    numbered = [not weekday.isalpha() for weekday in parts.get("BYDAY", "").split(",")]
    if any(numbered) and not all(numbered) and parts.get("FREQ") in ("MONTHLY", "YEARLY"):
        raise ValueError("BYDAY has weekdays with and without a number, which need a recurrence each")


def _is_empty(parts: Mapping[str, str], starting: date) -> bool:
    try:
        return next(iter(_parsed(_joined(parts), starting)), None) is None
    except ValueError as error:
        if "year 10000" in str(error):  # A weekly rule's last week runs over the end.
            return True
        raise


@lru_cache(maxsize=1024)
def days_in_year(text: str, starting: date, year: int) -> frozenset[date]:
    """The days of ``year`` that a checked rule yields."""
    first, last = _midnight(date(year, 1, 1)), _midnight(date(year, 12, 31))
    return frozenset(each.date() for each in _parsed(text, starting).between(first, last, inc=True))


def short_months(text: str, starting: date, year: int) -> list[date]:
    """The first days of the months in which a checked rule goes without a day that they lack, such as the 31st.

    They have fewer days than under the same rule with each number lowered to one that is always there.
    """
    parts = _split(text)
    if parts["FREQ"] in ("MONTHLY", "YEARLY") and not parts.keys() & {*_NAMING_DAYS, "BYWEEKNO"}:
        parts["BYMONTHDAY"] = str(starting.day)
        if parts["FREQ"] == "YEARLY":
            parts.setdefault("BYMONTH", str(starting.month))
    highest = _ALWAYS_THERE | ({"BYDAY": 4} if _counts_weekdays_in_month(parts) else {})
    if parts["FREQ"] == "WEEKLY":
        del highest["BYSETPOS"]
    lowered = parts | {name: _lowered(parts[name], highest[name]) for name in parts.keys() & highest}
    if lowered == parts:
        return []
    is_counted = lowered.pop("COUNT", None)  # The lowered rule would use it up sooner.
    own, usual = (
        Counter(day.replace(day=1) for day in days_in_year(each, starting, year)) for each in (text, _joined(lowered))
    )
    if parts["FREQ"] == "YEARLY" and usual.total() <= own.total():
        return []  # A lower number has only moved a day to another month.
    return [month for month in sorted(usual - own) if not is_counted or _parsed(text, starting).after(_midnight(month))]


def _lowered(value: str, highest: int) -> str:
    return re.sub(r"\d+", lambda number: str(min(int(number[0]), highest)), value)


def _counts_weekdays_in_month(parts: Mapping[str, str]) -> bool:
    return parts.get("FREQ") == "MONTHLY" or "BYMONTH" in parts


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time.min)


def years_per_cycle(text: str) -> int:
    """The rule's interval in years, rounded up."""
    parts = _split(text)
    return -(-int(parts.get("INTERVAL", 1)) // _PER_YEAR[parts["FREQ"]])


@lru_cache(maxsize=64)
def _parsed(text: str, starting: date) -> Any:
    from dateutil.rrule import rrulestr

    return rrulestr(text, dtstart=_midnight(starting), ignoretz=True, cache=True)


def _split(text: str) -> dict[str, str]:
    parts: dict[str, str] = {}
    for part in "".join(text.upper().split()).removeprefix("RRULE:").strip(";").split(";"):
        name, _, value = part.partition("=")
        if name in parts:
            raise ValueError(f"it has {name} twice")
        parts[name] = value
    return parts


def _joined(parts: Mapping[str, str]) -> str:
    return ";".join(f"{name}={value}" for name, value in parts.items())


def _check_parts(parts: Mapping[str, str]) -> None:
    for name, value in parts.items():
        if name in ("BYHOUR", "BYMINUTE", "BYSECOND"):
            raise ValueError(f"it names days, so the time goes in at= or run_at(), not in {name}")
        if name.startswith("DTSTART"):
            raise ValueError("its first day goes in starting=, not in DTSTART")
        if name in _LISTS:
            _check_list(name, value, 5 if name == "BYDAY" and _counts_weekdays_in_month(parts) else _LISTS[name])
        elif name not in _PARTS:
            raise ValueError(f"{name[:40]!r} is none of {', '.join([*_PARTS, *_LISTS])}")
        elif not re.fullmatch(_PARTS[name][0], value):
            raise ValueError(f"{name} must be {_PARTS[name][1]}")
    if "FREQ" not in parts:
        raise ValueError("it has no FREQ")
    if "COUNT" in parts and "UNTIL" in parts:
        raise ValueError("it may have COUNT or UNTIL, but not both")
    if parts["FREQ"] in ("DAILY", "WEEKLY") and re.search(r"\d", parts.get("BYDAY", "")):
        raise ValueError("a numbered weekday needs FREQ=MONTHLY or FREQ=YEARLY")
    if int(parts.get("INTERVAL", 1)) > MAX_INTERVAL_YEARS * _PER_YEAR[parts["FREQ"]]:
        raise ValueError(f"its INTERVAL is over the limit of {MAX_INTERVAL_YEARS} years")


def _check_list(name: str, value: str, highest: int) -> None:
    """dateutil passes over a number that is out of range, and would run on the rest."""
    number = r"(?P<number>\d{1,3})" if name == "BYMONTH" else r"[+-]?(?P<number>\d{1,3})"
    pattern = rf"(?:{number})?(?:{_WEEKDAY})" if name == "BYDAY" else number
    for item in value.split(","):
        match = re.fullmatch(pattern, item)
        if match is None or not 1 <= int(match["number"] or 1) <= highest:
            raise ValueError(f"{name} cannot hold {item[:20]!r}")

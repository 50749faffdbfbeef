"""Reads a calendar as users write it: ids joined as in ``FED & (ECB | GBLO)``, and the options that go with an id."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date

from airflow_business_calendar.calendars.calendar import MAX_DEPTH, Calendar, Dates, as_days, checked_calendar
from airflow_business_calendar.calendars.day_sets import WEEKDAYS
from airflow_business_calendar.calendars.definitions import BothOpen, EitherOpen, FromSource
from airflow_business_calendar.calendars.ids import resolve
from airflow_business_calendar.calendars.public_holidays import PUBLIC
from airflow_business_calendar.calendars.source import UnknownCalendarError

MAX_LENGTH = 10_000

_SYMBOLS = ("&", "|", "(", ")")

# Any start of a name from three letters on. Numbers are refused: 5 is Saturday to Python, but Friday to cron and ISO.
_WEEKDAY_NUMBERS = {name[:size].lower(): n for n, name in enumerate(WEEKDAYS) for size in range(3, len(name) + 1)}


@dataclass(frozen=True, slots=True)
class IdOptions:
    """Checked values of the arguments of ``get_calendar`` that have these names."""

    weekend: tuple[int, ...] | None
    categories: frozenset[str] | None
    beyond_data: str
    #: The days of ``years``, each with its name.
    holidays: frozenset[tuple[date, str]]

    @classmethod
    def of(
        cls,
        weekend: Iterable[str] | None = None,
        categories: Iterable[str] | None = None,
        beyond_data: str = "error",
        years: Mapping[int, Dates] | None = None,
    ) -> IdOptions:
        if beyond_data not in ("error", "forecast", "weekdays"):
            raise ValueError(f"beyond_data is {beyond_data!r}. Use 'error', 'forecast' or 'weekdays'.")
        return cls(
            weekend=None if weekend is None else _weekend(weekend),
            categories=None if categories is None else frozenset(_words(categories, "categories", "['bank']")),
            beyond_data=beyond_data,
            holidays=frozenset() if years is None else _holidays(years),
        )

    def check_fit(self, text: str) -> None:
        """Refuse one list of holidays for several ids: it would replace those of each."""
        if self.holidays and len(ids_in(text)) > 1:
            raise ValueError(
                f"years lists one id's holidays, but {text!r} joins several. "
                "Give it to the id that it belongs to, and join that calendar with the others."
            )

    def calendar_of(self, calendar_id: str) -> Calendar:
        """The calendar of one id from the libraries, with these options."""
        source, alias = resolve(calendar_id)
        categories = self.categories or frozenset()
        if categories and (unknown := sorted(categories.difference(source.supported_categories))):
            supported = ", ".join(sorted(source.supported_categories))
            way_out = f"It has: {supported}." if supported else "It has none: leave categories out."
            raise ValueError(f"the calendar {alias} has no holiday category {unknown[0]!r}. {way_out}")
        added = tuple(sorted(categories - {PUBLIC}))
        return Calendar(FromSource(source, alias, self.weekend, added, self.beyond_data, self.holidays))

    def finished(self, calendar: Calendar) -> Calendar:
        """``calendar``, which can take no options, if none were given."""
        if self.weekend is not None or self.categories is not None or self.beyond_data != "error" or self.holidays:
            raise ValueError(
                f"weekend, categories, years and beyond_data apply to an id, and {calendar.label} is a finished "
                "calendar. Give them where it is defined."
            )
        return calendar


def _holidays(years: Mapping[int, Dates]) -> frozenset[tuple[date, str]]:
    if not isinstance(years, Mapping):
        raise ValueError("years is not a dict. Give each year with its holidays: {2027: read_dates('2027.csv')}.")
    holidays: dict[date, str | None] = {}
    for year, dates in years.items():
        if not re.fullmatch(r"[0-9]{4}", str(year)):
            raise ValueError(f"years has the key {year!r}, which is no year. Write it as {{2027: ['2027-01-26']}}.")
        days = as_days(dates, f"years[{year}]")
        if not days:
            raise ValueError(f"years has no holidays for {year}, so none would be closed. Give the year's whole list.")
        if strays := [day for day in days if day.year != int(year)]:
            raise ValueError(f"years has {min(strays)} under {year}. Correct the date, or put it under its own year.")
        holidays |= days
    return frozenset((day, name or "Holiday") for day, name in holidays.items())


def _words(values: object, argument: str, example: str) -> list[str]:
    words = [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
    if not all(isinstance(word, str) for word in words):
        raise ValueError(f"{argument} is {values!r}. Give a list of names, such as {example}.")
    return [str(word).strip().lower() for word in words]


def _weekend(names: Iterable[str]) -> tuple[int, ...]:
    words = _words(names, "weekend", "['fri', 'sat']")
    for word in words:
        if word not in _WEEKDAY_NUMBERS:
            raise ValueError(f"weekend has {word!r}, which is no weekday. Give a list such as ['fri', 'sat'].")
    weekend = tuple(sorted({_WEEKDAY_NUMBERS[word] for word in words}))
    if len(weekend) == len(WEEKDAYS):
        raise ValueError("weekend has all seven days, so no day would be open. List only the days off.")
    return weekend


def join_ids(text: str, calendar_of: Callable[[str], Calendar]) -> Calendar:
    """The calendar that ``text`` describes, where ``calendar_of`` gives that of one id. ``&`` binds before ``|``."""
    parser = _Parser(text, calendar_of)
    calendar = parser.either(depth=0)
    if parser.tokens:
        raise parser.unexpected("'&' or '|'")
    return calendar


def ids_in(text: str) -> list[str]:
    """The ids that ``join_ids`` would ask for, once each."""
    return [token for token in dict.fromkeys(_tokens(text)) if token not in _SYMBOLS]


def _tokens(text: str) -> list[str]:
    if len(text) > MAX_LENGTH:
        raise UnknownCalendarError(f"a calendar's text is over the limit of {MAX_LENGTH:,} characters. Join fewer ids.")
    return [token.strip() for token in re.split(r"([&|()])", text) if token.strip()]


class _Parser:
    def __init__(self, text: str, calendar_of: Callable[[str], Calendar]) -> None:
        self.text = text
        self.calendar_of = calendar_of
        self.tokens = deque(_tokens(text))

    def either(self, depth: int) -> Calendar:
        operands = [self.both(depth)]
        while self.take("|"):
            operands.append(self.both(depth))
        return checked_calendar(EitherOpen.of(*(each.definition for each in operands)))

    def both(self, depth: int) -> Calendar:
        operands = [self.operand(depth)]
        while self.take("&"):
            operands.append(self.operand(depth))
        return checked_calendar(BothOpen.of(*(each.definition for each in operands)))

    def operand(self, depth: int) -> Calendar:
        if self.tokens and self.tokens[0] not in _SYMBOLS:
            return self.calendar_of(self.tokens.popleft())
        if not self.take("("):
            raise self.unexpected("an id")
        if depth == MAX_DEPTH:
            raise UnknownCalendarError(f"a calendar's brackets are nested over the limit of {MAX_DEPTH}. Use fewer.")
        inside = self.either(depth + 1)
        if not self.take(")"):
            raise self.unexpected("')'")
        return inside

    def take(self, symbol: str) -> bool:
        is_next = bool(self.tokens) and self.tokens[0] == symbol
        if is_next:
            self.tokens.popleft()
        return is_next

    def unexpected(self, wanted: str) -> UnknownCalendarError:
        found = f"has {self.tokens[0]!r}" if self.tokens else "ends"
        return UnknownCalendarError(
            f"no calendar {self.text!r}: it {found} where {wanted} should be. Join ids as in 'FED & (ECB | GBLO)'."
        )

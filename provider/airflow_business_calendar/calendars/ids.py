"""Ids as users write them: the source that each names, its options, and text that joins several."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from airflow_business_calendar.calendars.banks import BANK_IDS, BankDays
from airflow_business_calendar.calendars.calendar import MAX_DEPTH, Calendar, Dates, as_days, checked_calendar
from airflow_business_calendar.calendars.definitions import BothOpen, EitherOpen
from airflow_business_calendar.calendars.exchanges import INSTALL_HINT, Exchange, exchange_names, has_exchanges
from airflow_business_calendar.calendars.known_years import FromSource
from airflow_business_calendar.calendars.public_holidays import (
    PUBLIC,
    Country,
    Market,
    country_codes,
    entity_facts,
    market_codes,
    market_named,
    subdivision_name,
)
from airflow_business_calendar.calendars.source import (
    EVERY_DAY,
    NO_CALENDAR,
    CalendarSource,
    PlainWeek,
    UnknownCalendarError,
)
from airflow_business_calendar.validation import as_choice
from airflow_business_calendar.wording import WEEKDAYS

MAX_LENGTH = 10_000

_SYMBOLS = ("&", "|", "(", ")")

# Any start of a name from three letters on. Numbers are refused: 5 is Saturday to Python, but Friday to cron and ISO.
_WEEKDAY_NUMBERS = {name[:size].lower(): n for n, name in enumerate(WEEKDAYS) for size in range(3, len(name) + 1)}


class ResolvedId(NamedTuple):
    """A source, and the id that the user knows it by."""

    source: CalendarSource
    alias: str


@lru_cache(maxsize=1024)
def resolve(calendar_id: str) -> ResolvedId:
    """The source for an id. A bare id tries ``holidays`` first, so that it imports pandas only if it must."""
    prefix, colon, code = (part.strip() for part in calendar_id.rpartition(":"))
    finders = {PlainWeek.kind: _plain, Country.kind: _country, Market.kind: _market, Exchange.kind: _exchange}
    if colon and prefix.lower() not in finders:
        raise UnknownCalendarError(
            f"no calendar {calendar_id!r}: the prefix must be 'country:', 'financial:', 'exchange:' or 'company:'."
        )
    if colon:
        found = finders[prefix.lower()](code)
    else:
        found = _plain(code) or _country(code) or _market(code) or (_exchange(code) if has_exchanges() else None)
    if found is None:
        raise _unknown(calendar_id, code, prefix.lower())
    return found


def in_holidays(calendar_id: str) -> str | None:
    """If a bare id names a calendar that needs no extra, the way to write it that no company's name can hide."""
    if _plain(calendar_id):
        return f"plain:{calendar_id}"
    if _market(calendar_id):
        return f"{Market.kind}:{calendar_id}"
    with suppress(UnknownCalendarError):
        return f"{Country.kind}:{calendar_id}" if _country(calendar_id) else None
    return None


def available_country_calendars() -> list[str]:
    """The id of every country, subdivision and market in ``holidays``.

    >>> {"JP", "DE-BY", "NYSE"} <= set(available_country_calendars())
    True
    """
    countries = sorted(set(country_codes().values()))
    subdivisions = [f"{code}-{subdivision}" for code in countries for subdivision in entity_facts(code)["subdivisions"]]
    return sorted([*countries, *subdivisions, *market_codes()])


def available_exchange_calendars() -> list[str]:
    """The id of every exchange in ``pandas_market_calendars``, with its ``exchange:`` prefix.

    >>> "exchange:XTKS" in available_exchange_calendars()
    True
    """
    return sorted(Exchange(name).id for name in exchange_names())


def all_ids() -> list[str]:
    """Every id that works with what is installed."""
    exchanges = available_exchange_calendars() if has_exchanges() else []
    return [NO_CALENDAR, EVERY_DAY, *sorted(BANK_IDS), *available_country_calendars(), *exchanges]


def _plain(code: str) -> ResolvedId | None:
    code = code.upper()
    return ResolvedId(PlainWeek(code), code) if code in (NO_CALENDAR, EVERY_DAY) else None


def _country(text: str) -> ResolvedId | None:
    head, hyphen, tail = text.partition("-")
    if (code := country_codes().get(head.strip().upper())) is None:
        return None
    if hyphen:
        code = f"{code}-{_subdivision(code, tail.strip())}"
    return ResolvedId(Country(code), code)


def _subdivision(country: str, text: str) -> str:
    facts = entity_facts(country)
    spellings = {**facts["subdivision_aliases"], **{code: code for code in facts["subdivisions"]}}
    spellings = {spelling.casefold(): code for spelling, code in spellings.items()}
    if text.casefold() in spellings:
        return spellings[text.casefold()]
    given = f"{country}-{text}"
    if not spellings:
        raise UnknownCalendarError(f"no calendar {given!r}: {country} has no subdivisions. Use {country!r}.")
    nearest = {f"{country}-{code}": subdivision_name(country, code) for code in _nearest(text, spellings)}
    raise UnknownCalendarError(
        f"no calendar {given!r}. {_did_you_mean(nearest)}`business-calendar calendars {country}` lists them."
    )


def _market(text: str) -> ResolvedId | None:
    alias = text.upper()
    if alias in BANK_IDS:
        return ResolvedId(BankDays(BANK_IDS[alias]), alias)
    return ResolvedId(market_named(alias), alias) if alias in market_codes() else None


def _exchange(text: str) -> ResolvedId | None:
    name = next((name for name in sorted(exchange_names()) if name.casefold() == text.casefold()), None)
    return None if name is None else ResolvedId(Exchange(name), Exchange(name).id)


def _unknown(calendar_id: str, code: str, kind: str) -> UnknownCalendarError:
    if re.search(r"[,+]| (and|or) ", calendar_id, re.IGNORECASE):
        return UnknownCalendarError(
            f"no calendar {calendar_id!r}. Join ids with '&' for the days that both are open, or '|' for either."
        )
    ids = available_exchange_calendars() if kind == Exchange.kind else all_ids()
    sources = {each: resolve(each).source for each in ids}
    spellings = {source.name.casefold(): each for each, source in sources.items() if isinstance(source, Country)}
    spellings |= {each.rpartition(":")[2].casefold(): each for each in reversed(ids)}
    nearest = {each: sources[each].name for each in _nearest(code, spellings)}
    message = f"no calendar {calendar_id!r}. {_did_you_mean(nearest)}`business-calendar calendars` lists them."
    if not kind and not has_exchanges():
        message += f" If it is an exchange, it needs pandas_market_calendars. {INSTALL_HINT}"
    return UnknownCalendarError(message)


def _nearest(text: str, spellings: dict[str, str]) -> Iterable[str]:
    from difflib import get_close_matches

    text = text.casefold()
    matches = [text] if text in spellings else get_close_matches(text[:100], spellings, n=3)
    return dict.fromkeys(spellings[match] for match in matches)


def _did_you_mean(names: dict[str, str]) -> str:
    options = [f"{each!r}" if each.endswith(name) else f"{each!r} ({name})" for each, name in names.items()]
    return f"Did you mean {' or '.join(options)}? " if options else ""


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
        return cls(
            weekend=None if weekend is None else _weekend(weekend),
            categories=None if categories is None else frozenset(_words(categories, "categories", "['bank']")),
            beyond_data=as_choice(beyond_data, ("error", "forecast", "weekdays"), "beyond_data"),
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

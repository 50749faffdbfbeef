"""Ids as users write them: the source that each names, its options, and text that joins several."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import lru_cache
from typing import Any

from airflow_business_calendar.calendars.calendar import MAX_DEPTH, Calendar, Dates, as_days, checked_calendar
from airflow_business_calendar.calendars.definitions import BothOpen, Definition, EitherOpen, FromSource
from airflow_business_calendar.calendars.exchanges import INSTALL_HINT, Exchange, exchange_names, has_exchanges
from airflow_business_calendar.calendars.public_holidays import (
    BANK_IDS,
    PUBLIC,
    BankDays,
    Country,
    Market,
    country_codes,
    entity_class,
    market_codes,
    market_named,
)
from airflow_business_calendar.calendars.source import EVERY_DAY, NO_CALENDAR, PlainWeek, UnknownCalendarError
from airflow_business_calendar.validation import as_choice
from airflow_business_calendar.wording import WEEKDAYS

MAX_LENGTH = 10_000

# Any start of a name from three letters on. Numbers are refused: 5 is Saturday to Python, but Friday to cron and ISO.
_WEEKDAY_NUMBERS = {name[:size].lower(): n for n, name in enumerate(WEEKDAYS) for size in range(3, len(name) + 1)}


@lru_cache(maxsize=1024)
def resolve(calendar_id: str) -> FromSource:
    """The source for an id. A bare id tries ``holidays`` first, so that it imports pandas only if it must."""
    prefix, colon, code = (part.strip() for part in calendar_id.rpartition(":"))
    finders = {**_FINDERS, Exchange.kind: _exchange}
    if not colon:
        found = _plain(code) or _country(code) or _market(code) or (_exchange(code) if has_exchanges() else None)
    elif prefix.lower() in finders:
        found = finders[prefix.lower()](code)
    else:
        raise UnknownCalendarError(
            f"no calendar {calendar_id!r}: the prefix must be 'country:', 'financial:', 'exchange:' or 'company:'."
        )
    if found is None:
        raise _unknown(calendar_id, code, prefix.lower())
    return found


def with_prefix(calendar_id: str) -> str | None:
    """A bare id with its prefix, which no company's name can hide. None if it is no id, or only an exchange's."""
    return next((f"{kind}:{calendar_id}" for kind, find in _FINDERS.items() if find(calendar_id)), None)


def available_country_calendars() -> list[str]:
    """The id of every country, subdivision and market in ``holidays``.

    >>> {"JP", "DE-BY", "NYSE"} <= set(available_country_calendars())
    True
    """
    countries = sorted(set(country_codes().values()))
    subdivisions = [f"{code}-{subdivision}" for code in countries for subdivision in entity_class(code).subdivisions]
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


def _plain(code: str) -> FromSource | None:
    code = code.upper()
    return FromSource(PlainWeek(code), code) if code in (NO_CALENDAR, EVERY_DAY) else None


def _country(text: str) -> FromSource | None:
    head, hyphen, tail = text.partition("-")
    if (code := country_codes().get(head.strip().upper())) is None:
        return None
    if not hyphen:
        return FromSource(Country(code), code)
    entity = entity_class(code)
    spellings = entity.subdivisions_aliases | {each: each for each in entity.subdivisions}
    subdivision = {spelling.casefold(): each for spelling, each in spellings.items()}.get(tail.strip().casefold())
    return FromSource(Country(f"{code}-{subdivision}"), f"{code}-{subdivision}") if subdivision else None


def _market(text: str) -> FromSource | None:
    alias = text.upper()
    if alias in BANK_IDS:
        return FromSource(BankDays(BANK_IDS[alias]), alias)
    return FromSource(market_named(alias), alias) if alias in market_codes() else None


def _exchange(text: str) -> FromSource | None:
    name = next((name for name in sorted(exchange_names()) if name.casefold() == text.casefold()), None)
    return None if name is None else FromSource(Exchange(name), Exchange(name).id)


_FINDERS = {PlainWeek.kind: _plain, Country.kind: _country, Market.kind: _market}


def _unknown(calendar_id: str, code: str, kind: str) -> UnknownCalendarError:
    """The error that names the nearest ids, by their codes or by the names of countries."""
    from difflib import get_close_matches

    ids = available_exchange_calendars() if kind == Exchange.kind else all_ids()
    sources = {each: resolve(each).source for each in ids}
    spellings = {source.name.casefold(): each for each, source in sources.items() if isinstance(source, Country)}
    spellings |= {each.rpartition(":")[2].casefold(): each for each in reversed(ids)}
    typed = code.casefold()[:100]
    matches = [typed] if typed in spellings else get_close_matches(typed, spellings)
    nearest = dict.fromkeys(spellings[match] for match in matches)
    guesses = " or ".join(f"{each!r} ({sources[each].name})" for each in nearest)
    message = f"no calendar {calendar_id!r}. " + (f"Did you mean {guesses}? " if guesses else "")
    message += "`business-calendar calendars` lists them. Join ids with '&' or '|'."
    if not kind and not has_exchanges():
        message += f" If it is an exchange, it needs pandas_market_calendars. {INSTALL_HINT}"
    return UnknownCalendarError(message)


def id_options(
    weekend: Iterable[str] | None = None,
    categories: Iterable[str] | None = None,
    beyond_data: str = "error",
    years: Mapping[int, Dates] | None = None,
) -> dict[str, Any]:
    """Those of these arguments of ``get_calendar`` that were given, checked, as the fields of a ``FromSource``."""
    beyond_data = as_choice(beyond_data, ("error", "forecast", "weekdays"), "beyond_data")
    options = {
        "weekend": None if weekend is None else _weekend(weekend),
        "categories": None if categories is None else _words(categories, "categories", "['bank']"),
        "beyond_data": None if beyond_data == "error" else beyond_data,
        "own_holidays": None if years is None else _holidays(years) or None,
    }
    return {field: value for field, value in options.items() if value is not None}


def finished(calendar: Calendar, options: Mapping[str, Any]) -> Calendar:
    """``calendar``, which can take no options, if none were given."""
    if options:
        raise ValueError(
            f"weekend, categories, years and beyond_data apply to an id, and {calendar.label} is a finished "
            "calendar. Give them where it is defined."
        )
    return calendar


def _with_options(plain: FromSource, options: Mapping[str, Any]) -> FromSource:
    categories = set(options.get("categories", ()))
    if categories and (unknown := categories.difference(plain.source.supported_categories)):
        supported = ", ".join(sorted(plain.source.supported_categories))
        way_out = f"It has: {supported}." if supported else "It has none: leave categories out."
        raise ValueError(f"the calendar {plain.alias} has no holiday category {min(unknown)!r}. {way_out}")
    return replace(plain, **{**options, "categories": tuple(sorted(categories - {PUBLIC}))})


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


def join_ids(text: str, options: Mapping[str, Any], own_calendar: Callable[[str], Calendar | None]) -> Calendar:
    """The calendar that ``text`` describes, with ``options`` on each id. ``&`` binds before ``|``.

    :param own_calendar: Gives the company's calendar that an id names, or None for an id of the libraries.
    """
    if len(text) > MAX_LENGTH:
        raise UnknownCalendarError(f"a calendar's text is over the limit of {MAX_LENGTH:,} characters. Join fewer ids.")
    if "own_holidays" in options and ("&" in text or "|" in text):
        raise ValueError(
            f"years lists one id's holidays, but {text!r} joins several. "
            "Give it to the id that it belongs to, and join that calendar with the others."
        )
    tokens = (token.strip() for token in re.split(r"([&|()])", text) if token.strip())
    malformed = f"no calendar {text!r}: an id, a sign or a bracket is missing. Join ids as in 'FED & (ECB | GBLO)'."

    def operand(depth: int) -> Definition:
        """The next id, or the next group in brackets."""
        if (token := next(tokens, "")) == "(":
            return group(depth + 1)
        if token in ("", "&", "|", ")"):
            raise UnknownCalendarError(malformed)
        own = own_calendar(token)
        return finished(own, options).definition if own else _with_options(resolve(token), options)

    def group(depth: int) -> Definition:
        """What stands before the closing bracket, or at depth 0, before the end."""
        if depth > MAX_DEPTH:
            raise UnknownCalendarError(f"a calendar's brackets are nested over the limit of {MAX_DEPTH}. Use fewer.")
        alternatives = [[operand(depth)]]
        while (sign := next(tokens, "")) in ("&", "|"):
            if sign == "|":
                alternatives.append([])
            alternatives[-1].append(operand(depth))
        if sign != (")" if depth else ""):
            raise UnknownCalendarError(malformed)
        return EitherOpen.of(*(BothOpen.of(*each) for each in alternatives))

    return checked_calendar(group(0))

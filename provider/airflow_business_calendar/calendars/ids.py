"""From what a user types to the source that it names."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from airflow_business_calendar.calendars.banks import BANK_IDS, BankDays
from airflow_business_calendar.calendars.exchanges import INSTALL_HINT, Exchange, exchange_names, has_exchanges
from airflow_business_calendar.calendars.public_holidays import (
    Country,
    Market,
    country_codes,
    entity_facts,
    market_codes,
    market_named,
    subdivision_name,
)
from airflow_business_calendar.calendars.source import EVERY_DAY, NO_CALENDAR, PlainWeek, Source, UnknownCalendarError


class ResolvedId(NamedTuple):
    """A source, and the id that the user knows it by."""

    source: Source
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

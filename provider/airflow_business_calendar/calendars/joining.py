"""Reads text that joins ids, such as ``FED & (ECB | GBLO)``. As in Python, ``&`` binds tighter than ``|``."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable

from airflow_business_calendar.calendars.calendar import MAX_DEPTH, Calendar, checked_calendar
from airflow_business_calendar.calendars.definitions import BothOpen, EitherOpen
from airflow_business_calendar.calendars.errors import UnknownCalendarError

MAX_LENGTH = 10_000

_SYMBOLS = ("&", "|", "(", ")")


def join_ids(text: str, calendar_of: Callable[[str], Calendar]) -> Calendar:
    """The calendar that ``text`` describes, where ``calendar_of`` gives the calendar of one id."""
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

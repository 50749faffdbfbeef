"""Matches text against fixed pieces with wildcards between them, in time that is linear in its length.

One regular expression would backtrack: with eight wildcards, a key of 50 fields that does not match takes seconds.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from itertools import groupby
from os.path import commonprefix
from typing import NamedTuple

WILDCARDS = ("*", "**", "**/")

# Most patterns end in their only wildcard. There it has no choice to make, so it needs no search.
_AT_THE_END = {"*": r"[^/]*+\Z", "**": ""}

Fields = dict[str, str]


class Piece(NamedTuple):
    """What follows a wildcard, up to the next one."""

    wildcard: str
    regex: re.Pattern[str]
    repeats: tuple[str, ...]
    """The fields of earlier pieces that come again in this piece or after it, and must read the same there."""


class Matcher:
    """``regexes`` are the fixed pieces, with a named group for each field. ``wildcards`` stand between them."""

    def __init__(self, regexes: Sequence[str], wildcards: Sequence[str]) -> None:
        ending = r"\Z"
        self._may_float = any("(?P<" in regex for regex in regexes[1:-1])  # a field between two wildcards
        if wildcards and not regexes[-1] and wildcards[-1] in _AT_THE_END:
            ending, regexes, wildcards = _AT_THE_END[wildcards[-1]], regexes[:-1], wildcards[:-1]
        anchored = [*regexes[:-1], regexes[-1] + ending]
        compiled = [re.compile(regex, re.DOTALL | re.ASCII) for regex in anchored]
        self._first = compiled[0]
        self._pieces = [
            Piece(wildcard, compiled[index], tuple(_fields_in(compiled[:index]) & _fields_in(compiled[index:])))
            for index, wildcard in enumerate(wildcards, 1)
        ]

    def fields_of(self, text: str) -> Fields | None:
        """What each field reads if all of ``text`` matches, else None. Of several readings, the leftmost wins."""
        match = self._first.match(text)
        if match is None:
            return None
        return self._match_from(0, text, match.end(), match.groupdict(), {}) if self._pieces else match.groupdict()

    def values_of(self, text: str) -> tuple[str, ...] | None:
        """The values of ``fields_of``, in order. None if ``text`` can also be read with other values."""
        match = self._first.match(text)
        if match is None or not self._pieces:  # This runs on every key, and most patterns are one piece.
            return match.groups() if match else None
        fields = self._match_from(0, text, match.end(), match.groupdict(), {})
        if fields and self._may_float and self._match_from(0, text, match.end(), match.groupdict(), {}, fields):
            return None
        return None if fields is None else tuple(fields.values())

    def _match_from(
        self,
        index: int,
        text: str,
        start: int,
        fields: Fields,
        failed_from: dict[tuple[object, ...], int],
        unlike: Fields | None = None,
    ) -> Fields | None:
        """The leftmost reading of the pieces from ``index`` on, other than ``unlike``."""
        is_alike = unlike is not None and fields.items() <= unlike.items()
        if index == len(self._pieces):
            return None if is_alike else fields
        wildcard, regex, repeats = self._pieces[index]
        slash = text.find("/", start) if wildcard == "*" else -1
        reach = len(text) if slash < 0 else slash
        # No place is tried twice: a wildcard that failed from some position fails from each later one in its reach.
        attempt = (index, reach, is_alike, *map(fields.get, repeats))
        last_untried = failed_from.get(attempt, reach + 1) - 1
        position = start
        while position <= last_untried and (match := regex.search(text, position)) and match.start() <= last_untried:
            position = match.start() + 1
            found = match.groupdict()
            takes_whole_folders = wildcard != "**/" or match.start() == start or text[match.start() - 1] == "/"
            agrees = all(found.get(name, fields[name]) == fields[name] for name in repeats)
            if takes_whole_folders and agrees:
                whole = self._match_from(index + 1, text, match.end(), fields | found, failed_from, unlike)
                if whole is not None:
                    return whole
        failed_from[attempt] = min(start, last_untried + 1)
        return None


def any_of(texts: Collection[str]) -> str:
    """A regular expression for any of ``texts``, longest first. As a tree, it is as quick for 10,000 as for ten."""
    shared = commonprefix(list(texts))  # noqa: RUF071  # plain text, not paths
    endings = sorted(text[len(shared) :] for text in texts if text != shared)
    if not endings:
        return re.escape(shared)
    branches = "|".join(any_of(list(group)) for _, group in groupby(endings, key=lambda ending: ending[0]))
    return f"{re.escape(shared)}(?:{branches}){'?' if shared in texts else ''}"


def _fields_in(regexes: Sequence[re.Pattern[str]]) -> set[str]:
    return {name for regex in regexes for name in regex.groupindex}

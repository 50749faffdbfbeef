"""Which rows of a table, or events of a calendar, are full closures: ``where=``, and the questions that it answers."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any, TypeAlias

Record: TypeAlias = dict[Any, str]  # A row's text by its columns' headers, or by their positions if it has none.
Where: TypeAlias = Mapping[Any, Any] | Callable[[Record], object]

ANY = "(any)"

_SHOWN = 10
_NO = {"", "-", "0", "0.0", "n", "no", "f", "false", "nein"}
_YES_OR_NO = _NO | {"1", "1.0", "x", "y", "yes", "t", "true", "ja"}
_LIST_MARK = re.compile(r"[,;|&+]| and |(?<=\w\w) ?/ ?(?=\w\w)")
_EVERYWHERE = re.compile(r"(?:alle?|both|global|national|everywhere)\b|.*wide$|全")
_NAME_HEADER = re.compile(r"(?:name|reason|description|holiday|occasion|event|summary|grund|名称?)(?: ?\(.*\))?$")
_PLACE_HEADER = re.compile(r"site|location|office|region|country")
_KIND_HEADER = re.compile(r"status|type|kind|category|flag|open|closed|confirm|hours|\?|区分|フラグ|是否")
_NOT_A_FULL_CLOSURE = re.compile(
    r"\d:\d\d|\d ?a\.?m\b|(?<![a-z])p\.?m\b|noon|morning"  # A time of day
    r"|partial|^0[.,]\d*[1-9]|(?:half|1.2).?day|\bhalb(?:er )?tag|半[日休天]|\bearly.clos|clos\w+ early"  # A part of it
    r"|optional|restricted|floating|observance|cancel|^(?:open|half)$|(?<!non.)\bwork(?:ing)?.?day\b|[补補]班"
)


class Selection:
    """The rows that ``where`` keeps among ``records``. A column or a value that they lack is refused, as a typo."""

    def __init__(self, where: Where | None, records: Sequence[Record]) -> None:
        self._function = where if callable(where) else None
        self._given = dict(where) if isinstance(where, Mapping) and records else {}
        self._values = {key: {comparable(row[key]) for row in records} for key in (records[0] if records else ())}
        self._flags = {column for column, values in self._values.items() if values <= _YES_OR_NO}
        self._wanted: dict[object, set[str]] = {}
        for name, value in self._given.items():
            column = next((column for column in self._values if comparable(column) == comparable(name)), None)
            if column is None:
                raise ValueError(f"where names the column {name!r}, and there are only {quoted(self._values)}.")
            values = value if isinstance(value, list | tuple | set | frozenset) else [value]
            self._wanted[column] = set(map(comparable, values))
            if not any(self._matches(column, cell) for cell in self._values[column]):
                raise ValueError(
                    f"no row has {value!r} under {column!r}, only {quoted(row[column] for row in records)}. "
                    "Correct where=. If none of these rows is a closure, remove them, or give where= a function."
                )

    def keeps(self, record: Record) -> bool:
        if self._function:
            return _call(self._function, record)
        unmatched = [column for column in self._wanted if not self._matches(column, record[column])]
        if unmatched and all(self._may_match(column, record[column]) for column in unmatched):
            raise ValueError(
                f"a row has {record[unmatched[0]]!r} under {unmatched[0]!r}, which may include what where= asks for. "
                "If it does, add it to that column's list of values. If not, give where= a function."
            )
        return not unmatched

    def ask_about_words(self, place: str, record: Record) -> None:
        """Refuse a row that speaks of hours or of a day that is not off, unless ``where`` asks for those very words."""
        for column, cell in ({} if self._function else record).items():
            text = comparable(cell)
            if text in _NO or self._wanted.get(column, set()) & {text, ANY}:
                continue
            if _NOT_A_FULL_CLOSURE.search(comparable(column) if text in _YES_OR_NO else text):
                raise self._question(f"{place} has {cell[:60]!r} under {column!r}, so it may be", column)

    def ask_about_columns(self, columns: Mapping[object, list[str]], days: Sequence[date]) -> object:
        """Refuse a column that sorts the rows into kinds, unless ``where`` names it. Return the column of their names.

        :param columns: The cells of the rows that are kept, apart from their dates.
        :param days: Each row's first day.
        """
        headed = [each for each in columns if any(p.search(comparable(each)) for p in (_KIND_HEADER, _PLACE_HEADER))]
        plain = [each for each in columns if each not in self._flags and each not in headed]
        dates_again = [each for each in plain if _restates(columns[each], days)]
        words = [each for each in plain if each not in dates_again and any(map(str.isalpha, "".join(columns[each])))]
        names = [each for each in words if _NAME_HEADER.search(comparable(each))]
        names = names or sorted(words, key=lambda each: -len(set(columns[each]) - {""}))[:1]
        for column, cells in columns.items():
            if self._function or column in (*self._wanted, *names, *dates_again) or self._is_another_list(column):
                continue
            # A flag counts even if the rows that are kept agree in it: they may all say "no".
            kinds = self._values[column] if column in self._flags else set(map(comparable, cells))
            is_free_text = column in plain and len(kinds - {""}) == len(cells)
            none_is_closed = kinds <= _NO - {""} and comparable(column).rstrip("?").endswith(("closed", "holiday"))
            if none_is_closed or (len(kinds) > 1 and not is_free_text):
                raise self._question(f"the column {column!r} holds {quoted(cells)}, so some rows may be", column)
        return names[0] if names else None

    def _matches(self, column: object, cell: str) -> bool:
        """A cell may list several values, as "London, Mumbai" does."""
        text = comparable(cell)
        return bool(self._wanted[column] & {ANY, text, *filter(None, map(str.strip, _LIST_MARK.split(text)))})

    def _may_match(self, column: object, cell: str) -> bool:
        """Whether a cell is such as "All" or "London (HQ)" when London is wanted, or leaves the place unsaid."""
        header, text = comparable(column), comparable(cell)
        extends_one = any(re.match(rf"{re.escape(value)}\W", text) for value in self._wanted[column] if value)
        may_be_all = _EVERYWHERE.match(text) if text else _PLACE_HEADER.search(header) and column not in self._flags
        return bool(extends_one or may_be_all) and not _NAME_HEADER.search(header)

    def _is_another_list(self, column: object) -> bool:
        """Once ``where`` has chosen the flag "Bank closed", the flags "Shop closed" and "Paris" are others' days."""
        header, last_word = comparable(column), re.split(r"[ _]", comparable(column))[-1]
        chosen = [comparable(each) for each in self._flags & self._wanted.keys() if ANY not in self._wanted[each]]
        return column in self._flags and any(
            each.endswith(last_word) or not _KIND_HEADER.search(header) for each in chosen
        )

    def _question(self, finding: str, column: object) -> ValueError:
        """It never proposes a value: which one means "closed" is for the user to say."""
        others = [
            f"{key!r}: {value!r}, " for key, value in self._given.items() if comparable(key) != comparable(column)
        ]
        return ValueError(
            f"{finding} no full closure. Give where={{{''.join(others)}{column!r}: ...}} with the value, or a list of "
            f"the values, that mean closed all day, or with {ANY!r} if all do. Or give where= a function of the row."
        )


def comparable(value: object) -> str:
    """Text without the differences that people do not see or mean: letter case, width, spacing and a full stop."""
    text = unicodedata.normalize("NFKC", "" if value is None else str(value))
    return " ".join(text.casefold().split()).removesuffix(".")


def quoted(values: Iterable[object]) -> str:
    """The first few distinct values, for a message."""
    distinct = list(dict.fromkeys(values))
    return ", ".join(repr(value)[:60] for value in distinct[:_SHOWN]) + (" and more" if distinct[_SHOWN:] else "")


def _restates(cells: list[str], days: Sequence[date]) -> bool:
    """Whether a column only gives each day's year, month or weekday. A weekday may be in any language."""
    pairs = set(zip(map(comparable, cells), days, strict=True))
    if all(cell and cell in f"{day:%Y %B %m %A}".casefold() for cell, day in pairs):
        return True
    texts, weekdays = {cell for cell, _ in pairs}, {(cell, day.weekday()) for cell, day in pairs}
    return 2 < len(texts) == len(weekdays) == len({day.weekday() for day in days}) < len(cells)


def _call(where: Callable[[Record], object], record: Record) -> bool:
    try:
        answer = where(record)
    except KeyError as error:
        raise ValueError(f"where= asked for {error}, and the row's columns are {quoted(record)}.") from None
    if isinstance(answer, str):
        raise ValueError(f"where= returned the text {answer[:60]!r}, and even 'No' is true. Return True or False.")
    return bool(answer)

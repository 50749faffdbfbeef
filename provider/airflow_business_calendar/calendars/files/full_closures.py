"""Which rows of a table, or events of a calendar, are full closures: ``where=``, and the questions that it answers.

The questions follow from a table's shape, and so hold in any language. Beside its date, a row may have a name. Anything
else that tells it from other rows is a question, and so is a remark or an hour in its name.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any, TypeAlias

Record: TypeAlias = dict[Any, str]  # A row's text by its columns' headers, or by their positions if it has none.
Where: TypeAlias = Mapping[Any, Any] | Callable[[Record], object]

ANY = "(any)"

_SHOWN = 10
# February and March: a table with every day of two months is more likely a calendar than a list of closures.
_DAY_BY_DAY = 59
_LIST_MARK = re.compile(r"[,;|&+]| and |(?<=\w\w) ?/ ?(?=\w\w)")
_REMARK_MARK = re.compile(r"[(\[【*†‡※:;,、–—\n]|\s-|-\s")
_HOUR = re.compile(r"(?<!\d)1\d(?!\d|th)")

# Words decide where the shape cannot: in a name whose remark is not set off, or in a column with one value.
_NO = {"", "-", "0", "0.0", "n", "no", "f", "false", "nein", "non", "não", "否"}
_YES_OR_NO = _NO | {"1", "1.0", "x", "y", "yes", "t", "true", "ja", "oui", "sí", "sim", "是"}
_EVERYWHERE = re.compile(r"(?:alle?|both|global|national|everywhere)\b|.*wide$|全")
_NAME_HEADER = re.compile(r"(?:name|reason|description|holiday|occasion|event|summary|grund|名称?)(?: ?\(.*\))?$")
_PLACE_HEADER = re.compile(r"site|location|office|region|country")
_KIND_HEADER = re.compile(r"status|type|kind|category|flag|open|closed|confirm|hours|visib|\?|区分|フラグ|是否")
_HARMLESS_REMARK = re.compile(r"(?i)\((?:observed|substitute(?: day)?|in lieu|day \d|\d+ days?)\)|, jr\b")
_NOT_A_FULL_CLOSURE = re.compile(
    r"\d[:h]\d\d|\d ?(?:h\b|a\.?m\b|uhr|[時时点])|(?<![a-z])p\.?m\b|noon|morning|mittag|midi\b|午[前後]|[上下]午"
    r"|partial|\b0[.,]\d*[1-9]|\d ?%|1⁄2|(?:half|1.2).?day|^half$|\bearly.clos|clos\w+ early"  # A part of the day
    r"|\bhalb\w* ?t[aä]g|\bdemi.?j|\bme(?:io|di[ao]).?(?:d[ií]a|exped|jorn|per)|半[日休天]"
    r"|mezza giornata|halve dag|halv.?dag|puol[ie].?päiv|pół dnia|p[ůo]l.?d[en]|fél.?nap|jumătate|yarım gün|ημιαργ"
    r"|полдня|сокращ[её]нн|півдня|نصف يوم|חצי יום|आधा दिन|ครึ่งวัน|nửa ngày|(?:setengah|separuh) hari|반[일차]"
    r"|(?<!ad)op[tc]ion|fa[ck]ultati|restricted|floating|cancel|annul|abgesagt|中止|取消"  # Not for all, or called off
    r"|^open$|(?<!non.)\bwork(?:ing)?.?day\b|arbeitstag|(?<!no )laborable|(?<!non )travaillé|出勤|[上补補]班"  # Worked
    r"|observance|halloween|valentin"  # A public feed that has these lists other days on which people work too.
)


class Selection:
    """The rows that ``where`` keeps among ``records``. A column or a value that they lack is refused, as a typo."""

    def __init__(self, where: Where | None, records: Sequence[Record]) -> None:
        self._function = where if callable(where) else None
        self._cells = {key: [comparable(row[key]) for row in records] for key in (records[0] if records else ())}
        self._flags = {column for column, cells in self._cells.items() if set(cells) <= _YES_OR_NO}
        self._wanted: dict[object, set[str]] = {}
        for name, value in where.items() if isinstance(where, Mapping) and records else ():
            column = next((column for column in self._cells if comparable(column) == comparable(name)), None)
            if column is None:
                raise ValueError(f"where names the column {name!r}, and there are only {quoted(self._cells)}.")
            values = value if isinstance(value, list | tuple | set | frozenset) else [value]
            self._wanted[column] = set(map(comparable, values))
            if not any(self._matches(column, cell) for cell in self._cells[column]):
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

    def refuse_unclear_rows(self, records: Sequence[Record], days: Sequence[date]) -> object:
        """Refuse rows that may be less than full closures, unless ``where`` answers. Return the column of their names.

        :param records: The rows that are kept, without their dates.
        :param days: Each row's first day.
        """
        columns = {column: [record[column] for record in records] for column in (records[0] if records else ())}
        columns = {each: cells for each, cells in columns.items() if each in self._flags or not _restates(cells, days)}
        names = _name_column({column: cells for column, cells in columns.items() if column not in self._flags})
        if self._function:
            return names
        for column, cells in columns.items():
            wanted = self._wanted.get(column, set())
            doubts = [cell for cell in cells if may_be_open(cell, column) and not wanted & {ANY, comparable(cell)}]
            if not wanted and column == names:
                doubts += [cell for cell, day in zip(cells, days, strict=True) if _has_remark(cell, day)]
            are_names = column == names and _are_names(column, cells, days)
            if not wanted and not are_names and self._tells_rows_apart(column, cells):
                doubts += cells
            if doubts:
                # It never proposes a value: which one means "closed" is for the user to say.
                raise ValueError(
                    f"the rows have {quoted(doubts)} under {column!r}, so some may be no full closure. "
                    f"Give where={{{column!r}: ...}}, beside any other columns, with the value or the list of values "
                    f"that mean closed all day, or with {ANY!r} if all do. Or give where= a function of the row."
                )
        listed = set(days)
        if any(all(day + timedelta(n) in listed for n in range(_DAY_BY_DAY)) for day in listed):
            raise ValueError(
                "the file lists every day for two months or more, so it may list the open days too. "
                "Give where= the column and value that mark a closure. If all are closed, write them as a range."
            )
        return names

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

    def _tells_rows_apart(self, column: object, cells: list[str]) -> bool:
        """Whether the kept rows' ``cells`` differ. A yes-or-no flag counts even if they agree: all may say "no"."""
        kept, header = list(map(comparable, cells)), comparable(column)
        if column not in self._flags:
            return len(set(kept)) > 1
        # A flag may be a separate list, which says nothing of these rows. With where= on "Bank closed", "Shop closed"
        # is one, as its header ends alike. With where= on "London", "Paris" is one if it marks rows that are left out.
        marks_other_rows = sum(cell not in _NO for cell in self._cells[column]) > sum(cell not in _NO for cell in kept)
        for chosen in (each for each in self._flags & self._wanted.keys() if ANY not in self._wanted[each]):
            ends_alike = comparable(chosen).endswith(re.split("[ _]", header)[-1])
            if ends_alike or (marks_other_rows and not _KIND_HEADER.search(header)):
                return False
        kinds = set(self._cells[column])
        return len(kinds) > 1 or (kinds <= _NO - {""} and header.rstrip("?").endswith(("closed", "holiday")))


def comparable(value: object) -> str:
    """Text without the differences that people do not see or mean: letter case, width, spacing and a full stop."""
    text = unicodedata.normalize("NFKC", "" if value is None else str(value))
    return " ".join(text.casefold().split()).removesuffix(".")


def quoted(values: Iterable[object]) -> str:
    """The first few distinct values, for a message."""
    distinct = list(dict.fromkeys(values))
    return ", ".join(repr(value)[:60] for value in distinct[:_SHOWN]) + (" and more" if distinct[_SHOWN:] else "")


def _restates(cells: list[str], days: Sequence[date]) -> bool:
    """Whether a column only numbers the rows, or gives their year, month or weekday. A weekday is in any language."""
    pairs = set(zip(map(comparable, cells), days, strict=True))
    if all(re.fullmatch(r"#?\d{1,9}", cell) for cell, _ in pairs):
        numbers = [int(comparable(cell).lstrip("#")) for cell in cells]
        counts_rows = numbers == sorted(set(numbers)) and (numbers[:2] == [1, 2] or len(numbers) > 3)
        return counts_rows or all(number in (day.year, day.month) for number, day in zip(numbers, days, strict=True))
    if all(cell[1:] and f" {cell}" in f"{day: %B %A}".casefold() for cell, day in pairs):
        return True
    texts, weekdays = {cell for cell, _ in pairs}, {(cell, day.weekday()) for cell, day in pairs}
    return 2 < len(texts) == len(weekdays) == len({day.weekday() for day in days}) < len(cells)


def _name_column(columns: Mapping[object, list[str]]) -> object:
    """The column of words that is headed as names, or else the most varied one that is not headed as anything else."""
    words = [column for column, cells in columns.items() if any(map(str.isalpha, "".join(cells)))]
    plain = [each for each in words if not any(p.search(comparable(each)) for p in (_KIND_HEADER, _PLACE_HEADER))]
    headed = [each for each in plain if _NAME_HEADER.search(comparable(each))]
    return headed[0] if headed else max(plain, key=lambda each: len(set(columns[each]) - {""}), default=None)


def _are_names(column: object, cells: list[str], days: Sequence[date]) -> bool:
    """Whether cells are names, not kinds of day, which repeat within a year, nor notes, which only some rows have."""
    occasions = {(comparable(cell), day.year, day.month) for cell, day in zip(cells, days, strict=True) if cell}
    come_back = len(occasions) >= 1.5 * len({(name, year) for name, year, _ in occasions})
    return not come_back and (all(cells) or bool(_NAME_HEADER.search(comparable(column))))


def _has_remark(name: str, day: date) -> bool:
    """Whether a name has a part that is set off, or a number that may be an hour, unlike that in "14 juillet"."""
    name = _HARMLESS_REMARK.sub("", unicodedata.normalize("NFKC", name))
    return bool(_REMARK_MARK.search(name)) or any(int(number) != day.day for number in _HOUR.findall(name))


def may_be_open(cell: str, column: object = "") -> bool:
    """Whether a cell has words for less than a full closure, or says yes under a header that has."""
    text = comparable(cell)
    return text not in _NO and bool(_NOT_A_FULL_CLOSURE.search(comparable(column) if text in _YES_OR_NO else text))


def _call(where: Callable[[Record], object], record: Record) -> bool:
    try:
        answer = where(record)
    except KeyError as error:
        raise ValueError(f"where= asked for {error}, and the row's columns are {quoted(record)}.") from None
    if isinstance(answer, str):
        raise ValueError(f"where= returned the text {answer[:60]!r}, and even 'No' is true. Return True or False.")
    return bool(answer)

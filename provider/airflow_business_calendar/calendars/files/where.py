"""``where=``: which rows of a table, or events of a calendar, are closures."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

Record: TypeAlias = dict[Any, str]  # A row's text by its columns' headers, or by their positions if it has none.
Where: TypeAlias = Mapping[Any, Any] | Callable[[Record], object]

_SHOWN = 10


def check_where(where: object) -> None:
    if not (where is None or isinstance(where, Mapping) or callable(where)):
        raise ValueError(f"where is {where!r}. Give a dict such as {{'Status': 'Closed'}}, or a function of the row.")


def row_test(
    where: Where | None, records: Sequence[Record], list_column: str | None = None
) -> Callable[[Record], bool]:
    """The test that ``where`` stands for. A column or a value that ``records`` lack is refused, as a likely typo.

    A cell of ``list_column`` holds several values between commas, of which one must match.
    """
    if where is None or not records:
        return lambda _: True
    if callable(where):
        return lambda record: _call(where, record)

    def values_in(record: Record, column: object) -> set[str]:
        cell = record[column]
        return set(map(comparable, cell.split(",") if column == list_column else [cell]))

    columns = {comparable(column): column for column in records[0]}
    wanted = {}
    for name, value in where.items():
        if comparable(name) not in columns:
            raise ValueError(f"where names the column {name!r}, and there are only {quoted(columns.values())}.")
        column = columns[comparable(name)]
        wanted[column] = set(map(comparable, value if isinstance(value, list | tuple | set | frozenset) else [value]))
        if not any(wanted[column] & values_in(record, column) for record in records):
            raise ValueError(
                f"no row has {value!r} under {column!r}, only {quoted(record[column] for record in records)}. "
                "Correct where=. If none of these rows is a closure, remove them, or give where= a function."
            )
    return lambda record: all(values & values_in(record, column) for column, values in wanted.items())


def comparable(value: object) -> str:
    """Text without the differences that people do not see or mean: letter case, width, spacing and a full stop."""
    text = unicodedata.normalize("NFKC", "" if value is None else str(value))
    return " ".join(text.casefold().split()).removesuffix(".")


def quoted(values: Iterable[object]) -> str:
    """The first few distinct values, for a message."""
    distinct = list(dict.fromkeys(values))
    return ", ".join(repr(value)[:60] for value in distinct[:_SHOWN]) + (" and more" if distinct[_SHOWN:] else "")


def _call(where: Callable[[Record], object], record: Record) -> bool:
    try:
        answer = where(record)
    except KeyError as error:
        raise ValueError(f"where= asked for {error}, and the row's columns are {quoted(record)}.") from None
    if isinstance(answer, str):
        raise ValueError(
            f"where= returned the text {answer[:60]!r}, and even '0' or 'No' would count as true. "
            "Return True or False, by comparing the cell with the text that means closed."
        )
    return bool(answer)

"""The one query that counts a table's rows, in each database's SQL.

It compares the bare column with constants, so that indexes and partitions are used. It converts no time to a zone:
it counts in steps that no period's boundary cuts, and gives each step's first time as the column has it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import gcd
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from airflow_business_calendar.clock import DAY, HOUR, TICK
from airflow_business_calendar.feeds.options import ZERO
from airflow_business_calendar.feeds.periods import merge_periods

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.partition import Dimensions, Value
    from airflow_business_calendar.feeds.periods import Span
    from airflow_business_calendar.feeds.table import Table

NAME = r'"[^"`\[\]\\]+"|[^."`\[\]\\]+'
"""One part of a name. It has none of the characters that could end a quotation."""
UNIX_TIMES = {"%s": 1, "%s000": 1000}

# Databases limit the terms and the parameters of a statement. Past these, more is counted than is needed.
_MOST_RANGES, _MOST_VALUES = 100, 500


class Dialect(NamedTuple):
    """What differs between databases. The defaults are PostgreSQL's and DuckDB's."""

    quoted: str = '"{}"'
    setup: str | None = "SET TIME ZONE 'UTC'"
    """Makes the session read a bound in UTC where the column has a zone."""
    seconds: str = "DATE_PART('epoch', {})"
    time: str = "{}"
    """Makes a time of a bound, which is sent as text."""
    digits: str = "{}"
    """Gives a bound such as '20260309' and its column one type, whether that holds text or numbers."""
    margin: timedelta = ZERO
    is_upper_case: bool = False
    compares_any_types: bool = False
    """It finds no rows, and no fault, if the column does not hold times. So the query also gives a sample of it."""


STANDARD_SQL = Dialect(setup=None)
"""For any other database. It can count only by a ``time_format``, since no standard says in which zone times come."""

DIALECTS = {
    "duckdb": Dialect(),
    "gcpbigquery": Dialect("`{}`", None, "UNIX_SECONDS(CAST({} AS TIMESTAMP))", digits="CAST({} AS INT64)"),
    "mssql": Dialect("[{}]", None, "DATEDIFF_BIG(second, '19700101', {})", time="CAST({} AS DATETIME2)"),
    # Its driver gives a TIMESTAMP without a zone, so the session has to be in the zone of such times.
    "mysql": Dialect(
        "`{}`", "SET time_zone = '{zone}'", "TIMESTAMPDIFF(SECOND, '1970-01-01', {})", compares_any_types=True
    ),
    "postgres": Dialect(),
    "snowflake": Dialect(
        setup="ALTER SESSION SET TIMEZONE = 'UTC', STATEMENT_TIMEOUT_IN_SECONDS = {timeout}",
        seconds="DATE_PART(epoch_second, CAST({} AS TIMESTAMP_LTZ))",
        is_upper_case=True,
    ),
    # It takes an unknown name in double quotes for text. Its times are text too, perhaps with any offset.
    "sqlite": Dialect("`{}`", None, "STRFTIME('%s', {})", margin=DAY, compares_any_types=True),
    "trino": Dialect(seconds="TO_UNIXTIME({})", time="CAST({} AS TIMESTAMP)", digits="CAST({} AS VARCHAR)"),
}
"""By the type of the Airflow connection."""


class Database(Protocol):
    def query(self, question: RowCount) -> list[Sequence[Any]]:
        """For each group of rows: its first time, its count and its values. Raises ``StoreError`` if it cannot tell."""


@dataclass(frozen=True)
class RowCount:
    """Asks for a table's rows in some spans of time."""

    table: Table
    require: Dimensions
    spans: Sequence[Span]
    """In order. Their clock time is what counts, and not their zone."""
    zone: str
    """That of times without one."""
    may_be_dates: bool

    def setup(self, dialect: Dialect, timeout: int) -> str | None:
        # MySQL knows names of zones only once its tables of them are loaded.
        zone = "+00:00" if self.zone in ("UTC", "Etc/UTC") else self.zone
        return dialect.setup and dialect.setup.format(zone=zone, timeout=timeout)

    def statement(self, dialect: Dialect, placeholder: str) -> tuple[str, list[Value]]:
        """The SQL and its parameters. ``{}`` in ``placeholder`` stands for a parameter's position."""
        sql = _Writer(dialect, placeholder)
        time, others = sql.name(self.table.time_column), list(map(sql.name, self.require))
        step, in_spans = self._times(sql, time)
        conditions = [in_spans]
        for column, values in zip(others, self.require.values(), strict=True):
            if len(values) <= _MOST_VALUES:
                conditions.append(f"{column} IN ({', '.join(map(sql.bind, values))})")
        own = [f"({sql.text(self.table.where)}\n)"] if self.table.where else []  # It may end in a comment.
        columns = ", ".join([f"MIN({time}) AS first_time", "COUNT(*) AS row_count", *others])
        rows = f"FROM {sql.name(self.table.name)} WHERE"
        text = f"SELECT {columns} {rows} {' AND '.join(conditions + own)} GROUP BY {', '.join([step, *others])}"
        if dialect.compares_any_types:
            sample = f"SELECT {', '.join([time, '0', *others])} {rows} {' AND '.join([f'{time} IS NOT NULL', *own])}"
            text += f" UNION ALL SELECT * FROM ({sample} LIMIT 1) AS sample"
        return text, sql.parameters

    def _times(self, sql: _Writer, column: str) -> tuple[str, str]:
        """What to group the times by, and the condition that they lie in the spans."""
        form, dialect = self.table.time_format, sql.dialect
        step = gcd(*(int(bound.timestamp()) for span in self.spans for bound in span), int(DAY.total_seconds()))
        if form is None:
            # BigQuery compares a DATE only with a date, and in SQLite only a date sorts before both "T" and " ".
            has_dates = self.may_be_dates or bool(dialect.margin)
            spans = [_whole_days(span, dialect.margin) for span in self.spans] if has_dates else self.spans
            bounds = _bounds(spans, "%Y-%m-%d" if has_dates else "%Y-%m-%d %H:%M:%S")
            return f"FLOOR({dialect.seconds.format(column)} / {step})", sql.within(column, bounds, dialect.time)
        if unit := UNIX_TIMES.get(form):
            numbers = [(int(start.timestamp()) * unit, int(end.timestamp()) * unit) for start, end in _few(self.spans)]
            return f"FLOOR({column} / {step * unit})", sql.within(column, numbers, "{}")
        cast = dialect.digits if re.fullmatch(r"(%\w)+", form) else "{}"
        if "YmdHMS".startswith("".join(re.findall(r"%(.)", form))):
            return column, sql.within(cast.format(column), _bounds(self.spans, form), cast)
        # Times such as 09/03/2026 do not sort, so each is named.
        hours = (start + n * HOUR for start, end in self.spans for n in range(-((start - end) // HOUR)))
        names = [cast.format(sql.bind(name)) for name in dict.fromkeys(f"{hour:{form}}" for hour in hours)]
        return column, f"{cast.format(column)} IN ({', '.join(names)})"


@dataclass
class _Writer:
    """Writes the parts of a statement, which must be asked for in their order."""

    dialect: Dialect
    placeholder: str
    parameters: list[Value] = field(default_factory=list)

    def bind(self, value: Value) -> str:
        self.parameters.append(value)
        return self.placeholder.format(len(self.parameters) - 1)

    def text(self, sql: str) -> str:
        return sql.replace("%", "%%") if "%" in self.placeholder else sql

    def name(self, name: str) -> str:
        # As in SQLAlchemy, a name in lower case is one that was made without quotes.
        folds = self.dialect.is_upper_case
        parts = (it.upper() if folds and it.islower() and it[0] != '"' else it for it in re.findall(NAME, name))
        return self.text(".".join(self.dialect.quoted.format(part.strip('"')) for part in parts))

    def within(self, column: str, ranges: Sequence[tuple[Value, Value]], cast: str) -> str:
        bounds = [(cast.format(self.bind(start)), cast.format(self.bind(end))) for start, end in ranges]
        return "(" + " OR ".join(f"{column} >= {start} AND {column} < {end}" for start, end in bounds) + ")"


def _few(spans: Sequence[Span]) -> list[Span]:
    ranges = merge_periods(spans)
    return ranges if len(ranges) <= _MOST_RANGES else [(ranges[0][0], ranges[-1][1])]


def _bounds(spans: Sequence[Span], form: str) -> list[tuple[str, str]]:
    return [(f"{start:{form}}", f"{end:{form}}") for start, end in _few(spans)]


def _whole_days(span: Span, margin: timedelta) -> Span:
    first, last = (datetime.combine(each, datetime.min.time()) for each in (span[0] - margin, span[1] - TICK + margin))
    return first, last + DAY

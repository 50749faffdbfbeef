"""All output goes through here, where text stays text: no markup, and no control characters."""

from __future__ import annotations

import json
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, timedelta
from functools import cached_property
from io import TextIOWrapper
from itertools import chain
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from airflow_business_calendar.clock import DAY, HOUR, get_zone, start_of_day
from airflow_business_calendar.wording import dated, printable

if TYPE_CHECKING:
    from rich.console import Console

    from airflow_business_calendar.feeds import Partition

Styled = str | tuple[str, str]
"""Text, or text and its style. A style never carries a meaning that the text lacks."""

_WIDEST_PARAGRAPH = 100
_NARROWEST_TABLE = 80
_DAY_LABEL = len("Sun 2026-03-01  ")


class Mark(NamedTuple):
    """One character of a grid."""

    sign: str
    style: str
    meaning: str


class GridRow(NamedTuple):
    day: date
    marks: Sequence[tuple[Partition, Mark]]
    remark: str


class Terminal:
    """The answer goes to ``out``; errors, warnings and the spinner go to ``err``."""

    def __init__(self, out: TextIO, err: TextIO, prog: str) -> None:
        self._out = out
        self._err = err
        self._prog = prog
        self._spinning = ExitStack()

    @cached_property
    def _console(self) -> Console:
        from rich.console import Console

        return Console(file=self._out, markup=False, emoji=False, highlight=False)

    @property
    def is_ascii(self) -> bool:
        return self._console.options.ascii_only

    def line(self, *parts: Styled) -> None:
        """One line that is never wrapped, so that a grid keeps its shape and a command can be pasted."""
        from rich.text import Text

        styled = ((part, "") if isinstance(part, str) else part for part in parts)
        text = Text.assemble(*((printable(words), style) for words, style in styled))
        text.rstrip()
        with self._console.capture() as capture:
            self._console.print(text, soft_wrap=True)
        self._write(self._out, [capture.get()])

    def say(self, text: str, style: str = "", *, lead: Styled = "") -> None:
        """A paragraph, hanging from ``lead``. A long word, such as a key, stays whole."""
        indent = len(lead if isinstance(lead, str) else lead[0])
        width = max(20, min(self._console.width, _WIDEST_PARAGRAPH) - indent)
        for row in textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False):
            self.line(lead, (row, style))
            lead = " " * indent

    def command(self, pieces: Sequence[str]) -> None:
        """A shell command to paste, with a piece on each line."""
        for number, piece in enumerate(pieces, start=1):
            self.line("  " if number == 1 else "    ", (piece + (" \\" if number < len(pieces) else ""), "cyan"))

    def has_room_for(self, rows: Iterable[Sequence[str]]) -> bool:
        return sum(max(map(len, column)) + 2 for column in zip(*rows, strict=True)) - 2 <= self._console.width

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[str]], *, wrap: Sequence[str] = ()) -> None:
        """A table in which the columns named in ``wrap`` give way to a narrow terminal. Nothing is ever cut off."""
        from rich.table import Column, Table
        from rich.text import Text

        columns = (Column(Text(printable(name)), overflow="fold", no_wrap=name not in wrap) for name in headers)
        table = Table(*columns, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        options = self._console.options.update_width(max(self._console.width, _NARROWEST_TABLE))
        for number, segments in enumerate(self._console.render_lines(table, options, pad=False)):
            is_header = number == 0
            self.line(("".join(segment.text for segment in segments), "bold" if is_header else ""))

    def hour_grid(
        self, rows: Iterable[GridRow], timezone: str, legend: Sequence[Mark], *, heading: str, solid: bool
    ) -> None:
        """A row for each day. An hour shows the worst of its marks, which is the last in ``legend``.

        Columns are two characters wide, so both passes of a repeated hour fit. ``solid`` fills the whole width.
        """
        self.line((" " * _DAY_LABEL + "".join(f"{hour:02}    " for hour in range(0, 24, 3)) + f"  {heading}", "dim"))
        for row in rows:
            cells: list[Styled] = []
            for column in _by_wall_hour(row, timezone):
                worst = [max(marks, key=legend.index)[:2] for marks in column]
                shown = worst * 2 if solid and len(worst) == 1 else worst
                cells += [*shown, " " * (2 - len(shown))]
            self.line(dated(row.day).ljust(_DAY_LABEL), *cells, f"  {row.remark}")
        for first in range(0, len(legend), 3):
            entries = [(mark[:2], (f" {mark.meaning}   ", "dim")) for mark in legend[first : first + 3]]
            self.line(" " * _DAY_LABEL, *chain(*entries))

    def json(self, value: Any) -> None:
        self._write(self._out, [json.dumps(value, indent=2, default=methodcaller("isoformat")), "\n"])

    def complain(self, kind: str, message: str) -> None:
        """One line on standard error."""
        self._write(self._err, [f"{self._prog}: {kind}: {printable(message)}\n"])

    @contextmanager
    def relaying_warnings(self) -> Iterator[None]:
        """Pass on the warnings that a DAG file would get from what the block builds."""
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            yield
        for message in dict.fromkeys(str(each.message) for each in caught if issubclass(each.category, UserWarning)):
            self.complain("warning", message)

    def spinner(self) -> ExitStack:
        """On a terminal, shows that work is going on, until there is something to say or the block ends."""
        if self._err.isatty():
            from rich.console import Console
            from rich.live import Live
            from rich.spinner import Spinner

            spinner, console = Spinner("line", "Working"), Console(file=self._err)
            live = Live(spinner, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
            self._spinning.enter_context(live)
        return self._spinning

    def write_file(self, pieces: Iterable[str]) -> None:
        """A format such as CSV, which has its own escapes and line ends, and is UTF-8 whatever the locale."""
        if isinstance(self._out, TextIOWrapper):
            self._out.reconfigure(encoding="utf-8", errors=self._out.errors, newline="")
        self._write(self._out, pieces)

    def _write(self, stream: TextIO, pieces: Iterable[str]) -> None:
        self._spinning.close()
        stream.writelines(pieces)
        stream.flush()


def _by_wall_hour(row: GridRow, timezone: str) -> list[list[list[Mark]]]:
    """For each of the clock's 24 hours, and each time that it comes, the marks of the periods that touch it."""
    zone, by_hour = get_zone(timezone), defaultdict(list)
    day_start, day_end = start_of_day(row.day, zone), start_of_day(row.day + DAY, zone)
    for period, mark in row.marks:
        hour = period.start
        if period.end - period.start < HOUR:
            hour -= timedelta(minutes=hour.astimezone(zone).minute)
        while hour < min(period.end, day_end):
            if hour + HOUR > day_start:
                by_hour[hour].append(mark)
            hour += HOUR
    # In a zone such as India's, a day's first hour starts on the day before.
    columns = {hour: max(hour, day_start).astimezone(zone).hour for hour in by_hour}
    return [[by_hour[hour] for hour in by_hour if columns[hour] == column] for column in range(24)]

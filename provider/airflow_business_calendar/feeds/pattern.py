"""Key patterns: from a partition to the prefix to list, and from a key back to the partition that it names."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import groupby, pairwise, product, takewhile
from typing import NamedTuple

from airflow_business_calendar.feeds.partition import Dimensions, Value
from airflow_business_calendar.feeds.periods import Every, Resolution, resolution_of
from airflow_business_calendar.feeds.side_files import (
    FOLDER_ENDINGS,
    HIDDEN,
    SIDECAR_ENDINGS,
    SIDECAR_NAMES,
    STAGING,
    UPLOAD_ENDINGS,
    is_bookkeeping,
)
from airflow_business_calendar.feeds.stores import Location
from airflow_business_calendar.feeds.stores.store import folder_of, shared_start
from airflow_business_calendar.wording import MONTH_NAMES

Label = tuple[str, ...]
"""What a key says about its partition: the text of each directive and placeholder.

Two hours can share a label when clocks go back, and all the partitions under a coarse marker share the marker's.
It is empty for a pattern without either, and None stands for a key that does not match.
"""


class _Directive(NamedTuple):
    regex: str
    render: Callable[[datetime], str]


_MONTHS = [name[:3] for name in MONTH_NAMES]
# Not strftime: %-H and %s differ between platforms, and %s would read the machine's own zone.
_DIRECTIVES = {
    "%Y": _Directive(r"[12]\d\d\d", lambda time: str(time.year)),
    "%m": _Directive(r"0[1-9]|1[0-2]", lambda time: f"{time.month:02}"),
    "%d": _Directive(r"0[1-9]|[12]\d|3[01]", lambda time: f"{time.day:02}"),
    "%H": _Directive(r"[01]\d|2[0-3]", lambda time: f"{time.hour:02}"),
    "%M": _Directive(r"[0-5]\d", lambda time: f"{time.minute:02}"),
    "%j": _Directive(r"[0-3]\d\d", lambda time: f"{time.timetuple().tm_yday:03}"),
    "%-m": _Directive(r"1[0-2]|[1-9]", lambda time: str(time.month)),
    "%-d": _Directive(r"[12]\d|3[01]|[1-9]", lambda time: str(time.day)),
    "%-H": _Directive(r"1\d|2[0-3]|\d", lambda time: str(time.hour)),
    "%s": _Directive(r"[1-9]\d{8,9}", lambda time: str(int(time.timestamp()))),
    "%z": _Directive(r"[+-]\d{4}", lambda time: f"{time:%z}"),
    "%y": _Directive(r"\d\d", lambda time: f"{time.year % 100:02}"),
    "%b": _Directive(f"(?i:{'|'.join(_MONTHS)})", lambda time: _MONTHS[time.month - 1]),
    "%G": _Directive(r"[12]\d\d\d", lambda time: str(time.isocalendar().year)),
    "%V": _Directive(r"0[1-9]|[1-4]\d|5[0-3]", lambda time: f"{time.isocalendar().week:02}"),
}


class _Unit(NamedTuple):
    letters: str
    """The last letters of the directives that name it."""
    wording: str
    every: str
    example: str


_UNITS = {
    Resolution.MONTH: _Unit("mjb", "month (%m)", "'month'", "%Y/%m/"),
    Resolution.WEEK: _Unit("V", "week (%V)", "'week'", "%G-W%V/"),
    Resolution.DAY: _Unit("dj", "day (%d)", "'day'", "%Y/%m/%d/"),
    Resolution.HOUR: _Unit("H", "hour (%H or %-H)", "'hour'", "%Y/%m/%d/%H/"),
    Resolution.MINUTE: _Unit("M", "minute (%M)", "timedelta(minutes=15) or the like", "%Y/%m/%d/%H%M/"),
}

_TOKEN = r"(?<![^/])\*\*/|\*+|%%|%:z|%-?[A-Za-z]|[%{]|[^*%{]+"
_PLACEHOLDER = re.compile(r"\{(\w+)(?::0(\d\d?)d?)?\}")
# No key has a NUL, so a search for a second reading can put the first one after it.
_WILDCARDS = {"*": r"[^/\0]*?", "**": r"[^\0]*?", "**/": r"[^\0]*?(?<![^/])"}
_END_OF_KEY = r"(?![^\0])"
_WORD_BOUNDARY = r"(?!(?<=\d)\d|(?<=[A-Za-z])[A-Za-z])"
_TIME_OF_DAY = r"(?:[0-5]\d){1,3}(?!\d)"

ANY_FOLDER = re.compile(r"([A-Za-z]\w*)=[^/=%*{]*\*(?!\*)|^[^%]*/\*/(?=.*%)")
"""Finds a wildcard that stands for a dimension: ``region=*``, with its name as the group, or ``/*/`` above the date."""

# A key in a bucket may have these, but no listing of a folder shows them.
_DETOUR = re.compile(r"(?:^|/)\.{0,2}/")

_SOME_TIME = datetime(2026, 3, 1, 5, tzinfo=UTC)
_MAX_LENGTH = 1024  # S3's own limit for a key
_MAX_WILDCARDS = 8


def example_pattern(every: Every) -> str:
    """A pattern that suits ``every``, for an error to show."""
    return "s3://exports/events/" + _UNITS[resolution_of(every)].example


class _Placeholder(NamedTuple):
    dimension: str
    width: int
    spellings: set[str]


@dataclass(frozen=True)
class KeyPattern(Location):
    """The keys of a feed's data, or of its markers. Only the names in ``dimensions`` are placeholders."""

    dimensions: Dimensions = field(default_factory=dict, hash=False)

    @cached_property
    def root(self) -> Location:
        """The deepest folder that holds the keys of every partition."""
        return Location(self.scheme, self.bucket, folder_of(self.fixed_start))

    @cached_property
    def folder(self) -> KeyPattern:
        """The pattern of the folder that holds a partition's files. With a wildcard in it, there may be several."""
        return replace(self, path=folder_of(self.path.partition("**")[0]))

    @cached_property
    def has_own_folder(self) -> bool:
        """Whether each partition is a folder, or several files in a folder that no other partition shares."""
        return self.matches_several and self.folder._fields == self._fields

    @cached_property
    def fixed_start(self) -> str:
        """What the keys of every partition start with."""
        return "".join(map(_literal, takewhile(lambda token: token not in self._fields, self._pieces[0])))

    @cached_property
    def matches_several(self) -> bool:
        """Whether more than one key can match for a partition."""
        return len(self._pieces) > 1

    @property
    def placeholders(self) -> set[str]:
        """The names of the dimensions that the keys tell apart."""
        return {each.dimension for each in self._placeholders.values()}

    @cached_property
    def resolution(self) -> Resolution | None:
        """The smallest unit of time that the keys name. None for ``%s``, which suits any, or if they name none."""
        if "%s" in self._fields:
            return None
        return min((each for each, unit in _UNITS.items() if self._names(unit.letters)), default=None)

    def names_each(self, every: Every) -> bool:
        """Whether its keys change from one period to the next."""
        return "%s" in self._fields or self.resolution == resolution_of(every)

    # From a partition to its keys

    def label_at(self, time: datetime, values: Mapping[str, Value]) -> Label:
        """The label of the keys that are named after ``values`` and ``time``, as its own zone shows it."""
        return tuple([
            str(values[it.dimension]).zfill(it.width)
            if (it := self._placeholders.get(token))
            else _DIRECTIVES[token].render(time)
            for token in self._fields
        ])  # fmt: skip

    def name(self, label: Label) -> str:
        """The pattern of one partition's keys: only its wildcards are left."""
        return self._fill(self._split(self.path), label)

    def before_wildcard(self, label: Label) -> str:
        """What all of one partition's keys start with."""
        return self.name(label).partition("*")[0]

    def prefixes(self, labels: Iterable[Label]) -> set[str]:
        """Every key with one of these labels starts with one of these."""
        tokens = self._pieces[0]
        if "%b" not in tokens:
            return {self._fill(tokens, label) for label in labels}
        # No further than a month's name: a disk that ignores case would show Mar/ again as MAR/.
        return {
            prefix[:-3] + "".join(month)
            for prefix in {self._fill(tokens[: tokens.index("%b") + 1], label) for label in labels}
            for month in product(*((letter.upper(), letter.lower()) for letter in prefix[-3:]))
        }

    def example(self) -> str:
        """A key that matches."""
        label = self.label_at(_SOME_TIME, {name: each[0] for name, each in self.dimensions.items()})
        return self._fill([{"*": "^", "**": "^", "**/": ""}.get(token, token) for token in self._tokens], label)

    def unpadded(self, directives: Collection[str]) -> KeyPattern:
        """This pattern with ``%-H`` for ``%H``, and so on for each of ``directives``."""
        return replace(self, path="".join(f"%-{it[1]}" if it in directives else it for it in self._split(self.path)))

    def _fill(self, tokens: list[str], label: Label) -> str:
        texts = dict(zip(self._fields, label, strict=True))
        return "".join([texts.get(token) or _literal(token) for token in tokens])

    # From a key to its partition

    def label_of_any(self, key: str) -> Label | None:
        """The label of any key that matches in only one way, be it a folder, an upload or a staging file."""
        match = self._regex.match(key)
        if match is None:
            return None
        label = match.groups()
        if self._other_reading and self._other_reading.match("\0".join([key, *label])):
            return None
        if "%b" in self._fields:
            return tuple(text.title() if it == "%b" else text for it, text in zip(self._fields, label, strict=True))
        return label

    def label_of(self, key: str) -> Label | None:
        """The label of a finished file whose whole key matches, else None."""
        if key.lower().endswith(self._endings_of_no_file) or STAGING.search(f"/{key}"):
            return None
        return self.label_of_any(key)

    def label_of_data(self, key: str) -> Label | None:
        """The label of a data file: not hidden by a . or a _, nor a sidecar, unless the pattern spells that."""
        if key.lower().endswith(self._endings_of_no_data):
            return None
        hidden = len(HIDDEN.findall(f"/{key}"))
        if not hidden:  # Nor is it a staging file, then.
            return self.label_of_any(key)
        label = self.label_of(key)
        is_spelled_out = label is not None and hidden <= len(HIDDEN.findall(f"/{self.name(label)}"))
        return label if is_spelled_out and not is_bookkeeping(key) else None

    @cached_property
    def _endings_of_no_file(self) -> tuple[str, ...]:
        return FOLDER_ENDINGS + self._unless_spelled(UPLOAD_ENDINGS)

    @cached_property
    def _endings_of_no_data(self) -> tuple[str, ...]:
        names = SIDECAR_NAMES if self.path.rpartition("/")[2][:1] in ("", "*") else ()
        return self._endings_of_no_file + self._unless_spelled(names + (() if self._pieces[-1] else SIDECAR_ENDINGS))

    def _unless_spelled(self, endings: Iterable[str]) -> tuple[str, ...]:
        file_name = self.path.lower().rpartition("/")[2].rstrip("*")
        return tuple(ending for ending in endings if not file_name.endswith(ending.lstrip("/")))

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        """It has a group for each field. Of several readings it gives the leftmost."""
        wildcards = [token for token in self._tokens if token in _WILDCARDS]
        regex, seen = "", set[str]()
        for before, piece, after in zip(["", *wildcards], self._pieces, [*wildcards, ""], strict=True):
            fixed = "".join(self._regex_of(token, seen) for token in piece)
            ending = self._end_of(piece, before) if after else _END_OF_KEY
            part = f"{_WILDCARDS.get(before, '')}(?>{self._start_of(piece, before, after)}{fixed}{ending})"
            if before and not (piece or after):  # Most patterns end so, and a greedy wildcard is much the quicker.
                part = part.replace("*?", "*+")
            # Plain text is best found leftmost if the next wildcard can take the rest. To try each place would take
            # seconds, with eight wildcards and a key of 50 fields that does not match.
            is_settled = set(piece).isdisjoint(self._fields) and (before == "*" or after != "*")
            regex += f"(?>{part})" if is_settled else part
        return re.compile(regex, re.ASCII)

    @cached_property
    def _other_reading(self) -> re.Pattern[str] | None:
        """Matches a key that is followed by one label, and has another. That takes a field between two wildcards."""
        if not any(token in self._fields for piece in self._pieces[1:-1] for token in piece):
            return None
        same_label = "".join(rf"\x00(?P=field{index})" for index in range(len(self._fields)))
        return re.compile(rf"{self._regex.pattern}(?!{same_label}\Z)", re.ASCII)

    def _regex_of(self, token: str, seen: set[str]) -> str:
        if token not in self._fields:
            return re.escape(_literal(token))
        group = f"field{self._fields.index(token)}"
        if token in seen:
            return f"(?i:(?P={group}))" if token == "%b" else f"(?P={group})"
        seen.add(token)
        placeholder = self._placeholders.get(token)
        return f"(?P<{group}>{_any_of(placeholder.spellings) if placeholder else _DIRECTIVES[token].regex})"

    def _start_of(self, piece: list[str], wildcard_before: str, wildcard_after: str) -> str:
        """What must hold where a wildcard ends: a number is read from its first digit, or 20110305 has many dates."""
        if not (piece and wildcard_before):
            return ""
        number = _number_at_start(piece)
        # A whole date at the end of a name is plain to see, also after a shop's number.
        is_plain = "%Y" in number and (not wildcard_after or "/" in "".join(piece))
        return _WORD_BOUNDARY if self._is_word(piece[0]) or (number and not is_plain) else ""

    def _end_of(self, piece: list[str], wildcard_before: str) -> str:
        """What must hold where a wildcard starts. It may take the smaller units of a number whose start is certain."""
        number = _number_at_start(piece[::-1])[::-1]
        could_be_an_id = wildcard_before.endswith("*") and number == piece and "%Y" not in number
        if piece and (self._is_word(piece[-1]) or could_be_an_id):
            return _WORD_BOUNDARY
        if "%y" not in number:
            return ""
        # More digits may be a time of day, unless what was read as the year is the century of a longer one.
        after_year = number[number.index("%y") + 1 :]
        width = sum(len(_DIRECTIVES[it].render(_SOME_TIME) if it in _DIRECTIVES else it) for it in after_year)
        return rf"(?:(?!\d)|(?<!(?:19|20)\d{{{width}}})(?={_TIME_OF_DAY}))"

    def _is_word(self, token: str) -> bool:
        """Whether a wildcard must leave it whole, or "_%-H*" and "_{shard}*" would take 10 for 1."""
        return token.startswith(("%-", "%b")) or token in self._placeholders

    # Bad patterns. Each problem is worded to follow the pattern in a sentence.

    def syntax_problem(self) -> str | None:
        """What is wrong with the text."""
        if len(self.path) > _MAX_LENGTH or len(self._pieces) - 1 > _MAX_WILDCARDS:
            return f"is over the limit of {_MAX_LENGTH} characters and {_MAX_WILDCARDS} wildcards. Shorten it."
        if self.has_folders and (detour := _DETOUR.search(self.path)):
            return f"has {'/' + detour[0].removeprefix('/')!r}, which is in no file's path. Write the path without it."
        return next(filter(None, map(self._token_problem, self._tokens)), None) or self._ambiguity()

    def period_problem(self, every: Every, example: str, *, may_be_coarser: bool = False) -> str | None:
        """How the keys fail to name periods of ``every``."""
        if "%s" in self._fields:
            return None
        wanted, named = resolution_of(every), self.resolution
        noun = every if isinstance(every, str) else "period"
        is_whole = named is not None and not self._lacks(named)
        if named == wanted == Resolution.WEEK and is_whole and self._names("Yymb"):
            return "has a calendar year or month, but a week can lie in two. Write %G for its year, or * for any."
        if is_whole and (named == wanted or (may_be_coarser and named and named > wanted)):
            return None
        advice = ""
        if named and is_whole:
            advice = f" If the keys are right, they are those of a Feed with every={_UNITS[named].every}."
        elif _DIRECTIVES.keys().isdisjoint(self._fields):
            advice = " If the names have no date, give the Feed dated_by='modified'."
        if named and named < wanted:
            finest = next(it for it in self._fields if it in _DIRECTIVES and it[-1] in _UNITS[named].letters)
            whole = f"{every}s" if isinstance(every, str) else f"periods of {every // timedelta(hours=1)} hours"
            return f"has {finest}, but partitions are whole {whole}. Write 00 for a fixed time, or * for any.{advice}"
        lacks = " and no ".join(self._lacks(wanted))
        return f"has no {lacks}, so it cannot tell one {noun} from another. Write it like {example!r}.{advice}"

    def _token_problem(self, token: str) -> str | None:
        if token.startswith("***"):
            return f"has {token!r}. Use * within one path segment, or ** across segments."
        if token == "%S":
            return "has %S, but partitions are whole minutes at the least. Write 00 for a fixed time, or * for any."
        if token.startswith("%") and token not in ("%", "%%", *_DIRECTIVES):
            return f"has {token}, which is none of {' '.join(_DIRECTIVES)}. Write %% for a percent sign."
        if token.startswith("{") and token != "{" and token not in self._placeholders:
            return f"has {token}. Write the name alone, or pad it with zeros as in {{shard:03}}."
        if (it := self._placeholders.get(token)) and len(it.spellings) < len(self.dimensions[it.dimension]):
            return f"has {token}, which spells two of its values alike. Give each value once."
        return None

    def _ambiguity(self) -> str | None:
        """Two fields of varying width, with only digits between them, can be read in two ways."""
        run: list[str] = []
        for token in self._tokens:
            placeholder = self._placeholders.get(token)
            if token.startswith("%-") or (placeholder and len(set(map(len, placeholder.spellings))) > 1):
                if run:
                    clash = "".join([*run, token])
                    return f"has {clash}, in which 1 and 11 read the same as 11 and 1. Pad one, or add the separator."
                run = [token]
            elif run and (token.isdigit() or (token in self._fields and token not in ("%z", "%b"))):
                run.append(token)
            else:
                run = []
        return None

    def _names(self, letters: str) -> bool:
        return any(token[-1] in letters for token in self._fields if token in _DIRECTIVES)

    def _lacks(self, resolution: Resolution) -> list[str]:
        """The units from the year down to ``resolution`` that the keys do not name."""
        if resolution == Resolution.WEEK:  # Around New Year, a week's year is not that of all its days.
            return [name for name in ("ISO year (%G)", "week (%V)") if not self._names(name[-2])]
        needed = (unit for each, unit in _UNITS.items() if resolution <= each != Resolution.WEEK)
        units = [unit.wording for unit in needed if not self._names(unit.letters)]
        return units if self._names("Yy") else ["year (%Y)", *units]

    # The text, as tokens

    def _split(self, text: str) -> list[str]:
        placeholders = [rf"\{{{name}(?:[:!][^{{}}]*)?\}}" for name in self.dimensions]
        return re.findall("|".join([*placeholders, _TOKEN]), text)

    @cached_property
    def _tokens(self) -> list[str]:
        return self._split(self.path + "**" if self.path.endswith("/") else self.path)

    @cached_property
    def _pieces(self) -> list[list[str]]:
        """The tokens before, between and after the wildcards."""
        cuts = [-1, *(at for at, token in enumerate(self._tokens) if token in _WILDCARDS), len(self._tokens)]
        return [self._tokens[start + 1 : end] for start, end in pairwise(cuts)]

    @cached_property
    def _placeholders(self) -> dict[str, _Placeholder]:
        found = {}
        for match in filter(None, map(_PLACEHOLDER.fullmatch, self._tokens)):
            name, width = match[1], int(match[2] or 0)
            found[match[0]] = _Placeholder(name, width, {str(value).zfill(width) for value in self.dimensions[name]})
        return found

    @cached_property
    def _fields(self) -> list[str]:
        """The tokens that differ between partitions, in the order in which they first come."""
        return list(dict.fromkeys(token for token in self._tokens if token in _DIRECTIVES | self._placeholders))


def _number_at_start(tokens: list[str]) -> list[str]:
    """The first tokens, as far as they are all digits. Empty unless a directive is among them."""
    number = list(takewhile(lambda it: it.isdigit() or it in _DIRECTIVES.keys() - {"%b", "%z"}, tokens))
    return [] if "".join(number).isdigit() else number


def _any_of(texts: Collection[str]) -> str:
    """A regular expression for any of ``texts``, longest first. As a tree, it is as quick for 10,000 as for ten."""
    shared = shared_start(texts)
    endings = sorted(text[len(shared) :] for text in texts if text != shared)
    if not endings:
        return re.escape(shared)
    branches = "|".join(_any_of(list(group)) for _, group in groupby(endings, key=lambda ending: ending[0]))
    return f"{re.escape(shared)}(?:{branches}){'?' if shared in texts else ''}"


def _literal(token: str) -> str:
    return "%" if token == "%%" else token

"""Key patterns: from an hour to the prefix to list, and from a key back to the hour that it names."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

Label = tuple[str, ...]
"""What a key says about its hour: the text of each directive. Two hours can share one when clocks go back."""


class _Directive(NamedTuple):
    regex: str
    render: Callable[[datetime], str]


# Not strftime: %-H and %s differ between platforms, and %s would read the machine's own zone.
_DIRECTIVES = {
    "%Y": _Directive(r"[12]\d\d\d", lambda time: str(time.year)),
    "%m": _Directive(r"0[1-9]|1[0-2]", lambda time: f"{time.month:02}"),
    "%d": _Directive(r"0[1-9]|[12]\d|3[01]", lambda time: f"{time.day:02}"),
    "%H": _Directive(r"[01]\d|2[0-3]", lambda time: f"{time.hour:02}"),
    "%j": _Directive(r"[0-3]\d\d", lambda time: f"{time.timetuple().tm_yday:03}"),
    "%-m": _Directive(r"1[0-2]|[1-9]", lambda time: str(time.month)),
    "%-d": _Directive(r"[12]\d|3[01]|[1-9]", lambda time: str(time.day)),
    "%-H": _Directive(r"1\d|2[0-3]|\d", lambda time: str(time.hour)),
    "%s": _Directive(r"[1-9]\d{8,9}", lambda time: str(int(time.timestamp()))),
    "%z": _Directive(r"[+-]\d{4}", lambda time: f"{time:%z}"),
}
_WILDCARDS = {"*": "[^/]*?", "**": ".*?", "**/": "(?:.*?/)??"}
_TOKEN = re.compile(r"(?<![^/])\*\*/|\*+|%%|%:z|%-?[A-Za-z]|%|[^*%]+")
_URL = re.compile(r"s3[an]?://([^/]*)/?(.*)", re.DOTALL | re.IGNORECASE)
_BUCKET = re.compile(r"[\w.-]+|arn:[\w.:/-]+", re.ASCII)

_UNFINISHED = re.compile(r"(?:^|/)(?:_temporary/|\.spark-staging-|\.hive-staging|__magic)|/\Z|_\$folder\$\Z")
_BOOKKEEPING = re.compile(r"(?:^|/)(?:_SUCCESS|\.[^/]*\.crc|_(?:started|committed)_[^/]*)\Z")

_MAX_LENGTH = 1024  # S3's own limit for a key
_MAX_WILDCARDS = 8
_EXAMPLE = "s3://exports/events/%Y/%m/%d/%H/"


def is_data(key: str) -> bool:
    """Whether a key can be data at all, unlike a folder marker, a staging file or a job's own bookkeeping."""
    return not _UNFINISHED.search(key) and not _BOOKKEEPING.search(key)


def can_match_several(pattern: str) -> bool:
    """Whether the text of a pattern can match more than one key for an hour."""
    return "*" in pattern or pattern.rstrip().endswith("/")


@dataclass(frozen=True)
class KeyPattern:
    """The keys of an hourly source in one bucket."""

    bucket: str
    text: str

    @classmethod
    def parse(cls, pattern: object, bucket: str | None, argument: str, *, example: str = _EXAMPLE) -> KeyPattern:
        """A pattern from an ``s3://`` URL, or relative to ``bucket``. An error shows ``argument`` and ``example``."""
        if not isinstance(pattern, str):
            raise ValueError(f"{argument} is {pattern!r}, which is not text. Write it like {example!r}.")
        text = pattern.strip()
        # Not urlsplit, which would cut the key at "#" or "?".
        if url := _URL.fullmatch(text):
            bucket, text = url.groups()
        elif bucket is None or "://" in text:
            raise ValueError(
                f"{argument} {pattern!r} names no S3 bucket. Write it like {example!r}, or give bucket_name=."
            )
        if not isinstance(bucket, str) or not _BUCKET.fullmatch(bucket):
            raise ValueError(f"{bucket!r} is not a bucket name. Give the name alone, such as 'exports'.")
        parsed = cls(bucket, text)
        if problem := parsed._problem(example):
            raise ValueError(f"{argument} {pattern!r} {problem}")
        return parsed

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.text}"

    def label_at(self, time: datetime) -> Label:
        """The label of the keys that are named after ``time``, as its own zone shows it."""
        return tuple(_DIRECTIVES[directive].render(time) for directive in self._directives)

    def label_of(self, key: str) -> Label | None:
        """The label of a finished object whose whole key matches, else None."""
        match = self._regex.fullmatch(key)
        return match.groups() if match and not _UNFINISHED.search(key) else None

    def prefix(self, label: Label) -> str:
        """What every key with this label starts with."""
        values = dict(zip(self._directives, label, strict=True))
        tokens = takewhile(lambda token: token not in _WILDCARDS, self._tokens)
        return "".join(values.get(token) or _literal(token) for token in tokens)

    def example(self) -> str:
        """A key that matches."""
        time = datetime(2026, 3, 1, 5, tzinfo=UTC)
        values = dict(zip(self._directives, self.label_at(time), strict=True)) | {"*": "x", "**": "x", "**/": ""}
        return "".join(values.get(token, _literal(token)) for token in self._tokens)

    @cached_property
    def _tokens(self) -> list[str]:
        return _TOKEN.findall(self.text + "**" if self.text.endswith("/") else self.text)

    @cached_property
    def _directives(self) -> list[str]:
        return list(dict.fromkeys(token for token in self._tokens if token in _DIRECTIVES))

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        parts = (self._regex_of_token(index) for index in range(len(self._tokens)))
        return re.compile("".join(parts), re.DOTALL | re.ASCII)

    def _regex_of_token(self, index: int) -> str:
        token, before, after = self._tokens[index], self._tokens[:index], self._tokens[index + 1 :]
        if token not in _DIRECTIVES:
            return _WILDCARDS.get(token) or re.escape(_literal(token))
        name = f"d{self._directives.index(token)}"
        regex = f"(?P={name})" if token in before else f"(?P<{name}>{_DIRECTIVES[token].regex})"
        # A wildcard must not swallow a digit of an unpadded number, or "_%-H*" would take hour 10 for hour 1.
        if token.startswith("%-") and before and before[-1] in _WILDCARDS:
            regex = r"(?<!\d)" + regex
        if token.startswith("%-") and after and after[0] in _WILDCARDS:
            regex += r"(?!\d)"
        return regex

    def _problem(self, example: str) -> str | None:
        if len(self.text) > _MAX_LENGTH or sum(token in _WILDCARDS for token in self._tokens) > _MAX_WILDCARDS:
            return f"is over the limit of {_MAX_LENGTH} characters and {_MAX_WILDCARDS} wildcards. Shorten it."
        for token in self._tokens:
            if token.startswith("***"):
                return f"has {token!r}. Use * within one path segment, or ** across segments."
            if token in ("%M", "%S"):
                return f"has {token}, but partitions are whole hours. Write 00 for a fixed time, or * for any."
            if token.startswith("%") and token not in ("%", "%%", *_DIRECTIVES):
                return f"has {token}, which is none of {' '.join(_DIRECTIVES)}. Write %% for a percent sign."
        if clash := re.search(r"%-[mdH](?:\d|%[YmdHjs])*%-[mdH]", self.text.replace("%%", " ")):
            return f"has {clash[0]}, in which 1 and 11 read the same as 11 and 1. Pad one, or add the separator."
        if lacks := self._lacks():
            return f"has no {lacks}, so it cannot tell one hour from another. Write it like {example!r}."
        return None

    def _lacks(self) -> str:
        letters = {directive[-1] for directive in self._directives}
        if "s" in letters:
            return ""
        if "j" in letters:
            letters |= {"m", "d"}
        names = {"Y": "year (%Y)", "m": "month (%m)", "d": "day (%d)", "H": "hour (%H or %-H)"}
        return " and no ".join(name for letter, name in names.items() if letter not in letters)


def _literal(token: str) -> str:
    return "%" if token == "%%" else token

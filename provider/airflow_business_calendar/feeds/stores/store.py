"""What all stores share: the ``Location`` that a URL names, the ``Store`` protocol, and helpers for key prefixes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from os.path import commonprefix
from typing import NamedTuple, Protocol

from airflow_business_calendar.safe_text import refuse_secrets

# For each store: what may stand in the bucket's place, what it is called, and an example.
_BUCKETS = {
    "s3": (r"[\w.-]+|arn:[\w.:/-]+", "bucket name", "exports"),
    "gs": (r"[\w.-]+", "bucket name", "exports"),
    "abfs": (r"[\w$-]+(@[\w.-]+)?", "container name", "exports"),
    "sftp": (r"([\w.-]+@)?[\w.-]+(:\d{1,5})?", "host name", "sftp.example.com"),
    "file": ("", "", ""),
}
_SCHEMES = ", ".join(f"{scheme}://" for scheme in _BUCKETS)
_ALIASES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "abfss": "abfs"}

# The slashes in an access point's ARN belong to the bucket.
_ACCESS_POINT = r"arn:[^/]*:(?:outpost/[^/]+/)?accesspoint/[^/]+"
# Not urlsplit, which would cut the path at "#" or "?".
_URL = re.compile(rf"(\w+)://({_ACCESS_POINT}|[^/]*)/?(.*)", re.DOTALL)


@dataclass(frozen=True)
class Location:
    """A place in a store. ``bucket`` is Azure's container and SFTP's host too, and is empty for a disk."""

    scheme: str
    bucket: str
    path: str = ""

    def __post_init__(self) -> None:
        if self.scheme not in _BUCKETS:
            raise ValueError(f"{self.scheme}:// is not a store that can be listed. Use one of {_SCHEMES}.")
        regex, noun, example = _BUCKETS[self.scheme]
        if isinstance(self.bucket, str) and re.fullmatch(regex, self.bucket, re.ASCII):
            return
        refuse_secrets(URL=self)
        if self.scheme == "file":
            raise ValueError(
                f"{str(self)!r} is not an absolute path. Write three slashes, as in 'file:///{self.bucket}/...'."
            )
        raise ValueError(f"{self.bucket!r} is not a {noun}. Give the name alone, such as {example!r}.")

    @classmethod
    def parse(cls, url: str) -> Location:
        """The location that ``url`` names. Nothing in its path is decoded."""
        refuse_secrets(URL=url)
        parts = _URL.fullmatch(url)
        if parts is None:
            raise ValueError(f"{url!r} names no store. Start it with one of {_SCHEMES}.")
        scheme, bucket, path = parts.groups()
        return cls(_ALIASES.get(scheme.lower(), scheme.lower()), bucket, path)

    @property
    def has_folders(self) -> bool:
        """Whether it is on a disk, where folders exist and a file grows under its name. An object appears whole."""
        return self.scheme in ("file", "sftp")

    @property
    def account(self) -> str:
        """The storage account that an Azure URL names after its container, if any."""
        return self.bucket.partition("@")[2].partition(".")[0] if self.scheme == "abfs" else ""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.path}"


class File(NamedTuple):
    key: str
    """The path within the bucket or host, with no leading slash."""
    size: int
    modified: datetime
    """When its content was written, in UTC."""
    is_archived: bool = False
    """Whether it has to be restored before it can be read."""


class Store(Protocol):
    """Somewhere that holds files. ``root`` is the fixed folder that a feed's keys lie in."""

    def files(self, root: Location, prefixes: Collection[str], limit: int | None = None) -> Iterator[File]:
        """Each file under ``prefixes`` once, in any order and perhaps among others, as the store holds them now.

        Raises ``StoreError`` if it cannot tell. With a ``limit``, which is for hints, the store reads no more than so
        many names of a listing, and so may leave files out.
        """

    def read(self, location: Location) -> bytes | None:
        """The whole of a file that a listing has shown, or None if it is gone."""


def folder_of(key: str) -> str:
    return key[: key.rfind("/") + 1]


def shared_start(prefixes: Iterable[str]) -> str:
    return commonprefix(list(prefixes))  # noqa: RUF071  # prefixes are plain text, not paths


def outermost(prefixes: Iterable[str]) -> list[str]:
    """In key order, those that lie inside no other. With ``_%-H*``, the hours 10 to 19 lie inside hour 1's prefix."""
    kept: list[str] = []
    for prefix in sorted(prefixes):
        if not (kept and prefix.startswith(kept[-1])):
            kept.append(prefix)
    return kept

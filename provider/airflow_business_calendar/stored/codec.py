"""Turns a record into versioned JSON and back. A record is a dataclass, whose annotations declare its stored form."""

from __future__ import annotations

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any, TypeVar

import msgspec

Json = dict[str, Any]
Instant = Annotated[datetime, msgspec.Meta(tz=True)]
T = TypeVar("T")


class FormatError(ValueError):
    """A stored record is damaged, or comes from a newer release. It must never be taken for an absent one."""


@dataclass(frozen=True)
class Format:
    """One stored format. To change it, append an upgrade, and freeze a sample of the new version in the tests.

    :param name: What errors call a record of this format.
    :param upgrades: The first turns the JSON of version 1 into that of version 2, and so on.
    """

    name: str
    upgrades: tuple[Callable[[Json], Json], ...] = ()

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1

    def dump(self, record: object) -> Json:
        """The JSON of a record, in the newest version."""
        return {"version": self.version, **to_json(record)}

    def load(self, stored: Mapping[str, Any], shape: type[T]) -> T:
        """The record that any release up to this one stored. JSON without a version is of the first."""
        try:
            data = dict(stored)
            version = data.pop("version", 1)
            if version not in range(1, self.version + 1):
                raise FormatError(
                    f"this {self.name} has format version {version!r}, and this release reads up to {self.version}. "
                    "Install the same release of airflow-provider-business-calendar on every Airflow component."
                )
            for upgrade in self.upgrades[version - 1 :]:
                data = upgrade(data)
            return from_json(data, shape)
        except FormatError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise FormatError(f"this {self.name} is damaged: {type(error).__name__}: {error}") from error


def to_json(value: object) -> Any:
    """Plain JSON values. A class that is not a dataclass takes part with ``to_payload`` and ``from_payload``."""
    # The round trip turns tuples into lists. Airflow would store a tuple as an object of its own.
    return json.loads(json.dumps(msgspec.to_builtins(value, enc_hook=_encode)))


def from_json(data: object, shape: type[T]) -> T:
    """The value of type ``shape`` that ``to_json`` wrote."""
    try:
        return msgspec.convert(data, shape, dec_hook=lambda kind, payload: kind.from_payload(payload))
    except msgspec.ValidationError as error:  # It is no ValueError in older releases of msgspec.
        raise ValueError(str(error)) from error


def pack(value: object) -> str:
    """A long and repetitive value as short text."""
    return b64encode(zlib.compress(json.dumps(to_json(value), separators=(",", ":")).encode())).decode()


def unpack(text: str) -> Any:
    """The JSON that ``pack`` was given."""
    try:
        return json.loads(zlib.decompress(b64decode(text)))
    except (ValueError, zlib.error) as error:
        raise FormatError(f"a packed part of this record is damaged: {error}") from error


def _encode(value: Any) -> object:
    # msgspec takes no subclass of str, datetime or timedelta, and Airflow's times are pendulum's.
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, timedelta):
        return timedelta(seconds=value.total_seconds())
    return value.isoformat() if isinstance(value, datetime) else value.to_payload()

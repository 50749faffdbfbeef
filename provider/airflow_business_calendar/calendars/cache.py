"""Keeps exchanges' data on disk, since Airflow parses each DAG file in a new process and pandas loads slowly.

A stale answer would be a wrong day. So an entry is used only if it is whole, this user wrote it, and it came from the
same libraries and the same code of ours. In any doubt, and on any failure of the disk, the library is asked.
"""

from __future__ import annotations

import json
import os
import stat
import sys
import time
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache, wraps
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast, get_type_hints

from airflow_business_calendar.calendars.settings import configured_cache_folder
from airflow_business_calendar.calendars.source import F
from airflow_business_calendar.stored.codec import from_json, to_json

# Each library that has a say in an answer: its module, with the name that it is installed under.
_LIBRARIES = {
    "holidays": "holidays",
    "pandas_market_calendars": "pandas_market_calendars",
    "exchange_calendars": "exchange_calendars",
    "korean_lunar_calendar": "korean_lunar_calendar",
    "pyluach": "pyluach",
    "dateutil": "python_dateutil",
    "numpy": "numpy",
    "pandas": "pandas",
    "pytz": "pytz",
    "tzdata": "tzdata",
}
_MAX_BYTES = 1_000_000
_MAX_AGE = timedelta(days=90)
# The folder may hold other programs' files, so only names with this ending are ever removed.
_SUFFIX = ".business-calendar"
# Read on import, so that it describes the code that is running even if the package is then upgraded.
_OUR_CODE = sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()


def on_disk(function: F) -> F:
    """Keep a function's results, by the ``repr`` of its arguments. Its annotation says how to read the result."""

    @wraps(function)
    def cached(*args: object) -> object:
        folder = _folder()
        if folder is None or (installed := _installed()) is None:
            return function(*args)
        key = repr([_OUR_CODE, installed, function.__qualname__, args]).encode()
        entry = folder / (sha256(key).hexdigest()[:32] + _SUFFIX)
        with suppress(OSError, ValueError):
            return from_json(json.loads(_read(entry, key)), get_type_hints(function).get("return", Any))
        result = function(*args)
        if _is_loaded(installed):
            with suppress(OSError):
                _write(entry, key, json.dumps(to_json(result)).encode())
                _remove_old_entries(folder)
        return result

    return cast("F", cached)


@lru_cache(maxsize=1)
def _folder() -> Path | None:
    """None if the cache is off, or its setting cannot be read, or the system cannot tell who owns a file."""
    with suppress(ValueError):
        return configured_cache_folder() if hasattr(os, "geteuid") else None
    return None


@lru_cache(maxsize=1)
def _installed() -> dict[str, tuple[str, int]] | None:
    """Each installed library's version and time of installation, without importing it. None if one cannot be told."""
    # importlib.metadata would parse each one's README on the way to its version.
    installed = {}
    try:
        for module, distribution in _LIBRARIES.items():
            if (spec := find_spec(module)) is None:
                continue
            origin = Path(spec.origin or "")
            # A checkout on the path has no such folder, and a broken upgrade leaves two.
            (record,) = origin.parent.parent.glob(f"{distribution}-*.dist-info")
            installed[module] = record.stem.partition("-")[2], origin.stat().st_mtime_ns
    except (OSError, ValueError):
        return None
    return installed


def _is_loaded(installed: dict[str, tuple[str, int]]) -> bool:
    """Whether the libraries in memory are those on disk. A process that outlives an upgrade has older answers."""
    loaded = {module: getattr(sys.modules.get(module), "__version__", None) for module in installed}
    return all(version in (None, installed[module][0]) for module, version in loaded.items())


def _read(entry: Path, key: bytes) -> bytes:
    with open(entry, "rb", opener=_open_privately) as file:
        _require_private(os.fstat(file.fileno()))
        checksum, _, data = os.read(file.fileno(), _MAX_BYTES).partition(b"\n")
    if checksum != _checksum(key, data):
        raise ValueError("the entry is damaged")
    return data


def _write(entry: Path, key: bytes, data: bytes) -> None:
    """Write under another name and rename, so that a reader never sees half an entry."""
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    temporary = entry.with_name(f"{os.urandom(8).hex()}.tmp{_SUFFIX}")
    try:
        with open(temporary, "xb", opener=_open_privately) as file:
            file.write(_checksum(key, data) + b"\n" + data)
        temporary.replace(entry)
    finally:
        temporary.unlink(missing_ok=True)


@lru_cache(maxsize=1)
def _remove_old_entries(folder: Path) -> None:
    """Once in a process that writes, as after an upgrade. An old entry that is still needed is simply made again."""
    for entry in folder.glob(f"*{_SUFFIX}"):
        with suppress(OSError):
            if entry.lstat().st_mtime < time.time() - _MAX_AGE.total_seconds():
                entry.unlink()


def _open_privately(path: str, flags: int) -> int:
    _require_private(Path(path).parent.stat())
    # Without O_NONBLOCK, a pipe in the entry's place would hang the process.
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)


def _require_private(status: os.stat_result) -> None:
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError("another user could have written this")


def _checksum(key: bytes, data: bytes) -> bytes:
    """It covers the key too, so that an entry is not accepted under another entry's name."""
    return sha256(key + b"\n" + data).hexdigest().encode()

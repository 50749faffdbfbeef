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
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache, wraps
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, get_type_hints

from airflow_business_calendar.calendars.settings import configured_cache_folder
from airflow_business_calendar.stored.codec import from_json, to_json

P = ParamSpec("P")
T = TypeVar("T")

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


def _digest_of_our_code() -> str | None:
    """A digest of every module beside this one."""
    try:
        modules = sorted(Path(__file__).parent.glob("*.py"))
        return sha256(b"".join(module.read_bytes() for module in modules)).hexdigest()
    except OSError:
        return None


# Read on import, so that it describes the code that is running even if the package is then upgraded.
_OUR_CODE = _digest_of_our_code()


def on_disk(function: Callable[P, T]) -> Callable[P, T]:
    """Keep a function's results. Its arguments must be JSON values, and its annotation says how to read the result."""

    @wraps(function)
    def cached(*args: P.args, **kwargs: P.kwargs) -> T:
        folder = _folder()
        if folder is None or (installed := _installed()) is None:
            return function(*args, **kwargs)
        key = json.dumps([_OUR_CODE, installed, function.__module__, function.__name__, args, kwargs]).encode()
        with suppress(OSError, ValueError):
            stored: T = from_json(json.loads(_read(folder, key)), get_type_hints(function).get("return", Any))
            return stored
        result = function(*args, **kwargs)
        if _is_loaded(installed):
            with suppress(OSError):
                _write(folder, key, json.dumps(to_json(result)).encode())
                _remove_old_entries(folder)
        return result

    return cached


@lru_cache(maxsize=1)
def _folder() -> Path | None:
    can_tell_owners = hasattr(os, "geteuid")
    with suppress(ValueError):
        return configured_cache_folder() if can_tell_owners and _OUR_CODE else None
    return None


@lru_cache(maxsize=1)
def _installed() -> dict[str, tuple[str, int]] | None:
    """Each installed library's version and time of installation, without importing it. None if one cannot be told."""
    # importlib.metadata would parse each one's README on the way to its version.
    listings: dict[Path, list[str]] = {}
    installed = {}
    try:
        for module, distribution in _LIBRARIES.items():
            if (spec := find_spec(module)) is None:
                continue
            origin = Path(spec.origin or "")
            site = origin.parent.parent
            if site not in listings:
                listings[site] = [name.lower() for name in os.listdir(site) if name.endswith(".dist-info")]  # noqa: PTH208
            # A checkout on the path has no such folder, and a broken upgrade leaves two.
            (record,) = (name for name in listings[site] if name.startswith(f"{distribution}-"))
            installed[module] = record.removesuffix(".dist-info").partition("-")[2], origin.stat().st_mtime_ns
    except (OSError, ValueError):
        return None
    return installed


def _is_loaded(installed: dict[str, tuple[str, int]]) -> bool:
    """Whether the libraries in memory are those on disk. A process that outlives an upgrade has older answers."""
    loaded = {module: getattr(sys.modules.get(module), "__version__", None) for module in installed}
    return all(version in (None, installed[module][0]) for module, version in loaded.items())


def _read(folder: Path, key: bytes) -> bytes:
    with _opened(folder) as directory:
        # Without O_NONBLOCK, a pipe in the entry's place would hang the process.
        descriptor = os.open(_name(key), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)
    try:
        _require_private(descriptor)
        checksum, _, data = os.read(descriptor, _MAX_BYTES).partition(b"\n")
    finally:
        os.close(descriptor)
    if checksum != _checksum(key, data):
        raise ValueError("the entry is damaged")
    return data


def _write(folder: Path, key: bytes, data: bytes) -> None:
    """Write under another name and rename, so that a reader never sees half an entry."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    temporary = f"{os.urandom(8).hex()}.tmp{_SUFFIX}"
    with _opened(folder) as directory:
        try:
            descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=directory)
            with os.fdopen(descriptor, "wb") as file:
                file.write(_checksum(key, data) + b"\n" + data)
            os.replace(temporary, _name(key), src_dir_fd=directory, dst_dir_fd=directory)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary, dir_fd=directory)


@lru_cache(maxsize=1)
def _remove_old_entries(folder: Path) -> None:
    """Once in a process that writes, as after an upgrade. An old entry that is still needed is simply made again."""
    oldest_kept = time.time() - _MAX_AGE.total_seconds()
    with _opened(folder) as directory, os.scandir(directory) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.name.endswith(_SUFFIX) and entry.stat(follow_symlinks=False).st_mtime < oldest_kept:
                    os.unlink(entry.name, dir_fd=directory)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    """The folder as a descriptor, so that the one that is checked is the one that is used."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        _require_private(descriptor)
        yield descriptor
    finally:
        os.close(descriptor)


def _require_private(descriptor: int) -> None:
    status = os.fstat(descriptor)
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError("another user could have written this")


def _name(key: bytes) -> str:
    return sha256(key).hexdigest()[:32] + _SUFFIX


def _checksum(key: bytes, data: bytes) -> bytes:
    """Of the key too, so that an entry under another's name is not taken for it."""
    return sha256(key + b"\n" + data).hexdigest().encode()

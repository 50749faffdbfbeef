"""Airflow's settings under ``[business_calendar]``, read where Airflow reads them but without importing it."""

from __future__ import annotations

import configparser
import os
import re
from pathlib import Path

CALENDARS_FILE_VARIABLE = "AIRFLOW__BUSINESS_CALENDAR__CALENDARS_FILE"
CACHE_FOLDER_VARIABLE = "AIRFLOW__BUSINESS_CALENDAR__CACHE_FOLDER"


def configured_calendars_file() -> Path | None:
    """The file of the company's calendars, if one is set."""
    value = _setting(CALENDARS_FILE_VARIABLE)
    return _expanded(value) if value else None


def configured_cache_folder() -> Path | None:
    """The folder for the libraries' answers, or None if the cache is turned off."""
    value = _setting(CACHE_FOLDER_VARIABLE)
    if value.lower() in ("off", "false", "no", "none", "0"):
        return None
    default = f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/airflow-business-calendar"
    folder = _expanded(value or default)
    # A user who has no home keeps the "~", and a relative path would mean another folder in each process.
    return folder if folder.is_absolute() else None


def _setting(variable: str) -> str:
    """The value in the environment, or else in ``airflow.cfg``."""
    if variable in os.environ:
        return os.environ[variable].strip()
    home = _expanded(os.environ.get("AIRFLOW_HOME", "~/airflow"))
    path = _expanded(os.environ["AIRFLOW_CONFIG"]) if "AIRFLOW_CONFIG" in os.environ else home / "airflow.cfg"
    parser = configparser.ConfigParser(strict=False)
    try:
        # Parsing all of Airflow's settings would take longer than the cache saves.
        sections = re.findall(
            r"^\[business_calendar\].*(?:\n(?!\[).*)*", path.read_text(encoding="utf-8"), re.MULTILINE
        )
        parser.read_string("\n".join(sections))
        return parser.get("business_calendar", variable.rpartition("__")[2].lower(), fallback="")
    except FileNotFoundError:
        return ""
    except (configparser.Error, UnicodeError, OSError) as error:
        # The error's own text quotes a line, which may hold a password.
        raise ValueError(f"cannot read {path} ({type(error).__name__}). Mend it, or set {variable}.") from None


def _expanded(path: str) -> Path:
    # Path.expanduser raises for a user who has no home, as in some containers.
    return Path(os.path.expanduser(os.path.expandvars(path)))  # noqa: PTH111

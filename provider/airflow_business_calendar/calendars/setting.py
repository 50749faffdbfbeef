"""Airflow's setting ``[business_calendar] calendars_file``, read where Airflow reads it but without importing it."""

from __future__ import annotations

import os
from pathlib import Path

CALENDARS_FILE_VARIABLE = "AIRFLOW__BUSINESS_CALENDAR__CALENDARS_FILE"


def configured_calendars_file() -> Path | None:
    """The file that the environment names, or else ``airflow.cfg``."""
    value = os.environ.get(CALENDARS_FILE_VARIABLE)
    if value is None:
        value = _in_airflow_cfg()
    return _expanded(value) if value.strip() else None


def _in_airflow_cfg() -> str:
    import configparser

    home = _expanded(os.environ.get("AIRFLOW_HOME", "~/airflow"))
    path = _expanded(os.environ["AIRFLOW_CONFIG"]) if "AIRFLOW_CONFIG" in os.environ else home / "airflow.cfg"
    parser = configparser.ConfigParser(strict=False)
    try:
        parser.read(path, encoding="utf-8")
        return parser.get("business_calendar", "calendars_file", fallback="")
    except (configparser.Error, UnicodeError) as error:
        # The error's own text quotes a line, which may hold a password.
        raise ValueError(
            f"cannot read {path} ({type(error).__name__}). Mend it, or set {CALENDARS_FILE_VARIABLE}."
        ) from None


def _expanded(path: str) -> Path:
    return Path(os.path.expandvars(path.strip())).expanduser()

"""How a calendar is stored: as the tree of its definition, with the user's own dates and no library's holidays."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from airflow_business_calendar.stored.codec import Format, Json


def _unchanged(stored: Json) -> Json:
    """Each version so far has only added fields."""
    return stored


_CALENDAR = Format("calendar", (_unchanged, _unchanged))


class StoredCalendar(Struct, omit_defaults=True):
    """One node of the tree. It has one of these groups of fields."""

    source: str | None = None
    label: str = ""
    weekend: tuple[int, ...] | None = None
    categories: tuple[str, ...] = ()
    beyond_data: str = "error"
    holidays: dict[date, str] = {}

    all_of: list[StoredCalendar] = []

    any_of: list[StoredCalendar] = []

    inverted: StoredCalendar | None = None

    base: StoredCalendar | None = None
    exclude: list[date] | None = None
    include: list[date] | None = None
    reasons: dict[date, str] = {}

    rrule: str = ""
    on: StoredCalendar | None = None

    name: str = ""
    timezone: str | UnsetType | None = UNSET
    of: StoredCalendar | None = None


def dump_calendar(calendar: StoredCalendar) -> Json:
    """In the earliest version that holds it, so that an upgrade does not make an unchanged calendar look edited."""
    return _CALENDAR.dump(calendar) | {"version": _earliest_version(calendar)}


def load_calendar(stored: Mapping[str, Any]) -> StoredCalendar:
    return _CALENDAR.load(stored, StoredCalendar)


def _earliest_version(node: StoredCalendar) -> int:
    if node.holidays or node.rrule or node.beyond_data == "forecast":
        return 3
    own = 2 if node.name or node.reasons or (node.source or "").startswith("bank:") else 1
    children = filter(None, [*node.all_of, *node.any_of, node.inverted, node.base, node.of])
    return max([own, *map(_earliest_version, children)])

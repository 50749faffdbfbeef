from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pendulum
import pytest

from airflow_business_calendar.stored.codec import Format, FormatError


@dataclass(frozen=True)
class Visit:
    at: datetime
    stay: timedelta
    rooms: tuple[str, ...] = ()


VISIT = Format("visit", (lambda old: {"at": old["at"], "stay": f"PT{old['seconds']}S"},))
AT = datetime(2026, 3, 1, 9, tzinfo=UTC)


def test_a_record_is_plain_json_of_the_newest_version():
    stored = VISIT.dump(Visit(AT, timedelta(minutes=2), ("a",)))
    assert stored == {"version": 2, "at": "2026-03-01T09:00:00Z", "stay": "PT120S", "rooms": ["a"]}
    assert VISIT.load(stored, Visit) == Visit(AT, timedelta(minutes=2), ("a",))


def test_airflows_datetimes_are_stored_as_instants():
    assert VISIT.load(VISIT.dump(Visit(pendulum.instance(AT), timedelta(0))), Visit).at == AT


@pytest.mark.parametrize("version", [{}, {"version": 1}])
def test_an_old_record_is_upgraded(version):
    assert VISIT.load({"at": "2026-03-01T09:00:00+00:00", "seconds": 120, **version}, Visit).stay == timedelta(
        minutes=2
    )


def test_a_record_from_a_newer_release_is_an_error():
    with pytest.raises(FormatError, match="this visit has format version 3, and this release reads up to 2"):
        VISIT.load({"version": 3}, Visit)


@pytest.mark.parametrize("stored", [{"version": 1}, {"version": 2, "at": "soon", "stay": "PT1S"}, "text"])
def test_a_damaged_record_is_an_error(stored):
    with pytest.raises(FormatError, match="this visit is damaged"):
        VISIT.load(stored, Visit)

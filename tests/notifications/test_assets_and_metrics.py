"""What a gate tells other DAGs and Airflow's metrics."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from airflow.sdk import Asset, AssetAlias
from airflow.sdk.execution_time.context import OutletEventAccessors

from airflow_business_calendar import PartitionCompletenessSensor, version_compat
from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.notifications.assets_and_metrics import describe_outlets, send_metrics
from tests.alerts.support import FRIDAY, SATURDAY, SOURCE, SUNDAY, at, report

ASSET = Asset("exports")
needs_3_3 = pytest.mark.skipif(not version_compat.AIRFLOW_V_3_3_PLUS, reason="partition keys start in Airflow 3.3")


def event_of(found, partition_keys=False):
    events = OutletEventAccessors()
    describe_outlets({"outlet_events": events}, [AssetAlias("all"), ASSET], found, partition_keys=partition_keys)
    return events[ASSET]


def test_an_event_says_what_was_checked_and_whether_it_was_complete():
    assert event_of(report(missing=range(24), timezone="Asia/Tokyo", feed="exports")).extra == {
        "feed": "exports",
        "window": {
            "start": "2026-03-05T15:00:00+00:00",
            "end": "2026-03-06T15:00:00+00:00",
            "timezone": "Asia/Tokyo",
            "days": ["2026-03-06"],
        },
        "complete": False,
        "accepted": False,
        "missing": 24,
    }


@needs_3_3
@pytest.mark.parametrize(
    ("found", "days"),
    [
        pytest.param(report(FRIDAY, 3, missing=[30]), [FRIDAY, SUNDAY], id="a gap"),
        pytest.param(report(FRIDAY, 3, missing=[30], accepted=True), [FRIDAY, SATURDAY, SUNDAY], id="accepted"),
        pytest.param(report(window=Window(at(FRIDAY, 9), at(SUNDAY, 9))), [SATURDAY], id="parts of days"),
    ],
)
def test_each_complete_day_is_a_key(found, days):
    assert event_of(found, partition_keys=True).partition_keys == set(map(str, days))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"partition_keys": ["2026-03-06"], "outlets": [ASSET]}, "Give True or False"),
        ({"partition_keys": True}, "no asset to key" if version_compat.AIRFLOW_V_3_3_PLUS else "needs Airflow 3.3"),
    ],
)
def test_keys_that_cannot_be_emitted_fail_at_parse_time(arguments, message):
    with pytest.raises(ValueError, match=message):
        PartitionCompletenessSensor(task_id="gate", key_pattern=SOURCE, **arguments)


@pytest.mark.parametrize(
    ("found", "waited", "missing", "late"),
    [
        pytest.param(report(missing=[13, 14]), False, 2, 10 * HOUR, id="due at 15:00, checked at 01:00"),
        pytest.param(report(checked_at=at(SATURDAY, 3)), True, 0, 2 * HOUR, id="filled after the deadline"),
        pytest.param(report(checked_at=at(SATURDAY, 0)), True, 0, timedelta(0), id="filled before it"),
        pytest.param(report(checked_at=at(SUNDAY, 3)), False, 0, timedelta(0), id="checked late"),
    ],
)
def test_metrics(monkeypatch, found, waited, missing, late):
    sent = {}
    stats = SimpleNamespace(gauge=lambda name, value, tags: sent.update({name: value}))
    monkeypatch.setitem(vars(version_compat), "Stats", stats)
    send_metrics({"ti": SimpleNamespace(dag_id="売上", task_id="eu.wait", map_index=2)}, found, waited=waited)
    assert sent == {
        "business_calendar.missing_partitions.__.eu_wait_2": missing,
        "business_calendar.seconds_late.__.eu_wait_2": late.total_seconds(),
    }

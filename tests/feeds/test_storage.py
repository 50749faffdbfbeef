"""The report's JSON outlives releases in XCom. The samples are frozen: add new ones, and never edit these."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from airflow_business_calendar import CompletenessReport, PartitionCheckError, Window
from tests.feeds.support import PATTERN, FakeS3, at, check, key

REWRITTEN = {"version": None, "summary": None, "periods": None}


def frozen(name):
    return json.loads(Path(__file__).with_name(name).read_text())


def test_the_frozen_report_of_version_1_opens_whole():
    stored = frozen("report_v1.json")
    report = CompletenessReport.from_json(stored)
    assert (report.source, report.window) == (PATTERN, Window(at(13), at(17), "Asia/Tokyo"))
    assert [(each.start, each.due_at, each.state, each.reason, each.settles_at) for each in report.partitions] == [
        (at(13), at(15), "present", None, None),
        (at(14), at(16), "missing", "files too small", None),
        (at(15), at(17), "missing", "no files", None),
        (at(16), at(18), "pending", "files still changing", at(17, 5)),
    ]
    stored["days"]["2026-03-01"]["complete"] = False  # The window has only two hours of that day.
    assert report.to_json().items() >= (stored | {"version": 3}).items()


def test_a_check_writes_the_frozen_report():
    client = FakeS3()
    client.put(key(13), 10)
    client.put(key(14), 9)
    client.put(key(16), 10, at(16, 55))
    options = {"min_bytes": 10, "settle": timedelta(minutes=10), "allow_missing": 1}
    report = check(client, start=at(13), end=at(17), now=at(17), timezone="Asia/Tokyo", key_timezone="UTC", **options)
    stored = frozen("report_v3.json")
    assert CompletenessReport.from_json(stored) == report
    assert report.to_json().keys() == stored.keys()
    assert (report.partitions[1].file, report.partitions[3].arrived_at) == (key(14), at(16, 55))


def test_nearby_keys_are_stored():
    report = check(FakeS3(["events/é"]))
    assert CompletenessReport.from_json(json.loads(json.dumps(report.to_json()))).nearby_keys == ("events/é",)


def test_the_frozen_failure_opens_whole_and_never_as_a_report():
    record = frozen("could_not_check_v1.json")
    with pytest.raises(PartitionCheckError) as caught:
        CompletenessReport.from_json(record)
    error = caught.value
    assert (error.source, error.window, error.reason) == (PATTERN, Window(at(0), at(24)), record["error"])
    assert error.to_json() == record
    assert PartitionCheckError.from_json({**record, "window": None}).window is None


@pytest.mark.parametrize(
    ("kind", "name"), [(CompletenessReport, "report_v1.json"), (PartitionCheckError, "could_not_check_v1.json")]
)
def test_a_later_format_is_refused(kind, name):
    with pytest.raises(ValueError, match="has format version 4, and this release reads up to"):
        kind.from_json({**frozen(name), "version": 4})


def test_a_report_reads_as_one_line():
    report = check(
        FakeS3(key(hour) for hour in range(48) if hour not in (13, 14, 23)), start=at(0), end=at(48), now=at(47, 10)
    )
    assert str(report) == (
        f"44 of 48 hours present for 2026-03-01 to 2026-03-02 in {PATTERN}; "
        "missing 2026-03-01 13:00 to 15:00, 2026-03-01 23:00 to 2026-03-02 00:00 UTC; "
        "pending 2026-03-02 23:00 to 2026-03-03 00:00 UTC"
    )
    assert str(check(FakeS3(map(key, range(0, 24, 2))))).endswith("11:00 to 12:00 UTC and 6 more ranges")


def test_the_frozen_report_of_version_2_opens_whole():
    stored = frozen("report_v2.json")
    report = CompletenessReport.from_json(stored)
    assert (report.feed, report.every, report.min_volume, report.deadline) == ("orders", "day", 0.5, at(25, 5))
    assert {(each.start, each.end, each.due_at, each.usual_bytes) for each in report.partitions} == {
        (at(0), at(24), at(25), 100)
    }
    assert [(each.values, each.state, each.stats.size, each.settles_at) for each in report.partitions] == [
        ({"shard": 0}, "present", 100, None),
        ({"shard": 1}, "missing", 10, None),
        ({"shard": 2}, "pending", 100, at(25, 5)),
        ({"shard": 3}, "missing", 0, None),
    ]
    assert report.to_json() | REWRITTEN == stored | REWRITTEN

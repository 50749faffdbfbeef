"""With no options, each of the five stores gives a partition the same reason, in a check and in each way to wait."""

import json
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from airflow_business_calendar import CompletenessReport, Feed, Manifest, PartitionCompletenessSensor
from tests.sensors.driver import MODES, run

pytestmark = pytest.mark.slow


def test_each_store_tells_whole_data_from_partial(site):
    site.put("2026030100/a.gz", "2026030102/_metadata", "2026030103/a.gz", "2026030103/_temporary/0/b.gz")
    site.put("2026030104/a.gz", "2026030104/b.gz.filepart", "2026030105/a.gz", "2026030105/a.gz.tmp")
    site.put("2026030101/a.gz", "2026030100/_SUCCESS", "2026030102/_SUCCESS", body=b"")
    feed = Feed("orders", f"{site.url}/%Y%m%d%H/", conn_id=site.conn_id)

    def reasons(feed, later):
        now = datetime.now(UTC) + timedelta(minutes=later)
        return [
            each.reason for each in feed.check(start="2026-03-01T00:00Z", end="2026-03-01T06:00Z", now=now).partitions
        ]

    unfinished = ["upload not finished"] * 2
    assert reasons(feed, 11) == [None, "only empty files", "no files", *unfinished, None]
    assert reasons(feed, 9)[0] == "files still changing"
    marked = reasons(feed.replace(marker_pattern="_SUCCESS"), 0)
    assert marked == [None, "only empty files", "a marker but no data", *unfinished, "no marker"]


def test_sparks_staging_folder_holds_a_partition_back_before_it_has_a_file(tmp_path):
    (tmp_path / "20260301/_temporary/0").mkdir(parents=True)
    (tmp_path / "20260301/a.csv").write_text("1")
    feed, later = Feed("orders", f"file://{tmp_path}/%Y%m%d/", every="day"), datetime.now(UTC) + timedelta(hours=1)
    assert feed.check(day="2026-03-01", now=later).partitions[0].reason == "upload not finished"
    (tmp_path / "20260301/_SUCCESS").touch()
    assert feed.replace(marker_pattern="_SUCCESS").check(day="2026-03-01", now=later).complete


def test_each_store_holds_a_delivery_against_its_manifest(site):
    feed = Feed("stock", f"{site.url}/%Y%m%d/", every="day", manifest=Manifest("list #1.json", "@"), list_files=True)

    def check():
        return feed.replace(conn_id=site.conn_id).check(day="2026-03-01", now=datetime.now(UTC) + timedelta(hours=1))

    site.put("20260301/a b.csv", "20260301/unlisted.csv", body=b"1")
    assert check().partitions[0].reason == "no manifest"
    listed = [{"key": "a b.csv", "size": 2}, f"{site.url}/20260301/eu/c.csv"]
    site.put("20260301/list #1.json", body=json.dumps(listed).encode())
    assert check().partitions[0].file.endswith("eu/c.csv (absent) and a b.csv (1 bytes, not 2)")
    site.put("20260301/a b.csv", "20260301/eu/c.csv", body=b"12")
    assert check().files == (f"{site.url}/20260301/a b.csv", f"{site.url}/20260301/eu/c.csv")


@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
def test_a_gate_on_each_store_wants_data_no_writer_and_a_quiet_time(site, mode):
    site.put("t/h=2026030100/a", "t/h=2026030102/a", "t/h=2026030102/b.filepart")
    site.put("t/h=2026030103/a", "t/_temporary/0/h=2026030103/b")
    site.put("t/h=2026030101/a", body=b"")
    start = datetime.now(UTC)  # The stores date files by the real clock.
    feed = Feed("orders", f"{site.url}/t/h=%Y%m%d%H/", conn_id=site.conn_id)
    window = {"start": "2026-03-01T00:00Z", "end": "2026-03-01T04:00Z"}
    gate = partial(PartitionCompletenessSensor, task_id="gate", feed=feed, poke_interval=600, **window, **mode)

    result = run(gate, {}, start.isoformat())
    reasons = [each.reason for each in CompletenessReport.from_json(result.xcom["completeness"]).partitions]
    assert (result.state, reasons) == ("failed", [None, "only empty files", *["upload not finished"] * 2])
    assert timedelta(minutes=9) < result.ended - start < timedelta(minutes=11)

"""With no options, a partition needs data, no writer at work, and a sign that writing has ended."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from airflow_business_calendar import Due, Feed, PartitionCheckError, Window
from airflow_business_calendar.feeds import Reason
from airflow_business_calendar.feeds.checks import explain
from airflow_business_calendar.feeds.poll import unchecked_report
from airflow_business_calendar.feeds.stores import StoreError
from airflow_business_calendar.feeds.stores.s3 import S3Store
from airflow_business_calendar.feeds.wait import PollingPolicy, PollResult, WaitState
from tests.feeds.support import DAY, DIRECTORY_BUCKET, LONG_AGO, MUCH_LATER, FakeS3, at, check, key

MINUTE = timedelta(minutes=1)
MARKED = {"marker_pattern": "_SUCCESS"}


def bucket(files):
    """Each file is its name, or (name, bytes, minutes after 01:00)."""
    client = FakeS3()
    for each in files:
        name, size, minutes = (each, 1, 0) if isinstance(each, str) else each
        client.put(f"2026030100/{name}", size, at(1, minutes))
    return client


def first_hour(files, pattern="", now=MUCH_LATER, **options):
    feed = Feed("f", f"s3://b/%Y%m%d%H/{pattern}", **options)
    return feed.check(start=at(0), end=at(1), client=bucket(files), now=now)


@pytest.mark.parametrize(
    ("files", "options", "reason", "file", "way_out"),
    [
        (["_metadata", "_success", ".keep", ".a.crc"], {}, "no files", None, ""),
        (["a.csv.bak", "a.csv.asc", "a.csv.old", "a.csv.sha384", "a.lock"], {}, "no files", None, ""),
        (["a.csv.md5", "a.csv.SHA256", "a.ctl", "a.done"], {}, "no files", None, ""),
        (["a.sha256sum", "a.md5sum", "a.crc", "a.sig", "a.ok", "a.trg", "SHA256SUMS"], {}, "no files", None, ""),
        ([("a", 0, 0)], {}, "only empty files", "a", "min_bytes=0"),
        (["_SUCCESS"], MARKED, "a marker but no data", "", "min_bytes=0"),
        (["a"], MARKED, "no marker", "_SUCCESS", "The data is there"),
        (["_SUCCESS", ("a", 1, 61)], MARKED, "marker older than the data", "_SUCCESS", "settle="),
        (["a", "_temporary/0/b"], {}, "upload not finished", "_temporary/0/b", "settle="),
        (["a", "_SUCCESS", ("b.tmp", 1, 1)], MARKED, "upload not finished", "b.tmp", "settle="),
        (["a"], {"min_bytes": 2}, "files too small", "a", "min_bytes"),
    ],
)
def test_each_way_of_not_counting_names_its_file_and_the_way_out(files, options, reason, file, way_out):
    report = first_hour(files, **options)
    [hour] = report.partitions
    assert (hour.state, hour.reason, hour.file) == ("missing", reason, None if file is None else f"2026030100/{file}")
    assert [hour.file in each and way_out in each and each in str(report) for each in report.advice] == [True] * bool(
        way_out
    )


def test_each_reason_reads_differently():
    with_a_file = set(Reason) - {Reason.NOT_DUE, Reason.NO_FILES, Reason.NO_ROWS}
    assert len({explain(reason, "x") for reason in with_a_file} - {None}) == len(with_a_file)


@pytest.mark.parametrize("pattern", ["", "part-*.gz"])
@pytest.mark.parametrize(
    "upload",
    [
        "part-1.gz._COPYING_",
        "part-1.gz.filepart",
        "part-1.gz.temp",
        "part-1.gz.writing",
        "part-1.gz.1a2b3c4d.partial",
        ".part-1.gz.Xk3b9Q",
        ".part-1.gz.inprogress.7f3a",
        ".in.part-1.gz.",
        ".~tmp~/part-1.gz",
        "_temporary/0/_temporary/attempt_1/part-1.gz",
    ],
)
def test_an_upload_holds_its_partition_until_its_file_or_a_newer_marker_is_there(pattern, upload):
    assert first_hour(["part-0.gz", upload], pattern).partitions[0].reason == "upload not finished"
    assert first_hour(["part-0.gz", upload, "part-1.gz"], pattern).complete
    assert first_hour(["part-0.gz", upload, ("_SUCCESS", 0, 1)], pattern, **MARKED).complete
    assert first_hour(["part-0.gz", upload], pattern, settle=MINUTE).complete
    assert not first_hour(["part-0.gz", (upload, 1, 9)], pattern, at(1, 12), settle=5 * MINUTE).complete


HOURS = ["t/region=eu/dt=2026-03-01/hour=0/", "t/region=eu/dt=2026-03-01/hour=1/"]


def reasons_in_table(client, files="", bucket="b", **options):
    feed = Feed("f", f"s3://{bucket}/t/region=eu/dt=%Y-%m-%d/hour=%-H/{files}", **options)
    return [each.reason for each in feed.check(start=at(0), end=at(2), client=client, now=MUCH_LATER).partitions]


@pytest.mark.parametrize("files", ["", "*.orc"])
@pytest.mark.parametrize("output", ["t/", "t/region=eu/", "t/region=eu/dt=2026-03-01/"])
@pytest.mark.parametrize(
    "staging",
    ["_temporary/0/_temporary/attempt_1/", ".spark-staging-7f/", ".hive-staging_1/-ext-10000/", "__magic/job/__base/"],
)
def test_a_file_that_is_staged_above_its_partition_holds_that_one_alone(files, output, staging):
    client = FakeS3([f"{hour}a.orc" for hour in HOURS], page_limits=[1])
    client.put(f"{output}{staging}{HOURS[1].removeprefix(output)}b.orc")
    assert reasons_in_table(client, files) == [None, "upload not finished"]
    assert reasons_in_table(client, files, settle=MINUTE) == [None, None]
    client.put(f"{HOURS[1]}b.orc")
    assert reasons_in_table(client, files) == [None, None]


def test_an_optional_hour_is_not_empty_while_its_files_are_staged_above_it():
    client = FakeS3(["t/_temporary/0/region=eu/dt=2026-03-01/hour=1/b.orc"])
    assert reasons_in_table(client, optional_hours=[0, 1]) == [None, "upload not finished"]


def test_a_directory_bucket_is_not_listed_whole_to_find_staged_files():
    older = [f"t/region=eu/dt=2026-02-01/hour=0/{number}" for number in range(5000)]
    staged = "t/region=eu/_temporary/0/dt=2026-03-01/hour=1/b"
    client = FakeS3([*older, staged, *(f"{hour}a" for hour in HOURS)])
    assert reasons_in_table(client, bucket=DIRECTORY_BUCKET) == [None, "upload not finished"]
    assert client.keys_read < 5000


def test_credentials_that_are_limited_to_the_feeds_root_still_see_what_is_staged_in_it():
    class Limited(FakeS3):
        def list_objects_v2(self, **request):
            if not request["Prefix"].startswith("t/region=eu/"):
                raise StoreError("AccessDenied")
            return super().list_objects_v2(**request)

    client = Limited([*(f"{hour}a" for hour in HOURS), "t/region=eu/_temporary/0/dt=2026-03-01/hour=1/b"])
    assert reasons_in_table(client) == [None, "upload not finished"]


def test_a_checksum_is_data_if_the_pattern_spells_it_and_a_control_file_can_be_the_marker():
    assert first_hour(["a.md5"], "*.md5*").complete
    assert first_hour(["a.csv.asc"], "*.asc").complete
    assert first_hour(["a.csv", "a.csv.asc", "a.csv.bak"], "*").complete
    assert first_hour(["a.csv", "a.md5"], "*.{ending}", require={"ending": ["csv", "md5"]}).complete
    assert first_hour(["a", "ready_1.done"], marker_pattern="ready_*").complete


def test_a_databricks_job_is_at_work_from_its_start_to_its_commit():
    assert not first_hour(["a.gz", "_started_7", "_committed_6"]).complete
    assert first_hour(["a.gz", "_started_7", "_committed_7"]).complete


@pytest.mark.parametrize("name", ["other.csv.tmp", ".env.backup", ".part-0.gz.crc", "_temporary/", "_SUCCESS.tmp"])
def test_what_is_no_upload_of_its_data_holds_nothing(name):
    assert first_hour(["part-0.gz", name], "part-*.gz").complete


@pytest.mark.parametrize(
    ("files", "pattern", "options", "counts_at"),
    [
        ([("a", 1, 5)], "a", {}, at(1, 5)),
        ([("a", 1, 5)], "", {}, at(1, 15)),
        ([("a", 1, -30)], "*", {}, at(1, 10)),
        ([("a", 1, -30)], "*", {"due": Due("09:00")}, at(0, 40)),
        ([("a", 1, 5), ("_SUCCESS", 0, 5)], "", MARKED, at(1, 5)),
        ([("a", 1, 5), ("_SUCCESS", 0, -55)], "", MARKED, at(1, 15)),
        ([("a", 1, 5), ("_SUCCESS", 0, -999)], "", MARKED | {"settle": 30 * MINUTE}, at(1, 35)),
    ],
    ids=["one object", "folder", "from the end", "due", "marker", "marker first", "compacted"],
)
def test_when_writing_has_ended(files, pattern, options, counts_at):
    assert first_hour(files, pattern, counts_at, **options).complete
    if counts_at != at(1, 5):
        assert first_hour(files, pattern, counts_at - MINUTE, **options).unsettled == ((at(0), counts_at),)


def test_one_file_on_a_disk_needs_a_quiet_minute_and_its_marker_lies_beside_it(tmp_path):
    (tmp_path / "pos_20260301.csv").write_text("x")
    feed, now = Feed("pos", f"file://{tmp_path}/pos_%Y%m%d.csv", every="day"), datetime.now(UTC)
    assert [feed.check(day=DAY, now=now + n * MINUTE).complete for n in (0.5, 1)] == [False, True]

    feed = feed.replace(marker_pattern="pos_%Y%m%d.ctl")
    assert feed.check(day=DAY).partitions[0].file == f"{tmp_path}/pos_20260301.ctl"
    (tmp_path / "pos_20260301.ctl").touch()
    assert feed.check(day=DAY).complete


def test_a_hidden_upload_is_seen_in_a_folder_that_all_days_share(tmp_path):
    for name in ("pos_20260301_1.csv", ".pos_20260301_2.csv.Xk3b9Q"):
        (tmp_path / name).write_text("x")
    report = Feed("pos", f"file://{tmp_path}/pos_%Y%m%d_*.csv", every="day").check(day=DAY, now=MUCH_LATER)
    assert report.partitions[0].reason == "upload not finished"


def test_each_folder_that_the_pattern_matches_needs_its_marker():
    client = FakeS3(["run=2026030100-a/x", "run=2026030100-a/_SUCCESS", "run=2026030100-b/x"])
    feed = Feed("f", "s3://b/run=%Y%m%d%H-*/", **MARKED)
    [hour] = feed.check(start=at(0), end=at(1), client=client).partitions
    assert (hour.reason, hour.file) == ("no marker", "run=2026030100-b/_SUCCESS")
    client.put("run=2026030100-b/_SUCCESS")
    assert feed.check(start=at(0), end=at(1), client=client).complete


def test_a_file_that_is_newer_than_a_now_in_the_past_is_judged_by_the_real_clock():
    with time_machine.travel(at(9, 5), tick=False):
        assert first_hour([("a", 1, 7 * 60)], now=at(2)).complete
        assert not first_hour([("a", 1, 8 * 60)], now=at(2)).complete


def test_an_archived_object_counts_only_once_it_is_restored():
    client = FakeS3()
    client.put(key(0), StorageClass="GLACIER")
    client.put(key(1), StorageClass="DEEP_ARCHIVE", RestoreStatus={"IsRestoreInProgress": True})
    client.put(key(2), StorageClass="GLACIER", RestoreStatus={"RestoreExpiryDate": MUCH_LATER})
    client.put(key(3), StorageClass="GLACIER_IR")
    report = check(client, start=at(0), end=at(4))
    assert [each.reason for each in report.partitions] == ["files archived", "files archived", None, None]
    assert report.advice == (f"{key(0)} is in archive storage, and cannot be read. Restore it.",)
    assert client.requests[-1]["OptionalObjectAttributes"] == ["RestoreStatus"]


@pytest.mark.parametrize(
    ("kind", "data", "log"),
    [
        ("Delta", "t/", "t/_delta_log/00000000000000000000.json"),
        ("Delta", "t/region=eu/", "t/_delta_log/00000000000000000000.json"),
        ("Hudi", "t/", "t/.hoodie/hoodie.properties"),
        ("Iceberg", "t/data/", "t/metadata/snap-1.avro"),
    ],
)
def test_a_pattern_inside_a_table_is_refused_unless_a_marker_vouches_for_it(kind, data, log):
    feed = Feed("f", f"s3://b/{data}dt=%Y-%m-%d/", every="day")
    client = FakeS3(f"{data}dt=2026-03-01/{name}" for name in ("part-0.parquet", "_SUCCESS"))
    assert feed.check(day=DAY, client=client).complete
    client.put(log)
    with pytest.raises(PartitionCheckError, match=f"{kind} format.*marker_pattern="):
        feed.check(day=DAY, client=client)
    assert feed.replace(**MARKED).check(day=DAY, client=client).complete


def end_of_wait(start, arrivals, **options):
    """How and when a wait for the day's last hour ends. `arrivals` are (time, the file's own time)."""
    feed, client, now = Feed("f", "s3://b/%Y%m%d%H/", **options), FakeS3(), start
    policy = PollingPolicy(started_at=start, interval=MINUTE, longest_interval=MINUTE)
    wait = WaitState(
        feed=feed, policy=policy, report=unchecked_report(feed, Window(at(23), at(24)), now), next_poll=now
    )
    while True:
        for number, (arrives, modified) in enumerate(arrivals):
            if arrives <= now:
                client.put(f"2026030123/{number}", 1, modified)
        with time_machine.travel(now, tick=False):
            if (result := wait.poll(S3Store(client), now)) is not PollResult.WAIT:
                return result, f"{now:%H:%M}"
        wait, now = WaitState.from_json(wait.to_json()), wait.next_poll


README = {"arrival_delay": 108 * MINUTE, "buffer": 72 * MINUTE}


def every_three_minutes(first, own_time=lambda time: time):
    return [(first + 3 * n * MINUTE, own_time(first + 3 * n * MINUTE)) for n in range(10)]


@pytest.mark.parametrize(
    ("start", "arrivals", "options", "ending"),
    [
        (at(26), [(at(25, 48),) * 2], README, ("complete", "02:00")),
        (at(24), [(at(25, 30),) * 2], README, ("complete", "01:48")),
        (at(26), every_three_minutes(at(26, 10)), README, ("complete", "02:47")),
        (at(26), [(at(26, 59),) * 2], README, ("complete", "03:09")),
        (at(26), every_three_minutes(at(26, 50)), README, ("incomplete", "03:10")),
        (at(33), [(at(32, 58),) * 2], README, ("complete", "09:08")),
        (
            at(24),
            every_three_minutes(at(24, 10), lambda _: LONG_AGO),
            {"arrival_delay": 20 * MINUTE},
            ("complete", "00:47"),
        ),
        (at(26), [(at(24), at(32))], {}, ("complete", "02:10")),
    ],
    ids=["on time", "early", "late", "just in time", "too late", "cleared", "old times", "clock ahead"],
)
def test_how_a_wait_ends(start, arrivals, options, ending):
    assert end_of_wait(start, arrivals, **options) == ending


@pytest.mark.parametrize(
    "name", ["md5sum.txt", "checksums.txt", "DONE", "SUCCESS", "manifest.json", "README.txt", "a.complete", "a.eot"]
)
def test_a_side_file_is_data_only_if_the_pattern_spells_it(name):
    assert first_hour([name]).partitions[0].reason == "no files"
    assert first_hour([name], name).complete
    assert first_hour([name], f"*{name}").complete
    assert first_hour([name, "a.log"]).complete


def test_an_extension_does_not_spell_a_side_files_name():
    assert not first_hour(["manifest.json"], "*.json").complete
    assert first_hour(["cargo_manifest.json"], "*.json").complete


@pytest.mark.parametrize(
    ("files", "marker", "reason", "file"),
    [
        ("a.csv a.done b.csv", "*.done", "no marker", "2026030100/b.done"),
        ("a.csv a.done b.csv b.csv.done", "*.done", None, None),
        ("a.csv b.csv batch.done", "*.done", None, None),
        ("a.csv a.done b.csv", "a.done", None, None),
        ("a.csv a.csv.md5 b.csv.md5", None, "a checksum but no data", "2026030100/b.csv"),
        ("a.csv a.csv.md5 b.csv all.md5", None, None, None),
        ("a.csv.gz a.csv.sha256", None, None, None),
    ],
)
def test_files_and_their_own_markers_or_checksums_come_in_pairs(files, marker, reason, file):
    [hour] = first_hour(files.split(), marker_pattern=marker).partitions
    assert (hour.reason, hour.file) == (reason, file)


@pytest.mark.parametrize(("in_eu", "counts"), [([], False), ([("r=eu/a", 0, 0)], False), (["r=eu/a"], True)])
def test_each_marked_folder_needs_data_of_its_own(in_eu, counts):
    files = ["r=us/a", "r=us/_SUCCESS", "r=eu/_SUCCESS", *in_eu]
    [hour] = first_hour(files, "r=*/", **MARKED).partitions
    assert (hour.reason, hour.file) == ((None, None) if counts else ("a marker but no data", "2026030100/r=eu/"))
    assert first_hour(files, "r=*/", min_bytes=0, **MARKED).complete

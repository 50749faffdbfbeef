"""A delivery is held against its manifest."""

import io
import json
import os
from datetime import timedelta
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError

from airflow_business_calendar import CompletenessReport, Feed, Manifest, PartitionCheckError
from airflow_business_calendar.feeds import spec_of
from airflow_business_calendar.feeds.manifest import entries_of
from airflow_business_calendar.feeds.poll import refuse_too_many_files
from tests.feeds.support import DAY, MUCH_LATER, FakeS3, at

SIZED = Manifest("manifest.json", files="files")
STOCK = Feed("stock", "s3://exports/stock/%Y-%m-%d/", every="day", manifest=SIZED)
FOLDER = "stock/2026-03-01/"
MD5, SHA256 = "d41d8cd98f00b204e9800998ecf8427e", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"


class Bucket(FakeS3):
    """Its files can be read."""

    exceptions = SimpleNamespace(NoSuchKey=KeyError)

    def __init__(self, keys=()):
        super().__init__(keys)
        self.contents = {}

    def write(self, key, text, written_at=at(24)):  # noqa: B008
        self.contents[key] = text.encode()
        self.put(key, len(self.contents[key]), written_at)

    def get_object(self, **request):
        content = self.contents[request["Key"]]
        return {"Body": io.BytesIO(content), "ContentLength": len(content)}


def delivery(listed, keys=()):
    bucket = Bucket(keys)
    for key in keys:
        bucket.put(key, last_modified=at(24))
    bucket.write(f"{FOLDER}manifest.json", json.dumps({"files": listed}))
    return bucket


def check(client, feed=STOCK, now=MUCH_LATER):
    return feed.check(day=DAY, client=client, now=now)


def write(path, text, written_at):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (written_at.timestamp(),) * 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("a.csv\nmärz 1.csv", None),
        ("# Made on Sunday\n#\na.csv\nmärz 1.csv", None),
        ("\r\n a.csv \r\n\r\nmärz 1.csv\r\n", None),
        (f"{MD5}  a.csv\n{SHA256.upper()} *märz 1.csv\n", None),
        (f"MD5 (a.csv) = {MD5}\nSHA256 (märz 1.csv) = {SHA256}\n", None),
        (
            (
                f"-----BEGIN PGP SIGNED MESSAGE-----\r\nHash: SHA256\r\n\r\n{MD5}  a.csv\r\n{MD5}  märz 1.csv\r\n"
                "-----BEGIN PGP SIGNATURE-----\r\n\r\niQEz\r\n-----END PGP SIGNATURE-----\r\n"
            ),
            None,
        ),
        ('["a.csv", {"key": "märz 1.csv"}]', "@"),
    ],
)
def test_a_manifest_reads_the_same_however_it_is_saved(text, path, encoding):
    assert entries_of(text.encode(encoding), path) == {"a.csv": None, "märz 1.csv": None}


def test_the_report_names_what_is_absent_or_of_the_wrong_size():
    bucket = delivery([{"key": "a.csv", "size": 1.0}, {"key": "b.csv", "size": "2000"}, {"key": "c.csv", "size": 1}])
    for name in ("a.csv", "b.csv", "unlisted.csv"):
        bucket.put(FOLDER + name)
    assert check(bucket).advice == (
        "Ask the source for these files of the manifest: c.csv (absent) and b.csv (1 bytes, not 2,000).",
    )
    bucket.put(f"{FOLDER}c.csv")
    assert check(bucket).partitions[0].reason == "listed files of the wrong size"
    bucket.put(f"{FOLDER}b.csv", 2000, at(27))
    report = check(bucket, STOCK.replace(list_files=True), now=at(27))
    assert report.complete
    assert report.files == tuple(f"s3://exports/{FOLDER}{name}.csv" for name in "abc")
    assert report.partitions[0].arrived_at == at(27)


def test_a_manifest_is_read_from_a_real_server(s3):
    s3.put("exports", f"{FOLDER}manifest.json", b'{"files": [{"key": "a b.csv", "size": 2}, "data/c.csv"]}')
    s3.put("exports", f"{FOLDER}a b.csv", b"12")
    assert check(s3.client).partitions[0].file == "data/c.csv (absent)"
    s3.put("exports", "data/c.csv", b"1")
    assert check(s3.client).complete


def test_credentials_that_may_not_list_the_root_still_name_an_absent_file():
    class Limited(Bucket):
        def list_objects_v2(self, **request):
            if not request["Prefix"].startswith("stock/"):
                raise ClientError({"Error": {"Code": "AccessDenied"}}, "ListObjectsV2")
            return super().list_objects_v2(**request)

    bucket = Limited()
    bucket.write(f"{FOLDER}manifest.json", '{"files": ["eu/a.csv"]}')
    assert check(bucket).partitions[0].file == "eu/a.csv (absent)"


def test_credentials_that_may_only_list_cannot_check_a_manifest_and_need_no_more_for_a_marker():
    def refuse(**request):
        raise ClientError({"Error": {"Code": "AccessDenied"}}, "GetObject")

    bucket = delivery(["a.csv"], [f"{FOLDER}a.csv"])
    bucket.get_object = refuse
    assert check(bucket, STOCK.replace(manifest=None, marker_pattern="manifest.json")).complete
    with pytest.raises(PartitionCheckError, match="s3:GetObject") as caught:
        check(bucket)
    assert not caught.value.transient


def test_a_long_list_of_absent_files_is_cut_short():
    report = check(delivery([f"{number}.csv" for number in range(2000)]))
    assert report.partitions[0].file.endswith("4.csv (absent) and 1,995 more")
    assert report.warnings == ()


def test_data_without_its_manifest_does_not_count():
    (status,) = check(Bucket([f"{FOLDER}a.csv"])).partitions
    assert (status.state, status.reason, status.file) == ("missing", "no manifest", f"{FOLDER}manifest.json")


def test_a_manifest_that_lists_nothing_is_no_data():
    bucket = delivery([], [f"{FOLDER}unlisted.csv"])
    assert check(bucket).partitions[0].reason == "a marker but no data"
    assert check(bucket, STOCK.replace(min_bytes=0)).complete


@pytest.mark.parametrize(
    ("name", "key", "counts"),
    [
        ("a.csv", f"{FOLDER}a.csv", True),
        ("./eu/a.csv", f"{FOLDER}eu/a.csv", True),
        ("../data/a.csv", "stock/data/a.csv", True),
        ("data/a.csv", "data/a.csv", True),
        ("s3://exports/data//a.csv", "data//a.csv", True),
        ("a.csv", "a.csv", False),
        ("a.csv", f"{FOLDER}a.csv.tmp", False),
    ],
)
def test_a_name_is_a_url_or_is_sought_beside_the_manifest_and_from_the_root(name, key, counts):
    assert check(delivery([name], [key])).complete is counts


@pytest.mark.parametrize(
    "name", ["s3://payroll/a.csv", "gs://exports/a.csv", "file:///a.csv", "../../../a.csv", "x://"]
)
def test_a_manifest_cannot_lead_out_of_the_bucket(name):
    bucket = delivery([name], ["a.csv"])
    with pytest.raises(PartitionCheckError, match="which is outside s3://exports/"):
        check(bucket)
    assert {request["Bucket"] for request in bucket.requests} == {"exports"}


@pytest.mark.parametrize("name", ["../../other/a.csv", "{top}/other/a.csv", "file://{top}/in/../other/a.csv"])
def test_a_manifest_cannot_lead_out_of_a_disks_root(tmp_path, name):
    write(tmp_path / "other/a.csv", "1", at(24))
    write(tmp_path / "in/2026-03-01/files.txt", name.format(top=tmp_path), at(24))
    feed = Feed("stock", f"file://{tmp_path}/in/%Y-%m-%d/", every="day", manifest="files.txt")
    with pytest.raises(PartitionCheckError, match=f"which is outside file://{tmp_path}/in/"):
        check(None, feed)


@pytest.mark.parametrize(
    ("text", "path", "cause"),
    [
        ('{"files": ["a.csv", "b', "files", "Unterminated string"),
        ("", "files", "Expecting value"),
        ("", None, "it is empty"),
        ('{"entries": []}', "files", "gives no list"),
        ('{"files": [{"url": "a.csv"}]}', "files", "neither a name nor an object with a key"),
        ('{"files": [{"key": "a.csv", "size": -1}]}', "files", "a whole size"),
        ('{"files": [{"url": "a.csv", "bytes": 9}]}', "files[].{key: url, size: length}", "a whole size"),
        ('{"files": ["a.csv"]}', None, "it is JSON"),
        ('{"files": [{"key": "a.csv"}, {"Key": "b.csv"}]}', "files[].key", "entry {'Key': 'b.csv'} lacks the field"),
        ('{"files": [{"key": "a.csv"}, {"key": null}]}', "files[*].key | sort(@)", "lacks the field"),
        ('{"files": ["a.csv", null]}', "files[]", "lacks the field"),
        ('{"us": {"key": "a.csv"}, "eu": {}}', "*.key", "lacks the field"),
        ('[{"files": ["a.csv"]}, {"error": "timeout"}]', "[].files[]", "lacks the field"),
        ('[{"key": "a.csv", "rows": 1}, {"rows": 1}]', "[?rows > `0`].key", "lacks the field"),
        ("name,bytes\na.csv,1", None, "it has columns, as in 'name,bytes'. A manifest has one name on each line"),
        ("a.csv\t1", None, "it has columns"),
        ("name,bytes\na.csv,1", "name", "it is not whole JSON.*one name on each line"),
    ],
)
def test_half_written_is_not_yet_and_staying_malformed_is_could_not_check(text, path, cause):
    feed, bucket = STOCK.replace(manifest=Manifest("manifest.json", path)), Bucket([f"{FOLDER}a.csv"])
    bucket.write(f"{FOLDER}manifest.json", text, at(24, 30))
    (status,) = check(bucket, feed, at(24, 39)).partitions
    assert (status.state, status.reason) == ("pending", "manifest half written")
    with pytest.raises(PartitionCheckError, match=f"manifest.json cannot be used: .*{cause}"):
        check(bucket, feed, at(24, 40))


def test_a_filter_may_leave_entries_out_and_a_name_may_have_a_comma():
    listed = b'[{"key": "a.csv", "kind": "data"}, {"kind": "note"}]'
    assert entries_of(listed, "[?kind == 'data'].key") == {"a.csv": None}
    bucket = Bucket([f"{FOLDER}Smith, J.csv"])
    bucket.write(f"{FOLDER}files.txt", "Smith, J.csv")
    assert check(bucket, STOCK.replace(manifest="files.txt")).complete


def test_a_manifest_has_a_size_limit(tmp_path):
    write(manifest := tmp_path / "2026-03-01/files.txt", "", at(24))
    os.truncate(manifest, 50_000_001)
    with pytest.raises(PartitionCheckError, match="larger than 50,000,000 bytes") as caught:
        check(None, Feed("stock", f"file://{tmp_path}/%Y-%m-%d/", every="day", manifest="files.txt"))
    assert not caught.value.transient


@pytest.mark.parametrize(
    ("lines", "others", "data_at", "counts_at_once"),
    [
        ("a.csv\nb.csv\nfiles.txt\n", [], at(24), True),
        ("a.csv\nb.csv\n", [], at(24, 6), False),  # b.csv may still be growing
        ("a.csv\nb.csv\n", ["c.pdf"], at(24), False),  # and so may a list that leaves a file out
    ],
)
def test_on_a_disk_what_may_still_grow_has_to_settle(tmp_path, lines, others, data_at, counts_at_once):
    for name in ("a.csv", "b.csv", *others):
        write(tmp_path / "2026-03-01" / name, "1", data_at)
    write(tmp_path / "2026-03-01/files.txt", lines, at(24, 5))
    feed = Feed("stock", f"file://{tmp_path}/%Y-%m-%d/", every="day", manifest="files.txt")
    assert [check(None, feed, at(24, minute)).complete for minute in (6, 16)] == [counts_at_once, True]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.filepart"])
@pytest.mark.parametrize("options", [{}, {"manifest": None, "marker_pattern": "manifest.json"}])
def test_what_is_rewritten_after_its_manifest_or_marker_has_to_settle(name, options):
    feed, bucket = STOCK.replace(**options), delivery(["a.csv", "b.csv"], [f"{FOLDER}a.csv", f"{FOLDER}b.csv"])
    assert check(bucket, feed, at(24)).complete
    bucket.put(FOLDER + name, last_modified=at(24, 30))
    assert check(bucket, feed, at(24, 39)).partitions[0].reason == "files still changing"
    assert check(bucket, feed, at(24, 40)).complete


@pytest.mark.parametrize(
    ("before", "today", "options", "counts"),
    [
        ({"02-28/o_20260228.csv": 5}, {"o_20260228.csv": 5}, {}, False),
        ({"02-28/o_20260228.csv": 5}, {"o_20260228.csv": 6}, {}, False),
        ({"02-25/o_2026-02-24.csv": 5, "02-25/p_2026-02-24.csv": 5}, {"o_2026-02-24.csv": 5}, {}, False),
        ({"02-28/o_20260228.csv": 5}, {"o_20260228.csv": 5}, {"min_bytes": 0}, True),
        ({"02-28/o_20260227.csv": 5}, {"o_20260228.csv": 5}, {}, True),
        ({"02-28/o_20260227.csv": 5}, {"o_20260227.csv": 5, "o_20260228.csv": 5}, {}, True),
        ({"02-28/since_20260101.csv": 5}, {"since_20260101.csv": 6}, {}, True),
        ({"02-28/o.csv": 5, "02-28/v_20250101.xsd": 5}, {"o.csv": 5, "v_20250101.xsd": 5}, {}, True),
    ],
    ids=[
        "re-sent",
        "corrected",
        "after holidays",
        "that is normal",
        "the data's date",
        "rolling",
        "growing",
        "a fixed size",
    ],
)
def test_a_folder_with_only_copies_of_earlier_dated_files_has_no_data(before, today, options, counts):
    bucket = FakeS3()
    for name, size in (before | {f"03-01/{name}": size for name, size in today.items()}).items():
        bucket.put(f"stock/2026-{name}", size)
    (status,) = check(bucket, STOCK.replace(manifest=None, **options)).partitions
    assert status.reason == (None if counts else "only files sent before")


@pytest.mark.parametrize("name", ["cur_20260101.csv", "acct_20110412.csv", "mtd_2026{month:02}01.csv"])
def test_a_date_that_does_not_move_with_the_folders_shows_no_copy(name):
    days = [DAY + timedelta(days=n) for n in range(-10, 10)]
    bucket = FakeS3(f"stock/{day}/{name.format(month=day.month)}" for day in days)
    assert STOCK.replace(manifest=None).check(start=at(0), end=at(240), client=bucket, now=MUCH_LATER).complete


@pytest.mark.parametrize(("name", "reason"), [("o_20260228.csv", "only files sent before"), ("o_20260301.csv", None)])
def test_a_manifest_that_is_copied_with_its_files_gives_no_data(name, reason):
    bucket = delivery([name], ["stock/2026-02-28/o_20260228.csv", FOLDER + name])
    bucket.write(f"{FOLDER}list.txt", name)
    assert check(bucket, STOCK.replace(manifest="list.txt")).partitions[0].reason == reason


@pytest.mark.parametrize(("key", "counts"), [("eu/a.csv", True), ("eu\\a.csv", True), ("a.csv", False)])
def test_a_name_may_have_the_backslashes_of_windows(key, counts):
    assert check(delivery(["eu\\a.csv"], [FOLDER + key])).complete is counts


def test_each_partition_under_one_manifest_needs_a_listed_file_of_its_own():
    feed = STOCK.replace(key_pattern="s3://exports/stock/%Y-%m-%d/{at}.csv", require={"at": ["us", "eu"]})
    report = check(delivery(["us.csv"], [f"{FOLDER}us.csv", f"{FOLDER}eu.csv"]), feed)
    assert [each.state for each in report.partitions] == ["present", "missing"]


def test_a_copy_of_yesterdays_manifest_is_no_data():
    yesterdays, todays = "stock/2026-02-28/a.csv", f"{FOLDER}a.csv"
    keys = [yesterdays, todays, "docs/terms.pdf"]
    assert check(delivery([yesterdays, "docs/terms.pdf"], keys)).partitions[0].reason == "a marker but no data"
    assert len(check(delivery(keys, keys), STOCK.replace(list_files=True)).files) == 3


@pytest.mark.parametrize("name", ["o_20260228.csv", "README.txt"])
def test_a_manifest_does_not_switch_off_a_pattern_that_names_files(name):
    feed = STOCK.replace(key_pattern="s3://exports/stock/%Y-%m-%d/o_%Y%m%d.csv", list_files=True)
    keys = [FOLDER + name, f"{FOLDER}o_20260301.csv"]
    assert check(delivery([name], keys), feed).partitions[0].reason == "a marker but no data"
    assert check(delivery(keys, keys), feed).files == (f"s3://exports/{keys[1]}",)
    assert check(delivery(keys, keys[1:]), feed).partitions[0].reason == "listed files absent"


@pytest.mark.parametrize("name", ["_SUCCESS", "a.csv.md5"])
def test_a_listed_marker_or_checksum_is_not_data(name):
    keys = [FOLDER + name, f"{FOLDER}_a.csv"]
    assert check(delivery([name], keys)).partitions[0].reason == "a marker but no data"
    assert check(delivery(keys, keys), STOCK.replace(list_files=True)).files == (f"s3://exports/{keys[1]}",)


@pytest.mark.parametrize(
    ("data_at", "manifest_at", "options", "counts"),
    [
        (at(-22), at(2), {}, False),
        (at(-22), at(2), {"min_bytes": 0}, True),
        (at(2), at(30), {}, True),
        (at(-22), at(-22, 5), {}, True),
    ],
    ids=["yesterday's", "nothing new is normal", "a late manifest", "delivered ahead"],
)
def test_files_that_lie_elsewhere_are_told_by_their_times(data_at, manifest_at, options, counts):
    bucket = Bucket()
    bucket.put("stock/data/a.gz", last_modified=data_at)
    bucket.write(f"{FOLDER}manifest.json", '{"files": ["stock/data/a.gz"]}', manifest_at)
    assert check(bucket, STOCK.replace(**options)).complete is counts


@pytest.mark.parametrize(
    ("other", "written_at", "counts"),
    [("b.csv", at(24), False), ("b.csv", at(22), True), ("README.txt", at(24), True), ("a.csv.sig", at(24), True)],
)
def test_a_list_of_lines_may_not_leave_out_a_file_like_its_own(other, written_at, counts):
    bucket = delivery([], [f"{FOLDER}a.csv"])
    bucket.put(FOLDER + other, last_modified=written_at)
    bucket.write(f"{FOLDER}SHA256SUMS", f"{SHA256}  a.csv\n")
    report = check(bucket, STOCK.replace(manifest="SHA256SUMS"))
    assert (report.complete, f"leaves out {FOLDER}{other}" in " ".join(report.advice)) == (counts, not counts)


@pytest.mark.parametrize("field", ["Size", "bytes", "sizeInBytes", "file_size", "ContentLength"])
def test_a_size_is_compared_however_it_is_spelled(field):
    bucket = delivery([{"key": "a", field: 40}], [f"{FOLDER}a"])
    assert check(bucket).partitions[0].file == "a (1 bytes, not 40)"


def test_each_batch_with_a_manifest_of_its_own_has_to_be_whole():
    feed, bucket = STOCK.replace(manifest="*.txt", list_files=True), Bucket([f"{FOLDER}a.csv", f"{FOLDER}c.csv"])
    bucket.write(f"{FOLDER}1.txt", "a.csv\nb.csv", at(12))
    bucket.write(f"{FOLDER}2.txt", "c.csv", at(24))
    assert check(bucket, feed).partitions[0].file == "b.csv (absent)"
    bucket.put(f"{FOLDER}b.csv")
    assert check(bucket, feed).files == tuple(f"s3://exports/{FOLDER}{name}.csv" for name in "abc")


@pytest.mark.parametrize("manifest", [SIZED, None])
def test_min_files_counts_an_empty_file_only_where_those_are_normal(manifest):
    feed = STOCK.replace(key_pattern="s3://exports/stock/%Y-%m-%d/*.csv", manifest=manifest, min_files=2)
    bucket = delivery(["a.csv", {"key": "b.csv", "size": 0}], [f"{FOLDER}a.csv"])
    bucket.put(f"{FOLDER}b.csv", 0)
    assert check(bucket, feed).partitions[0].reason == "too few files"
    assert check(bucket, feed.replace(min_bytes=0)).complete


@pytest.mark.parametrize("name", ["a.csv~", "a.csv.~1~", "~$a.xlsx", "Thumbs.db", "desktop.ini"])
def test_what_an_editor_or_windows_leaves_behind_is_not_data(name):
    feed, bucket = STOCK.replace(manifest=None), FakeS3([FOLDER + name])
    assert check(bucket, feed).partitions[0].reason == "no files"
    assert check(bucket, feed.replace(key_pattern=f"s3://exports/stock/%Y-%m-%d/{name}")).complete


def test_many_listed_files_take_few_requests():
    keys = [f"stock/data/{number:05}.csv" for number in range(3000)]
    bucket = delivery(keys, keys)
    assert check(bucket).complete
    assert len(bucket.requests) <= 6


def test_how_a_manifest_is_read_is_part_of_a_feeds_identity():
    others = [{"manifest": Manifest("manifest.json")}, {"manifest": None, "marker_pattern": "manifest.json"}]
    assert len({spec_of(STOCK.replace(**each)).identity for each in [{}, *others]}) == 3
    assert STOCK.replace(manifest={"pattern": "manifest.json", "files": "files"}) == STOCK


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"manifest": {"pattern": "m.json", "files": "files[."}}, "Give a JMESPath"),
        ({"manifest": ""}, "Give its name"),
        ({"manifest": True}, "Give a Manifest"),
        ({"manifest": "lists/m.json"}, "manifest 'lists/m.json' has no year"),
        ({"key_pattern": "s3://exports/%Y%m%d.csv"}, r"%d/manifest\.json'\. If the names have no date, give the Feed"),
        ({"marker_pattern": "_SUCCESS"}, "Give one of the two"),
        ({"min_files": 0}, "asks for nothing"),
        ({"list_files": "yes"}, "Give True or False"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        STOCK.replace(**options)


def test_min_files_counts_data_files_only():
    feed = STOCK.replace(manifest=None, min_files=3)
    bucket = FakeS3(FOLDER + name for name in ("a.csv", "b.csv", "_SUCCESS", ".a.csv.crc"))
    assert check(bucket, feed).partitions[0].reason == "too few files"
    bucket.put(f"{FOLDER}c.csv")
    assert check(bucket, feed).complete


def test_the_listed_files_are_those_of_the_present_partitions_and_are_stored():
    feed = STOCK.replace(manifest=None, list_files=True, min_files=2)
    keys = [f"{FOLDER}a #1.csv", f"{FOLDER}b.csv"]
    bucket = FakeS3([*keys, f"{FOLDER}_SUCCESS", "stock/2026-03-02/a.csv"])
    report = feed.check(start=at(0), end=at(48), client=bucket, now=MUCH_LATER)
    stored = json.loads(json.dumps(report.to_json()))
    assert stored["files"] == [f"s3://exports/{key}" for key in keys]
    by_day = CompletenessReport.from_json(stored).days
    assert (list(by_day[DAY].files), by_day[DAY + timedelta(1)].files) == (stored["files"], ())


@pytest.mark.parametrize(
    ("entry", "options", "is_complete"),
    [({}, {}, False), ({"size": 0}, {}, True), ({}, {"min_bytes": 0}, True)],
    ids=["by default", "listed as empty", "empty files are normal"],
)
def test_an_empty_listed_file_counts_only_if_it_is_meant_to_be_empty(tmp_path, entry, options, is_complete):
    (folder := tmp_path / str(DAY)).mkdir()
    (folder / "a.csv").write_text("id")
    (folder / "b.csv").touch()
    (folder / "manifest.json").write_text(json.dumps({"files": [{"key": "a.csv"}, {"key": "b.csv", **entry}]}))
    manifest = Manifest("manifest.json", files="files")
    feed = Feed("stock", f"file://{tmp_path}/%Y-%m-%d/", every="day", manifest=manifest, settle="0s", **options)
    report = feed.check(day=DAY, now=MUCH_LATER)
    assert (report.complete, "b.csv (empty" in " ".join(report.advice)) == (is_complete, not is_complete)


def test_a_list_of_files_is_never_cut_short_or_silently_empty():
    feed, bucket = STOCK.replace(manifest=None), FakeS3(f"{FOLDER}{number}" for number in range(10_001))
    report = check(bucket, feed.replace(list_files=True))
    assert len(report.files) == 10_001
    with pytest.raises(PartitionCheckError, match="10,001 files, and list_files has a limit of 10,000"):
        refuse_too_many_files(report)
    with pytest.raises(ValueError, match="list_files=True"):
        _ = check(bucket, feed).files

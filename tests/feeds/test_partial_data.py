"""Layouts in which unfinished data could pass for finished, or finished data for a gap."""

import pytest

from airflow_business_calendar import Feed
from tests.feeds.support import DAY, MUCH_LATER, FakeS3, check, hours, key


@pytest.mark.parametrize(
    "name",
    [".part-0.csv.Xk3b9Q", ".part-0-0.inprogress.7f3a", ".in.part-0.csv.", ".~tmp~/part-0.csv", ".DS_Store"],
    ids=["rsync", "flink", "proftpd", "rsync-delayed", "finder"],
)
def test_a_hidden_file_is_not_data(name):
    assert len(check(FakeS3(key(hour, name) for hour in range(24))).missing) == 24


@pytest.mark.parametrize(
    ("pattern", "name"), [(".lake/%Y%m%d/", ".lake/20260301/a"), ("%Y%m%d/.*", "20260301/.a"), (".%Y%m%d", ".20260301")]
)
def test_a_dot_that_the_pattern_spells_out_hides_nothing(pattern, name):
    assert Feed("f", f"s3://b/{pattern}", every="day").check(day=DAY, now=MUCH_LATER, client=FakeS3([name])).complete


@pytest.mark.parametrize(
    "marker", ["r=*/%Y%m%d/h=%H/_SUCCESS", "r={region}/%Y%m%d/h=*/_SUCCESS", "r={region}/%Y%m%d/**/_SUCCESS"]
)
def test_one_partitions_marker_cannot_count_for_the_others(marker):
    with pytest.raises(ValueError, match="one partition's marker would count for the others"):
        Feed("f", "s3://b/r={region}/%Y%m%d/h=%H/", require={"region": ["us", "eu"]}, marker_pattern=marker)


@pytest.mark.parametrize("marker", ["run=*/%Y%m%d/_SUCCESS", "run=*/%Y%m%d/_committed_*"])
def test_a_coarse_marker_may_have_other_wildcards(marker):
    client = FakeS3(["run=a/20260301/h=00/x", "run=a/20260301/_SUCCESS", "run=a/20260301/_committed_1"])
    report = Feed("f", "s3://b/run=*/%Y%m%d/h=%H/", marker_pattern=marker).check(day=DAY, client=client)
    assert report.present == hours(0)


def test_a_marker_in_another_bucket_may_have_the_datas_key():
    feed = Feed("f", "s3://data/%Y%m%d", every="day", marker_pattern="s3://done/%Y%m%d", min_bytes=1)
    assert feed.check(day=DAY, now=MUCH_LATER, client=FakeS3(["20260301"])).complete


def test_a_marker_on_a_disk_may_be_an_absolute_path(tmp_path):
    (tmp_path / "20260301.csv").write_text("x")
    (tmp_path / "20260301.ok").touch()
    feed = Feed("f", f"file://{tmp_path}/%Y%m%d.csv", every="day", marker_pattern=f"{tmp_path}/%Y%m%d.ok")
    assert feed.check(day=DAY).complete


@pytest.mark.parametrize("path", ["/data/%Y%m%d", "data//%Y%m%d", "data/./%Y%m%d", "data/../in/%Y%m%d"])
def test_a_path_that_no_folder_lists_is_refused(path):
    with pytest.raises(ValueError, match="which is in no file's path"):
        Feed("f", f"file:///{path}", every="day")

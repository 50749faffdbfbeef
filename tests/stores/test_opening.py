"""URLs, options and extras, and stores that are opened without Airflow."""

import json
from dataclasses import replace
from datetime import timedelta
from importlib.metadata import PackageNotFoundError

import fsspec
import pytest
from fsspec.implementations.local import LocalFileSystem

from airflow_business_calendar import Feed
from airflow_business_calendar.feeds import stores
from airflow_business_calendar.feeds.stores import Location, StoreError, check_store, open_store

ACCESS_POINT = "arn:aws:s3:eu-west-1:123456789012:accesspoint/reports"
OUTPOST = "arn:aws:s3-outposts:eu-west-1:123456789012:outpost/op-01ac5d28a6a232904/accesspoint/reports"


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("s3://exports/a#b?c/%Y {x}*", ("s3", "exports", "a#b?c/%Y {x}*")),
        ("S3A://exports", ("s3", "exports", "")),
        (f"s3://{ACCESS_POINT}/%Y/accesspoint/x", ("s3", ACCESS_POINT, "%Y/accesspoint/x")),
        (f"s3://{OUTPOST}/%Y/", ("s3", OUTPOST, "%Y/")),
        (f"s3://{ACCESS_POINT.replace('/', ':')}/%Y/", ("s3", ACCESS_POINT.replace("/", ":"), "%Y/")),
        ("gcs://exports/%Y/", ("gs", "exports", "%Y/")),
        ("abfss://exports@acme.dfs.core.windows.net/%Y", ("abfs", "exports@acme.dfs.core.windows.net", "%Y")),
        ("sftp://etl@vendor:2222/out/%Y", ("sftp", "etl@vendor:2222", "out/%Y")),
        ("file:///mnt/vendor/%Y", ("file", "", "mnt/vendor/%Y")),
    ],
)
def test_a_url_is_split_and_put_together_again(url, parts):
    location = Location.parse(url)
    assert (location.scheme, location.bucket, location.path) == parts
    assert Location.parse(str(location)) == location


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("/mnt/vendor/%Y", "names no store. Start it with one of s3://, gs://, abfs://, sftp://, file://"),
        ("ftp://vendor/%Y", "ftp:// is not a store that can be listed"),
        ("file://mnt/vendor/%Y", "Write three slashes, as in 'file:///mnt/"),
        ("s3:///%Y", "'' is not a bucket name"),
        ("gs://exports-%Y/", "'exports-%Y' is not a bucket name"),
        ("sftp://etl:hunter2@vendor/%Y", "holds a password"),
    ],
)
def test_a_bad_url(url, message):
    with pytest.raises(ValueError, match=message) as caught:
        Location.parse(url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("scheme", "options", "message"),
    [
        ("s3", {"region": "eu-west-1"}, "has 'region', but S3 takes only region_name"),
        ("s3", {"requester_pays": "yes"}, "Give True or False"),
        ("s3", {"botocore_config": {"retry": 3}}, "botocore_config is not valid"),
        ("s3", {"botocore_config": {"read_timeout": timedelta(1)}}, "a trigger cannot store"),
        ("gs", {"block_size": 5}, "has 'block_size', but GCS takes only project"),
        ("abfs", {"blocksize": 5}, "has 'blocksize', but Azure takes only account_name"),
        ("file", {"auto_mkdir": True}, "takes no conn_id or store_options"),
        ("sftp", {"password": "hunter2"}, "Put it in an Airflow connection"),
        ("abfs", {"sas_token": "hunter2"}, "Put it in an Airflow connection"),
        ("abfs", {"credential": "hunter2"}, "Put it in an Airflow connection"),
        ("sftp", {"client_keys": ["-----BEGIN PRIVATE KEY-----hunter2"]}, "Put it in an Airflow connection"),
        ("gs", {"token": "ya29.hunter2"}, "Put it in an Airflow connection"),
        ("gs", {"token": {"private_key": "hunter2"}}, "Put it in an Airflow connection"),
    ],
)
def test_bad_options(scheme, options, message, monkeypatch):
    monkeypatch.setattr(stores, "distribution", lambda name: None)
    with pytest.raises(ValueError, match=message) as caught:
        check_store(scheme, options)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("scheme", "absent", "extra"),
    [
        ("gs", "google-cloud-storage", "gcs"),
        ("gs", "apache-airflow-providers-google", "gcs"),
        ("abfs", "azure-storage-blob", "azure"),
        ("abfs", "apache-airflow-providers-microsoft-azure", "azure"),
        ("sftp", "asyncssh", "sftp"),
    ],
)
def test_a_missing_extra_names_the_pip_install(scheme, absent, extra, monkeypatch):

    def distribution(name):
        if name == absent:
            raise PackageNotFoundError(name)

    monkeypatch.setattr(stores, "distribution", distribution)
    with pytest.raises(ValueError, match=rf'{absent}.*pip install "airflow-provider-business-calendar\[{extra}\]"'):
        Feed("logs", f"{scheme}://exports/%Y%m%d%H.gz", conn_id="vendor")


def test_a_file_system_of_ones_own_is_used_and_its_failure_is_no_gap(tmp_path):
    class Unplugged(LocalFileSystem):
        def ls(self, *arguments, **options):
            raise ConnectionResetError("unplugged")

    root = Location.parse(f"file://{tmp_path}/")
    with pytest.raises(StoreError, match="ConnectionResetError: unplugged") as caught:
        list(open_store(root, Unplugged()).files(root, [f"{root.path}day/"]))
    assert caught.value.transient


@pytest.mark.slow
def test_gcs_without_airflow(new_site):
    site = new_site("gs")
    site.put("day/a")
    store = open_store(site.root, options={"token": "anon", "endpoint_url": site.stand_in.proxy.url})
    assert site.keys("day/", store=store) == ["day/a"]


@pytest.mark.slow
@pytest.mark.parametrize("account", ["acme", "another"])
def test_azures_url_may_name_only_the_account_that_is_connected(new_site, account):
    site = new_site("abfs")
    site.put("day/a")
    root = Location.parse(f"abfss://{site.bucket}@{account}.dfs.core.windows.net/")
    files = site.hook().files(root, ["day/"])
    if account == site.stand_in.ACCOUNT:
        assert [file.key for file in files] == ["day/a"]
    else:
        with pytest.raises(StoreError, match="names the storage account 'another', but the connection is to 'acme'"):
            list(files)


@pytest.mark.slow
def test_azure_without_airflow(new_site, monkeypatch):
    site = new_site("abfs")
    site.put("day/a")
    with pytest.raises(StoreError, match="nothing names the storage account"):
        open_store(site.root)
    extra = json.loads(site.stand_in.connection)["extra"]
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", extra["connection_string"])
    assert site.keys("day/", store=open_store(site.root)) == ["day/a"]


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "library"), [("gs", "gcsfs"), ("abfs", "adlfs"), ("file", "fsspec")])
def test_a_file_system_of_ones_own_gives_what_the_store_does(new_site, scheme, library):
    pytest.importorskip(library)
    site = new_site(scheme)
    site.put("day/05/a", "day/05/deep/b", "day/06/c", body=b"12345")
    options = {}
    if scheme == "gs":
        options = {"token": "anon", "endpoint_url": site.stand_in.proxy.url}
    elif scheme == "abfs":
        options = json.loads(site.stand_in.connection)["extra"]
    store = open_store(site.root, fsspec.filesystem(scheme, **options, skip_instance_cache=True))
    assert site.keys("day/05", "day/07/", store=store) == ["day/05/a", "day/05/deep/b"]
    assert site.files("day/", store=store) == site.files("day/")
    assert store.read(replace(site.root, path=f"{site.root.path}day/06/c")) == b"12345"
    mistyped = replace(site, bucket="mistyped")
    with pytest.raises(StoreError, match="there is no folder"):
        mistyped.keys("day/", store=open_store(mistyped.root, fsspec.filesystem(scheme, **options)))

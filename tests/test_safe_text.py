"""No secret reaches an error, and no text from outside keeps an alert from going out."""

import json
import os
import traceback
from datetime import timedelta
from unittest.mock import Mock

import pytest

from airflow_business_calendar import Feed, PartitionCheckError, PartitionCompletenessSensor, check_partitions
from airflow_business_calendar.feeds.stores import StoreError
from airflow_business_calendar.feeds.stores.errors import as_store_error
from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.version_compat import BaseHook
from tests.contexts import context_of
from tests.sensors.driver import MODES, Result, run
from tests.sensors.gate import Recorder, night

SECRET = "hunter2"
URLS = [
    f"sftp://etl:{SECRET}@vendor/out/",
    f"sftp://me@example.com:{SECRET}@vendor:22/out/",
    f"sftp://etl:open {SECRET}@vendor/out/",
    f"sftp://:{SECRET}@vendor/out/",
    f"s3://key:{SECRET}/more@bucket/",
    f"s3://key:12/{SECRET}@bucket/",
    f"ftp://etl:p@ss{SECRET}@vendor/",
    f"etl:{SECRET}@vendor/out/",
    f"abfs://box@account.dfs.core.windows.net/out?sv=2024&sig={SECRET}/",
    f"https://bucket.example.com/out?X-Amz-Signature={SECRET}&x=/",
    f"aws:///?aws_secret_access_key={SECRET}/",
]


def shown(error):
    return "".join(traceback.format_exception(error, limit=0))


@pytest.mark.parametrize("url", URLS)
@pytest.mark.parametrize(
    "use",
    [
        lambda url: Feed("out", url + "%Y%m%d%H"),
        lambda url: Feed("out", url + "{{ params.name }}%Y%m%d%H"),
        lambda url: Feed(url, "s3://out/%Y%m%d%H"),
        lambda url: Feed("out", "s3://out/%Y%m%d%H", marker_pattern=url + "%Y%m%d%H.ok"),
        lambda url: Feed("out", "s3://out/%Y%m%d%H", conn_id=url),
        lambda url: Feed("out", "s3://out/%Y%m%d%H", store_options={"botocore_config": {"proxies": {"https": url}}}),
        lambda url: PartitionCompletenessSensor(task_id="gate", key_pattern=url + "%Y%m%d%H", bucket_name="{{ b }}"),
        lambda url: check_partitions(None, url + "%Y%m%d%H", day="2026-03-01"),
        lambda url: PartitionCompletenessSensor(task_id="gate", key_pattern="%Y%m%d%H", bucket_name=url),
    ],
)
def test_a_secret_is_refused_and_not_quoted(url, use):
    with pytest.raises(ValueError, match="Put it in an Airflow connection") as refusal:
        use(url)
    assert SECRET not in shown(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        "sftp://etl@vendor:2222/out/a@b_%Y.csv",
        "abfs://box@account.dfs.core.windows.net/%H:%M/a@b",
        "s3://arn:aws:s3:eu-west-1:123456789012:accesspoint/ap/a@b/%Y",
        "s3://bucket/key=%H:%M/what?a=b#c@d",
        'Could not connect to "http://127.0.0.1:9000". Ask ops@example.com',
        "ValueError: ask ops@example.com about 山の日",
    ],
)
def test_other_text_stays_as_it_is(text):
    assert safe_text(text) == text


def test_a_stores_error_loses_the_connections_password_and_so_do_its_causes(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_VENDOR", json.dumps({"conn_type": "sftp", "password": "s3cret-of-vendor"}))
    password = BaseHook.get_connection("vendor").password
    with pytest.raises(StoreError) as failure, as_store_error(lambda error: StoreError(f"{error} {password}\0")):
        raise OSError("refused") from ValueError(f"bad login {password}")
    assert failure.value.reason == r"refused [redacted]\x00"
    assert password not in shown(failure.value)


def run_gate(feed, mode):
    notifier, context = Recorder(), context_of("0 4 * * *", night("04:00"))
    fields = []

    def rendered_gate():
        gate = PartitionCompletenessSensor(task_id="gate", feed=feed, notifier=notifier, **mode)
        gate.render_template_fields({"vendor": BaseHook.get_connection("vendor")})
        fields.extend(getattr(gate, name) for name in gate.template_fields)
        return gate

    return run(rendered_gate, context, night("04:00")), notifier.told, fields


@pytest.fixture
def vendor(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_VENDOR", f"sftp://etl:{SECRET}@127.0.0.1")


@pytest.mark.usefixtures("vendor")
@pytest.mark.parametrize("start", ["{{ vendor.get_uri() }}", "file:///{{ vendor.password }}"])
def test_a_secret_that_a_template_brings_in_is_refused_and_not_quoted(start):
    result, told, fields = run_gate(Feed("out", start + "/out/%Y%m%d.csv", every="day"), {})
    assert isinstance(result.error, PartitionCheckError)
    assert "key_pattern holds a password" in told[0][1]
    assert SECRET not in repr([told, fields, result.xcom, shown(result.error)])


@pytest.mark.usefixtures("vendor")
def test_a_name_in_latin_1_beside_a_gap_is_escaped(tmp_path):
    (tmp_path / os.fsdecode(b"relev\xe9.csv")).write_text("1")
    result, told, _ = run_gate(Feed("out", f"file://{tmp_path}/%Y%m%d.csv", every="day"), {})
    assert told == [("04:00", [0])]
    json.dumps(result.xcom, ensure_ascii=False).encode()
    str(result.error).encode()


@pytest.mark.usefixtures("vendor")
@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
@pytest.mark.parametrize("folder", ["", "/unmounted"])
def test_an_alert_goes_out_though_xcom_refuses_every_push(tmp_path, monkeypatch, mode, folder):
    monkeypatch.setattr(Result, "xcom_push", Mock(side_effect=OSError("the database is down")))
    late = Feed("out", f"file://{tmp_path}{folder}/%Y%m%d.csv", every="day", buffer=timedelta(hours=5))
    result, told, _ = run_gate(late, mode)
    assert (result.state, len(told)) == ("failed", 1)

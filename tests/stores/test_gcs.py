"""Each kind of Google connection, side by side with GCSHook."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from airflow_business_calendar.feeds.stores import StoreError
from tests.stores.proxy import HANG, Proxy, http_answer
from tests.stores.support import failure
from tests.stores.token_server import token_server

pytestmark = pytest.mark.slow


@pytest.fixture
def site(new_site, monkeypatch):
    site = new_site("gs")
    site.put("day/a")
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", site.stand_in.proxy.url)
    return site


@pytest.fixture
def tokens():
    with token_server() as server:
        yield server


@pytest.fixture
def connect(site, tokens, tmp_path, monkeypatch):
    account, key_file = site.stand_in.account | {"token_uri": tokens.url}, tmp_path / "key.json"
    key_file.write_text(json.dumps(account))
    (tmp_path / "subject").write_text("dummy")
    federation = {
        "type": "external_account",
        "audience": "dummy",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": tokens.url,
        "credential_source": {"file": str(tmp_path / "subject")},
    }
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(key_file))
    kinds = {
        "key as JSON": {"keyfile_dict": account},
        "key as text": {"extra__google_cloud_platform__keyfile_dict": json.dumps(account)},
        "key file": {"key_path": str(key_file)},
        "federation": {"credential_config_file": json.dumps(federation), "project": "dummy"},
        "the machine's own": {},
        "anonymous": {"is_anonymous": True},
    }
    return lambda kind: monkeypatch.setenv(
        site.variable, json.dumps({"conn_type": "google_cloud_platform", "extra": kinds[kind]})
    )


@pytest.mark.parametrize(
    "kind", ["key as JSON", "key as text", "key file", "federation", "the machine's own", "anonymous"]
)
def test_a_connection_lists_what_the_hook_does(site, connect, kind):
    from airflow.providers.google.cloud.hooks.gcs import GCSHook

    connect(kind)
    assert site.keys("day/") == GCSHook(site.conn_id).list(site.bucket, prefix="day/") == ["day/a"]


@pytest.mark.parametrize("kind", ["key file", "federation"])
def test_a_token_endpoint_that_is_down_is_waited_for(site, connect, tokens, kind, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    connect(kind)
    tokens.fault = (503, "Service Unavailable")
    assert failure(site).transient
    tokens.fault = None
    assert site.keys("day/") == ["day/a"]


@pytest.mark.parametrize("kind", ["key file", "federation"])
def test_a_key_that_is_refused_is_final(site, connect, tokens, kind):
    connect(kind)
    tokens.fault = (400, {"error": "invalid_grant", "error_description": "Invalid JWT Signature."})
    error = failure(site)
    assert (error.transient, "Invalid JWT Signature" in error.reason) == (False, True)


def test_a_files_time_moves_with_its_content_and_not_with_its_storage_class(site):
    (before,) = site.files("day/")
    site.put("day/a")
    assert site.files("day/")[0].modified > before.modified
    # The emulator never moves "updated", so this answer follows the API's definition of an object.
    cooled = {
        "name": "day/a",
        "size": "1",
        "timeCreated": "2026-03-01T00:00:00.000Z",
        "updated": "2026-03-31T00:00:00.000Z",
    }
    site.stand_in.proxy.fail(http_answer(200, json.dumps({"items": [cooled]})))
    assert site.files("day/")[0].modified == datetime(2026, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize(("requester_pays", "payer"), [(True, ["dummy"]), ("billing", ["billing"]), (False, None)])
def test_requester_pays_names_the_project_that_pays(site, requester_pays, payer):
    assert site.keys("day/", store=site.hook(requester_pays=requester_pays)) == ["day/a"]
    assert [query for query in site.stand_in.proxy.queries if "prefix" in query][-1].get("userProject") == payer


def test_one_cause_is_one_reason_whatever_was_asked(site):
    site.stand_in.deny()
    with pytest.raises(StoreError) as another:
        site.keys("another-day/")
    assert another.value.reason == failure(site).reason
    assert "No storage.objects.list access" in another.value.reason


def test_a_token_endpoint_that_hangs_delays_no_other_store(site, new_site, monkeypatch):
    others = [new_site(scheme) for scheme in ("gs", "abfs", "sftp")]
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with ThreadPoolExecutor(1) as thread, Proxy(fault=HANG) as hanging:
        extra = {"keyfile_dict": site.stand_in.account | {"token_uri": hanging.url}}
        monkeypatch.setenv("AIRFLOW_CONN_STUCK", json.dumps({"conn_type": "google_cloud_platform", "extra": extra}))
        stuck = thread.submit(failure, replace(site, conn_id="stuck"))
        while not hanging.connections:
            assert not wait([stuck], timeout=0.01).done
        assert ([other.keys("day/") for other in others], stuck.done()) == ([[], [], []], False)
        hanging.fail(http_answer(503, "Service Unavailable"))
        assert stuck.result().transient

"""Credentials that change during a wait, and a secrets backend that fails."""

import json
from types import SimpleNamespace

import pytest

from airflow_business_calendar.feeds.stores import Location, StoreError
from airflow_business_calendar.hooks import connections
from airflow_business_calendar.hooks import store as store_hook
from airflow_business_calendar.hooks.store import StoreAccess, StoreHook
from airflow_business_calendar.version_compat import AirflowNotFoundException, BaseHook
from tests.benchmarks.listing_server import serving
from tests.feeds.support import FakeS3, key

pytestmark = pytest.mark.slow

ROOT = Location("s3", "exports")
HOURS = [key(hour, "") for hour in range(24)]


def count(hook):
    return len(list(hook.files(ROOT, HOURS)))


def failure(hook):
    with pytest.raises(StoreError) as caught:
        count(hook)
    return caught.value


@pytest.fixture
def s3(monkeypatch):
    """A day in two pages, for which only `valid_token` will do. The machine's own endpoint is not this one."""
    s3 = SimpleNamespace(bucket=FakeS3(map(key, range(24)), page_limits=[12]), valid_token="first")

    def refusal(headers):
        return None if headers.get("X-Amz-Security-Token") == s3.valid_token else "ExpiredToken"

    with serving(s3.bucket, refusal) as connection:

        def renew(token, conn_id="vendor"):
            fields = json.loads(connection)
            fields["extra"]["aws_session_token"] = s3.valid_token = token
            monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps(fields))

        s3.renew, s3.endpoint_url = renew, json.loads(connection)["extra"]["endpoint_url"]
        renew("first")
        yield s3


@pytest.fixture
def backend(monkeypatch):
    """Counts lookups, and raises each of `failures` first."""
    backend, get_connection = SimpleNamespace(lookups=0, failures=[]), BaseHook.get_connection

    def look_up(conn_id):
        backend.lookups += 1
        if backend.failures:
            raise backend.failures.pop()
        return get_connection(conn_id)

    monkeypatch.setattr(BaseHook, "get_connection", look_up)
    monkeypatch.setattr(connections, "time", SimpleNamespace(sleep=lambda seconds: None))
    return backend


@pytest.fixture
def a_minute_later(monkeypatch):
    monotonic = store_hook.monotonic
    return lambda: monkeypatch.setattr(store_hook, "monotonic", lambda: monotonic() + 61)


def test_a_wait_reads_its_connection_once_while_all_is_well(s3, backend):
    hook = StoreHook(StoreAccess("s3", "vendor"))
    assert [count(hook), count(hook), backend.lookups] == [24, 24, 1]


def test_a_token_that_is_renewed_between_two_polls_is_taken_up_at_once(s3):
    hook = StoreHook(StoreAccess("s3", "vendor"))
    assert count(hook) == 24
    s3.renew("second")
    assert count(hook) == 24


def test_a_token_that_is_renewed_between_two_pages_is_taken_up_by_the_next_poll(s3):
    hook = StoreHook(StoreAccess("s3", "vendor"))
    files = hook.files(ROOT, HOURS)
    next(files)
    s3.renew("second")
    with pytest.raises(StoreError, match="ExpiredToken") as caught:
        list(files)
    assert caught.value.transient
    assert count(hook) == 24


def test_a_token_that_expires_and_is_not_renewed_is_final(s3, a_minute_later):
    hook = StoreHook(StoreAccess("s3", "vendor"))
    assert count(hook) == 24
    s3.valid_token = "one that nobody has stored"
    assert not failure(hook).transient
    a_minute_later()
    assert not failure(hook).transient


def test_a_long_lived_process_takes_up_new_credentials_of_the_machine(s3, monkeypatch, a_minute_later):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.endpoint_url)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "first")
    assert count(StoreHook(StoreAccess("s3", None))) == 24
    s3.valid_token = "second"
    monkeypatch.setenv("AWS_SESSION_TOKEN", "second")
    a_minute_later()
    assert count(StoreHook(StoreAccess("s3", None))) == 24


@pytest.mark.parametrize("conn_id", ["vendor", "aws_default"])
def test_a_backend_that_times_out_twice_is_asked_again(s3, backend, conn_id):
    s3.renew("first", conn_id)
    backend.failures = [AirflowNotFoundException()] * 2
    assert count(StoreHook(StoreAccess("s3", conn_id))) == 24


@pytest.mark.parametrize("conn_id", ["vendor", "aws_default"])
def test_a_connection_that_was_there_is_waited_for_in_the_triggerer_too(s3, backend, conn_id):
    s3.renew("first", conn_id)
    in_worker = StoreHook(StoreAccess("s3", conn_id))
    assert count(in_worker) == 24
    in_triggerer = StoreHook(StoreAccess.from_json(in_worker.access.to_json()))
    backend.failures = [AirflowNotFoundException()] * 3
    error = failure(in_triggerer)
    assert (error.transient, "secrets backend does not answer" in error.reason) == (True, True)
    assert count(in_triggerer) == 24


def test_a_default_connection_that_seemed_absent_is_looked_for_again(s3, backend, a_minute_later):
    s3.renew("first", "aws_default")
    hook = StoreHook(StoreAccess("s3", "aws_default"))
    backend.failures = [AirflowNotFoundException()] * 3
    assert list(hook.files(ROOT, [])) == []
    a_minute_later()
    assert count(hook) == 24


def test_a_mistyped_connection_is_final_even_with_nothing_to_list(backend):
    with pytest.raises(StoreError, match="there is no Airflow connection 'vendro'") as caught:
        list(StoreHook(StoreAccess("s3", "vendro")).files(ROOT, []))
    assert not caught.value.transient


@pytest.mark.parametrize(("error", "transient"), [(TimeoutError("no answer"), True), (PermissionError("no"), False)])
def test_a_lookup_that_raises_is_could_not_check(backend, error, transient):
    backend.failures = [error]
    found = failure(StoreHook(StoreAccess("s3", "vendor")))
    assert found.reason.startswith("the Airflow connection 'vendor' could not be read")
    assert found.transient is transient


def test_version_1_of_the_access_opens_whole():
    options = {"region_name": "eu-west-1", "verify": False, "botocore_config": {"read_timeout": 5}}
    stored = {"aws_conn_id": "vendor", "requester_pays": True, **options}
    assert StoreAccess.from_json(stored) == StoreAccess("s3", "vendor", {"requester_pays": True, **options})


def test_version_2_of_the_access_opens_whole_and_a_later_one_says_what_to_do():
    stored = {"version": 2, "scheme": "gs", "conn_id": "lake", "options": {"project": "p"}, "was_found": True}
    assert StoreAccess.from_json(stored) == StoreAccess("gs", "lake", {"project": "p"}, was_found=True)
    with pytest.raises(ValueError, match="Install the same release"):
        StoreAccess.from_json(stored | {"version": 3})

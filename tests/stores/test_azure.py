"""Each kind of Azure connection, side by side with WasbHook, against an Azurite that checks tokens."""

import json
import traceback
from datetime import UTC, datetime, timedelta
from itertools import count
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from airflow_business_calendar.feeds.stores import Location, StoreError
from airflow_business_calendar.hooks.store import StoreAccess, StoreHook
from tests.stores.proxy import DROP, Proxy, http_answer
from tests.stores.stand_ins import Azure
from tests.stores.support import Site, failure
from tests.stores.token_server import TENANT, token_server, write_certificate

pytestmark = pytest.mark.slow

_numbers = count()


class AzureWithTls(Azure):
    def __init__(self, folder):
        self._folder = folder

    def start(self, stack):
        self.certificate = write_certificate(self._folder / "loopback.pem")
        self.flags = ["--oauth", "basic", "--cert", self.certificate, "--key", self.certificate]
        stack.enter_context(patch.dict("os.environ", REQUESTS_CA_BUNDLE=self.certificate))
        super().start(stack)

    def _connection_string(self, port):
        return super()._connection_string(port).replace("http:", "https:")


@pytest.fixture(scope="module")
def azure(tmp_path_factory):
    with AzureWithTls(tmp_path_factory.mktemp("azure")) as stand_in:
        yield stand_in


@pytest.fixture
def site(azure):
    site = Site("abfs", azure, f"exports-{next(_numbers)}", "vendor")
    azure.create_bucket(site.bucket)
    site.put("day/a")
    return site


@pytest.fixture
def tokens(azure, monkeypatch):
    """The machine's managed identity is this server too, and no other source of credentials is tried."""
    with token_server(azure.certificate) as server:
        monkeypatch.setenv("IDENTITY_ENDPOINT", f"{server.url}/identity")
        monkeypatch.setenv("IDENTITY_HEADER", "dummy")
        monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "prod")
        yield server


@pytest.fixture
def connect(site, tokens, monkeypatch):
    from azure.storage.blob import generate_account_sas, generate_container_sas

    azure = site.stand_in
    url = f"https://127.0.0.1:{azure.port}/{azure.ACCOUNT}"
    rights = {"account_key": azure.KEY, "expiry": datetime.now(UTC) + timedelta(hours=1)}
    account_sas = generate_account_sas(azure.ACCOUNT, resource_types="sco", permission="rl", **rights)
    authority = {"authority": tokens.url, "disable_instance_discovery": True}
    kinds = {
        "connection string": json.loads(azure.connection),
        "key as the password": {"host": url, "login": azure.ACCOUNT, "password": azure.KEY},
        "account_key": {"host": url, "extra": {"account_key": azure.KEY}},
        "shared_access_key": {"host": url, "extra": {"extra__wasb__shared_access_key": azure.KEY}},
        "account SAS": {"host": url, "extra": {"sas_token": f"?{account_sas}"}},
        "SAS URL": {"extra": {"sas_token": f"{url}?{account_sas}"}},
        "container SAS, list only": {
            "host": url,
            "extra": {"sas_token": "?" + generate_container_sas(azure.ACCOUNT, site.bucket, permission="l", **rights)},
        },
        "service principal": {
            "host": url,
            "login": "app",
            "password": "dummy-secret",
            "extra": {"tenant_id": TENANT, "client_secret_auth_config": authority},
        },
        "managed identity": {"host": url},
    }
    return lambda kind, **changes: monkeypatch.setenv(
        site.variable, json.dumps({"conn_type": "wasb", **kinds[kind], **changes})
    )


@pytest.mark.parametrize(
    "kind",
    [
        "connection string",
        "key as the password",
        "account_key",
        "shared_access_key",
        "account SAS",
        "SAS URL",
        "container SAS, list only",
        "service principal",
        "managed identity",
    ],
)
def test_a_connection_lists_what_the_hook_does_and_an_absent_file_is_no_failure(site, connect, kind):
    from airflow.providers.microsoft.azure.hooks.wasb import WasbHook

    connect(kind)
    assert site.keys("day/") == WasbHook(site.conn_id).get_blobs_list(site.bucket, "day/") == ["day/a"]
    assert site.keys("another-day/") == []


@pytest.mark.parametrize("kind", ["service principal", "managed identity"])
def test_a_token_endpoint_that_is_down_is_waited_for(site, connect, tokens, kind, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    connect(kind)
    tokens.fault = (503, "Service Unavailable")
    assert failure(site).transient


def test_a_secret_or_a_key_that_is_refused_is_final(site, connect, tokens, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    connect("service principal")
    tokens.fault = (401, {"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret."})
    error = failure(site)
    assert (error.transient, "AADSTS7000215" in error.reason, "dummy-secret" in error.reason) == (False, True, False)
    connect("key as the password", password="bWlzdHlwZWQ=")
    assert not failure(site).transient


@pytest.mark.parametrize(
    ("fields", "bucket"),
    [
        ({"conn_type": "adls", "password": Azure.KEY, "extra": {"account_name": "acme"}}, "exports"),
        ({"conn_type": "adls", "host": "acme.dfs.core.windows.net", "password": Azure.KEY}, "exports"),
        ({"conn_type": "wasb", "login": "acme", "password": Azure.KEY}, "exports"),
        ({"conn_type": "wasb", "password": Azure.KEY}, "exports@acme.dfs.core.windows.net"),
    ],
)
def test_each_way_to_name_the_account_leads_to_its_blob_endpoint(azure, fields, bucket, monkeypatch):
    asked = []

    def list_blob_names(container, **options):
        asked.append(container.url)
        return SimpleNamespace(by_page=list)

    monkeypatch.setattr("azure.storage.blob.ContainerClient.list_blob_names", list_blob_names)
    monkeypatch.setenv("AIRFLOW_CONN_VENDOR", json.dumps(fields))
    list(StoreHook(StoreAccess("abfs", "vendor")).files(Location("abfs", bucket), ["day/"]))
    assert asked == ["https://acme.blob.core.windows.net/exports"]


def test_a_folder_is_not_a_file(site, connect):
    connect("connection string")
    site.stand_in.client.get_blob_client(site.bucket, "day/hour").upload_blob(b"", metadata={"hdi_isfolder": "true"})
    assert site.keys("day/") == ["day/a"]


@pytest.mark.parametrize("scheme", ["abfs", "gs"])
def test_a_proxys_page_is_not_an_empty_listing(new_site, scheme, monkeypatch):
    site = new_site(scheme)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    site.stand_in.proxy.fail(http_answer(200, "<html><body>Please sign in</body></html>"))
    with pytest.raises(StoreError):
        site.keys("day/")


def test_a_sas_is_not_shown_when_the_server_is_gone(site, connect, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with Proxy(fault=DROP) as gone:
        connect("SAS URL", extra={"sas_token": f"https://127.0.0.1:{gone.port}/acme?sv=2024-11-04&sp=l&sig=hunter2"})
        error = failure(site)
    assert (error.transient, "hunter2" in "".join(traceback.format_exception(error))) == (True, False)

"""Logging in to an SFTP server, and trusting it."""

import json
import traceback
from pathlib import Path

import pytest

from airflow_business_calendar.feeds.stores import Location, StoreError, open_store

pytestmark = pytest.mark.slow


@pytest.fixture
def site(new_site):
    site = new_site("sftp")
    site.put("day/a")
    return site


@pytest.fixture
def host_key(site):
    return json.loads(site.stand_in.connection)["extra"]["host_key"]


@pytest.fixture
def edit_connection(site, monkeypatch):
    def edit(**fields):
        monkeypatch.setenv(site.variable, json.dumps(json.loads(site.stand_in.connection) | fields))

    return edit


def refusal(site):
    with pytest.raises(StoreError) as caught:
        site.keys("day/")
    assert not caught.value.transient
    return caught.value


def another_key():
    import asyncssh

    return asyncssh.generate_private_key("ssh-ed25519")


@pytest.mark.parametrize("field", ["private_key", "key_file"])
def test_a_login_with_a_key(site, edit_connection, host_key, tmp_path, field):
    key = site.stand_in.server.client_key.export_private_key("pkcs8-pem", passphrase="dummy-phrase").decode()
    (tmp_path / "key").write_text(key)
    value = key if field == "private_key" else str(tmp_path / "key")
    edit_connection(password=None, extra={field: value, "private_key_passphrase": "dummy-phrase", "host_key": host_key})
    assert site.keys("day/") == ["day/a"]


def test_a_wrong_password_is_tried_once_and_not_shown(site, edit_connection):
    edit_connection(password="hunter2")
    logins = site.stand_in.proxy.connections
    error = refusal(site)
    assert "Permission denied" in error.reason
    assert "hunter2" not in "".join(traceback.format_exception(error))
    assert site.stand_in.proxy.connections == logins + 1


def test_a_damaged_private_key_is_not_shown(site, edit_connection, host_key):
    edit_connection(extra={"private_key": "hunter2", "host_key": host_key})
    assert "hunter2" not in "".join(traceback.format_exception(refusal(site)))


def test_a_server_that_is_unknown_or_has_another_key_is_refused(site, edit_connection):
    for extra in ({}, {"host_key": another_key().export_public_key().decode()}):
        edit_connection(extra=extra)
        assert "the connection's host_key" in refusal(site).reason


def test_the_check_of_the_server_can_be_turned_off(site, edit_connection):
    edit_connection(extra={"no_host_key_check": "true"})
    assert site.keys("day/") == ["day/a"]


def test_without_a_connection_the_url_and_the_users_ssh_folder_apply(site, host_key):
    server, folder = site.stand_in.server, Path.home() / ".ssh"
    folder.mkdir()
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{server.port} {host_key}\n")
    (folder / "id_ed25519").write_bytes(server.client_key.export_private_key())
    root = Location.parse(f"sftp://dummy@127.0.0.1:{server.port}/{site.bucket}/")
    assert [file.key for file in open_store(root).files(root, [root.path])] == [f"{site.bucket}/day/a"]


@pytest.mark.parametrize(("server", "conflict"), [("bob@vendor", "username 'bob'"), ("vendor:2222", "port 2222")])
def test_a_url_that_contradicts_the_connection_is_refused(site, server, conflict):
    root = Location("sftp", server, f"{site.bucket}/")
    with pytest.raises(StoreError, match=f"the URL has the {conflict}, but the connection"):
        list(site.hook().files(root, [root.path]))

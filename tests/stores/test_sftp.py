"""Logging in to an SFTP server, and trusting it."""

import asyncio
import json
import threading
import traceback
from functools import partial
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


def listed_by_the_hook(site):
    from airflow.providers.sftp.hooks.sftp import SFTPHook

    return [f"day/{name}" for name in SFTPHook(site.conn_id).list_directory(f"/{site.bucket}/day")]


LOGINS = {
    "a password with a line break": lambda key, path: ("dummy-password\n", {}),
    "private_key": lambda key, path: (None, {"private_key": key, "private_key_passphrase": "dummy-phrase"}),
    "key_file, opened by the password": lambda key, path: ("dummy-phrase", {"key_file": path}),
    "the user's own key, opened by the password": lambda key, path: ("dummy-phrase", {}),
    "a password, beside a key that it does not open": lambda key, path: ("dummy-password", {"key_file": path}),
    "a null host_key": lambda key, path: ("dummy-password", {"host_key": None, "no_host_key_check": True}),
    "allow_host_key_change": lambda key, path: ("dummy-password", {"host_key": None, "allow_host_key_change": "true"}),
    "other extras": lambda key, path: (
        "dummy-password",
        {
            "conn_timeout": "10",
            "compress": "false",
            "look_for_keys": "false",
            "disabled_algorithms": {"pubkeys": ["rsa-sha2-256", "rsa-sha2-512"], "ciphers": ["aes128-ctr"]},
        },
    ),
}


@pytest.mark.parametrize("login", LOGINS.values(), ids=LOGINS)
def test_a_connection_lists_what_the_hook_does(site, edit_connection, host_key, login):
    path = Path.home() / ".ssh" / "id_ed25519"
    path.parent.mkdir()
    site.stand_in.server.client_key.write_private_key(path, passphrase="dummy-phrase", rounds=1, ignore_few_rounds=True)
    password, extra = login(path.read_text(), str(path))
    edit_connection(password=password, extra={"host_key": host_key, **extra})
    assert site.keys("day/") == listed_by_the_hook(site) == ["day/a"]


def test_a_key_file_is_opened_by_its_passphrase_too(site, edit_connection, host_key, tmp_path):
    site.stand_in.server.client_key.write_private_key(tmp_path / "key", "pkcs8-pem", passphrase="dummy-phrase")
    extra = {"key_file": str(tmp_path / "key"), "private_key_passphrase": "dummy-phrase", "host_key": host_key}
    edit_connection(password=None, extra=extra)
    assert site.keys("day/") == ["day/a"]


@pytest.mark.parametrize("known_hosts", ["{folder}/hosts", "None"])
def test_the_extras_that_only_the_async_hook_reads(site, edit_connection, host_key, tmp_path, known_hosts):
    from airflow.providers.sftp.hooks.sftp import SFTPHookAsync

    server = site.stand_in.server
    server.client_key.write_private_key(tmp_path / "key", "pkcs8-pem", passphrase="dummy-phrase")
    (tmp_path / "hosts").write_text(f"[127.0.0.1]:{server.port} {host_key}\n")
    extra = {"key_file": str(tmp_path / "key"), "passphrase": "dummy-phrase"}
    extra["known_hosts"] = known_hosts.format(folder=tmp_path)
    edit_connection(port=server.port, password=None, extra=extra)
    assert "a" in asyncio.run(SFTPHookAsync(site.conn_id).list_directory(f"/{site.bucket}/day"))
    assert site.keys("day/") == ["day/a"]


@pytest.mark.parametrize("extra", [{}, {"ciphers": ["aes128-cbc"]}], ids=str)
def test_a_server_that_has_only_old_algorithms(site, edit_connection, host_key, monkeypatch, extra):
    import asyncssh

    from demo.sftp_server import SftpServer

    monkeypatch.setattr(asyncssh, "listen", partial(asyncssh.listen, encryption_algs="aes128-cbc", mac_algs="hmac-md5"))
    with SftpServer() as old:
        old.put(site.bucket, "day/a")
        edit_connection(port=old.port, extra={"no_host_key_check": True, **extra})
        assert site.keys("day/") == listed_by_the_hook(site) == ["day/a"]


@pytest.mark.parametrize(
    ("code", "words", "transient"),
    [
        (12, "No", True),
        (11, "Server is busy", True),
        (2, "Too many concurrent sessions", True),
        (2, "Too many authentication failures", False),
    ],
)
def test_a_server_that_hangs_up_is_waited_for_unless_it_refused_the_login(site, monkeypatch, code, words, transient):
    import asyncssh

    def hang_up(*arguments):
        raise asyncssh.DisconnectError(code, words)

    monkeypatch.setattr("demo.sftp_server._PasswordCheck.validate_password", hang_up)
    with pytest.raises(StoreError, match=words) as caught:
        site.keys("day/")
    assert caught.value.transient is transient


def test_a_server_that_hangs_in_the_middle_of_a_listing_is_given_up_on(site, monkeypatch):
    async def scandir(server, path):
        yield await asyncio.Future()

    monkeypatch.setattr("asyncssh.SFTPServer.scandir", scandir)
    with pytest.raises(StoreError, match="TimeoutError") as caught:
        site.keys("day/", store=site.hook(timeout=2))
    assert caught.value.transient


def test_a_listing_works_inside_an_event_loop_and_leaves_no_thread(site):
    async def in_a_notebook():
        return site.keys("day/")

    assert asyncio.run(in_a_notebook()) == ["day/a"]
    assert [thread.name for thread in threading.enumerate() if thread.name.startswith("sftp")] == []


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


def test_a_server_that_is_unknown_or_has_another_key_is_refused(site, edit_connection, tmp_path):
    other_key = another_key().export_public_key().decode()
    (hosts := tmp_path / "hosts").write_text(f"127.0.0.1 {other_key}")
    for extra in ({}, {"host_key": None}, {"host_key": other_key}, {"known_hosts": str(hosts)}, {"known_hosts": ""}):
        edit_connection(extra=extra)
        reason = refusal(site).reason
        assert ("the connection's host_key" in reason, "SFTPHook" in reason) == (True, True)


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

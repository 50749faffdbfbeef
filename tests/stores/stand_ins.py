"""The five stores on loopback, each with the same few controls and a real Airflow connection of its own type."""

import base64
import errno
import json
import os
import shutil
import socket
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest

from demo.processes import Processes, free_port
from demo.s3_server import S3Server
from tests.stores.proxy import DROP, Proxy, http_answer

_START_SECONDS = 120


def give_up_on_stand_in(reason):
    if os.environ.get("REQUIRE_STAND_INS"):
        pytest.fail(reason)
    pytest.skip(reason)


class StandIn:
    """`url(bucket)` is what a feed's pattern starts with. A bucket is a top-level folder on SFTP and on a disk."""

    packages = ()
    programs = ()
    proxy = None

    def __enter__(self):
        self.require_all()
        with ExitStack() as stack:
            self.start(stack)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exc_info):
        self._cleanup.close()

    def drop_connections(self):
        self.proxy.fail(DROP)

    def restore(self):
        self.proxy.fail(None)

    def require_all(self):
        absent = [name for name in self.programs if not shutil.which(name)]
        for name in self.packages:
            try:
                distribution(name)
            except PackageNotFoundError:
                absent.append(name)
        if absent:
            give_up_on_stand_in(f"the {type(self).__name__} tests need {', '.join(absent)}")


class S3(StandIn):
    def start(self, stack):
        server = stack.enter_context(S3Server())
        self.proxy = stack.enter_context(Proxy(urlsplit(server.endpoint_url).port))
        self.connection = server.connection.replace(server.endpoint_url, self.proxy.url)
        self.create_bucket, self.put = server.create_bucket, server.put

    def url(self, bucket):
        return f"s3://{bucket}"

    def deny(self):
        self.proxy.fail(http_answer(403, "<Error><Code>AccessDenied</Code><Message>No</Message></Error>"))


class Gcs(StandIn):
    """The connection holds a service account's key, whose tokens come from loopback too."""

    packages = ("google-cloud-storage", "gcp-storage-emulator", "apache-airflow-providers-google")

    def start(self, stack):
        from cryptography.hazmat.primitives.asymmetric import rsa
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
        from gcp_storage_emulator.server import create_server

        port = free_port()
        self.endpoint = f"http://127.0.0.1:{port}"
        stack.enter_context(create_server("127.0.0.1", port, in_memory=True))
        self.proxy = stack.enter_context(Proxy(port))
        tokens = stack.enter_context(Proxy(fault=http_answer(200, '{"access_token": "dummy", "expires_in": 3600}')))
        key = rsa.generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        self.account = {
            "type": "service_account",
            "project_id": "dummy",
            "client_email": "dummy@dummy.invalid",
            "private_key": key.decode(),
            "token_uri": tokens.url,
        }
        extra = {"keyfile_dict": self.account, "gcs.endpoint": self.proxy.url}
        self.connection = json.dumps({"conn_type": "google_cloud_platform", "extra": extra})

    def url(self, bucket):
        return f"gs://{bucket}"

    def create_bucket(self, name):
        self._post("storage/v1/b", json={"name": name})

    def put(self, bucket, key, body=b"x"):
        path = f"upload/storage/v1/b/{bucket}/o"
        if body:
            self._post(path, params={"uploadType": "media", "name": key}, data=body)
        else:  # which the emulator takes only as a multipart upload
            from google.auth.credentials import AnonymousCredentials
            from google.cloud.storage import Client

            client = Client("dummy", AnonymousCredentials(), client_options={"api_endpoint": self.endpoint})
            client.bucket(bucket).blob(key).upload_from_string(body)

    def deny(self):
        self.proxy.fail(http_answer(403, '{"error": {"code": 403, "message": "No storage.objects.list access."}}'))

    def _post(self, path, **request):
        import requests

        headers = {} if "json" in request else {"Content-Type": "application/octet-stream"}
        requests.post(f"{self.endpoint}/{path}", headers=headers, **request).raise_for_status()


class Azure(StandIn):
    packages = ("azure-storage-blob", "apache-airflow-providers-microsoft-azure")
    programs = ("azurite-blob",)
    ACCOUNT, KEY = "acme", base64.b64encode(b"dummy-account-key").decode()
    flags = ()

    def start(self, stack):
        from azure.storage.blob import BlobServiceClient

        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="azurite-"))), free_port()
        processes = Processes(folder)
        stack.callback(processes.stop)
        flags = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent", *self.flags]
        processes.start(
            "azurite",
            ["azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", str(port), *flags],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "AZURITE_ACCOUNTS": f"{self.ACCOUNT}:{self.KEY}"},
        )
        _wait_for_port(port, processes)
        self.port, self.proxy = port, stack.enter_context(Proxy(port))
        self.client = stack.enter_context(BlobServiceClient.from_connection_string(self._connection_string(port)))
        extra = {"connection_string": self._connection_string(self.proxy.port)}
        self.connection = json.dumps({"conn_type": "wasb", "extra": extra})

    def url(self, bucket):
        return f"abfs://{bucket}"

    def create_bucket(self, name):
        self.client.create_container(name)

    def put(self, bucket, key, body=b"x"):
        self.client.get_blob_client(bucket, key).upload_blob(body, overwrite=True)

    def deny(self):
        self.proxy.fail(http_answer(403, "<Error><Code>AuthorizationFailure</Code><Message>No</Message></Error>"))

    def _connection_string(self, port):
        return f"AccountName={self.ACCOUNT};AccountKey={self.KEY};BlobEndpoint=http://127.0.0.1:{port}/{self.ACCOUNT}"


class Sftp(StandIn):
    packages = ("asyncssh",)

    def start(self, stack):
        from demo.sftp_server import SftpServer

        self.server = stack.enter_context(SftpServer())
        self.proxy = stack.enter_context(Proxy(self.server.port))
        self.connection = json.dumps(json.loads(self.server.connection) | {"port": self.proxy.port})
        self.create_bucket, self.put = self.server.create_bucket, self.server.put
        self._faults = stack.enter_context(ExitStack())

    def url(self, bucket):
        return f"sftp://vendor/{bucket}"

    def deny(self):
        self._faults.enter_context(_unreadable(self.server.folder, errno.EACCES))

    def restore(self):
        self._faults.close()
        super().restore()


class Disk(StandIn):
    connection = None

    def start(self, stack):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="disk-")))
        self._faults = stack.enter_context(ExitStack())

    def url(self, bucket):
        return f"file://{self.folder}/{bucket}"

    def create_bucket(self, name):
        (self.folder / name).mkdir()

    def put(self, bucket, key, body=b"x"):
        path = self.folder / bucket / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)

    def deny(self):
        self._faults.enter_context(_unreadable(self.folder, errno.EACCES))

    def drop_connections(self):
        """As a network disk does when its server restarts."""
        self._faults.enter_context(_unreadable(self.folder, errno.ESTALE))

    def restore(self):
        self._faults.close()


STAND_INS = {"s3": S3, "gs": Gcs, "abfs": Azure, "sftp": Sftp, "file": Disk}


@contextmanager
def _unreadable(top, code):
    """Not chmod, which does not stop root, as whom containers often run the tests."""

    def refusing(original):
        def call(path=".", *arguments, **options):
            if not isinstance(path, int) and os.fsdecode(path).startswith(str(top)):
                raise OSError(code, os.strerror(code), os.fsdecode(path))
            return original(path, *arguments, **options)

        return call

    refused = {name: refusing(getattr(os, name)) for name in ("scandir", "stat", "open")}
    with patch.multiple(os, **refused), patch.object(Path, "open", refusing(Path.open)):
        yield


def _wait_for_port(port, processes):
    give_up_at = time.monotonic() + _START_SECONDS
    while time.monotonic() < give_up_at:
        processes.check()
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise RuntimeError(f"nothing listened on port {port} within {_START_SECONDS} s")

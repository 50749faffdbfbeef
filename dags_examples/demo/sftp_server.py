"""A local SFTP server for the demo and the tests: asyncssh on a free loopback port, serving a temporary folder."""

from __future__ import annotations

import asyncio
import json
import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Coroutine
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import asyncssh

USER, PASSWORD = "dummy", "dummy-password"


class SftpServer:
    """Serves SFTP inside a ``with`` block. It is used like ``S3Server``, with a top-level folder for a bucket."""

    def __enter__(self) -> Self:
        logging.getLogger("asyncssh").setLevel(logging.WARNING)
        self.folder = Path(tempfile.mkdtemp(prefix="sftp-"))
        self.client_key = asyncssh.generate_private_key("ssh-ed25519")
        self._host_key = asyncssh.generate_private_key("ssh-ed25519")
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._server = self._run(self._listen())
        self.port: int = self._server.get_port()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._loop.call_soon_threadsafe(self._server.close)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        shutil.rmtree(self.folder)

    @property
    def connection(self) -> str:
        """An Airflow connection to this server, as the JSON text of an ``AIRFLOW_CONN_...`` variable."""
        address = {"conn_type": "sftp", "host": "127.0.0.1", "port": self.port}
        extra = {"host_key": self._host_key.export_public_key().decode().strip()}
        return json.dumps({**address, "login": USER, "password": PASSWORD, "extra": extra})

    def url(self, bucket: str) -> str:
        return f"sftp://127.0.0.1:{self.port}/{bucket}"

    def create_bucket(self, name: str) -> None:
        """Make an empty top-level folder, or empty the one that has this name."""
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()

    def put(self, bucket: str, key: str, body: bytes = b"x", last_modified: datetime | None = None) -> None:
        """Store a file as if it had been written at ``last_modified``."""
        path = self.folder / bucket / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
        if last_modified is not None:
            os.utime(path, (last_modified.timestamp(), last_modified.timestamp()))

    async def _listen(self) -> asyncssh.SSHAcceptor:
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            config=None,
            server_factory=_PasswordCheck,
            server_host_keys=[self._host_key],
            authorized_client_keys=asyncssh.import_authorized_keys(self.client_key.export_public_key().decode()),
            sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=os.fsencode(self.folder)),
            gss_host=None,
        )

    def _run(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


class _PasswordCheck(asyncssh.SSHServer):
    def password_auth_supported(self) -> bool:
        return True

    def validate_password(self, username: str, password: str) -> bool:
        return (username, password) == (USER, PASSWORD)

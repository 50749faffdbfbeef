"""A check of an absent day in one folder of many files, on each store, through its real client where it has one.

The emulators are too slow to fill, or do not list in pages, so a server here answers for GCS, Azure and SFTP. Each
runs in a process of its own, so that its memory is not counted as the check's.
"""

import json
import logging
import multiprocessing
import os
import threading
import tracemalloc
from bisect import bisect_left
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from stat import S_IFREG
from tempfile import TemporaryDirectory
from unittest.mock import patch
from urllib.parse import parse_qsl, urlsplit

from airflow_business_calendar import Feed
from airflow_business_calendar.feeds.stores.folders import Disk, Sftp
from tests.benchmarks.listing_server import serving
from tests.feeds.support import DAY, MUCH_LATER, FakeS3

SCHEMES = ("s3", "gs", "abfs", "sftp", "file")

_PROCESSES = multiprocessing.get_context("fork")
_AZURE_BLOB = (
    "<Blob><Name>{}</Name><Properties><Last-Modified>Sun, 01 Mar 2026 00:00:00 GMT</Last-Modified>"
    "<Content-Length>1</Content-Length><BlobType>BlockBlob</BlobType></Properties><Metadata/></Blob>"
)


def absent_day(scheme, count):
    """The names that the check read, and its peak memory in bytes.

    The date comes after a wildcard, so no prefix narrows the listing. Other feeds' files make it look for hints too.
    """
    logging.getLogger("asyncssh").setLevel(logging.WARNING)
    names = _PROCESSES.RawValue("q")
    with (
        _server(scheme, count, names) as (url, connection),
        _counting_scans(Sftp if scheme == "sftp" else Disk, names),
        patch.dict(os.environ, AIRFLOW_CONN_FLAT=connection),
    ):
        feed = Feed("orders", f"{url}/out/*_%Y%m%d.csv", every="day", conn_id="flat" if connection else None)
        feed.replace(key_pattern=f"{url}/empty/%Y%m%d.csv").check(day=DAY)  # loads the libraries
        names.value = 0
        tracemalloc.start()
        try:
            assert len(feed.check(day=DAY, now=MUCH_LATER).missing) == 1
            return names.value, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


@contextmanager
def _server(scheme, count, names):
    """The store's URL and its Airflow connection."""
    ours, theirs = _PROCESSES.Pipe()

    def run():
        ours.close()
        ending = f"{DAY - timedelta(100):%Y%m%d}"
        keys = [f"out/{number:06}_{ending}.{('csv', 'txt')[number % 2]}" for number in range(count)]
        serve = {"s3": _s3, "gs": _blobs, "abfs": _blobs, "sftp": _sftp, "file": _disk}[scheme]
        with serve(scheme, keys, names) as address:
            theirs.send(address)
            theirs.poll(None)  # until our end is closed

    process = _PROCESSES.Process(target=run)
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        ours.close()
        process.join()


def _counting_scans(filesystem, names):
    scan = filesystem.scan

    def counting(self, folder):
        for entry in scan(self, folder):
            names.value += 1
            yield entry

    return patch.object(filesystem, "scan", counting)


@contextmanager
def _s3(scheme, keys, names):
    class Counting(FakeS3):
        def list_objects_v2(self, **request):
            page = super().list_objects_v2(**request)
            names.value += page["KeyCount"]
            return page

    with serving(Counting(keys)) as connection:
        yield "s3://exports", connection


@contextmanager
def _blobs(scheme, keys, names):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            query = dict(parse_qsl(urlsplit(self.path).query))
            prefix, size = query.get("prefix", ""), int(query.get("maxResults", query.get("maxresults", 0)))
            first = int(query.get("pageToken", query.get("marker", bisect_left(keys, prefix))))
            page = [key for key in keys[first : first + size] if key.startswith(prefix)]
            token = str(first + size) if page and len(page) == size else ""
            names.value += len(page)
            if scheme == "gs":
                items = [{"name": key, "size": "1", "timeCreated": "2026-03-01T00:00:00.000Z"} for key in page]
                body = json.dumps({"items": items, "nextPageToken": token or None})
            else:
                blobs = f"<Blobs>{''.join(map(_AZURE_BLOB.format, page))}</Blobs><NextMarker>{token}</NextMarker>"
                body = f"<EnumerationResults><MaxResults>{size}</MaxResults>{blobs}</EnumerationResults>"
            self.send_response(200)
            self.send_header("Content-Type", "application/json" if scheme == "gs" else "application/xml")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        google = {"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True, "gcs.endpoint": url}}
        azure = {"conn_type": "wasb", "host": f"{url}/acme", "extra": {"anon": True}}
        yield f"{scheme}://exports", json.dumps(google if scheme == "gs" else azure)
        server.shutdown()


@contextmanager
def _sftp(scheme, keys, names):
    import asyncssh

    from demo.sftp_server import SftpServer

    async def scandir(_server, folder):
        one_byte = asyncssh.SFTPAttrs(size=1, permissions=S_IFREG, atime=0, mtime=0)
        for key in keys if folder == b"/out/" else ():
            yield asyncssh.SFTPName(key.removeprefix("out/").encode(), b"-", one_byte)

    with patch.object(asyncssh.SFTPServer, "scandir", scandir), SftpServer() as server:
        for name in ("out", "empty"):
            server.create_bucket(name)
        yield "sftp://vendor", server.connection


@contextmanager
def _disk(scheme, keys, names):
    with TemporaryDirectory() as folder:
        for name in ("out", "empty"):
            Path(folder, name).mkdir()
        for key in keys:
            Path(folder, key).touch()
        yield f"file://{folder}", ""

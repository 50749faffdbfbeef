"""A check of an absent day in one folder of many files, on each store, through its real client where it has one.

The emulators are too slow to fill, or do not list in pages, so a server here answers for GCS and Azure.
"""

import json
import os
import threading
import tracemalloc
from bisect import bisect_left
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest.mock import patch
from urllib.parse import parse_qsl, urlsplit

from airflow_business_calendar import Feed
from airflow_business_calendar.feeds.stores.folders import Disk
from airflow_business_calendar.feeds.stores.sftp import Sftp
from tests.benchmarks.listing_server import serving
from tests.feeds.support import DAY, MUCH_LATER, FakeS3

SCHEMES = ("s3", "gs", "abfs", "sftp", "file")

_AZURE_BLOB = (
    "<Blob><Name>{}</Name><Properties><Last-Modified>Sun, 01 Mar 2026 00:00:00 GMT</Last-Modified>"
    "<Content-Length>1</Content-Length><BlobType>BlockBlob</BlobType></Properties><Metadata/></Blob>"
)


def absent_day(scheme, count):
    """The names that the check read, and its peak memory in bytes.

    The date comes after a wildcard, so no prefix narrows the listing. Other feeds' files make it look for hints too.
    """
    keys = sorted(
        f"out/{number:06}_{DAY - timedelta(100):%Y%m%d}.{('csv', 'txt')[number % 2]}" for number in range(count)
    )
    seen = SimpleNamespace(names=0)
    serve = {"s3": _s3, "gs": _blobs, "abfs": _blobs, "sftp": _folder, "file": _folder}[scheme]
    with serve(scheme, keys, seen) as (url, connection), patch.dict(os.environ, AIRFLOW_CONN_FLAT=connection):
        feed = Feed("orders", f"{url}/out/*_%Y%m%d.csv", every="day", conn_id="flat" if connection else None)
        feed.replace(key_pattern=f"{url}/empty/%Y%m%d.csv").check(day=DAY)  # loads the libraries
        seen.names = 0
        tracemalloc.start()
        try:
            assert len(feed.check(day=DAY, now=MUCH_LATER).missing) == 1
            return seen.names, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


@contextmanager
def _s3(scheme, keys, seen):
    class Counting(FakeS3):
        def list_objects_v2(self, **request):
            page = super().list_objects_v2(**request)
            seen.names += page["KeyCount"]
            return page

    with serving(Counting(keys)) as connection:
        yield "s3://exports", connection


@contextmanager
def _blobs(scheme, keys, seen):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            query = dict(parse_qsl(urlsplit(self.path).query))
            prefix, size = query.get("prefix", ""), int(query.get("maxResults", query.get("maxresults", 0)))
            first = int(query.get("pageToken", query.get("marker", bisect_left(keys, prefix))))
            page = [key for key in keys[first : first + size] if key.startswith(prefix)]
            token = str(first + size) if page and len(page) == size else ""
            seen.names += len(page)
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
def _folder(scheme, keys, seen):
    from demo.sftp_server import SftpServer

    filesystem = Sftp if scheme == "sftp" else Disk
    scan = filesystem.scan

    def counting(self, folder):
        for entry in scan(self, folder):
            seen.names += 1
            yield entry

    with SftpServer() as server, patch.object(filesystem, "scan", counting):
        for name in ("out", "empty"):
            server.create_bucket(name)
        for key in keys:
            (server.folder / key).write_bytes(b"x")
        yield ("sftp://vendor", server.connection) if scheme == "sftp" else (f"file://{server.folder}", "")

"""A proxy in front of an S3 server that records each listing, and fails on request."""

import json
import threading
from datetime import UTC, datetime
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

THROTTLED, BROKEN, DROPPED, DENIED = (503, "SlowDown"), (500, "InternalError"), (0, ""), (403, "AccessDenied")


class Request(NamedTuple):
    at: datetime
    prefix: str
    headers: dict


class FlakyS3:
    def __init__(self, endpoint_url):
        self.upstream = urlsplit(endpoint_url).netloc
        self.reset()

    def reset(self):
        self.requests = []
        self.fail(None)

    def fail(self, fault, times=float("inf")):
        """Answer the coming requests with `fault`. None ends the outage."""
        self.fault, self.times = fault, times

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        extra = {"region_name": "us-east-1", "endpoint_url": f"http://127.0.0.1:{self._server.server_port}"}
        self.connection = json.dumps({"conn_type": "aws", "login": "dummy", "password": "dummy", "extra": extra})
        return self

    def __exit__(self, *exc_info):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        proxy = self.server.proxy
        prefix = parse_qs(urlsplit(self.path).query).get("prefix", [""])[0]
        proxy.requests.append(Request(datetime.now(UTC), prefix, dict(self.headers)))
        if proxy.fault and proxy.times > 0:
            proxy.times -= 1
            status, body = proxy.fault[0], f"<Error><Code>{proxy.fault[1]}</Code><Message>No</Message></Error>".encode()
        else:
            upstream = HTTPConnection(proxy.upstream)
            upstream.request("GET", self.path, headers=dict(self.headers))
            response = upstream.getresponse()
            status, body = response.status, response.read()
            upstream.close()
        if status:
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass

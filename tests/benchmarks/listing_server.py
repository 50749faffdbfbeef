"""S3's listing over HTTP, at a cost that follows the page. moto sorts its whole bucket for each request."""

import json
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

_PARAMETERS = {"prefix": "Prefix", "start-after": "StartAfter"}
_OBJECT = (
    "<Contents><Key>{}</Key><LastModified>{:%Y-%m-%dT%H:%M:%S}.000Z</LastModified>"
    '<ETag>"9dd4e461268c8034f5c8564e155c67a6"</ETag><Size>{}</Size><StorageClass>STANDARD</StorageClass></Contents>'
)


@contextmanager
def serving(bucket, refusal=lambda headers: None, *, is_fixed=False):
    """Serve a `FakeS3` on loopback, and give an Airflow connection to it. `refusal` may give an error's code.

    The pages of a bucket that `is_fixed` are made once, so that the server's time is not counted as the client's.
    """

    def page(path):
        return _listing(bucket, dict(parse_qsl(urlsplit(path).query, keep_blank_values=True))).encode()

    page_at = cache(page) if is_fixed else page

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if code := refusal(self.headers):
                status, body = 400, f"<Error><Code>{code}</Code></Error>".encode()
            else:
                status, body = 200, page_at(self.path)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        extra = {"region_name": "us-east-1", "endpoint_url": f"http://127.0.0.1:{server.server_port}"}
        yield json.dumps({"conn_type": "aws", "login": "dummy", "password": "dummy", "extra": extra})
        server.shutdown()


def _listing(bucket, query):
    request = {name: query[key] for key, name in _PARAMETERS.items() if key in query}
    if "continuation-token" in query:
        request["ContinuationToken"] = json.loads(query["continuation-token"])
    page = bucket.list_objects_v2(Bucket="exports", MaxKeys=int(query.get("max-keys", 1000)), **request)
    objects = (_OBJECT.format(escape(o["Key"]), o["LastModified"], o["Size"]) for o in page.get("Contents", ()))
    token = escape(json.dumps(page.get("NextContinuationToken")))
    return (
        f"<ListBucketResult><Name>exports</Name><KeyCount>{page['KeyCount']}</KeyCount>"
        f"<IsTruncated>{str(page['IsTruncated']).lower()}</IsTruncated>{''.join(objects)}"
        + (f"<NextContinuationToken>{token}</NextContinuationToken>" if page["IsTruncated"] else "")
        + "</ListBucketResult>"
    )

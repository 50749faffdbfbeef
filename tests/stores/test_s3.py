"""Whatever keeps S3 from answering is "could not check", and never a missing hour."""

import json
import pickle
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import boto3
import pytest
from botocore import UNSIGNED
from botocore.config import Config

from airflow_business_calendar import PartitionCheckError
from airflow_business_calendar.feeds.stores import Location, StoreError, open_store
from tests.feeds.minio_server import ACCESS_KEY, NO_MINIO, SECRET_KEY, MinioServer, has_minio
from tests.feeds.support import DAY, PATTERN, FakeS3, check, key
from tests.stores.stand_ins import give_up_on_stand_in

pytestmark = pytest.mark.slow

EMPTY_LISTING = "<ListBucketResult><KeyCount>0</KeyCount><IsTruncated>false</IsTruncated></ListBucketResult>"
SESSION = boto3.Session(region_name="us-east-1")


def connect(server, access_key=ACCESS_KEY, secret_key=SECRET_KEY, token=None, attempts=1, **config):
    return SESSION.client(
        "s3",
        endpoint_url=server.endpoint_url,
        aws_access_key_id=access_key,
        aws_secret_access_key=secret_key,
        aws_session_token=token,
        config=Config(retries={"total_max_attempts": attempts}, **config),
    )


def failure(client, pattern=PATTERN, **options):
    with pytest.raises(PartitionCheckError) as caught:
        check(client, pattern, **options)
    return caught.value


def s3_error(code):
    return f"<Error><Code>{code}</Code><Message>No.</Message></Error>"


@pytest.fixture(scope="module")
def minio():
    if not has_minio():
        give_up_on_stand_in(NO_MINIO)
    with MinioServer() as server:
        server.create_bucket("exports")
        yield server


@pytest.fixture
def endpoint():
    """A server that gives its ``answers`` in turn, and then repeats the last. None drops the connection."""
    state = SimpleNamespace(answers=[], headers=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.headers.append(self.headers)
            if answer := state.answers.pop(0) if len(state.answers) > 1 else state.answers[0]:
                self.send_response(answer[0])
                self.send_header("Content-Length", str(len(answer[1])))
                self.end_headers()
                self.wfile.write(answer[1].encode())

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.endpoint_url = f"http://127.0.0.1:{server.server_port}"
        yield state
        server.shutdown()


@pytest.mark.parametrize(
    ("pattern", "marker"), [("s3://no-such/%Y%m%d%H", None), (PATTERN, "s3://no-such/%Y%m%d%H")], ids=["data", "marker"]
)
def test_a_missing_bucket(minio, pattern, marker):
    error = failure(minio.client, pattern, marker_pattern=marker)
    assert str(error).startswith(f"could not check {pattern}: NoSuchBucket from ListObjectsV2: ")
    assert error.reason.endswith("Check the bucket's name and the endpoint.")
    assert (error.window.days, error.transient) == ((DAY,), False)


@pytest.mark.parametrize(
    ("credentials", "code", "way_out"),
    [
        ({"secret_key": "mistyped-secret"}, "SignatureDoesNotMatch", "Check the secret key."),
        ({"access_key": "mistyped"}, "InvalidAccessKeyId", "Check the access key"),
        ({"signature_version": UNSIGNED}, "AccessDenied", "s3:ListBucket"),
    ],
)
def test_credentials_that_the_server_refuses(minio, credentials, code, way_out):
    minio.put("exports", key(0))
    assert len(check(connect(minio)).present) == 1

    error = failure(connect(minio, **credentials))
    assert error.reason.startswith(code)
    assert way_out in error.reason
    assert not error.transient
    assert credentials.get("secret_key", SECRET_KEY) not in str(error)


def test_a_token_with_a_line_break_is_not_repeated(endpoint):
    token = "dummy-session-token"
    error = failure(connect(endpoint, token=token + "\n"))
    assert "line break" in error.reason
    assert token not in "".join(traceback.format_exception(error))
    assert not error.transient


@pytest.mark.parametrize(
    ("answer", "reason", "transient"),
    [
        ((403, s3_error("AccessDenied")), "AccessDenied from ListObjectsV2: No. The credentials need", False),
        ((400, s3_error("ExpiredToken")), "Renew the credentials.", False),
        ((503, s3_error("SlowDown")), "SlowDown", True),
        ((500, s3_error("InternalError")), "InternalError", True),
        ((502, "<html><body>Bad Gateway</body></html>"), "502", True),
        ((429, ""), "429", True),
        (None, "ConnectionClosedError", True),
        ((404, "<html><body>Not here</body></html>"), "404", False),
        ((200, "<html><body>Please sign in</body></html>"), "not with an S3 listing", False),
        ((200, "<ListAllMyBucketsResult><Prefix>e</Prefix></ListAllMyBucketsResult>"), "not with an S3 listing", False),
        ((200, ""), "not with an S3 listing", False),
        ((200, '{"status": "ok"}'), "", True),
        ((200, EMPTY_LISTING[:40]), "", True),
        ((200, EMPTY_LISTING.replace("false", "true")), "has to support ListObjectsV2", False),
    ],
)
def test_an_answer_that_is_no_listing(endpoint, answer, reason, transient):
    endpoint.answers = [answer]
    error = failure(connect(endpoint))
    assert reason in error.reason
    assert error.transient is transient


def test_a_listing_that_never_moves_on(endpoint):
    endpoint.answers = [
        (200, "<R><IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken></R>"),
    ]
    assert "no way to go on" in failure(connect(endpoint)).reason
    assert len(endpoint.headers) == 2


@pytest.mark.parametrize("fault", [(503, s3_error("SlowDown")), (500, s3_error("InternalError")), None])
def test_the_client_retries_a_passing_fault(endpoint, fault, monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time", SimpleNamespace(sleep=lambda seconds: None))
    endpoint.answers = [fault, (200, EMPTY_LISTING)]
    assert len(check(connect(endpoint, attempts=2)).missing) == 24


@pytest.mark.parametrize(("requester_pays", "header"), [(True, "requester"), (False, None)])
def test_requester_pays_is_on_every_request_or_none(endpoint, requester_pays, header):
    endpoint.answers = [(200, EMPTY_LISTING)]
    check(connect(endpoint), requester_pays=requester_pays)
    assert {headers["x-amz-request-payer"] for headers in endpoint.headers} == {header}


class Tampered(FakeS3):
    """Five files an hour in pages of three, with ``tamper`` between the request and the real answer."""

    def __init__(self, tamper):
        super().__init__([key(hour, f"part-{n}") for hour in range(24) for n in range(5)], page_limits=[3])
        self._tamper = tamper

    def list_objects_v2(self, **request):
        return self._tamper(super().list_objects_v2, request)


def is_past_noon(response):
    return response["Contents"][0]["Key"] > key(12)


def test_a_fault_halfway_gives_no_half_report():
    def drop_at_noon(answer, request):
        response = answer(**request)
        if is_past_noon(response):
            raise ConnectionResetError("reset by peer")
        return response

    error = failure(Tampered(drop_at_noon))
    assert (error.reason, error.transient) == ("ConnectionResetError: reset by peer.", True)


def test_a_store_that_ignores_start_after():
    client = Tampered(lambda answer, request: answer(**{**request, "StartAfter": ""}))
    root = Location("s3", "exports")
    with pytest.raises(StoreError, match="ignores StartAfter"):
        list(open_store(root, client).files(root, [key(hour, "") for hour in (0, 9, 12)]))


def test_a_store_that_falls_out_of_order_halfway():
    def reverse_from_noon(answer, request):
        response = answer(**request)
        return {**response, "Contents": response["Contents"][::-1]} if is_past_noon(response) else response

    assert "does not list keys in order" in failure(Tampered(reverse_from_noon)).reason


@pytest.mark.parametrize(("code", "transient"), [("IDPCommunicationError", True), ("AccessDenied", False)])
def test_a_role_that_sts_does_not_give(endpoint, tmp_path, monkeypatch, code, transient):
    endpoint.answers = [(400, f"<ErrorResponse>{s3_error(code)}</ErrorResponse>")]
    (tmp_path / "token").write_text("dummy")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/etl")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint.endpoint_url)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    error = failure(boto3.Session().client("s3"))
    assert (error.reason, error.transient) == (f"{code} from AssumeRoleWithWebIdentity: No.", transient)


def test_an_access_point_is_asked_by_its_whole_arn():
    arn, client = "arn:aws:s3:eu-west-1:123456789012:accesspoint/reports", FakeS3(map(key, range(24)))
    assert check(client, f"s3://{arn}/events/%Y-%m-%d/%H/").complete
    assert [request["Bucket"] for request in client.requests] == [arn]


def test_a_bug_of_ours_is_not_could_not_check(monkeypatch):
    monkeypatch.setattr("airflow_business_calendar.feeds.stores.s3._just_before", lambda key: key.mistyped)
    with pytest.raises(AttributeError, match="mistyped"):
        check(FakeS3())


def test_a_denied_look_for_nearby_keys_leaves_the_gap_a_gap(endpoint):
    endpoint.answers = [(200, EMPTY_LISTING), (200, EMPTY_LISTING), (403, s3_error("AccessDenied"))]
    report = check(connect(endpoint))
    assert (len(report.missing), report.nearby_keys) == (24, ())


def test_the_error_survives_pickling():
    error = pickle.loads(pickle.dumps(PartitionCheckError("s3://exports/x", None, "down", True)))
    assert (str(error), error.transient) == ("could not check s3://exports/x: down", True)


@pytest.mark.parametrize("kind", ["login", "extras", "profile", "role", "service_config"])
def test_a_connection_lists_what_the_hook_does(new_site, kind, tmp_path, monkeypatch):
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook

    site = new_site("s3")
    site.put("day/a")
    (tmp_path / "credentials").write_text("[etl]\naws_access_key_id = dummy\naws_secret_access_key = dummy\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    endpoint, login = {"endpoint_url": site.stand_in.proxy.url}, {"login": "dummy", "password": "dummy"}
    both = {"s3": endpoint, "sts": endpoint}
    fields = {
        "login": {**login, "extra": endpoint},
        "extras": {"extra": {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy", **endpoint}},
        "profile": {"extra": {"profile_name": "etl", **endpoint}},
        "role": {**login, "extra": {"role_arn": "arn:aws:iam::123456789012:role/etl", "service_config": both}},
        "service_config": {**login, "extra": {"service_config": {"s3": endpoint}}},
    }[kind]
    monkeypatch.setenv(site.variable, json.dumps({"conn_type": "aws", **fields}))
    assert site.keys("day/") == S3Hook(site.conn_id).list_keys(site.bucket, "day/") == ["day/a"]


def test_an_object_in_glacier_is_archived_until_it_is_restored(endpoint):
    def listing(restored, restoring):
        objects = [("GLACIER", ""), ("DEEP_ARCHIVE", restoring), ("GLACIER", restored), ("GLACIER_IR", "")]
        contents = "".join(
            f"<Contents><Key>day/{number}</Key><Size>1</Size><LastModified>2026-03-01T00:00:00Z</LastModified>"
            f"<StorageClass>{storage_class}</StorageClass>{status}</Contents>"
            for number, (storage_class, status) in enumerate(objects)
        )
        return 200, f"<ListBucketResult>{contents}</ListBucketResult>"

    status = "<RestoreStatus><IsRestoreInProgress>{}</IsRestoreInProgress>{}</RestoreStatus>"
    expiry = "<RestoreExpiryDate>2040-01-01T00:00:00Z</RestoreExpiryDate>"
    endpoint.answers = [listing("", ""), listing(status.format("false", expiry), status.format("true", ""))]
    root = Location("s3", "exports")
    files = open_store(root, connect(endpoint)).files(root, ["day/"])
    assert [file.is_archived for file in files] == [True, True, False, False]
    assert [headers["x-amz-optional-object-attributes"] for headers in endpoint.headers] == [None, "RestoreStatus"]

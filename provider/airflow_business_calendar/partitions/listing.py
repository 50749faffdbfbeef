"""Talking to S3: pages of keys, and what a failure means."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from airflow_business_calendar.clock import Window
from airflow_business_calendar.partitions.report import PartitionCheckError

FULL_PAGE = 1000

_LONGEST_MESSAGE = 500
_URL_CREDENTIALS = re.compile(r"://[^\s/:]*:\S*@")
_LISTING_FIELDS = frozenset({"Contents", "IsTruncated", "KeyCount"})
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}
_TRANSIENT_CODES = {"InternalError", "RequestTimeout", "ServiceUnavailable", "SlowDown", "Throttling"}
_HINTS = {
    "AccessDenied": "The credentials need s3:ListBucket on the bucket; a requester-pays one needs requester_pays=True.",
    "ExpiredToken": "Renew the credentials.",
    "InvalidAccessKeyId": "Check the access key and the endpoint.",
    "NoSuchBucket": "Check the bucket's name and the endpoint.",
    "SignatureDoesNotMatch": "Check the secret key.",
}


class Page(NamedTuple):
    objects: list[Mapping[str, Any]]
    token: str | None
    """What continues the listing, or None at its end. A page may be short, or empty, without being the last."""


@dataclass(frozen=True)
class Lister:
    """Lists keys with a boto3 S3 client, whose own settings retry throttling, 5xx and dropped connections."""

    client: Any
    requester_pays: bool = False

    def page(
        self, bucket: str, prefix: str, *, size: int = FULL_PAGE, after: str = "", token: str | None = None
    ) -> Page:
        request: dict[str, Any] = {"Bucket": bucket, "Prefix": prefix, "MaxKeys": size}
        if token:
            request["ContinuationToken"] = token
        elif after.startswith(prefix) and after != prefix:
            request["StartAfter"] = after
        if self.requester_pays:
            request["RequestPayer"] = "requester"
        response = self.client.list_objects_v2(**request)
        # botocore reads any well-formed page, such as a proxy's, as a listing without keys.
        if _LISTING_FIELDS.isdisjoint(response):
            raise OSError("the endpoint answered, but not with an S3 listing. Check the endpoint and any proxy.")
        if not response.get("IsTruncated"):
            return Page(response.get("Contents", []), None)
        if response.get("NextContinuationToken") in (None, "", token):
            raise OSError("the endpoint cut the listing short with no way to go on. It has to support ListObjectsV2.")
        return Page(response.get("Contents", []), response["NextContinuationToken"])


def is_directory_bucket(bucket: str) -> bool:
    """Whether this is S3 Express, which lists in no order, cannot skip, and takes only prefixes that end in "/"."""
    return bucket.endswith(("--x-s3", "--xa-s3"))


def folder_of(key: str) -> str:
    return key[: key.rfind("/") + 1]


@contextmanager
def as_check_error(source: str, window: Window | None) -> Iterator[None]:
    """Turn whatever goes wrong on the way to S3 into "could not check", so that it is never taken for a gap."""
    try:
        yield
    except PartitionCheckError:
        raise
    except Exception as error:
        # The HTTP client quotes a header that it refuses, and so the credentials in it.
        if "Invalid header value" in str(error):
            reason = "the credentials cannot be sent. Look for a line break in the access key or the session token."
            raise PartitionCheckError(source, window, reason) from None
        reason, transient = _diagnose(error)
        # An endpoint's URL can hold a password, which the cause's traceback would show as well.
        cause = None if _URL_CREDENTIALS.search(str(error)) else error
        raise PartitionCheckError(source, window, reason, transient) from cause


def _diagnose(error: Exception) -> tuple[str, bool]:
    """The reason to show, and whether asking again may help."""
    from botocore import exceptions, parsers

    if isinstance(error, exceptions.ClientError):
        details = error.response.get("Error", {})
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        code = details.get("Code") or f"HTTP {status}"
        message = (details.get("Message") or "no details").rstrip(".")[:_LONGEST_MESSAGE]
        reason = f"{code} from {error.operation_name}: {message}. {_HINTS.get(code, '')}".rstrip()
        return reason, status in _TRANSIENT_STATUSES or code in _TRANSIENT_CODES
    transient = (
        ConnectionError,
        TimeoutError,
        exceptions.ConnectionError,
        exceptions.CredentialRetrievalError,
        exceptions.HTTPClientError,
        exceptions.IncompleteReadError,
        parsers.ResponseParserError,
    )
    reason = _URL_CREDENTIALS.sub("://", f"{type(error).__name__}: {error}")
    return reason[:_LONGEST_MESSAGE], isinstance(error, transient)

"""S3 through boto3: pages of keys, the options, and what a failure means."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from datetime import UTC
from typing import Any

from airflow_business_calendar.feeds.stores.errors import TRANSIENT_STATUSES, StoreError, as_store_error, check_size
from airflow_business_calendar.feeds.stores.location import Location
from airflow_business_calendar.feeds.stores.s3_listing import FULL_PAGE, SMALL_PAGE, Page, scan
from airflow_business_calendar.feeds.stores.store import NEARBY_KEYS, File, places_around

OPTIONS = ("region_name", "verify", "botocore_config", "requester_pays")

_NEARBY_REQUESTS = 8
_LONGEST_MESSAGE = 500
_LISTING_FIELDS = frozenset({"Contents", "IsTruncated", "KeyCount"})
# S3's own, and those of STS, which is asked first when the credentials are a role's.
_TRANSIENT_CODES = {
    "IDPCommunicationError",
    "InternalError",
    "PriorRequestNotComplete",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestTimeout",
    "RequestTimeoutException",
    "ServiceUnavailable",
    "SlowDown",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
}
_HINTS = {
    "AccessDenied": "The credentials need s3:ListBucket on the bucket; a requester-pays one needs requester_pays=True.",
    "ExpiredToken": "Renew the credentials.",
    "InvalidAccessKeyId": "Check the access key and the endpoint.",
    "NoSuchBucket": "Check the bucket's name and the endpoint.",
    "SignatureDoesNotMatch": "Check the secret key.",
}


class S3Store:
    """Lists with a boto3 client, whose own settings retry throttling, 5xx and dropped connections."""

    def __init__(self, client: Any, *, requester_pays: bool = False) -> None:
        self._client = client
        self._requester_pays = requester_pays
        self._buckets: dict[str, _Bucket] = {}

    def files(self, root: Location, prefixes: Collection[str]) -> Iterator[File]:
        for page in scan(self._bucket(root), prefixes):
            yield from page.files

    def nearby_keys(self, root: Location, prefixes: Collection[str]) -> tuple[str, ...]:
        bucket, places = self._bucket(root), places_around(prefixes)
        if bucket.lists_only_folders:
            places = [place for place in places if place[-1:] in ("/", "")]
        # Credentials that are limited to one prefix may not list its parents.
        with suppress(StoreError):
            for place in places[:_NEARBY_REQUESTS]:
                if keys := bucket.page(place, size=SMALL_PAGE).keys:
                    return tuple(sorted(keys, key=lambda key: key.endswith("/"))[:NEARBY_KEYS])
        return ()

    def read(self, location: Location, limit: int) -> bytes | None:
        payer = {"RequestPayer": "requester"} if self._requester_pays else {}
        with as_store_error(diagnose), suppress(self._client.exceptions.NoSuchKey):
            response = self._client.get_object(Bucket=location.bucket, Key=location.path, **payer)
            with closing(response["Body"]) as body:
                check_size(location, response["ContentLength"], limit)
                return bytes(body.read())
        return None

    def _bucket(self, root: Location) -> _Bucket:
        return self._buckets.setdefault(root.bucket, _Bucket(self._client, root.bucket, self._requester_pays))


class _Bucket:
    def __init__(self, client: Any, name: str, requester_pays: bool) -> None:
        self._client = client
        self._every_request = {"Bucket": name} | ({"RequestPayer": "requester"} if requester_pays else {})
        self.lists_only_folders = name.endswith(("--x-s3", "--xa-s3"))  # S3 Express's directory buckets
        self.is_known_to_sort = False

    def page(self, prefix: str, *, size: int = FULL_PAGE, after: str = "", token: str | None = None) -> Page:
        request: dict[str, Any] = {**self._every_request, "Prefix": prefix, "MaxKeys": size}
        if token:
            request["ContinuationToken"] = token
        elif after.startswith(prefix) and after != prefix:
            request["StartAfter"] = after
        with as_store_error(diagnose):
            response = self._client.list_objects_v2(**request)
        # botocore reads any well-formed page, such as a proxy's, as a listing without keys.
        if _LISTING_FIELDS.isdisjoint(response):
            raise StoreError("the endpoint answered, but not with an S3 listing. Check the endpoint and any proxy.")
        next_token = response.get("NextContinuationToken") if response.get("IsTruncated") else None
        if response.get("IsTruncated") and next_token in (None, "", token):
            raise StoreError(
                "the endpoint cut the listing short with no way to go on. It has to support ListObjectsV2."
            )
        return Page(_files_in(response), next_token)


def _files_in(response: Mapping[str, Any]) -> list[File]:
    try:
        return [
            File(found["Key"], found["Size"], found["LastModified"].astimezone(UTC))
            for found in response.get("Contents", ())
        ]
    except KeyError as field:
        raise StoreError(f"the endpoint lists files without {field}. It has to support ListObjectsV2.") from None


def machine_client(options: Mapping[str, Any]) -> Any:
    """A client with boto3's own credentials and settings."""
    import boto3
    from botocore.config import Config

    with as_store_error(diagnose):
        return boto3.Session().client(
            "s3",
            region_name=options.get("region_name"),
            verify=options.get("verify"),
            config=with_timeouts(Config(**options.get("botocore_config") or {})),
        )


def with_timeouts(config: Any) -> Any:
    """With botocore's minute for each try, an endpoint that hangs would hold a check for five."""
    from botocore.config import Config

    return Config(connect_timeout=10, read_timeout=30).merge(config)


def check_options(options: Mapping[str, Any]) -> None:
    if not isinstance(options.get("requester_pays", False), bool):
        raise ValueError(f"requester_pays is {options['requester_pays']!r}. Give True or False.")
    if options.get("botocore_config"):
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError

        try:
            Config(**options["botocore_config"])
        except (TypeError, BotoCoreError) as error:
            raise ValueError(
                f"botocore_config is not valid: {error}. Give the arguments of botocore's Config."
            ) from None


def diagnose(error: Exception) -> StoreError:
    """The reason to show for one of boto3's errors, and whether asking again may help."""
    from botocore import exceptions, parsers

    if isinstance(error, exceptions.ClientError):
        details = error.response.get("Error", {})
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        code = details.get("Code") or f"HTTP {status}"
        message = (details.get("Message") or "no details").rstrip(".")[:_LONGEST_MESSAGE]
        hint = _HINTS.get(code, "") if error.operation_name == "ListObjectsV2" else ""
        reason = f"{code} from {error.operation_name}: {message}. {hint}".rstrip()
        return StoreError(reason, status in TRANSIENT_STATUSES or code in _TRANSIENT_CODES)
    transient = (
        ConnectionError,
        TimeoutError,
        exceptions.ConnectionError,
        exceptions.CredentialRetrievalError,
        exceptions.HTTPClientError,
        exceptions.IncompleteReadError,
        parsers.ResponseParserError,
    )
    return StoreError(f"{type(error).__name__}: {error}", isinstance(error, transient))

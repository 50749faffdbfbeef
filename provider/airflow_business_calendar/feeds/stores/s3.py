"""S3 through boto3: the keys under many prefixes in few requests, a page at a time, and what a failure means."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, islice
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from airflow_business_calendar.feeds.stores import errors
from airflow_business_calendar.feeds.stores.errors import StoreError, as_store_error
from airflow_business_calendar.feeds.stores.store import File, Location, folder_of, outermost, shared_start

OPTIONS = ("region_name", "verify", "botocore_config", "requester_pays")
DIRECTORY_BUCKETS = ("--x-s3", "--xa-s3")

_FULL_PAGE, _SMALL_PAGE = 1000, 25
_PROOF_OF_ORDER = 10  # so many keys come sorted by chance once in 3.6 million times
_ARCHIVES = ("GLACIER", "DEEP_ARCHIVE")
_LONGEST_MESSAGE = 500  # so that the hint after it is not cut off
_LISTING_FIELDS = frozenset({"Contents", "Files", "IsTruncated", "KeyCount"})
# These come with status 400. Some are from STS, which is asked first when the credentials are a role's.
_TRANSIENT_CODE = re.compile("Throttl|Timeout|IDPCommunicationError|PriorRequestNotComplete")
_HINTS = {
    "AccessDenied": (
        "The credentials need s3:ListBucket on the bucket; a requester-pays one needs requester_pays=True. "
        "A manifest needs s3:GetObject."
    ),
    "ExpiredToken": "Renew the credentials.",
    "InvalidAccessKeyId": "Check the access key and the endpoint.",
    "NoSuchBucket": "Check the bucket's name and the endpoint.",
    "SignatureDoesNotMatch": "Check the secret key.",
}
_is_our_request: ContextVar[bool] = ContextVar("is_our_request", default=False)
# S3's own order of fields. Anything else, such as an archived object, is left for botocore to read.
_PLAIN_OBJECT = re.compile(
    r"<Contents><Key>([^<&\r]*+)</Key><LastModified>([-\d]{10}T[:.\d]++Z)</LastModified>"
    r"(?:<[EC]\w++>[^<]*+</\w++>)*+<Size>(\d++)</Size><StorageClass>(?!GLACIER<|DEEP_ARCHIVE<)\w++</StorageClass></Contents>"
)


class S3Store:
    """Lists with a boto3 client, whose own settings retry throttling, 5xx and dropped connections."""

    def __init__(self, client: Any, *, requester_pays: bool = False) -> None:
        self._client = client
        self._payer = {"RequestPayer": "requester"} if requester_pays else {}
        self._buckets: dict[str, _Bucket] = {}

    def files(self, root: Location, prefixes: Collection[str], limit: int | None = None) -> Iterator[File]:
        bucket = self._buckets.setdefault(root.bucket, _Bucket(self._client, root.bucket, self._payer))
        return islice((file for page in _scan(bucket, prefixes) for file in page.files), limit)

    def read(self, location: Location) -> bytes | None:
        with as_store_error(diagnose), suppress(self._client.exceptions.NoSuchKey):
            response = self._client.get_object(Bucket=location.bucket, Key=location.path, **self._payer)
            with closing(response["Body"]) as body:
                return bytes(body.read())
        return None


class _Page(NamedTuple):
    files: list[File]
    token: str | None
    """What continues the listing, or None at its end. A page may be short, or empty, without being the last."""

    @property
    def keys(self) -> list[str]:
        return [file.key for file in self.files]


@dataclass
class _Bucket:
    client: Any
    name: str
    payer: Mapping[str, str]
    is_known_to_sort: bool = False

    def page(self, prefix: str, *, size: int = _FULL_PAGE, after: str = "", token: str | None = None) -> _Page:
        request: dict[str, Any] = {"Bucket": self.name, **self.payer, "Prefix": prefix, "MaxKeys": size}
        if token:
            request["ContinuationToken"] = token
        elif after.startswith(prefix) and after != prefix:
            request["StartAfter"] = after
        with as_store_error(diagnose):
            response = _list_objects(self.client, request)
            # Asked only of an archive, since other services that speak S3 may not know this request.
            if any(each.get("StorageClass") in _ARCHIVES for each in response.get("Contents", ())):
                response = self.client.list_objects_v2(**request, OptionalObjectAttributes=["RestoreStatus"])
        # botocore reads any well-formed page, such as a proxy's, as a listing without keys.
        if _LISTING_FIELDS.isdisjoint(response):
            raise StoreError("the endpoint answered, but not with an S3 listing. Check the endpoint and any proxy.")
        next_token = response.get("NextContinuationToken") if response.get("IsTruncated") else None
        if response.get("IsTruncated") and next_token in (None, "", token):
            raise StoreError(
                "the endpoint cut the listing short with no way to go on. It has to support ListObjectsV2."
            )
        return _Page(response.get("Files") or [_as_file(each) for each in response.get("Contents", ())], next_token)


def _list_objects(client: Any, request: dict[str, Any]) -> dict[str, Any]:
    """``client.list_objects_v2``, with plain objects as ``Files``, read without botocore's slow parser."""
    if meta := getattr(client, "meta", None):
        # The wildcard puts it ahead of botocore's own handler, which would parse the whole page to look for an error.
        meta.events.register("before-parse.*.ListObjectsV2", _parse_objects, unique_id=__name__)
    token = _is_our_request.set(True)  # The client may be the caller's, whose own listings need every field.
    try:
        response: dict[str, Any] = client.list_objects_v2(**request)
    finally:
        _is_our_request.reset(token)
    return response


def _parse_objects(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_event: object) -> None:
    if not _is_our_request.get():
        return
    parts = _PLAIN_OBJECT.split(response_dict["body"].decode(errors="surrogateescape"))
    rest, keys, times, sizes = (parts[field::4] for field in range(4))
    if not keys or "Contents" in (body := "".join(rest)):
        return
    if "<EncodingType>url<" in body:
        keys = [unquote_plus(key) if "%" in key or "+" in key else key for key in keys]
    response_dict["body"] = body.encode(errors="surrogateescape")
    customized_response_dict["Files"] = list(map(File, keys, map(int, sizes), map(datetime.fromisoformat, times)))


def _as_file(listed: Mapping[str, Any]) -> File:
    is_archived = listed.get("StorageClass") in _ARCHIVES and "RestoreExpiryDate" not in listed.get("RestoreStatus", ())
    try:
        return File(listed["Key"], listed["Size"], listed["LastModified"].astimezone(UTC), is_archived)
    except KeyError as field:
        raise StoreError(f"the endpoint lists files without {field}. It has to support ListObjectsV2.") from None


def _scan(bucket: _Bucket, prefixes: Collection[str]) -> Iterator[_Page]:
    """Pages that hold each key under ``prefixes`` once, among others."""
    if bucket.name.endswith(DIRECTORY_BUCKETS):  # S3 Express lists only whole folders, and in no order.
        yield from _scan_unordered(bucket, outermost(map(folder_of, prefixes)), folder_of(shared_start(prefixes)))
        return
    # Prefixes that share nothing are listed apart, since credentials are often denied the bucket's root.
    for _, alike in groupby(outermost(prefixes), key=lambda prefix: prefix[:1]):
        yield from _scan_in_order(bucket, list(alike))


def _scan_in_order(bucket: _Bucket, prefixes: list[str]) -> Iterator[_Page]:
    """One pass in key order. A page that ends between two prefixes is followed by one that starts at the second."""
    remaining = deque(prefixes)
    shared, after = shared_start(prefixes), _just_before(prefixes[0])
    page = bucket.page(shared, after=after)
    if not _lists_in_order(bucket, prefixes, after, page):
        yield from _scan_unordered(bucket, prefixes, shared)
        return
    yield page
    while token := page.token:
        if page.files:
            last_key = page.files[-1].key
            while remaining and remaining[0] < last_key and not last_key.startswith(remaining[0]):
                remaining.popleft()
            if not remaining:
                return
            after = max(last_key, _just_before(remaining[0]))
            if after > last_key:
                token, shared = None, shared_start([remaining[0], remaining[-1]])
        page = bucket.page(shared, after=after, token=token)
        if not _is_sorted([after, *page.keys]):
            raise StoreError(
                "the endpoint does not list keys in order, or ignores StartAfter, so files could be overlooked. "
                "If this is a directory bucket, give its own name, which ends in --x-s3."
            )
        yield page


def _lists_in_order(bucket: _Bucket, prefixes: list[str], after: str, first_page: _Page) -> bool:
    """Whether a listing that started ``after`` a key can be trusted to have passed over only smaller ones."""
    shared, keys = shared_start(prefixes), first_page.keys
    if not _is_sorted([after, *keys]):
        return False
    if len(keys) >= _PROOF_OF_ORDER:
        bucket.is_known_to_sort = True
    started_midway = prefixes[0] != shared
    if bucket.is_known_to_sort or not started_midway or first_page.token:
        return True
    if all(any(key.startswith(prefix) for key in keys) for prefix in prefixes):
        return True
    # A few keys, or none, may be in order by chance. Look at the start of the listing before reporting a gap.
    from_start = bucket.page(shared, size=_SMALL_PAGE).keys
    passed_over = {key for key in from_start if key > after} - set(keys)
    is_sound = _is_sorted(from_start) and not passed_over
    bucket.is_known_to_sort = is_sound and len(from_start) >= _PROOF_OF_ORDER
    return is_sound


def _is_sorted(keys: list[str]) -> bool:
    return keys == sorted(keys)


def _just_before(prefix: str) -> str:
    """Printable text that sorts before ``prefix``, which may be a whole key, and after the hours before it."""
    # Not after "/0", which would give "//": stores that keep keys as files refuse an empty segment.
    if "!" < prefix[-1:] <= "~" and not prefix.endswith("/0"):
        return prefix[:-1] + chr(ord(prefix[-1]) - 1) + "~"
    return prefix[:-1]


def _scan_unordered(bucket: _Bucket, prefixes: list[str], shared: str) -> Iterator[_Page]:
    """One request if all that is under their ``shared`` start fits on a page, else one listing after another."""
    if len(prefixes) > 1 and shared:
        page = bucket.page(shared)
        if page.token is None:
            yield page
            return
    for listed in prefixes:
        yield (page := bucket.page(listed))
        while page.token:
            yield (page := bucket.page(listed, token=page.token))


def new_client(session: Any, config: Any, **settings: Any) -> Any:
    """With botocore's own minute for each try, an endpoint that hangs would hold a check for five."""
    from botocore.config import Config

    return session.client(
        "s3", config=Config(connect_timeout=10, read_timeout=30).merge(config or Config()), **settings
    )


def machine_client(options: Mapping[str, Any]) -> Any:
    """A client with boto3's own credentials and settings."""
    import boto3

    with as_store_error(diagnose):
        settings = {name: options.get(name) for name in ("region_name", "verify")}
        return new_client(boto3.Session(), config_of(options), **settings)


def config_of(options: Mapping[str, Any]) -> Any:
    """The option ``botocore_config`` as botocore's ``Config``, or None if it is left out."""
    if not options.get("botocore_config"):
        return None
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError

    try:
        return Config(**options["botocore_config"])
    except (TypeError, BotoCoreError) as error:
        raise ValueError(f"botocore_config is not valid: {error}. Give the arguments of botocore's Config.") from None


def diagnose(error: Exception) -> StoreError:
    """The reason to show for one of boto3's errors, and whether asking again may help."""
    from botocore.exceptions import ClientError

    if isinstance(error, ClientError):
        details = error.response.get("Error", {})
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        code = details.get("Code") or f"HTTP {status}"
        message = (details.get("Message") or "no details").rstrip(".")[:_LONGEST_MESSAGE]
        hint = _HINTS.get(code, "") if error.operation_name in ("ListObjectsV2", "GetObject") else ""
        reason = f"{code} from {error.operation_name}: {message}. {hint}".rstrip()
        return StoreError(reason, status in errors.TRANSIENT_STATUSES or bool(_TRANSIENT_CODE.search(code)))
    return errors.diagnose(error)

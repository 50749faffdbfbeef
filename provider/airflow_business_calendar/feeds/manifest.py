"""``Manifest``: a marker that lists its files, and the source that holds a delivery against that list."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from posixpath import normpath, splitext
from typing import TYPE_CHECKING, Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.visitor import TreeInterpreter

from airflow_business_calendar.clock import HOUR, ZERO
from airflow_business_calendar.feeds.checks import CannotCheck, Evidence, Objection, Reason
from airflow_business_calendar.feeds.files import SETTLE_OF_SEVERAL_FILES, Files
from airflow_business_calendar.feeds.partition import Partition, PartitionStats
from airflow_business_calendar.feeds.periods import MINUTE
from airflow_business_calendar.feeds.side_files import is_sidecar
from airflow_business_calendar.feeds.stores import File, Location, Store, StoreError
from airflow_business_calendar.feeds.stores.store import folder_of, shared_start
from airflow_business_calendar.feeds.undated import WrittenIn
from airflow_business_calendar.safe_text import refuse_secrets, safe_text
from airflow_business_calendar.wording import listed

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.feed import Feed

MAX_MANIFEST_BYTES = 50_000_000

_MOST_NAMED = 5
_MOST_ASKED_BY_NAME = 8  # More files of one folder are found in one listing.
# A line of sha256sum or md5sum, without --tag and with it.
_CHECKSUM = re.compile(r"[0-9a-fA-F]{32,128}[ \t]+\*?(.+)|(?:MD5|SHA\d+) ?\((.+)\) ?= [0-9a-fA-F]+")
# What gpg --clearsign puts around a text.
_SIGNATURE = re.compile(r"\A\s*-+BEGIN PGP SIGNED MESSAGE-+\s+(?:Hash:.*\s+)*|\n-----BEGIN PGP SIGNATURE-(?s:.*)")
_SIZE_FIELD = re.compile(r"(file_?)?size(_?(in_?)?bytes)?|bytes|content_?length", re.IGNORECASE)
_COLUMN_SEPARATOR = re.compile(r"[,;|\t]")
_FORMATS = "A manifest has one name on each line, or is JSON and its Manifest has files=, such as 'files[].key'"


@dataclass(frozen=True)
class Manifest:
    """A file that lists the files of a delivery. Give it to ``Feed`` as ``manifest=``.

    :param pattern: Where it is, written as a ``marker_pattern``. Without a slash, it lies beside the data.
    :param files: For JSON, a JMESPath that gives names, or objects with ``key`` and ``size``. Left out, the manifest
        has a name on each line, or the lines of ``sha256sum`` or ``md5sum``.

    >>> _ = Path("2026-03-09.txt").write_text("orders.csv")
    >>> stock = Feed("stock", f"file://{Path.cwd()}/%Y-%m-%d*.csv", every="day", manifest=Manifest("%Y-%m-%d.txt"))
    >>> stock.check(day="2026-03-09").partitions[0].file
    'orders.csv (absent)'
    """

    pattern: str
    files: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.pattern, str) or not self.pattern.strip():
            raise ValueError(f"the manifest's pattern is {self.pattern!r}. Give its name, such as 'manifest.json'.")
        refuse_secrets(manifest=self.pattern)
        try:
            if self.files is not None:
                jmespath.compile(self.files)
        except (JMESPathError, TypeError):
            raise ValueError(f"files is {self.files!r}. Give a JMESPath, such as 'files[].key'.") from None


def entries_of(content: bytes, path: str | None) -> dict[str, int | None]:
    """Each name in a manifest, with its size if it has one. ``ValueError`` says why it cannot be read."""
    text = _SIGNATURE.sub("", content.decode(json.detect_encoding(content)))
    if path is not None:
        try:
            document = json.loads(text)
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not whole JSON ({error}). {_FORMATS}") from None
        entries = _StrictSearch().visit(jmespath.compile(path).parsed, document)
        if not isinstance(entries, list):
            raise ValueError(f"files={path!r} gives no list in it")
        return dict(map(_entry, entries))
    if text.lstrip().startswith(("{", "[")):
        raise ValueError("it is JSON, so give its Manifest files=, such as 'files[].key'")
    lines = (line for line in map(str.strip, text.splitlines()) if line.partition(" ")[0] not in ("", "#"))
    return dict(_entry(match[1] or match[2] if (match := _CHECKSUM.fullmatch(line)) else line) for line in lines)


class _StrictSearch(TreeInterpreter):  # type: ignore[misc]
    """JMESPath, except that ``files[].key`` refuses an entry without a key, which the standard leaves out."""

    def visit(self, node: Any, value: Any) -> Any:
        if node["type"].endswith("projection"):
            entries, of_each, *condition = node["children"]
            node = node | {"children": [entries, {"type": "required", "children": [of_each]}, *condition]}
        return super().visit(node, value)

    def visit_required(self, node: Any, entry: Any) -> Any:
        if (found := self.visit(node["children"][0], entry)) is None:
            raise ValueError(f"its entry {entry!r:.100} lacks the field that files= asks for")
        return found


def _entry(entry: object) -> tuple[str, int | None]:
    fields = entry if isinstance(entry, dict) else {"key": entry}
    size_field = "size" if "size" in fields else next(filter(_SIZE_FIELD.fullmatch, fields), None)
    # A size of null is what a mistyped JMESPath gives.
    name, digits = fields.get("key"), str(fields[size_field] if size_field else 0).removesuffix(".0")
    if isinstance(name, str) and name and "\0" not in name and digits.isdecimal():
        return name, int(digits) if size_field else None
    raise ValueError(f"{entry!r:.100} is neither a name nor an object with a key and a whole size")


@dataclass
class _Delivery:
    """What the store holds of one manifest's files."""

    files: list[File] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    wrong_size: list[str] = field(default_factory=list)
    has_sizes: bool = False
    cannot_check: CannotCheck | None = None
    """Why the manifest cannot be used."""


class ManifestFiles(Files):
    """Files whose marker is a manifest. A partition needs all that this lists, and has no data but that."""

    marker_argument, marker_example = "manifest", "manifest.json"

    def __init__(self, feed: Feed, key_pattern: str, manifest: Manifest) -> None:
        super().__init__(feed, key_pattern, manifest.pattern)
        self.files_path = manifest.files
        self.is_overwritten = self.is_dated_by_time and not self.is_templated and self.reuses_name(self.marker)

    def read_by_name(self, store: Store, partitions: Collection[Partition]) -> dict[Partition, Evidence]:
        evidence = super().read_by_name(store, partitions)
        delivery_of = cache(partial(self._delivery, store))
        for partition, found in evidence.items():
            if found.marker_lag is not None:
                self._compare(store, partition, found, list(map(delivery_of, sorted(set(found.markers)))))
            elif found.stats.count:
                found.manifest_mismatch = Objection(Reason.NO_MANIFEST, found.marker)
        return evidence

    def _compare(self, store: Store, partition: Partition, found: Evidence, deliveries: list[_Delivery]) -> None:
        """Turn the evidence of the pattern's files into that of the listed ones."""
        assert found.marked_at is not None
        matched, written_at = found.stats.count, found.marked_at
        files = self._data_among(
            list(dict.fromkeys(it for each in deliveries for it in each.files)), partition, written_at
        )
        found.empty_files = sum(not file.size for file in files)
        found.stats, found.urls = PartitionStats(), self.urls(file.key for file in files)
        for file in files:
            found.stats.add(file.size, file.modified)
        found.file = self.path(files[-1].key) if files else found.file
        found.archived = next((self.path(file.key) for file in files if file.is_archived), None)

        # JSON shows where it ends. A list of lines does not.
        may_be_cut = self.files_path is None and (matched > len(files) or not files)
        absent = [text for each in deliveries for text in each.absent]
        faults = absent + [text for each in deliveries for text in each.wrong_size]
        found.cannot_check = next((each.cannot_check for each in deliveries if each.cannot_check), None)
        if found.cannot_check:
            found.manifest_mismatch = Objection(Reason.HALF_MANIFEST, found.marker, found.cannot_check.since)
        elif faults:
            reason = Reason.LISTED_ABSENT if absent else Reason.WRONG_SIZE
            found.manifest_mismatch = Objection(reason, safe_text(listed(faults, _MOST_NAMED)))
        elif may_be_cut and files and (unlisted := self._left_out(store, partition, files)):
            found.manifest_mismatch = Objection(Reason.UNLISTED, listed(unlisted, _MOST_NAMED))

        # Only sizes show that what came after the manifest is what it lists, and not the start of a new delivery.
        newest = max(written_at, found.stats.newest or written_at)
        has_sizes = all(each.has_sizes for each in deliveries)
        found.touched_at = newest if has_sizes else max(newest, found.touched_at or newest)
        is_rewritten = found.touched_at > written_at and not has_sizes
        may_grow = may_be_cut and self.pattern.has_folders  # On a disk, a list of lines grows under its name.
        may_be_replaced = isinstance(store, WrittenIn) and any(file.modified < store.recent_from for file in files)
        found.marker_lag = MINUTE if is_rewritten or may_grow or may_be_replaced or found.manifest_mismatch else ZERO
        found.marked_at = written_at if found.marker_lag else newest

    def _data_among(self, among: list[File], partition: Partition, written_at: datetime) -> list[File]:
        """The listed files that are this partition's data. A copy of yesterday's manifest has none."""
        label, labels = self.label(self.pattern, partition), [self.pattern.label_of_data(file.key) for file in among]
        names_files = self.pattern.path.rpartition("/")[2].strip("*")
        if names_files or self.has_coarse_marker or (label not in labels and any(labels)):
            return [file for file, its_label in zip(among, labels, strict=True) if its_label == label]
        files = [file for file in among if not is_sidecar(file.key)]
        if label in labels or self.is_dated_by_time or self.may_be_empty:
            return files
        # They all lie elsewhere, as S3 Inventory's do, so only their times can show that they are an earlier delivery.
        too_early = min(partition.start, written_at - HOUR)
        return files if any(file.modified >= too_early for file in files) else []

    def _left_out(self, store: Store, partition: Partition, files: list[File]) -> list[str]:
        """The partition's other files that have the extension of a listed one, and are not from an earlier attempt."""
        assert self.marker is not None
        keys, extensions = {file.key for file in files}, {splitext(file.key)[1] for file in files}
        label, since = self.label(self.pattern, partition), min(file.modified for file in files) - HOUR
        return sorted(
            self.path(file.key)
            for file in store.files(self.pattern.root, self.pattern.prefixes([label]))
            if file.key not in keys and file.size and file.modified >= since and splitext(file.key)[1] in extensions
            if self.pattern.label_of_data(file.key) == label and self.marker.label_of(file.key) is None
        )

    def _delivery(self, store: Store, manifest: File) -> _Delivery:
        assert self.marker is not None
        location = Location(self.marker.scheme, self.marker.bucket, manifest.key)
        if manifest.size > MAX_MANIFEST_BYTES:
            raise StoreError(f"{location} is larger than {MAX_MANIFEST_BYTES:,} bytes, which is the most that is read.")
        content = store.read(location) or b""
        try:
            sizes = entries_of(content, self.files_path)
            if not (sizes or self.files_path or self.may_be_empty):
                raise ValueError("it is empty")
            places = {name: self._keys_inside_root(name, folder_of(manifest.key)) for name in sizes}
        except (ValueError, RecursionError) as error:
            return _malformed(location, manifest, error)
        except StoreError as error:
            return _Delivery(cannot_check=CannotCheck(f"the manifest {location} {error}"))

        delivery, files = _Delivery(has_sizes=None not in sizes.values()), self._find(store, places)
        # A name may have a comma, so only the absence of every file shows that these are rows.
        if sizes and not (files or self.files_path) and all(map(_COLUMN_SEPARATOR.search, sizes)):
            return _malformed(location, manifest, f"it has columns, as in {next(iter(sizes))!r:.100}. {_FORMATS}")
        others: dict[str, File] = {}
        if isinstance(store, WrittenIn):  # Beside new data, a manifest may list a file that seldom changes.
            others = self._find(store.store, {name: keys for name, keys in places.items() if name not in files})
            if any(file.size and file.key != manifest.key and not is_sidecar(file.key) for file in files.values()):
                files |= {name: file for name, file in others.items() if file.modified < store.recent_from}
        for name, size in sizes.items():
            if (file := files.get(name)) is None:
                delivery.absent.append(f"{name} ({'from another delivery' if name in others else 'absent'})")
            elif file.key != manifest.key:  # `sha256sum * > SUMS` may list itself
                delivery.files.append(file)
                if size not in (None, file.size):
                    delivery.wrong_size.append(f"{name} ({file.size:,} bytes, not {size:,})")
                elif size is None and not (file.size or self.may_be_empty):
                    delivery.wrong_size.append(f"{name} (empty; give min_bytes=0 if that is normal)")
        return delivery

    def _keys_inside_root(self, name: str, beside: str) -> tuple[str, ...]:
        """The keys that a name may mean, in turn. Raises ``StoreError`` if none is in the feed's bucket or root."""
        root, is_on_disk = self.pattern.root, self.pattern.has_folders
        top = root.path if is_on_disk else ""
        if "://" in name:
            keys = _keys_in_bucket(name, root)
        elif name.startswith("/"):
            keys = [name[1:]]
        else:
            # A bare name in the root may be any day's file, unless the pattern says whose it is.
            path = name.replace("\\", "/")  # as Windows writes it
            keys = [beside + path, beside + name]
            keys += (key for key in (top + path, path) if "/" in path or self.pattern.label_of_data(key) is not None)
        keys = [normpath(key) if is_on_disk or "./" in key else key for key in keys]
        if inside := [key for key in dict.fromkeys(keys) if key and key.startswith(top) and not key.startswith("../")]:
            return tuple(inside)
        limit = Location(root.scheme, root.bucket, top)
        raise StoreError(f"lists {name!r:.200}, which is outside {limit}. A manifest may list only files inside that.")

    def _find(self, store: Store, places: Mapping[str, tuple[str, ...]]) -> dict[str, File]:
        """The file of each name, from the first of its places that has one."""
        found: dict[str, File] = {}
        for turn in range(max(map(len, places.values()), default=0)):
            sought = {name: keys[turn] for name, keys in places.items() if name not in found and turn < len(keys)}
            keys = set(sought.values())
            try:
                present = {file.key: file for file in store.files(self.pattern.root, _cover(keys)) if file.key in keys}
            except StoreError as error:
                # Credentials that are limited to the feed's folder may not list the bucket's root.
                if error.transient or not turn or any(key.startswith(self.pattern.root.path) for key in keys):
                    raise
                break
            found |= {name: present[key] for name, key in sought.items() if key in present}
        return found


def _malformed(location: Location, manifest: File, cause: object) -> _Delivery:
    reason = f"the manifest {location} cannot be used: {cause}. Check it, or ask the source for a new one."
    return _Delivery(cannot_check=CannotCheck(reason, manifest.modified + SETTLE_OF_SEVERAL_FILES, transient=True))


def _keys_in_bucket(url: str, root: Location) -> list[str]:
    """The key of a URL, if that is in the bucket of ``root``."""
    try:
        location = Location.parse(url)
    except ValueError:
        return []
    return [location.path] if (location.scheme, location.bucket) == (root.scheme, root.bucket) else []


def _cover(keys: Iterable[str]) -> set[str]:
    """Few prefixes under which all of ``keys`` lie. None is the whole bucket."""
    folders = defaultdict(list)
    for key in keys:
        folders[folder_of(key) or key[:1]].append(key)
    return {
        prefix
        for alike in folders.values()
        for prefix in (alike if len(alike) <= _MOST_ASKED_BY_NAME else [shared_start(alike)])
    }

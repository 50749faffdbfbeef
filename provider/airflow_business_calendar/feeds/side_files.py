"""The names of files that are not data: unfinished uploads, staging and hidden files, folders and side files."""

from __future__ import annotations

import re
from typing import NamedTuple

from airflow_business_calendar.feeds.stores.store import folder_of

# Where Hadoop, Spark and Hive keep a job's files until it commits them.
STAGING_FOLDERS = ("_temporary/", ".spark-staging-", ".hive-staging", "__magic")
# These run on every key, with a "/" put in front: a search that starts with fixed text is much the quicker.
STAGING = re.compile(rf"/(?:{'|'.join(map(re.escape, STAGING_FOLDERS))}|\.~tmp~/)")
_BOOKKEEPING = re.compile(r"/(?:_SUCCESS|\.[^/]*\.crc|_(?:started|committed)_[^/]*)\Z")
# As for Hadoop and Spark, to which a folder such as _id=7 is a partition. Excel's lock files start with ~$.
HIDDEN = re.compile(r"/(?:\.|~\$|_(?![^/]*=[^/]*/))")
FOLDER_ENDINGS = ("/", "_$folder$")
# What Hadoop, WinSCP, rclone, Flume, browsers and the like add to the name of a file until it is whole.
UPLOAD_ENDINGS = (
    *("._copying_", ".filepart", ".partial", ".part", ".tmp", ".temp"),
    *(".inprogress", ".uploading", ".writing", ".crdownload"),
)
# Checksums, signatures, control files, backups and what editors and Windows leave may be there without the data.
_HASHES = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
SIDECAR_ENDINGS = (
    *(form.format(name) for name in _HASHES for form in (".{}", ".{}sum", "{}sums")),
    *(".checksum", ".cksum", ".crc", ".sfv", ".sig", ".sign", ".asc"),
    *(".ctl", ".done", ".complete", ".eot", ".ok", ".trg", ".ready", ".flag", ".lock", ".lck"),
    *(".bak", ".old", ".orig", "~", "/thumbs.db", "/desktop.ini"),
)
# These are side files also under a pattern such as *.txt, which spells no more than their extension.
SIDECAR_NAMES = (
    *(name + ending for name in (*_HASHES, "check") for ending in ("sum.txt", "sums.txt")),
    *("/checksums", "/done", "/success", "/manifest.json", "/readme", "/readme.txt", "/readme.md"),
)
# The name of a file that is being written. The group that matches is the name that it will have.
_UPLOAD = re.compile(
    r"(.+)\.[0-9a-f]{8}\.partial"  # rclone
    rf"|\.?(.+)(?i:{'|'.join(map(re.escape, UPLOAD_ENDINGS))})"
    r"|\.(.+)\.inprogress\.[^.]+"  # Flink
    r"|\.in\.(.+)\."  # ProFTPD
    r"|\.(.+)\.(?![a-z]{6})[A-Za-z0-9]{6}"  # rsync, but not .env.backup
)


class Upload(NamedTuple):
    """A file that is still being written, as read from its key."""

    finished: str
    """The key that will be there when it is done."""
    is_staged: bool
    """Whether it shows that a job is writing to its folder, whatever that job's files are named."""


def upload_of(key: str) -> Upload | None:
    """The upload that a key belongs to. None unless it is an upload or a staging file."""
    folder = folder_of(key)
    name = key.removeprefix(folder)
    if key.endswith(FOLDER_ENDINGS):
        return None
    if staging := STAGING.search(f"/{key}"):
        columns = [part for part in folder[staging.start() :].split("/") if "=" in part]  # from partitionBy
        return Upload(key[: staging.start()] + "/".join([*columns, name]), True)
    if name.startswith("_started_"):  # Databricks
        return Upload(folder + name.replace("_started_", "_committed_"), True)
    match = _UPLOAD.fullmatch(name)
    return Upload(folder + next(filter(None, match.groups())), False) if match else None


def is_bookkeeping(key: str) -> bool:
    """Whether this key is a folder, or one that a job wrote about its data, such as ``_SUCCESS``. It is never data."""
    return key.endswith(FOLDER_ENDINGS) or _BOOKKEEPING.search(f"/{key}") is not None


def is_sidecar(key: str) -> bool:
    """Whether this key is a checksum, a control file or a leftover, by its name."""
    return key.lower().endswith(SIDECAR_ENDINGS + SIDECAR_NAMES) or is_bookkeeping(key)

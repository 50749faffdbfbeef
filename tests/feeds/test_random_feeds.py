"""``Feed.check`` on random feeds, against a reference that walks the clock and remembers what it wrote."""

import os
import random
from datetime import UTC, date, datetime, timedelta
from itertools import product
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from airflow_business_calendar import CompletenessReport, Due, Feed
from airflow_business_calendar.feeds import spec_of
from tests.feeds.support import FakeS3

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
QUARTER = 15 * MINUTE
FEEDS = int(os.environ.get("RANDOM_FEEDS", "150"))

ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Asia/Tokyo", "America/Santiago"]
# Around clock changes in those zones, and the ends of a month and of a year.
DAYS = ["2026-03-07", "2026-03-28", "2026-04-04", "2026-09-05", "2026-10-24", "2026-10-31", "2026-12-31"]
# For each period: its directives, and the format that spells the same.
STAMPS = {
    QUARTER: [("%Y%m%d/%H%M%z", "{t:%Y%m%d/%H%M%z}")],
    "hour": [("%Y/%m/%d/%H%z", "{t:%Y/%m/%d/%H%z}"), ("%Y-%m-%d/%z_%-H", "{t:%Y-%m-%d/%z}_{t.hour}")],
    6 * HOUR: [("%Y%m%d/%H", "{t:%Y%m%d/%H}")],
    "day": [("%Y/%-m/%-d", "{t.year}/{t.month}/{t.day}"), ("%Y%j", "{t:%Y%j}")],
    "month": [("%Y-%m", "{t:%Y-%m}")],
}
DIMENSIONS = [{}, {"region": ["us", "usa", "eu"]}, {"shard": [1, 10, 11]}, {"region": ["a", "b"], "shard": [1, 12]}]
# After the stamp and the values: the pattern's ending, the names of data files, and names that are not data.
ENDINGS = [
    (".csv", [".csv"], [".csv.filepart", ".csv.bak", "0.csv"]),
    ("/", ["/a.gz", "/sub/b.gz"], ["/a.gz._COPYING_", "/_temporary/0/a.gz", "/.a.gz.Xk3b9Q", "0/a.gz"]),
    ("*.gz", ["-a.gz", "-b.gz"], ["-a.gz.tmp", "-a/b.gz", "-a.csv"]),
]


def period_name(instant, every, zone):
    """What is the same for all instants of a period, and differs from the next."""
    local = instant.astimezone(zone)
    if every in (QUARTER, "hour"):
        return local.replace(minute=local.minute if every == QUARTER else 0).isoformat()
    return {"day": local.date(), "month": (local.year, local.month)}.get(every, (local.date(), local.hour // 6))


def periods(start, end, every, zone):
    def name(instant):
        return period_name(instant, every, zone)

    while name(start - QUARTER) == name(start):
        start -= QUARTER
    while start < end:
        stop = start
        while name(stop) == name(start):
            stop += QUARTER
        yield start, stop
        start = stop


class Case:
    def __init__(self, seed, root):
        rng = self.rng = random.Random(seed)
        self.every, self.zone = rng.choice(list(STAMPS)), ZoneInfo(rng.choice(ZONES))
        self.key_zone = self.zone if self.every in ("day", "month") else rng.choice([self.zone, ZoneInfo("UTC")])
        first_day = date.fromisoformat(rng.choice(DAYS))
        self.start = datetime.fromisoformat(f"{first_day}T00:00Z") + rng.randrange(96) * QUARTER
        self.end = self.start + rng.randrange(1, 150) * QUARTER
        self.now = self.end + rng.choice([-5 * HOUR, 20 * MINUTE, 2 * HOUR, 60 * DAY])
        self.require = rng.choice(DIMENSIONS)
        directives, self.stamp = rng.choice(STAMPS[self.every])
        ending, self.data_names, self.other_names = rng.choice(ENDINGS)
        places = "".join(f"-{{{name}}}" for name in self.require)
        self.layout = rng.choice(["d{places}/{stamp}", "d/{stamp}{places}"]).replace("{places}", places)
        self.marker = rng.choice([None, None, "own", None if self.every in ("day", "month") else "daily"])
        self.min_bytes, self.settle = rng.choice([0, 0, 5]), rng.choice([0, 0, 30]) * MINUTE
        self.has_due = rng.random() < 0.4
        self.weekdays_only, self.starts = rng.random() < 0.3, rng.choice([None, first_day + DAY])
        pattern = self.layout.replace("{stamp}", directives)
        self.feed = Feed(
            "random",
            f"{root}/{pattern}{ending}",
            every=self.every,
            require=self.require,
            timezone=self.zone.key,
            key_timezone=self.key_zone.key,
            marker_pattern={"own": f"{root}/m/{pattern}.ok", "daily": f"{root}/m/%Y%m%d.ok"}.get(self.marker),
            min_bytes=self.min_bytes,
            settle=self.settle,
            expected_on="NONE" if self.weekdays_only else None,
            starts=self.starts,
            allow_missing=rng.choice([0, 0, 2]),
            track_changes=rng.random() < 0.3,
            **({"due": Due("07:00", business_days=1)} if self.has_due else {"arrival_delay": 30 * MINUTE}),
        )

    def deliver(self, put):
        """Write files with ``put``, and give what each expected partition should be found to be."""
        rng, truth = self.rng, {}
        luck, marked_days = rng.choice([0.5, 0.9, 1]), {}
        for (start, end), values in product(
            periods(self.start, self.end, self.every, self.key_zone), product(*self.require.values())
        ):
            local = start.astimezone(self.key_zone)
            stem = self.layout.format(stamp=self.stamp.format(t=local), **dict(zip(self.require, values, strict=True)))
            files = [
                (rng.choice([0, 3, 9]), self.now - (HOUR if rng.random() < luck else MINUTE), stem + name)
                for name in self.data_names
                if rng.random() < luck
            ]
            for size, modified, key in files:
                put(key, size, modified)
            for name in self.other_names:
                # An upload that is quiet is a leftover under an explicit settle, but alone it has to settle too.
                if files and (not name.startswith("0") or not stem[-1].isdigit()):
                    put(stem + name, 9, self.now - HOUR)
            is_marked = rng.random() < luck
            if self.marker == "daily":
                is_marked = marked_days.setdefault(local.date(), is_marked)
            if self.marker and is_marked:
                put(f"m/{stem}.ok" if self.marker == "own" else f"m/{local:%Y%m%d}.ok", 0, self.now - HOUR)
            if self.is_expected(start, end):
                truth[start, end, values] = self.state(start, end, files, is_marked)
        return truth

    def is_expected(self, start, end):
        days = {(start + n * QUARTER).astimezone(self.zone).date() for n in range((end - start) // QUARTER)}
        has_started = self.starts is None or max(days) >= self.starts
        return has_started and (not self.weekdays_only or any(day.weekday() < 5 for day in days))

    def state(self, start, end, files, is_marked):
        """A state, or for files that are still changing, only that they are not present."""
        can_be_whole = self.has_due or self.now >= end + (0 if self.marker else 30) * MINUTE
        quiet_since = max([self.now - HOUR, *(modified for _, modified, _ in files), *([] if self.has_due else [end])])
        if files and quiet_since + self.settle > self.now and self.settle:
            return "not present"
        has_files = bool(files) or self.marker == "own"
        is_finished = is_marked or not self.marker
        if can_be_whole and has_files and is_finished and sum(size for size, _, _ in files) >= self.min_bytes:
            return "present"
        return "pending" if self.now < self.due_at(start, end) else "missing"

    def due_at(self, start, end):
        if self.marker == "daily":
            [(_, end)] = periods(start, start + MINUTE, "day", self.key_zone)
        if not self.has_due:
            return end + 90 * MINUTE
        day = (end - MINUTE).astimezone(self.zone).date() + DAY
        while self.weekdays_only and day.weekday() >= 5:
            day += DAY
        return datetime(day.year, day.month, day.day, 7, tzinfo=self.zone).astimezone(UTC)

    def compare(self, truth, client=None):
        report = self.feed.check(start=self.start, end=self.end, now=self.now, client=client)
        found = {(each.start, each.end, tuple(each.values.values())): each.state for each in report.partitions}
        found |= {name: state for name, state in truth.items() if state == "not present" != found[name] != "present"}
        assert found == truth, vars(self.feed)
        absent = [state for state in truth.values() if state != "present"]
        if "not present" not in absent:
            assert report.complete == ("pending" not in absent and len(absent) <= self.feed.allow_missing)
        assert CompletenessReport.from_json(report.to_json()) == report


@pytest.mark.slow
def test_random_feeds_in_a_bucket():
    for seed in range(FEEDS):
        case, bucket = Case(seed, "s3://bucket"), FakeS3(page_limits=(1000,) if seed % 2 else (7, 30))
        case.compare(case.deliver(bucket.put), bucket)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FEEDS // 10))
def test_random_feeds_on_a_disk(tmp_path, seed):
    def put(key, size, modified):
        path = tmp_path / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"x" * size)
        os.utime(path, (modified.timestamp(), modified.timestamp()))

    case = Case(-1 - seed, f"file://{tmp_path}")
    source = spec_of(case.feed).source
    for folder in (source.pattern, source.marker or source.pattern):
        Path("/", folder.root.path).mkdir(parents=True, exist_ok=True)
    case.compare(case.deliver(put))

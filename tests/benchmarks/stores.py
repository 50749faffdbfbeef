"""A flat folder of 200,000 files in which a day is absent, on every store."""

from tests.benchmarks.measure import Row
from tests.stores.flat_folder import SCHEMES, absent_day


def flat_folder(many=200_000):
    for scheme in SCHEMES:
        (names, peak), (_, small_peak) = absent_day(scheme, many), absent_day(scheme, many // 10)
        work = f"{scheme}://, an absent day among {many:,} files"
        yield Row(f"{work}: names read", names, many, "", 1.15, "the baseline is one listing")
        yield Row(f"{work}: peak memory, against a tenth of them", peak / 1e3, small_peak / 1e3, "kB", 1.2)


BENCHMARKS = [flat_folder]

"""A pattern reads a key as trying every way would, without trying them all."""

import random
import re

import pytest

from airflow_business_calendar.feeds.pattern import KeyPattern

WILDCARDS = {"*": "[^/]*", "**": ".*", "**/": "(?:.*/)?"}
DIMENSIONS = {"x": ("+", "-"), "y": ("+", "-")}


def every_label(path, key):
    """By one plain regular expression for each value of each placeholder."""
    tokens = re.findall(r"(?<![^/])\*\*/|\*+|\{.\}|.", path + "**" * path.endswith("/"))
    labels = set()
    for x, y in ("++", "+-", "-+", "--"):
        values = {"{x}": x, "{y}": y}
        if re.fullmatch("".join(WILDCARDS.get(it) or re.escape(values.get(it, it)) for it in tokens), key):
            labels.add(tuple(values[it] for it in dict.fromkeys(tokens) if it in values))
    return labels


def test_a_key_has_a_label_if_it_can_be_read_in_just_one_way():
    rng, readings = random.Random(0), []
    for _ in range(800):
        pieces = rng.choices(["a", "/", "a/", "{x}", "{y}", "a{x}", "{y}/"], k=rng.randrange(1, 6))
        path = "".join(piece + rng.choice(["", "*", "*", "**", "**/"]) for piece in pieces)
        path = rng.choice(["", *WILDCARDS]) + path
        pattern = KeyPattern("s3", "exports", path, DIMENSIONS)
        for _ in range(25):
            key = "".join(rng.choices("a/+-", k=rng.randrange(9)))
            labels = every_label(path, key)
            assert pattern.label_of_any(key) == (min(labels) if len(labels) == 1 else None), (path, key)
            readings.append(len(labels))
    assert readings.count(1) > 500
    assert readings.count(2) > 50


@pytest.mark.parametrize("wildcard", ["*", "**"])
def test_eight_wildcards_give_up_on_a_long_key(wildcard):
    """Trying every way would take years."""
    assert KeyPattern("s3", "exports", "_".join([wildcard] * 8) + ".gz").label_of_any("_".join(["a"] * 500)) is None


def test_a_placeholder_takes_the_longest_value_and_nothing_else():
    values = ("a", "ab", "ab-c", "b.", "ba", "10", "1")
    pattern = KeyPattern("s3", "exports", "{v}", {"v": values})
    assert {key for key in [*values, "", "ac", "b", "bx", "0", "100"] if pattern.label_of_any(key)} == set(values)
    assert KeyPattern("s3", "exports", "*_{v}*", {"v": values}).label_of_any("x_ab-c.csv") == ("ab-c",)

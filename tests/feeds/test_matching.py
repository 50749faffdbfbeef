"""The matcher reads a key as a backtracking regular expression would, without the backtracking."""

import random
import re

import pytest

from airflow_business_calendar.feeds.matching import Matcher, any_of

WILDCARDS = {"*": "[^/]*?", "**": ".*?", "**/": "(?:.*?/)??"}


def test_it_agrees_with_a_regular_expression():
    rng, matches = random.Random(0), 0
    for _ in range(1500):
        wildcards = rng.choices(list(WILDCARDS), k=rng.randrange(5))
        pieces = [rng.choice(["", "a", "/", "a/", "X", "Y", "aX", "Y/"]) for _ in range(len(wildcards) + 1)]
        pieces = [piece + "/" * (after == "**/") for piece, after in zip(pieces, [*wildcards, ""], strict=True)]
        whole = "".join(piece + WILDCARDS.get(after, "") for piece, after in zip(pieces, [*wildcards, ""], strict=True))
        for field in "XY":
            first, *others = whole.split(field)
            whole = first + (f"(?P<{field}>[12])" + f"(?P={field})".join(others) if others else "")
        matcher = Matcher([re.sub("[XY]", r"(?P<\g<0>>[12])", piece) for piece in pieces], wildcards)
        for _ in range(20):
            text = "".join(rng.choices("a/12", k=rng.randrange(9)))
            expected = re.fullmatch(whole, text)
            assert matcher.fields_of(text) == (expected and expected.groupdict()), (whole, text)
            matches += bool(expected)
    assert matches > 500


@pytest.mark.parametrize("wildcard", ["*", "**"])
def test_its_steps_grow_with_the_length_of_a_key_that_does_not_match(wildcard, monkeypatch):
    steps, match_from = [], Matcher._match_from
    monkeypatch.setattr(Matcher, "_match_from", lambda *arguments: steps.append(1) or match_from(*arguments))
    assert Matcher(["", *["_"] * 7, r"\.gz"], [wildcard] * 8).fields_of("_".join(["a"] * 500)) is None
    assert len(steps) <= 8 * 500


def test_any_of_takes_the_longest_and_nothing_else():
    texts = {"a", "ab", "abc", "b.", "ba", "10", "1"}
    regex = re.compile(any_of(texts))
    assert {text for text in [*texts, "", "ac", "b", "bx", "0", "100"] if regex.fullmatch(text)} == texts
    assert regex.match("abd")[0] == "ab"

"""What a scenario yields."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from demo.slack_server import Message


@dataclass(frozen=True)
class Outcome:
    claim: str
    actual: object
    expected: object

    @property
    def holds(self) -> bool:
        return self.actual == self.expected


Story = Iterator[Outcome | Message]
"""A scenario yields each outcome, and each Slack message as it stands at that point. Its docstring is its title."""

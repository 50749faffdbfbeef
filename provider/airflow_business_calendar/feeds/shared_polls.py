"""Polls that several waits for one feed make at the same instant, so that the store is asked each question once."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from airflow_business_calendar.feeds.errors import PartitionCheckError
from airflow_business_calendar.feeds.poll import Memory, poll

if TYPE_CHECKING:
    from airflow_business_calendar.feeds.feed import Feed
    from airflow_business_calendar.feeds.report import CompletenessReport
    from airflow_business_calendar.feeds.stores import Store


class _Question(NamedTuple):
    """All that a poll's result depends on, apart from what the store holds."""

    store: Store
    feed: Feed
    known: CompletenessReport
    """Dated at the poll's own instant, so an answer is never given for another."""
    memory: Memory


class _Answer(NamedTuple):
    result: CompletenessReport | PartitionCheckError
    memory: Memory


class SharedPolls:
    """Stands in for ``poll``, and repeats its answer to a wait that knows the same and asks at the same instant."""

    def __init__(self) -> None:
        self._answers: list[tuple[_Question, _Answer]] = []

    def __call__(
        self, store: Store, feed: Feed, previous: CompletenessReport, now: datetime, memory: Memory
    ) -> CompletenessReport:
        # A poll does not look at what is present, and each wait first saw that at a time of its own.
        absent = [status.partition for status in previous.partitions if status.state != "present"]
        sightings = {partition: memory.sightings[partition] for partition in absent if partition in memory.sightings}
        question = _Question(store, feed, replace(previous, checked_at=now), replace(memory, sightings=sightings))
        answer = self._answer(question)
        memory.sightings.update(answer.memory.sightings)
        memory.usual_bytes = answer.memory.usual_bytes
        if isinstance(answer.result, PartitionCheckError):
            raise answer.result
        return answer.result

    def _answer(self, question: _Question) -> _Answer:
        for asked, answer in self._answers:
            if asked == question:
                return answer
        store, feed, known, _ = question
        memory = replace(question.memory, sightings=dict(question.memory.sightings))
        try:
            answer = _Answer(poll(store, feed, known, known.checked_at, memory), memory)
        except PartitionCheckError as error:
            answer = _Answer(error, memory)
        self._answers.append((question, answer))
        return answer

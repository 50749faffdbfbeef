"""YAML as it was typed: every value is text and knows its line. So ``NO`` stays Norway, and no key hides another."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_business_calendar.wording import did_you_mean

if TYPE_CHECKING:
    from yaml import Node

MAX_DEPTH = 10

_EMPTY = ("", "~", "null", "Null", "NULL")
_KINDS = {"scalar": "text", "sequence": "a list", "mapping": "keys with values"}


class Mistake(Exception):
    """What is wrong on a line of the file, and the way out."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class _LocatedError(ValueError):
    """A mistake that already names its file and its line."""


@contextmanager
def located(path: Path, *places: str) -> Iterator[None]:
    """Turn a mistake into the ``ValueError`` that the user sees."""
    try:
        yield
    except Mistake as mistake:
        where = ", ".join([str(path), f"line {mistake.line}", *places])
        raise _LocatedError(f"{where}: {mistake}") from None


@dataclass(frozen=True, slots=True)
class Value:
    """A node, which is read only as far as it is asked for. So an alias of an alias costs nothing until then."""

    node: Node

    @property
    def line(self) -> int:
        return int(self.node.start_mark.line) + 1

    @property
    def is_text(self) -> bool:
        return self._kind == "scalar"

    @property
    def is_list(self) -> bool:
        return self._kind == "sequence"

    @property
    def is_unquoted(self) -> bool:
        return self.is_text and not getattr(self.node, "style", None)

    @property
    def is_quoted_on_one_line(self) -> bool:
        is_quoted = getattr(self.node, "style", None) in ("'", '"')
        return is_quoted and self.node.start_mark.line == self.node.end_mark.line

    @property
    def is_empty(self) -> bool:
        return self.is_unquoted and self.node.value in _EMPTY

    @property
    def _kind(self) -> str:
        return str(getattr(self.node, "id", None))

    def mistake(self, message: str) -> Mistake:
        return Mistake(self.line, message)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this value's line to an error from code that knows nothing of the file."""
        try:
            yield
        except _LocatedError:
            raise
        except ValueError as error:
            raise self.mistake(str(error)) from None

    def text(self, what: str) -> str:
        """The value as text. ``what`` names it in the error."""
        if self.is_empty:
            raise self.mistake(f"{what} is empty. Give it a value, or remove it.")
        if not self.is_text:
            raise self.mistake(f"{what} is {_KINDS[self._kind]}, but should be text. Put it in quotes if it is.")
        return str(self.node.value).strip()

    def texts(self, what: str) -> list[str]:
        """A list of text, or one text as a list."""
        return [item.text(what) for item in self.items()] if self.is_list else [self.text(what)]

    def items(self) -> list[Value]:
        """A list's items. Any other value is a list of one, or of none if it is empty."""
        if self.is_list:
            return [Value(item) for item in self.node.value]
        return [] if self.is_empty else [self]

    def pairs(self, what: str) -> dict[str, tuple[Value, Value]]:
        """Each key as text, with the key and its value."""
        if self._kind != "mapping":
            raise self.mistake(f"{what} is {_KINDS[self._kind]}, but should be lines of the form 'key: value'.")
        pairs: dict[str, tuple[Value, Value]] = {}
        for key_node, value_node in self.node.value:
            key = Value(key_node)
            name = key.text("a key")
            if name == "<<":
                raise key.mistake("the merge key '<<' is not read. Name the other calendar in base: instead.")
            if name in pairs:
                raise key.mistake(f"{name!r} is given again, after line {pairs[name][0].line}. Put the two together.")
            pairs[name] = key, Value(value_node)
        return pairs

    def fields(self, what: str, known_keys: tuple[str, ...]) -> dict[str, Value]:
        """Each key's value, where every key must be one of ``known_keys``."""
        pairs = self.pairs(what)
        for name, (key, _) in pairs.items():
            if name not in known_keys:
                guess = did_you_mean(name.lower(), known_keys)
                raise key.mistake(f"{what} has no key {name!r}. {guess}Its keys are {', '.join(known_keys)}.")
        return {name: value for name, (_, value) in pairs.items()}


@lru_cache(maxsize=4)
def read_yaml(text: str) -> Value | None:
    """The one document in ``text``, or None if it has none. No tag is acted on, so nothing is built or run."""
    import yaml

    # Text that is pasted from a wiki or a mail has no-break spaces, which look the same but are no spaces to YAML.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        # Composing is recursive, so the depth is checked first.
        depth = 0
        for event in yaml.parse(text, loader):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_DEPTH:
                raise Mistake(line, f"this is nested over the limit of {MAX_DEPTH} levels. Check the indentation.")
            if (tag := getattr(event, "tag", None)) and tag != "tag:yaml.org,2002:str":
                raise Mistake(line, f"the tag {tag!r} is not read. Remove it, or put the text in quotes.")
        root = yaml.compose(text, loader)
    except yaml.MarkedYAMLError as error:
        cause = " ".join(filter(None, [error.context, error.problem]))
        index = error.problem_mark.line if error.problem_mark else 0
        quoted = "".join(text.splitlines()[index : index + 1])[:60]
        raise Mistake(
            index + 1,
            f"this is not valid YAML: {quoted!r} ({cause}). Indent with spaces, and put text in quotes if it has ': ' "
            "or begins with a sign.",
        ) from None
    except yaml.YAMLError as error:
        raise Mistake(1, f"the file is not plain text ({str(error).splitlines()[0]}). Save it as UTF-8.") from None
    return None if root is None else Value(root)

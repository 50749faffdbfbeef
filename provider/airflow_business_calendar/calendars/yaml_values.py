"""YAML as it was typed: every value is text and knows its line. So ``NO`` stays Norway, and no key hides another."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from airflow_business_calendar.wording import did_you_mean

MAX_BYTES = 1_000_000
MAX_NESTING = 10

# How PyYAML begins the place of a mistake, before its line and column.
_NO_FILE_NAME = '"<unicode string>", '
_KINDS = {"scalar": "text", "sequence": "a list", "mapping": "keys with values"}


class _Mistake(ValueError):
    """An error that already names its file and its line."""


class Value(NamedTuple):
    """A YAML node, which is read only as far as it is asked for. So an alias of an alias costs nothing until then."""

    node: Any
    path: Path
    calendar: str = ""

    @property
    def line(self) -> int:
        return int(self.node.start_mark.line) + 1

    @property
    def kind(self) -> str:
        return _KINDS[self.node.id]

    @property
    def is_empty(self) -> bool:
        return self.kind == "text" and not self.node.style and self.node.value in ("", "~", "null", "Null", "NULL")

    def mistake(self, message: str) -> _Mistake:
        calendar = f", calendar {self.calendar}" if self.calendar else ""
        return _Mistake(f"{self.path}, line {self.line}{calendar}: {message}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this value's line to an error from code that knows nothing of the file."""
        try:
            yield
        except _Mistake:
            raise
        except ValueError as error:
            raise self.mistake(str(error)) from None

    def text(self, what: str) -> str:
        """The value as text. ``what`` names it in the error."""
        if self.is_empty:
            raise self.mistake(f"{what} is empty. Give it a value, or remove it.")
        if self.kind != "text":
            raise self.mistake(f"{what} is {self.kind}, but should be text. Put it in quotes if it is.")
        return str(self.node.value).strip()

    def texts(self, what: str) -> list[str]:
        """A list of text, or one text as a list."""
        return [item.text(what) for item in self.items()] if self.kind == "a list" else [self.text(what)]

    def items(self) -> list[Value]:
        """A list's items. Any other value is a list of one, or of none if it is empty."""
        if self.kind == "a list":
            return [self._replace(node=item) for item in self.node.value]
        return [] if self.is_empty else [self]

    def pairs(self, what: str) -> dict[str, tuple[Value, Value]]:
        """Each key as text, with the key and its value."""
        if self.kind != "keys with values":
            raise self.mistake(f"{what} is {self.kind}, but should be lines of the form 'key: value'.")
        pairs: dict[str, tuple[Value, Value]] = {}
        for key_node, value_node in self.node.value:
            key = self._replace(node=key_node)
            name = key.text("a key")
            if name in pairs:
                raise key.mistake(f"{name!r} is given again, after line {pairs[name][0].line}. Put the two together.")
            pairs[name] = key, self._replace(node=value_node)
        return pairs

    def fields(self, what: str, known_keys: tuple[str, ...]) -> dict[str, Value]:
        """Each key's value, where every key must be one of ``known_keys``."""
        pairs = self.pairs(what)
        for name, (key, _) in pairs.items():
            if name not in known_keys:
                guess = did_you_mean(name.lower(), known_keys)
                raise key.mistake(f"{what} has no key {name!r}. {guess}Its keys are {', '.join(known_keys)}.")
        return {name: value for name, (_, value) in pairs.items()}


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"{path} is over the limit of 1 MB. Move long lists to files, as in '- file: days.csv'.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise ValueError(
            f"cannot read the calendars in {path.absolute()} ({error.strerror}). "
            "Put the file there on every machine that parses DAGs, workers included."
        ) from None
    except UnicodeError:
        raise ValueError(f"{path} is not text in the encoding UTF-8. Save it as UTF-8.") from None


@lru_cache(maxsize=4)
def read_yaml(path: Path, text: str) -> Value:
    """The one document in ``text``. No tag is acted on, so nothing is built or run."""
    import yaml

    # Text that is pasted from a wiki or a mail has no-break spaces, which look the same but are no spaces to YAML.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        # Composing is recursive, so the depth is checked first.
        depth = 0
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            place = Value(event, path)
            if depth > MAX_NESTING:
                raise place.mistake(f"this is nested over the limit of {MAX_NESTING} levels. Check the indentation.")
            if (tag := getattr(event, "tag", None)) and tag != "tag:yaml.org,2002:str":
                raise place.mistake(f"the tag {tag!r} is not read. Remove it, or put the text in quotes.")
        root = Value(yaml.compose(text, loader), path)
    except yaml.YAMLError as error:
        raise _Mistake(
            f"{path} is not valid YAML: {' '.join(str(error).replace(_NO_FILE_NAME, '').split())}. Save it as UTF-8, "
            "indent with spaces, and put text in quotes if it has ': ' or begins with a sign."
        ) from None
    if root.node is None or root.is_empty:
        raise _Mistake(f"{path} has no calendars. Write one as 'BANK:' and, indented below it, 'base: FED'.")
    return root

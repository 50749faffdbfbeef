"""The one place where text from a pattern, a connection or a store is made fit to show, store and send."""

from __future__ import annotations

import re
from collections.abc import Callable

REDACTED = "[redacted]"

_SECRET_NAMES = "sig|signature|secret|token|password|passphrase|credential|key|connection_string|__extra__"
# Each has the text before the secret as its group.
_SECRETS = (
    # A URL's password, which people paste with its slashes and spaces. A port and an ARN also have a colon.
    re.compile(r"(://(?!arn:)[^\s/:]*:)(?!\d{1,5}(?![^\s/'\")]))(?:\S*|[^/\n]*)(?=@)"),
    # A bucket has no port.
    re.compile(r"(\b(?:s3[an]?|gc?s|abfss?)://(?!arn:)[^\s/:]*:)\S*(?=@)", re.IGNORECASE),
    # A password without a scheme, as in a proxy's address or a bucket's name.
    re.compile(r"(\A\s*[^\s/:]+:)(?!//|aws)\S+(?=@)"),
    # A parameter of a signed URL, of a connection's URI or of Azure's connection string.
    re.compile(rf"([?&;][\w-]{{0,40}}(?:{_SECRET_NAMES})=)[^\s&;'\"]+", re.IGNORECASE),
)

_maskers: list[Callable[[str], str]] = []


def safe_text(text: str) -> str:
    r"""``text`` without secrets, and with an escape for each character that UTF-8 or a database cannot hold.

    >>> print(safe_text("sftp://etl:hunter2@vendor/caf\udce9.csv"))
    sftp://etl:[redacted]@vendor/caf\udce9.csv
    """
    for mask in _maskers:
        if (masked := mask(text)) != text:
            text = masked.replace("***", REDACTED)
    return safe_pattern(text)


def safe_pattern(text: str) -> str:
    """As ``safe_text``, but by the text's shape alone, so that every process makes the same of it."""
    for secret in _SECRETS:
        text = secret.sub(rf"\1{REDACTED}", text)
    return text.encode(errors="backslashreplace").decode().replace("\0", r"\x00")


def safe_rendering(template: str, rendered: str) -> str:
    """Redact any secret that rendering has added. ``refuse_secrets`` then refuses the redacted value."""
    safe = safe_text(rendered)
    return safe if safe.count(REDACTED) > safe_text(template).count(REDACTED) else safe_pattern(rendered)


def also_mask(mask: Callable[[str], str]) -> None:
    """Have ``safe_text`` hide whatever ``mask`` replaces with ``***``, such as the passwords that Airflow has read."""
    _maskers.append(mask)


def holds_secret(text: str) -> bool:
    return REDACTED in safe_pattern(text)


def refuse_secrets(**arguments: object) -> None:
    """Raise ``ValueError`` if an argument holds a secret. Call it before any check whose error quotes them."""
    for name, value in arguments.items():
        if value is not None and holds_secret(str(value)):
            raise ValueError(
                f"{name} holds a password, a signature or another secret, which every report would show. "
                "Put it in an Airflow connection, and give that connection's id as conn_id=."
            )

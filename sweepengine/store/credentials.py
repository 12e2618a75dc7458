"""Keeping passwords, keys and tokens out of messages and out of the store."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_IN_URL = re.compile(r"(?<=://)[^/\s]*:[^\s]*(?=@)|(?<=\?)\S*=\S*")


def redact(text: str) -> str:
    """Blank the password and the query of any URL in the text."""
    return _IN_URL.sub("***", text)


def list_secrets(url: str, options: Mapping[str, Any]) -> list[str]:
    """The credentials in a URL and its fsspec options, which a library's error may repeat."""
    return [*_IN_URL.findall(url), *_find_secret_values(options)]


def _find_secret_values(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _find_secret_values(value)
        elif isinstance(value, str) and value and re.search("key|secret|token|pass|cred", name):
            yield value

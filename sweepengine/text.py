"""Conversion of user-supplied keys to names, and escaping of names for display."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    """Escape the control, bidirectional and surrogate characters of `text`."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def format_label(label: object) -> str:
    """Format a key or column label as a series name."""
    if type(label) is str:
        return label
    if isinstance(label, tuple):
        return "/".join(str(part) for part in label if part != "")
    return str(label)

"""Text from files, and text that is safe to send."""

from __future__ import annotations

import json
import re
from pathlib import Path

from .errors import invalid

_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(data: bytes, option: str, source: str, errors: str = "strict") -> str:
    """Turn a file's bytes into text: UTF-8, or the UTF-16 that Windows calls Unicode.

    A byte order mark is left out. Raises `OptionsValidationError`, which names `option`, the
    source and the line.
    """
    try:
        return data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise invalid(option, f"{source}, line {line}: not UTF-8; save it as UTF-8") from None


def read_text(path: Path, option: str, errors: str = "strict") -> str:
    """Read a file that an option names. Raises `OptionsValidationError`."""
    try:
        return decode(path.read_bytes(), option, str(path), errors)
    except OSError as error:
        raise invalid(option, f"cannot read {path}: {error.strerror}") from None


def printable(text: str) -> str:
    """Replace lone surrogates, which no API accepts, with U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)

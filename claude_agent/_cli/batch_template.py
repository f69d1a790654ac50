"""`--template`: a prompt with `{column}` where a row's value goes.

This is not `str.format`, which would give a meaning to a dot or a colon in a column's name.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from .._base.errors import invalid
from .._base.models import suggest

_PART = re.compile(r"\{\{|\}\}|\{([^{}]+)\}|[{}]")
_BRACES = "write {{ and }} for braces that are only text"


def folded(name: str) -> str:
    """A column's name as it is compared: case and spacing do not count."""
    return " ".join(name.split()).casefold()


class Template:
    """With no text, the prompt is the column `prompt`. Raises `OptionsValidationError`."""

    def __init__(self, text: str | None) -> None:
        self.is_given = text is not None
        self._text = "{prompt}" if text is None else text
        parts = list(_PART.finditer(self._text))
        self.columns = list(dict.fromkeys(folded(part[1]) for part in parts if part[1]))
        """The folded names of the columns that it needs."""
        if any(part[0] in ("{", "}") for part in parts):
            raise invalid("--template", f"has a brace with no partner; {_BRACES}")
        if not self.columns:
            raise invalid("--template", "names no column; put one in braces, as in {review}")

    def what_is_missing(self, names: Collection[str]) -> str | None:
        """Why a row with these columns cannot be used, if it cannot."""
        present = set(map(folded, names))
        missing = next((name for name in self.columns if name not in present), None)
        if missing is None:
            return None
        listed = ", ".join(repr(name[:40]) for name in list(names)[:12])
        said = f"has no {missing!r}" + (f", only {listed}" if names else "")
        if self.is_given:
            return said + (suggest(missing, names) or f"; in --template, {_BRACES}")
        said += "; make the prompt from its columns with --template 'Rate: {name}'"
        # The usual cutoff would take a column `product` for a misspelling.
        if close := get_close_matches("prompt", names, n=1, cutoff=0.8):
            said += f", or rename {close[0]!r} to 'prompt'"
        return said

    def fill(self, row: Mapping[str, Any]) -> str:
        """A value goes in as it is: braces in it are not read again. Raises `ValueError`."""
        if missing := self.what_is_missing(row):
            raise ValueError(missing)
        values = {folded(name): value for name, value in row.items()}
        if not self.is_given and not isinstance(values["prompt"], str):
            raise ValueError("'prompt' must be text, and not empty")
        texts = {name: _as_text(values[name]) for name in self.columns}
        if not any(text.strip() for text in texts.values()):
            raise ValueError(f"has nothing in {' or '.join(map(repr, texts))}")
        return _PART.sub(lambda part: texts[folded(part[1])] if part[1] else part[0][0], self._text)


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

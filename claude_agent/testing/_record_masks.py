"""Takes secrets and this machine's paths out of frames, and puts another machine's paths in."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._base.json import JsonObject, dumps, mapping
from .._types.launch import Launch

HIDDEN = "***"

_API_KEY = r"\bsk-[A-Za-z0-9_-]{20,}"
_URL_LOGIN = r"(?<=://)[^\s/:@]*:[^\s/@]+(?=@)"
_PERSONAL = ("email", "organization")
_PROTOCOL_WORD = re.compile(r"[a-z_]+")


def places_of(launch: Launch) -> dict[str, str]:
    """The folders that differ from one machine to the next, by the mark that stands for each."""
    home = launch.env.get("HOME") or launch.env.get("USERPROFILE") or "~"
    cwd = str(launch.cwd or os.getcwd())
    project = re.sub("[^A-Za-z0-9]", "-", cwd)  # The folder of its transcripts.
    return {"${recording:cwd}": cwd, "${recording:home}": home, "${recording:project}": project}


def fill(value: Any, places: dict[str, str]) -> Any:
    def change(text: str) -> str:
        for mark, folder in places.items():
            text = text.replace(mark, folder)
        return text

    return map_text(value, change)


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """Copy JSON with each string changed, but for the words that the protocol is made of."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key if _is_word(key) else change(key): (
            item if key in ("type", "subtype") and _is_word(item) else map_text(item, change)
        )
        for key, item in value.items()
    }


def _is_word(value: object) -> bool:
    return isinstance(value, str) and _PROTOCOL_WORD.fullmatch(value) is not None


def personal(value: object) -> Iterator[str]:
    """Whose login it is, wherever the CLI tells of an `account`."""
    if isinstance(value, dict):
        account = value.get("account")
        if isinstance(account, dict):
            yield from (account[name] for name in _PERSONAL if isinstance(account.get(name), str))
        yield from personal(value.get("response"))


class Masks:
    def __init__(self, secrets: Iterable[str | re.Pattern[str]], places: dict[str, str]) -> None:
        self._rules = [(re.compile(pattern), HIDDEN) for pattern in (_API_KEY, _URL_LOGIN)]
        for secret in dict.fromkeys(secrets):
            if isinstance(secret, re.Pattern):
                self._rules.append((secret, HIDDEN))
            elif secret:  # Also as it looks in text that is itself JSON.
                forms = {secret, dumps(secret)[1:-1]}
                self._rules += ((re.compile(re.escape(form)), HIDDEN) for form in forms)
        for mark, folder in sorted(places.items(), key=lambda place: -len(place[1])):
            if len(folder) > 1:
                self._rules.append((re.compile(rf"(?<![\w.-]){re.escape(folder)}(?![\w-])"), mark))

    def text(self, text: str) -> str:
        return self._pieces([text])[0]

    def frames(self, frames: list[JsonObject]) -> list[JsonObject]:
        """Mask copies of these. A secret that was streamed in pieces is found as well."""
        copies: list[JsonObject] = map_text(frames, str)
        streams: dict[str, list[tuple[JsonObject, str]]] = defaultdict(list)
        for frame in copies:
            streams[str(frame.get("parent_tool_use_id"))] += _deltas(frame)
        for slots in streams.values():
            pieces = self._pieces([holder[key] for holder, key in slots])
            for (holder, key), piece in zip(slots, pieces, strict=True):
                holder[key] = piece
        masked: list[JsonObject] = map_text(copies, self.text)
        return masked

    def _pieces(self, pieces: list[str]) -> list[str]:
        """Mask the text that these make up. A mask goes in the piece where its match begins."""
        whole = "".join(pieces)
        found = [
            (match.start(), match.end(), mask)
            for pattern, mask in self._rules
            for match in pattern.finditer(whole)
            if match[0]
        ]
        if not found:
            return pieces
        letters, reached = list(whole), 0
        for start, end, mask in sorted(found, key=lambda span: (span[0], -span[1])):
            if end > reached:
                start = max(start, reached)
                letters[start:end], reached = [mask, *[""] * (end - start - 1)], end
        masked, start = [], 0
        for piece in pieces:
            masked.append("".join(letters[start : start + len(piece)]))
            start += len(piece)
        return masked


def _deltas(frame: JsonObject) -> Iterator[tuple[JsonObject, str]]:
    """Where a frame holds a piece of streamed text."""
    delta = mapping(mapping(frame.get("event")).get("delta"))
    keys = ("text", "thinking", "partial_json")
    return ((delta, key) for key in keys if isinstance(delta.get(key), str))

"""Takes secrets and this machine's paths out of frames, and puts another machine's paths in."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from .._base.json import JsonObject, dumps
from .._protocol.recording import Frames, Piece, map_text
from .._types.launch import Launch

HIDDEN = "***"

_API_KEY = r"\bsk-[A-Za-z0-9_-]{20,}"
_URL_LOGIN = r"(?<=://)[^\s/:@]*:[^\s/@]+(?=@)"


def places_of(launch: Launch, frames: Frames) -> dict[str, str]:
    """The folders that differ from one machine to the next, by the mark that stands for each."""
    home = launch.env.get("HOME") or launch.env.get("USERPROFILE") or "~"
    cwd = str(launch.cwd or os.getcwd())
    project = re.sub("[^A-Za-z0-9]", "-", cwd)  # The folder of its transcripts.
    folders = {"${recording:cwd}": cwd, "${recording:home}": home, "${recording:project}": project}
    return folders | frames.places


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

    def frames(
        self, frames: list[JsonObject], pieces_in: Callable[[JsonObject], Iterable[Piece]]
    ) -> list[JsonObject]:
        """Mask copies of these. A secret that was streamed in pieces is found as well."""
        copies: list[JsonObject] = map_text(frames, str)
        streams: dict[str, list[Piece]] = defaultdict(list)
        for frame in copies:
            for piece in pieces_in(frame):
                streams[piece.stream].append(piece)
        for pieces in streams.values():
            texts = self._pieces([piece.holder[piece.key] for piece in pieces])
            for piece, text in zip(pieces, texts, strict=True):
                piece.holder[piece.key] = text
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

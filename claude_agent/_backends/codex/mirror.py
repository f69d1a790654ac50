"""Reports what Codex writes to its file of the session, for a store to keep.

Codex does not say what it writes. So the file is read through Codex, wherever that runs.
"""

from __future__ import annotations

from ..._base.json import JsonObject, mapping
from ..._base.jsonl import parse_lines
from ..._protocol.reports import Transcribed
from .files import GrowingFile
from .rpc import Steps
from .thread import Thread
from .transcripts import HELD, Reader, now


class Mirror:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._reader = Reader()
        self._file = GrowingFile(thread.options, str(thread.path))
        self._unfinished_line = b""
        self._title = thread.options.title
        """Until it has been reported."""
        self.held: JsonObject | None = None
        """What `hold` was given, for the call that the resumed session has stopped at."""
        self.calls: dict[object, str] = {}
        """The type of each call in the file that has no output there, by its id."""

    def skip_past(self) -> Steps[None]:
        """For a resumed session, all of which the store has. Raises `Refused`."""
        for line in (yield from self._new_lines()):
            item = mapping(line.get("payload"))
            kind = str(item.get("type"))
            if line.get("type") == HELD:
                self.held = item
            elif kind.endswith("_call"):
                self.calls[item.get("call_id")] = kind
            elif kind.endswith("_call_output"):
                self.calls.pop(item.get("call_id"), None)
            list(self._reader.entries_of(line))

    def catch_up(self) -> Steps[None]:
        """Raises `Refused`."""
        self._report((yield from self._new_lines()))

    def hold(self, call: JsonObject) -> None:
        """Mark the call that the session has stopped at. Only the store gets this line."""
        self._report([{"timestamp": now(), "type": HELD, "payload": call}])

    def _new_lines(self) -> Steps[list[JsonObject]]:
        new = yield from self._file.read_new()
        *lines, self._unfinished_line = (self._unfinished_line + new).split(b"\n")
        return list(parse_lines(lines))

    def _report(self, lines: list[JsonObject]) -> None:
        thread = self._thread
        entries = [entry for line in lines for entry in self._reader.entries_of(line)]
        if entries and self._title:
            entries.append({"type": "custom-title", "customTitle": self._title})
            self._title = None
        if entries:
            thread.emit(Transcribed(str(thread.speaker.session_id), "", entries, str(thread.path)))

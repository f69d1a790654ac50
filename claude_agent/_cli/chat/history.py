"""What was typed in earlier chats, in a file that only its owner can read.

The format is prompt_toolkit's: `+` begins each line of an entry, and other lines part the entries.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from prompt_toolkit.history import FileHistory

_HEADER = "# claude-agent chat history, version 1\n"


def history_path() -> Path:
    home = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(home or Path.home() / ".local" / "state") / "claude-agent" / "chat-history"


class PrivateHistory(FileHistory):
    """If the file cannot be used, `warn` is told once, and the history lasts for this chat."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        super().__init__(path)
        self._path = path
        self._warn = warn
        self._has_failed = False

    def load_history_strings(self) -> Iterable[str]:
        try:
            return super().load_history_strings()
        except OSError as error:
            self._fail(error)
            return ()

    def store_string(self, string: str) -> None:
        if self._has_failed or string.startswith(" "):  # A space keeps it out, as in a shell.
            return
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            if self._path.is_file():  # It may be a link to /dev/null.
                self._path.chmod(0o600)
            if not self._path.stat().st_size:
                self._path.write_text(_HEADER, encoding="utf-8")
            super().store_string(string)
        except OSError as error:
            self._fail(error)

    def _fail(self, error: OSError) -> None:
        self._has_failed = True
        self._warn(f"What you type is not saved in {self._path}: {error.strerror}.")

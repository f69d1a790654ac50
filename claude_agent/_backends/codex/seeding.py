"""Gives a new session the caller's id.

Codex chooses the id of every thread that it starts. So it is made to write the first line of a
session's file, where it keeps such files, and then to resume that.
"""

from __future__ import annotations

import base64
from datetime import datetime
from pathlib import PurePosixPath, PureWindowsPath

from ..._base.errors import invalid
from ..._base.json import dumps, mapping
from .rpc import Refused, Steps
from .thread import Thread
from .transcripts import CodexFormat, now


def seed(thread: Thread, session_id: str, provider: str | None) -> Steps[str]:
    """Returns the path of the file."""
    try:
        known = mapping((yield "thread/read", {"threadId": session_id}).get("thread"))
    except Refused:
        known = {}
    if known.get("preview"):
        raise invalid("session_id", "Codex already has that session; to go on with it, use resume")
    if known.get("path"):  # It was opened before, and given no prompt.
        return str(known["path"])

    codex = thread.about_codex
    kind = PureWindowsPath if codex.get("platformFamily") == "windows" else PurePosixPath
    folder = kind(codex["codexHome"], f"sessions/{datetime.now():%Y/%m/%d}")
    path = str(folder / CodexFormat().file_name(session_id))
    header = {
        "id": session_id,
        "session_id": session_id,
        "timestamp": now(),
        "cwd": thread.cwd,
        "originator": "claude_agent",
        "cli_version": codex["version"],
        "source": "vscode",  # Codex says so of every client of its app server.
        "model_provider": provider,
        "history_mode": "legacy",
    }
    line = dumps({"timestamp": now(), "type": "session_meta", "payload": header}) + "\n"
    yield "fs/createDirectory", {"path": str(folder), "recursive": True}
    yield "fs/writeFile", {"path": path, "dataBase64": base64.b64encode(line.encode()).decode()}
    return path

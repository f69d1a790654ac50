"""Chooses the id of a thread, which Codex would not let us, by writing the first line of its file.

The file is written through Codex, wherever that runs, and then resumed.
"""

from __future__ import annotations

import base64
import uuid
from datetime import datetime
from pathlib import PurePosixPath, PureWindowsPath

from ..._base.errors import invalid
from ..._base.json import dumps, loads, mapping
from .files import GrowingFile
from .rpc import Refused, Steps
from .thread import Thread
from .transcripts import TRUE_ID, CodexFormat, now


def seed(thread: Thread, session_id: str, provider: str | None) -> Steps[str]:
    """Begin a session with the caller's id, among Codex's own. Returns the path of its file."""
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


def rename(thread: Thread, path: str) -> Steps[str]:
    """Give a private copy from the store a new id, and return that.

    Codex locks a thread by its id for as long as any process has it open, even an idle one. With a
    store, it is for the lease to say who may write.
    """
    whole = yield from GrowingFile(thread.options, path).read_new()
    first, _, rest = whole.partition(b"\n")
    line, new_id = mapping(loads(first)), str(uuid.uuid4())
    line.setdefault(TRUE_ID, line["payload"]["id"])
    line["payload"] |= {"id": new_id, "session_id": new_id}
    renamed = dumps(line).encode() + b"\n" + rest
    yield "fs/writeFile", {"path": path, "dataBase64": base64.b64encode(renamed).decode()}
    return new_id

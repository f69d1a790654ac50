"""Finding out from the CLI's own files whether a session has stopped at a held call.

A call that waits for a person is also marked by an empty file beside the transcript. Whoever
resumes the session without its store can then still tell it from a call that a hook deferred.

The CLI itself knows nothing of marks: started by hand, it would run the call, even a rejected one.
So in its own file the call is also withheld. Only a decision's private copy shows it to the CLI.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .._base.errors import SessionStoreError
from .._base.jsonl import parse_lines
from .._base.paths import StrPath, canonical, with_worktrees
from .._records.ledger import digest
from .files import CliFiles, finish
from .formats import Files
from .transcript import DEFERRAL, WITHHELD, deferred_in


def mark(transcript: StrPath, tool_use_id: str | None) -> None:
    with suppress(OSError):
        path = _mark_of(transcript, tool_use_id)
        if path.is_absolute():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.touch()


def is_marked(transcript: StrPath, tool_use_id: str | None) -> bool:
    return os.path.exists(_mark_of(transcript, tool_use_id))


def withhold_marked_calls(transcript: Path) -> None:
    """Rename their deferrals. No byte moves, so a CLI may go on appending. Raises `OSError`."""
    name, places = f'"{DEFERRAL}"'.encode(), []
    with transcript.open("r+b") as file:
        start = 0
        for line in file:
            if name in line:
                for call in filter(None, map(deferred_in, parse_lines([line]))):
                    if is_marked(transcript, call):
                        places.append(start + line.index(name))
            start += len(line)
        for place in places:
            file.seek(place)
            file.write(f'"{WITHHELD}"'.encode())


def transcript_to_resume(resume: StrPath | None, cwd: StrPath, config_dir: Path) -> Path | None:
    """The file that the CLI will go on from. With no `resume`, it is the folder's newest."""
    if isinstance(resume, os.PathLike):
        return Path(resume)
    if resume:
        return CliFiles.under(config_dir, with_worktrees(cwd)).unfiltered().find(resume)
    return newest_in(CliFiles.under(config_dir, [canonical(cwd)]).unfiltered())


def newest_in(files: Files) -> Path | None:
    with suppress(SessionStoreError):  # They may be another user's, under `spawn`.
        for newest in finish(files.list_sessions(limit=1)):
            return files.find(newest.session_id)
    return None


def _mark_of(transcript: StrPath, tool_use_id: str | None) -> Path:
    """It is in the folder that a session shares with its forks."""
    return Path(transcript).parent / "held-calls" / digest(str(tool_use_id))

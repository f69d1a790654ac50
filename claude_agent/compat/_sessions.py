"""The session functions of `claude_agent_sdk`, for the CLI's own files.

Reading an unknown session gives `None` or `[]`. Changing one raises `FileNotFoundError`, or
`ValueError` if its id is no UUID.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from .._base.errors import invalid
from .._base.fields import SESSION_ID
from .._base.json import JsonObject
from .._base.paths import canonical
from .._history.files import CliFiles, finish
from .._history.history import directories_of
from .._history.summary import LABELS
from .._records.store import StoredSession
from . import _transcripts as transcripts
from ._summaries import SDKSessionInfo, facts_in_file, info_of
from ._transcripts import ForkSessionResult, SessionMessage

T = TypeVar("T")

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LABELS = {fact for _, fact in LABELS.values()}


def list_sessions(
    directory: str | None = None,
    limit: int | None = None,
    offset: int = 0,
    include_worktrees: bool = True,
) -> list[SDKSessionInfo]:
    files = _files(directory, include_worktrees)
    found = (_info(files, stored, directory) for stored in files._newest())
    return list(page(filter(None, found), limit, offset))


def get_session_info(session_id: str, directory: str | None = None) -> SDKSessionInfo | None:
    files = _folder_of(session_id, directory)
    stored = finish(files.describe(session_id)) if files else None
    return _info(files, stored, directory) if files and stored else None


def get_session_messages(
    session_id: str, directory: str | None = None, limit: int | None = None, offset: int = 0
) -> list[SessionMessage]:
    files = _folder_of(session_id, directory)
    return finish(transcripts.messages(files, session_id, limit, offset)) if files else []


def list_subagents(session_id: str, directory: str | None = None) -> list[str]:
    files = _folder_of(session_id, directory)
    return list(finish(transcripts.subagents(files, session_id))) if files else []


def get_subagent_messages(
    session_id: str,
    agent_id: str,
    directory: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[SessionMessage]:
    if not is_id(agent_id) or (files := _folder_of(session_id, directory)) is None:
        return []
    return finish(transcripts.subagent_messages(files, session_id, agent_id, limit, offset))


def rename_session(session_id: str, title: str, directory: str | None = None) -> None:
    _label(session_id, transcripts.title_entry(title), directory)


def tag_session(session_id: str, tag: str | None, directory: str | None = None) -> None:
    _label(session_id, transcripts.tag_entry(tag), directory)


def delete_session(session_id: str, directory: str | None = None) -> None:
    existing(session_id, directory)
    finish(_files(directory).delete(session_id))


def fork_session(
    session_id: str,
    directory: str | None = None,
    up_to_message_id: str | None = None,
    title: str | None = None,
) -> ForkSessionResult:
    if up_to_message_id:
        check_uuid(up_to_message_id, "up_to_message_id")
    files = existing(session_id, directory)
    return finish(transcripts.fork(files, session_id, up_to_message_id, title))


def page(items: Iterable[T], limit: int | None, offset: int) -> Iterator[T]:
    """A limit below 1 is no limit, and a negative offset is none."""
    start = max(offset, 0)
    return islice(items, start, start + limit if limit is not None and limit > 0 else None)


def is_id(text: str) -> bool:
    """Whether it could name a session or a subagent, and so cannot lead out of a folder."""
    return SESSION_ID.fullmatch(text) is not None


def check_uuid(text: str, argument: str = "session_id") -> None:
    if not _UUID.fullmatch(text):
        raise invalid(argument, f"{text!r} is not a UUID")


def existing(session_id: str, directory: str | None) -> CliFiles:
    if (files := _folder_of(session_id, directory)) is None:
        check_uuid(session_id)
        raise transcripts.no_session(session_id)
    return files


def _files(directory: str | None, include_worktrees: bool = True) -> CliFiles:
    return CliFiles.under(None, directories_of(directory or None, include_worktrees))


def _folder_of(session_id: str, directory: str | None) -> CliFiles | None:
    path = _files(directory).find(session_id) if is_id(session_id) else None
    return CliFiles([path.parent]) if path and path.stat().st_size else None


def _label(session_id: str, entry: JsonObject, directory: str | None) -> None:
    finish(transcripts.append(existing(session_id, directory), session_id, [entry]))


def _info(files: CliFiles, stored: StoredSession, directory: str | None) -> SDKSessionInfo | None:
    path = files.find(stored.session_id)
    if path is None:
        return None
    # Our own summary looks further back for a title or a tag.
    labels = {fact: value for fact, value in (stored.summary or {}).items() if fact in _LABELS}
    with suppress(FileNotFoundError):  # It was deleted meanwhile.
        return info_of(
            stored.session_id,
            facts_in_file(path) | labels,
            modified=int(stored.modified * 1000),
            size=stored.size,
            cwd=canonical(directory) if directory else None,
        )
    return None

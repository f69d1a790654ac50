"""The session functions of `claude_agent_sdk`.

Reading an unknown session gives `None` or `[]`. Changing one raises `FileNotFoundError`.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from .._base.calls import call
from .._base.errors import SessionNotFoundError
from .._history import local as ours
from .._history import transfer
from .._types import history as found
from ..stores import History
from ._restate import build
from ._stores import adapt_store


@dataclass
class SDKSessionInfo:
    session_id: str
    summary: str
    last_modified: int
    file_size: int | None = None
    custom_title: str | None = None
    first_prompt: str | None = None
    git_branch: str | None = None
    cwd: str | None = None
    tag: str | None = None
    created_at: int | None = None


@dataclass
class SessionMessage:
    type: str
    uuid: str
    session_id: str
    message: Any
    parent_tool_use_id: str | None = None
    parent_agent_id: str | None = None


@dataclass
class ForkSessionResult:
    session_id: str


def list_sessions(
    directory: str | None = None,
    limit: int | None = None,
    offset: int = 0,
    include_worktrees: bool = True,
) -> list[SDKSessionInfo]:
    found = ours.list_sessions(
        directory, limit=limit, offset=offset, include_worktrees=include_worktrees
    )
    return [_info(session) for session in found]


def get_session_info(session_id: str, directory: str | None = None) -> SDKSessionInfo | None:
    found = ours.get_session_info(session_id, directory)
    return None if found is None else _info(found)


def get_session_messages(
    session_id: str, directory: str | None = None, limit: int | None = None, offset: int = 0
) -> list[SessionMessage]:
    with suppress(SessionNotFoundError):
        return _said(ours.get_session_messages(session_id, directory, limit=limit, offset=offset))
    return []


def list_subagents(session_id: str, directory: str | None = None) -> list[str]:
    with suppress(SessionNotFoundError):
        return ours.list_subagents(session_id, directory)
    return []


def get_subagent_messages(
    session_id: str,
    agent_id: str,
    directory: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[SessionMessage]:
    with suppress(SessionNotFoundError):
        return _said(
            ours.get_subagent_messages(session_id, agent_id, directory, limit=limit, offset=offset)
        )
    return []


def rename_session(session_id: str, title: str, directory: str | None = None) -> None:
    with _must_exist():
        ours.rename_session(session_id, title, directory)


def tag_session(session_id: str, tag: str | None, directory: str | None = None) -> None:
    with _must_exist():
        ours.tag_session(session_id, tag, directory)


def delete_session(session_id: str, directory: str | None = None) -> None:
    with _must_exist():
        ours.delete_session(session_id, directory)


def fork_session(
    session_id: str,
    directory: str | None = None,
    up_to_message_id: str | None = None,
    title: str | None = None,
) -> ForkSessionResult:
    with _must_exist():
        return ForkSessionResult(
            ours.fork_session(session_id, directory, up_to_message_id=up_to_message_id, title=title)
        )


async def import_session_to_store(
    session_id: str,
    store: Any,
    *,
    directory: str | None = None,
    include_subagents: bool = True,
    batch_size: int = 500,
) -> None:
    found = await call(ours.get_session_info, session_id, directory)
    with _must_exist():
        await transfer.import_session_to_store(
            session_id,
            adapt_store(store, found.cwd if found else None),
            directory=directory,
            include_subagents=include_subagents,
            batch_size=batch_size,
        )


async def list_sessions_from_store(
    session_store: Any, directory: str | None = None, limit: int | None = None, offset: int = 0
) -> list[SDKSessionInfo]:
    found = await _in(session_store, directory).list_sessions(
        directory or ".", limit=limit, offset=offset, include_worktrees=False
    )
    return [_info(session) for session in found]


async def get_session_info_from_store(
    session_store: Any, session_id: str, directory: str | None = None
) -> SDKSessionInfo | None:
    found = await _in(session_store, directory).get_session_info(session_id)
    return None if found is None else _info(found)


async def get_session_messages_from_store(
    session_store: Any,
    session_id: str,
    directory: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[SessionMessage]:
    history = _in(session_store, directory)
    with suppress(SessionNotFoundError):
        return _said(await history.get_session_messages(session_id, limit=limit, offset=offset))
    return []


async def list_subagents_from_store(
    session_store: Any, session_id: str, directory: str | None = None
) -> list[str]:
    with suppress(SessionNotFoundError):
        return await _in(session_store, directory).list_subagents(session_id)
    return []


async def get_subagent_messages_from_store(
    session_store: Any,
    session_id: str,
    agent_id: str,
    directory: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[SessionMessage]:
    history = _in(session_store, directory)
    with suppress(SessionNotFoundError):
        return _said(
            await history.get_subagent_messages(session_id, agent_id, limit=limit, offset=offset)
        )
    return []


async def rename_session_via_store(
    session_store: Any, session_id: str, title: str, directory: str | None = None
) -> None:
    with _must_exist():
        await _in(session_store, directory).rename_session(session_id, title)


async def tag_session_via_store(
    session_store: Any, session_id: str, tag: str | None, directory: str | None = None
) -> None:
    with _must_exist():
        await _in(session_store, directory).tag_session(session_id, tag)


async def delete_session_via_store(
    session_store: Any, session_id: str, directory: str | None = None
) -> None:
    with suppress(SessionNotFoundError):
        await _in(session_store, directory).delete_session(session_id)


async def fork_session_via_store(
    session_store: Any,
    session_id: str,
    directory: str | None = None,
    up_to_message_id: str | None = None,
    title: str | None = None,
) -> ForkSessionResult:
    history = _in(session_store, directory)
    with _must_exist():
        return ForkSessionResult(
            await history.fork_session(session_id, up_to_message_id=up_to_message_id, title=title)
        )


def _in(store: Any, directory: str | None) -> History:
    return History(adapt_store(store, directory))


def _info(session: found.SessionInfo) -> SDKSessionInfo:
    facts = vars(session)
    times = {k: round(v.timestamp() * 1000) for k, v in facts.items() if isinstance(v, datetime)}
    return build(SDKSessionInfo, facts | times, file_size=session.file_size or None)


def _said(messages: list[found.SessionMessage]) -> list[SessionMessage]:
    return [build(SessionMessage, vars(message)) for message in messages]


@contextmanager
def _must_exist() -> Iterator[None]:
    try:
        yield
    except SessionNotFoundError as error:
        raise FileNotFoundError(str(error)) from error

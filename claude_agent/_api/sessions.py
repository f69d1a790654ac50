"""Past sessions in the CLI's own files. `claude_agent.stores.History` does the same on a store.

`directory` is the working directory of the sessions; without it, all are searched. `backend` says
whose sessions they are, and `config_dir` is that CLI's own: for Claude Code, `CLAUDE_CONFIG_DIR` by
default, or else `~/.claude`. An unknown session raises `SessionNotFoundError`, and a file that
cannot be used raises `SessionStoreError`.
"""

from __future__ import annotations

import os

from .._backends import DEFAULT, NAMES, backend_for
from .._base.errors import invalid
from .._base.paths import StrPath
from .._history.files import finish
from .._history.formats import Format
from .._history.history import History, directories_of, not_found
from .._history.transfer import import_session
from .._records.store import SessionStore
from .._types.capabilities import UnsupportedCapabilityError
from .._types.history import SessionBranch, SessionInfo, SessionMatch, SessionMessage


def list_sessions(
    directory: StrPath | None = None,
    *,
    limit: int | None = None,
    offset: int = 0,
    include_worktrees: bool = True,
    config_dir: StrPath | None = None,
    backend: str = DEFAULT,
) -> list[SessionInfo]:
    """The sessions of a directory, or all of them. The last modified comes first."""
    history = _history(directory, config_dir, backend, include_worktrees)
    return finish(history.list_sessions(limit=limit, offset=offset))


def search_sessions(
    text: str,
    directory: StrPath | None = None,
    *,
    limit: int | None = None,
    include_worktrees: bool = True,
    config_dir: StrPath | None = None,
    backend: str = DEFAULT,
) -> list[SessionMatch]:
    """The prompts and answers that hold `text`, in any case. Newer sessions come first."""
    history = _history(directory, config_dir, backend, include_worktrees)
    return finish(history.search_sessions(text, limit=limit))


def get_session_info(
    session_id: str,
    directory: StrPath | None = None,
    *,
    config_dir: StrPath | None = None,
    backend: str = DEFAULT,
) -> SessionInfo | None:
    """One session, or `None` if there is none with that id."""
    return finish(_history(directory, config_dir, backend).get_session_info(session_id))


def get_session_messages(
    session_id: str,
    directory: StrPath | None = None,
    *,
    limit: int | None = None,
    offset: int = 0,
    include_system_messages: bool = False,
    config_dir: StrPath | None = None,
    backend: str = DEFAULT,
) -> list[SessionMessage]:
    """The current conversation from its beginning, with whatever has been compacted."""
    return finish(
        _around(session_id, directory, config_dir, backend).get_session_messages(
            session_id, limit=limit, offset=offset, include_system_messages=include_system_messages
        )
    )


def get_session_tree(
    session_id: str,
    directory: StrPath | None = None,
    *,
    config_dir: StrPath | None = None,
    backend: str = DEFAULT,
) -> list[SessionBranch]:
    """The current conversation, then each branch that was left behind, the latest first."""
    return finish(_around(session_id, directory, config_dir, backend).get_session_tree(session_id))


def list_subagents(
    session_id: str,
    directory: StrPath | None = None,
    *,
    config_dir: StrPath | None = None,
    backend: str = DEFAULT,
) -> list[str]:
    """The ids of the subagents that a session has run."""
    return finish(_around(session_id, directory, config_dir, backend).list_subagents(session_id))


def get_subagent_messages(
    session_id: str,
    agent_id: str,
    directory: StrPath | None = None,
    *,
    limit: int | None = None,
    offset: int = 0,
    config_dir: StrPath | None = None,
    backend: str = DEFAULT,
) -> list[SessionMessage]:
    """A subagent's conversation. `parent_tool_use_id` names the call that began it."""
    history = _around(session_id, directory, config_dir, backend)
    return finish(history.get_subagent_messages(session_id, agent_id, limit=limit, offset=offset))


def fork_session(
    session_id: str,
    directory: StrPath | None = None,
    *,
    up_to_message_id: str | None = None,
    title: str | None = None,
    config_dir: StrPath | None = None,
    backend: str = DEFAULT,
) -> str:
    """Copy the conversation, or its part up to and with one message. Return the new id."""
    history = _around(session_id, directory, config_dir, backend)
    return finish(history.fork_session(session_id, up_to_message_id=up_to_message_id, title=title))


def rename_session(
    session_id: str,
    title: str,
    directory: StrPath | None = None,
    *,
    config_dir: StrPath | None = None,
    backend: str = DEFAULT,
) -> None:
    """Give a session a title."""
    finish(_around(session_id, directory, config_dir, backend).rename_session(session_id, title))


def tag_session(
    session_id: str,
    tag: str | None,
    directory: StrPath | None = None,
    *,
    config_dir: StrPath | None = None,
    backend: str = DEFAULT,
) -> None:
    """Set the session's one tag. `None` removes it."""
    finish(_around(session_id, directory, config_dir, backend).tag_session(session_id, tag))


def delete_session(
    session_id: str,
    directory: StrPath | None = None,
    *,
    config_dir: StrPath | None = None,
    backend: str = DEFAULT,
) -> None:
    """Remove a session for good, with its subagents and its checkpoints of files."""
    finish(_history(directory, config_dir, backend).delete_session(session_id))


async def import_session_to_store(
    session: str | os.PathLike[str],
    store: SessionStore,
    *,
    directory: StrPath | None = None,
    config_dir: StrPath | None = None,
    include_subagents: bool = True,
    batch_size: int = 500,
    backend: str = DEFAULT,
) -> str:
    """Copy a session, given by its id or the `Path` of its transcript, and return its id.

    Only what the store lacks is added, so this also mends a mirror that was cut short.
    """
    return await import_session(
        _format_of(backend),
        session,
        store,
        directory=directory,
        config_dir=config_dir,
        include_subagents=include_subagents,
        batch_size=batch_size,
    )


def _format_of(backend: str) -> Format:
    if backend not in NAMES:
        raise invalid("backend", f"expected one of {', '.join(NAMES)}")
    kind = backend_for(backend)
    if (format := kind.transcripts()) is None:
        remedy = f"The SDK cannot read the sessions of {kind.program.name}."
        raise UnsupportedCapabilityError("list_sessions", kind.capabilities_of(None), remedy)
    return format


def _history(
    directory: StrPath | None, config_dir: StrPath | None, backend: str, worktrees: bool = True
) -> History:
    return History._of(_format_of(backend).under(config_dir, directories_of(directory, worktrees)))


def _around(
    session_id: str, directory: StrPath | None, config_dir: StrPath | None, backend: str
) -> History:
    """The history of the one folder that holds a session."""
    format = _format_of(backend)
    path = format.under(config_dir, directories_of(directory, True)).find(session_id)
    if path is None:
        raise not_found(session_id)
    return History._of(format.beside(path))

"""Past sessions in the CLI's own files. `claude_agent.stores.History` does the same on a store.

`directory` is the working directory of the sessions; without it, all are searched. `config_dir`
is the CLI's own: by default `CLAUDE_CONFIG_DIR`, or else `~/.claude`. An unknown session raises
`SessionNotFoundError`, and a file that cannot be used raises `SessionStoreError`.
"""

from __future__ import annotations

from .._base.paths import StrPath
from .._types.history import SessionBranch, SessionInfo, SessionMatch, SessionMessage
from .files import CliFiles, finish
from .history import History, directories_of, not_found


def list_sessions(
    directory: StrPath | None = None,
    *,
    limit: int | None = None,
    offset: int = 0,
    include_worktrees: bool = True,
    config_dir: StrPath | None = None,
) -> list[SessionInfo]:
    """The sessions of a directory, or all of them. The last modified comes first."""
    history = _history(directory, config_dir, include_worktrees)
    return finish(history.list_sessions(limit=limit, offset=offset))


def search_sessions(
    text: str,
    directory: StrPath | None = None,
    *,
    limit: int | None = None,
    include_worktrees: bool = True,
    config_dir: StrPath | None = None,
) -> list[SessionMatch]:
    """The prompts and answers that hold `text`, in any case. Newer sessions come first."""
    history = _history(directory, config_dir, include_worktrees)
    return finish(history.search_sessions(text, limit=limit))


def get_session_info(
    session_id: str, directory: StrPath | None = None, *, config_dir: StrPath | None = None
) -> SessionInfo | None:
    """One session, or `None` if there is none with that id."""
    return finish(_history(directory, config_dir).get_session_info(session_id))


def get_session_messages(
    session_id: str,
    directory: StrPath | None = None,
    *,
    limit: int | None = None,
    offset: int = 0,
    include_system_messages: bool = False,
    config_dir: StrPath | None = None,
) -> list[SessionMessage]:
    """The current conversation from its beginning, with whatever has been compacted."""
    return finish(
        _around(session_id, directory, config_dir).get_session_messages(
            session_id, limit=limit, offset=offset, include_system_messages=include_system_messages
        )
    )


def get_session_tree(
    session_id: str, directory: StrPath | None = None, *, config_dir: StrPath | None = None
) -> list[SessionBranch]:
    """The current conversation, then each branch that was left behind, the latest first."""
    return finish(_around(session_id, directory, config_dir).get_session_tree(session_id))


def list_subagents(
    session_id: str, directory: StrPath | None = None, *, config_dir: StrPath | None = None
) -> list[str]:
    """The ids of the subagents that a session has run."""
    return finish(_around(session_id, directory, config_dir).list_subagents(session_id))


def get_subagent_messages(
    session_id: str,
    agent_id: str,
    directory: StrPath | None = None,
    *,
    limit: int | None = None,
    offset: int = 0,
    config_dir: StrPath | None = None,
) -> list[SessionMessage]:
    """A subagent's conversation. `parent_tool_use_id` names the call that began it."""
    history = _around(session_id, directory, config_dir)
    return finish(history.get_subagent_messages(session_id, agent_id, limit=limit, offset=offset))


def fork_session(
    session_id: str,
    directory: StrPath | None = None,
    *,
    up_to_message_id: str | None = None,
    title: str | None = None,
    config_dir: StrPath | None = None,
) -> str:
    """Copy the conversation, or its part up to and with one message. Return the new id."""
    history = _around(session_id, directory, config_dir)
    return finish(history.fork_session(session_id, up_to_message_id=up_to_message_id, title=title))


def rename_session(
    session_id: str,
    title: str,
    directory: StrPath | None = None,
    *,
    config_dir: StrPath | None = None,
) -> None:
    """Give a session a title."""
    finish(_around(session_id, directory, config_dir).rename_session(session_id, title))


def tag_session(
    session_id: str,
    tag: str | None,
    directory: StrPath | None = None,
    *,
    config_dir: StrPath | None = None,
) -> None:
    """Set the session's one tag. `None` removes it."""
    finish(_around(session_id, directory, config_dir).tag_session(session_id, tag))


def delete_session(
    session_id: str, directory: StrPath | None = None, *, config_dir: StrPath | None = None
) -> None:
    """Remove a session for good, with its subagents and its checkpoints of files."""
    finish(_history(directory, config_dir).delete_session(session_id))


def _history(
    directory: StrPath | None, config_dir: StrPath | None, worktrees: bool = True
) -> History:
    return History._of(CliFiles.under(config_dir, directories_of(directory, worktrees)))


def _around(session_id: str, directory: StrPath | None, config_dir: StrPath | None) -> History:
    """The history of the one folder that holds a session."""
    path = CliFiles.under(config_dir, directories_of(directory, True)).find(session_id)
    if path is None:
        raise not_found(session_id)
    return History._of(CliFiles([path.parent]))

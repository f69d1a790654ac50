"""Every operation on past sessions, written once for stores and for the CLI's own files."""

from __future__ import annotations

import re
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Self, TypeVar

from .._base.errors import ApprovalError, SessionNotFoundError, invalid
from .._base.json import JsonObject
from .._base.paths import StrPath, canonical, with_worktrees
from .._base.text import printable
from .._records.ledger import Ledger
from .._records.retrying import BRIEF, Retrying
from .._records.store import SessionStore, StoredSession, Transcripts, check_id, check_page
from .._records.workers import Workers
from .._types.approval import PendingApproval
from .._types.history import SessionBranch, SessionInfo, SessionMatch, SessionMessage
from . import views
from .summary import summarize
from .transcript import held_call

T = TypeVar("T")

in_thread = Workers(8).run
"""For work on transcripts, which would block the event loop."""


class History:
    """The sessions in a store. Each method is the async form of the function of that name.

    They raise `SessionNotFoundError` for an unknown session, and `SessionStoreError`.
    """

    def __init__(self, store: SessionStore) -> None:
        self._store: Transcripts = Retrying(store, BRIEF)
        self._records = store
        self._runner: Callable[..., Awaitable[Any]] = in_thread

    @classmethod
    def _of(cls, transcripts: Transcripts) -> Self:
        history = cls.__new__(cls)
        history._store, history._runner = transcripts, _at_once
        return history

    async def list_sessions(
        self,
        directory: StrPath | None = None,
        *,
        limit: int | None = None,
        offset: int = 0,
        include_worktrees: bool = True,
    ) -> list[SessionInfo]:
        """The sessions begun in a directory, or all of them. The last modified comes first."""
        check_page(limit, offset)
        directories = await self._work(directories_of, directory, include_worktrees)
        page = await self._store.list_sessions(directories, limit=limit, offset=offset)
        return [await self._info(stored) for stored in page]

    async def get_session_info(self, session_id: str) -> SessionInfo | None:
        """One session, or `None` if there is none with that id."""
        stored = await self._store.describe(session_id)
        return None if stored is None else await self._info(stored)

    async def get_session_messages(
        self,
        session_id: str,
        *,
        limit: int | None = None,
        offset: int = 0,
        include_system_messages: bool = False,
    ) -> list[SessionMessage]:
        """The current conversation from its beginning, with whatever has been compacted."""
        page = check_page(limit, offset)
        entries = await self._load(session_id)
        return await self._work(views.messages, entries, session_id, page, include_system_messages)

    async def get_session_tree(self, session_id: str) -> list[SessionBranch]:
        """The current conversation, then each branch that was left behind, the latest first."""
        return await self._work(views.branches, await self._load(session_id), session_id)

    async def search_sessions(
        self,
        text: str,
        directory: StrPath | None = None,
        *,
        limit: int | None = None,
        include_worktrees: bool = True,
    ) -> list[SessionMatch]:
        """The prompts and answers that hold `text`, in any case. Newer sessions come first."""
        check_page(limit, 0)
        words = _text(text, "text").split()
        pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
        matches: list[SessionMatch] = []
        for session in await self.list_sessions(directory, include_worktrees=include_worktrees):
            if limit is not None and len(matches) >= limit:
                break
            entries = await self._store.load(session.session_id)
            matches += await self._work(views.matches, entries, session, pattern)
        return matches[:limit]

    async def list_subagents(self, session_id: str) -> list[str]:
        """The ids of the subagents that a session has run."""
        return list(await self._subagents(session_id))

    async def get_subagent_messages(
        self, session_id: str, agent_id: str, *, limit: int | None = None, offset: int = 0
    ) -> list[SessionMessage]:
        """A subagent's conversation. `parent_tool_use_id` names the call that began it."""
        page = check_page(limit, offset)
        check_id(agent_id, "agent_id")
        if (subpath := (await self._subagents(session_id)).get(agent_id)) is None:
            raise SessionNotFoundError(f"Session {session_id} has no subagent {agent_id}.")
        entries = await self._store.load(session_id, subpath)
        return await self._work(views.subagent_messages, entries, session_id, page)

    async def fork_session(
        self, session_id: str, *, up_to_message_id: str | None = None, title: str | None = None
    ) -> str:
        """Copy the conversation, or its part up to and with one message. Return the new id."""
        title = None if title is None else _text(title, "title")
        stored, entries = await self._describe(session_id), await self._load(session_id)
        copied, calls = await self._work(views.fork, entries, session_id, up_to_message_id, title)
        fork = str(uuid.uuid4())
        await self._copy(stored, fork, "", copied)
        for subpath in await self._store.list_subpaths(session_id):
            theirs = await self._store.load(session_id, subpath)
            if not views.begun_elsewhere(theirs, calls):
                await self._copy(stored, fork, subpath, theirs)
        return fork

    async def rename_session(self, session_id: str, title: str) -> None:
        """Give a session a title."""
        await self._label(session_id, type="custom-title", customTitle=_text(title, "title"))

    async def tag_session(self, session_id: str, tag: str | None) -> None:
        """Set the session's one tag. `None` removes it."""
        await self._label(session_id, type="tag", tag="" if tag is None else _text(tag, "tag"))

    async def delete_session(self, session_id: str) -> None:
        """Remove a session for good, with its subagents and approvals."""
        await self._describe(session_id)
        await self._store.delete(session_id)

    async def get_pending_approval(self, session_id: str) -> PendingApproval | None:
        """The call that a session has stopped at, if nobody has decided it. Only for stores."""
        if held := await self._work(held_call, await self._load(session_id)):
            ledger = Ledger(self._records, session_id, held.approval_id)
            with suppress(ApprovalError):
                if await ledger.status() == "pending":
                    return PendingApproval(**(await ledger.request())["pending"])
        return None

    async def _work(self, function: Callable[..., T], *args: object) -> T:
        """Off the event loop, since a long transcript takes seconds."""
        done: T = await self._runner(function, *args)
        return done

    async def _describe(self, session_id: str) -> StoredSession:
        if (stored := await self._store.describe(session_id)) is None:
            raise not_found(session_id)
        return stored

    async def _load(self, session_id: str) -> list[JsonObject]:
        if not (entries := await self._store.load(session_id)):
            await self._describe(session_id)
        return entries

    async def _info(self, stored: StoredSession) -> SessionInfo:
        summary = stored.summary
        if summary is None:
            summary = await self._work(summarize, {}, await self._store.load(stored.session_id))
        facts: JsonObject = {name: printable(value) for name, value in summary.items() if value}
        titles = (facts.get(name) for name in ("custom_title", "ai_title", "first_prompt"))
        facts["created_at"] = views.time_of(facts.get("created_at"))
        return SessionInfo(
            **facts,
            session_id=stored.session_id,
            summary=next(filter(None, titles), ""),
            last_modified=datetime.fromtimestamp(stored.modified, UTC),
            file_size=stored.size,
        )

    async def _subagents(self, session_id: str) -> dict[str, str]:
        await self._describe(session_id)
        subpaths = sorted(await self._store.list_subpaths(session_id))
        return {path.rpartition("/agent-")[2]: path for path in subpaths if "/agent-" in path}

    async def _label(self, session_id: str, **entry: str) -> None:
        await self._copy(await self._describe(session_id), session_id, "", [entry])

    async def _copy(
        self, source: StoredSession, session_id: str, subpath: str, entries: list[JsonObject]
    ) -> None:
        await self._store.append(
            session_id,
            await self._work(views.moved, entries, session_id),
            batch_id=uuid.uuid4().hex,
            subpath=subpath,
            directory=source.directory,
        )


def directories_of(directory: StrPath | None, include_worktrees: bool) -> list[str] | None:
    if directory is None:
        return None
    return with_worktrees(directory) if include_worktrees else [canonical(directory)]


def not_found(session_id: object) -> SessionNotFoundError:
    return SessionNotFoundError(f"There is no session {session_id}. Check the id and the place.")


async def _at_once(function: Callable[..., T], *args: object) -> T:
    return function(*args)


def _text(value: object, argument: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise invalid(argument, "expected text that is not blank")
    return printable(value.strip())

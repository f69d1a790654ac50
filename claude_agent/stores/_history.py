"""Every operation on past sessions, written once for stores and for the CLI's own files."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Self

from .._errors import ApprovalError, SessionNotFoundError, invalid
from .._json import JsonObject, printable
from .._types.approval import PendingApproval
from .._types.history import SessionBranch, SessionInfo, SessionMatch, SessionMessage
from ._directories import StrPath, canonical, with_worktrees
from ._protocol import SessionStore, StoredSession, Transcripts, check_id, check_page
from ._retrying import BRIEF, Retrying
from ._summary import blocks_of, summarize
from ._transcript import Transcript, without_deferrals

_EXCERPT_MARGIN = 60


class History:
    """The sessions in a store. Each method is the async form of the function of that name.

    They raise `SessionNotFoundError` for an unknown session, and `SessionStoreError`.
    """

    def __init__(self, store: SessionStore) -> None:
        self._store: Transcripts = Retrying(store, BRIEF)
        self._records = store

    @classmethod
    def _of(cls, transcripts: Transcripts) -> Self:
        history = cls.__new__(cls)
        history._store = transcripts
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
        directories = directories_of(directory, include_worktrees)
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
        thread = Transcript(await self._load(session_id)).thread()
        shown = list(_shown(thread, include_system_messages))
        return [_message(entry, session_id) for entry in shown[page]]

    async def get_session_tree(self, session_id: str) -> list[SessionBranch]:
        """The current conversation, then each branch that was left behind, the latest first."""
        branches = []
        seen: set[str] = set()
        for thread in Transcript(await self._load(session_id)).threads():
            shown = list(_shown(thread))
            if own := [entry for entry in shown if entry["uuid"] not in seen]:
                start = shown.index(own[0])
                parent = shown[start - 1]["uuid"] if start else None
                messages = [_message(entry, session_id) for entry in own]
                branches.append(SessionBranch(parent_uuid=parent, messages=messages))
                seen.update(entry["uuid"] for entry in own)
        return branches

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
            for entry in _shown(Transcript(await self._store.load(session.session_id)).nodes):
                said = "\n".join(str(b["text"]) for b in blocks_of(entry) if "text" in b)
                if found := pattern.search(said):
                    start = max(0, found.start() - _EXCERPT_MARGIN)
                    excerpt = " ".join(said[start : found.end() + _EXCERPT_MARGIN].split())
                    message = _message(entry, session.session_id)
                    matches.append(SessionMatch(session=session, message=message, excerpt=excerpt))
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
        about = next((e for e in reversed(entries) if e.get("type") == "agent_metadata"), {})
        parents = {
            "parent_tool_use_id": about.get("toolUseId"),
            "parent_agent_id": about.get("parentAgentId"),
        }
        shown = list(_shown(Transcript(entries, subagent=True).thread()))
        return [_message(entry, session_id, **parents) for entry in shown[page]]

    async def fork_session(
        self, session_id: str, *, up_to_message_id: str | None = None, title: str | None = None
    ) -> str:
        """Copy the conversation, or its part up to and with one message. Return the new id."""
        title = None if title is None else _text(title, "title")
        stored, entries = await self._describe(session_id), await self._load(session_id)
        transcript, leaf = Transcript(entries), None
        if up_to_message_id is not None:
            leaf = transcript.position.get(up_to_message_id)
            if leaf is None:
                raise invalid("up_to_message_id", f"session {session_id} has no such message")
        copied = list(without_deferrals(transcript.thread(leaf)))  # Or it could run twice.
        copied += (entry for entry in entries if entry.get("type") == "content-replacement")
        if title is None and (old := summarize({}, entries).get("custom_title")):
            title = f"{old} (fork)"
        if title is not None:
            copied.append({"type": "custom-title", "customTitle": title, "sessionId": session_id})
        fork = str(uuid.uuid4())
        calls = {str(block.get("id")) for entry in copied for block in blocks_of(entry)}
        await self._copy(stored, fork, "", copied)
        for subpath in await self._store.list_subpaths(session_id):
            theirs = await self._store.load(session_id, subpath)
            if not any(_begun_elsewhere(entry, calls) for entry in theirs):
                await self._copy(stored, fork, subpath, theirs)
        return fork

    async def rename_session(self, session_id: str, title: str) -> None:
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
        from .._approvals.ledger import Ledger

        if (call := Transcript(await self._load(session_id)).deferred_call()) is not None:
            ledger = Ledger(self._records, session_id, call)
            with suppress(ApprovalError):
                if await ledger.status() == "pending":
                    return PendingApproval(**(await ledger.request())["pending"])
        return None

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
            summary = summarize({}, await self._store.load(stored.session_id))
        facts = {name: value for name, value in summary.items() if value}
        titles = (facts.get(name) for name in ("custom_title", "ai_title", "first_prompt"))
        return SessionInfo(
            **facts | {"created_at": _time(facts.get("created_at"))},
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
            [
                e if e.get("type") == "agent_metadata" else e | {"sessionId": session_id}
                for e in entries
            ],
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


def _text(value: object, argument: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise invalid(argument, "expected text that is not blank")
    return printable(value.strip())


def _time(stamp: object) -> datetime | None:
    try:
        return datetime.fromisoformat(str(stamp))
    except ValueError:
        return None


def _shown(entries: Iterable[JsonObject], system: bool = False) -> Iterator[JsonObject]:
    for entry in entries:
        kind = "system" if entry.get("isCompactSummary") else entry.get("type")
        if (kind in ("user", "assistant") and not entry.get("isMeta")) or (
            system and kind == "system"
        ):
            yield entry


def _message(entry: JsonObject, session_id: str, **parents: object) -> SessionMessage:
    return SessionMessage._from_wire(
        {
            "type": entry["type"],
            "uuid": entry["uuid"],
            "session_id": session_id,
            "timestamp": _time(entry.get("timestamp")),
            "message": entry.get("message", entry),
            "content": blocks_of(entry) or entry.get("content") or [],
            **parents,
        }
    )


def _begun_elsewhere(entry: JsonObject, calls: set[str]) -> bool:
    """Whether this shows that a subagent was begun by a call that a fork leaves out."""
    direct = entry.get("type") == "agent_metadata" and not entry.get("parentAgentId")
    return direct and "toolUseId" in entry and str(entry["toolUseId"]) not in calls

"""The session functions of `claude_agent_sdk`, for a store. Its errors pass through as they are."""

import json
import time
from typing import Any

from .._api import sessions
from .._base.calls import call
from .._base.errors import invalid
from .._base.json import JsonObject
from .._base.log import log
from .._base.paths import canonical
from .._history.files import finish
from .._history.history import in_thread
from .._records.store import SessionStore
from . import _transcripts as transcripts
from ._sessions import check_uuid, existing, is_id, page
from ._stores import adapt_store, ask_if_able, project_key_for_directory
from ._summaries import SDKSessionInfo, facts_of, info_of, milliseconds
from ._transcripts import ForkSessionResult, SessionMessage

_BATCH_SIZE = 500


async def import_session_to_store(
    session_id: str,
    store: Any,
    *,
    directory: str | None = None,
    include_subagents: bool = True,
    batch_size: int = 500,
) -> None:
    found = await call(lambda: finish(existing(session_id, directory).describe(session_id)))
    await sessions.import_session_to_store(
        session_id,
        adapt_store(store, found.directory or directory),
        directory=directory or None,
        include_subagents=include_subagents,
        batch_size=batch_size if batch_size > 0 else _BATCH_SIZE,
    )


async def list_sessions_from_store(
    session_store: Any, directory: str | None = None, limit: int | None = None, offset: int = 0
) -> list[SDKSessionInfo]:
    cwd = canonical(directory or ".")
    times, summaries = await _listing(session_store, cwd)
    store = adapt_store(session_store, cwd)
    found: list[SDKSessionInfo] = []
    for session_id in sorted(times, key=times.__getitem__, reverse=True):
        modified, summary = times[session_id], summaries.get(session_id)
        if summary and summary["mtime"] >= modified:
            info = info_of(session_id, summary["data"], modified=modified, size=None, cwd=cwd)
        else:
            info = await _loaded_info(store, session_id, modified, cwd)
        if info is not None:
            found.append(info)
            if limit is not None and limit > 0 and len(found) >= max(offset, 0) + limit:
                break
    return list(page(found, limit, offset))


async def get_session_info_from_store(
    session_store: Any, session_id: str, directory: str | None = None
) -> SDKSessionInfo | None:
    if not is_id(session_id):
        return None
    if not (entries := await adapt_store(session_store, directory).load(session_id)):
        return None
    modified = milliseconds(entries[-1].get("timestamp")) or time.time_ns() // 1_000_000
    return await in_thread(_info, session_id, entries, modified, canonical(directory or "."))


async def get_session_messages_from_store(
    session_store: Any,
    session_id: str,
    directory: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[SessionMessage]:
    store = adapt_store(session_store, directory)
    return await transcripts.messages(store, session_id, limit, offset) if is_id(session_id) else []


async def list_subagents_from_store(
    session_store: Any, session_id: str, directory: str | None = None
) -> list[str]:
    store = adapt_store(session_store, directory)
    return list(await transcripts.subagents(store, session_id)) if is_id(session_id) else []


async def get_subagent_messages_from_store(
    session_store: Any,
    session_id: str,
    agent_id: str,
    directory: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[SessionMessage]:
    if not is_id(session_id) or not is_id(agent_id):
        return []
    store = adapt_store(session_store, directory)
    return await transcripts.subagent_messages(store, session_id, agent_id, limit, offset)


async def rename_session_via_store(
    session_store: Any, session_id: str, title: str, directory: str | None = None
) -> None:
    await _label(session_store, session_id, transcripts.title_entry(title), directory)


async def tag_session_via_store(
    session_store: Any, session_id: str, tag: str | None, directory: str | None = None
) -> None:
    await _label(session_store, session_id, transcripts.tag_entry(tag), directory)


async def delete_session_via_store(
    session_store: Any, session_id: str, directory: str | None = None
) -> None:
    check_uuid(session_id)
    await adapt_store(session_store, directory).delete(session_id)


async def fork_session_via_store(
    session_store: Any,
    session_id: str,
    directory: str | None = None,
    up_to_message_id: str | None = None,
    title: str | None = None,
) -> ForkSessionResult:
    check_uuid(session_id)
    if up_to_message_id:
        check_uuid(up_to_message_id, "up_to_message_id")
    store = adapt_store(session_store, directory)
    return await transcripts.fork(store, session_id, up_to_message_id, title)


async def _label(store: Any, session_id: str, entry: JsonObject, directory: str | None) -> None:
    """The session need not be there yet: its first entries may still be on their way."""
    check_uuid(session_id)
    cwd = canonical(directory or ".")
    if not isinstance(store, SessionStore):  # Ours would take it for a message.
        entry = transcripts.stamped(entry)
    await transcripts.append(adapt_store(store, cwd), session_id, [entry], cwd)


async def _listing(store: Any, cwd: str) -> tuple[dict[str, int], dict[str, JsonObject]]:
    """When each session last changed, and the summaries that the store keeps, both by id."""
    if isinstance(store, SessionStore):
        stored = await store.list_sessions([cwd])
        return {each.session_id: round(each.modified * 1000) for each in stored}, {}
    project = project_key_for_directory(cwd)
    summaries = await ask_if_able(store, "list_session_summaries", project)
    listed = await ask_if_able(store, "list_sessions", project)
    if listed is None and summaries is None:
        raise invalid("session_store", "it has neither list_sessions nor list_session_summaries")
    times = {
        each["session_id"]: each["mtime"] for each in (summaries if listed is None else listed)
    }
    return times, {each["session_id"]: each for each in summaries or ()}


async def _loaded_info(
    store: SessionStore, session_id: str, modified: int, cwd: str
) -> SDKSessionInfo | None:
    try:
        entries = await store.load(session_id)
    except Exception:
        log.exception("Session %s could not be loaded, so it is listed bare", session_id)
        return SDKSessionInfo(session_id, "", modified)
    return await in_thread(_info, session_id, entries, modified, cwd)


def _info(
    session_id: str, entries: list[JsonObject], modified: int, cwd: str
) -> SDKSessionInfo | None:
    size = sum(len(json.dumps(entry, separators=(",", ":"))) + 1 for entry in entries)
    return info_of(session_id, facts_of(entries), modified=modified, size=size, cwd=cwd)

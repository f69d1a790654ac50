"""What callers are given of a transcript's entries. There is no I/O here."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from .._base.errors import SessionNotFoundError, invalid
from .._base.json import JsonObject
from .._types.history import SessionBranch, SessionInfo, SessionMatch, SessionMessage
from .summary import as_steer, blocks_of, summarize
from .transcript import Transcript, without_deferrals

_EXCERPT_MARGIN = 60


def messages(
    entries: list[JsonObject], session_id: str, page: slice, system: bool
) -> list[SessionMessage]:
    shown = list(_shown(Transcript(entries).thread(), system))
    return [_message(entry, session_id) for entry in shown[page]]


def subagent_messages(
    entries: list[JsonObject], session_id: str, page: slice
) -> list[SessionMessage]:
    about = next((e for e in reversed(entries) if e.get("type") == "agent_metadata"), {})
    parents = {
        "parent_tool_use_id": about.get("toolUseId"),
        "parent_agent_id": about.get("parentAgentId"),
    }
    shown = list(_shown(Transcript(entries, subagent=True).thread()))
    return [_message(entry, session_id, **parents) for entry in shown[page]]


def branches(entries: list[JsonObject], session_id: str) -> list[SessionBranch]:
    found = []
    seen: set[str] = set()
    for thread in Transcript(entries).threads():
        shown = list(_shown(thread))
        if own := [entry for entry in shown if entry["uuid"] not in seen]:
            start = shown.index(own[0])
            parent = shown[start - 1]["uuid"] if start else None
            said = [_message(entry, session_id) for entry in own]
            found.append(SessionBranch(parent_uuid=parent, messages=said))
            seen.update(entry["uuid"] for entry in own)
    return found


def matches(
    entries: list[JsonObject], session: SessionInfo, pattern: re.Pattern[str]
) -> list[SessionMatch]:
    found = []
    for entry in _shown(Transcript(entries).nodes):
        said = "\n".join(str(block["text"]) for block in blocks_of(entry) if "text" in block)
        if hit := pattern.search(said):
            start = max(0, hit.start() - _EXCERPT_MARGIN)
            excerpt = " ".join(said[start : hit.end() + _EXCERPT_MARGIN].split())
            message = _message(entry, session.session_id)
            found.append(SessionMatch(session=session, message=message, excerpt=excerpt))
    return found


def fork(
    entries: list[JsonObject], session_id: str, last: str | None, title: str | None
) -> tuple[list[JsonObject], set[str]]:
    """The main transcript of a fork, and the ids of the tool calls in it."""
    transcript, leaf = Transcript(entries), None
    if not transcript.nodes:
        raise SessionNotFoundError(f"Session {session_id} holds no conversation to fork.")
    if last is not None and (leaf := transcript.position.get(str(last))) is None:
        raise invalid("up_to_message_id", f"session {session_id} has no such message")
    copied = list(without_deferrals(transcript.thread(leaf)))  # Or the call could run twice.
    copied += (entry for entry in entries if entry.get("type") == "content-replacement")
    if title is None and (old := summarize({}, entries).get("custom_title")):
        title = f"{old} (fork)"
    if title is not None:
        copied.append({"type": "custom-title", "customTitle": title})
    return copied, {str(block.get("id")) for entry in copied for block in blocks_of(entry)}


def begun_elsewhere(entries: list[JsonObject], calls: set[str]) -> bool:
    """Whether a subagent was begun by a call that a fork leaves out."""
    about = (e for e in entries if e.get("type") == "agent_metadata" and "toolUseId" in e)
    return any(not e.get("parentAgentId") and str(e["toolUseId"]) not in calls for e in about)


def moved(entries: list[JsonObject], session_id: str) -> list[JsonObject]:
    """The same entries, as part of another session."""
    own = {"sessionId": session_id}
    return [entry if entry.get("type") == "agent_metadata" else entry | own for entry in entries]


def time_of(stamp: object) -> datetime | None:
    try:
        return datetime.fromisoformat(str(stamp))
    except ValueError:
        return None


def _shown(entries: Iterable[JsonObject], system: bool = False) -> Iterator[JsonObject]:
    for entry in entries:
        if "attachment" in entry:
            entry = as_steer(entry) or entry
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
            "timestamp": time_of(entry.get("timestamp")),
            "message": entry.get("message", entry),
            "content": blocks_of(entry) or entry.get("content") or [],
            **parents,
        }
    )

"""Reading and changing one session, by the rules of `claude_agent_sdk`, wherever it is kept."""

import unicodedata
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from .._base.errors import SessionNotFoundError, invalid
from .._base.json import JsonObject
from .._history import views
from .._history.transcript import Transcript
from .._records.store import Transcripts
from ._summaries import facts_of, prompt_in, title_in

_LINKS = ("uuid", "parentUuid", "logicalParentUuid", "sourceToolAssistantUUID", "compactMetadata")
"""The fields of an entry that name entries."""
_INVISIBLE = ("Cf", "Co", "Cn")
"""Unicode's categories of format, private and unassigned characters."""


@dataclass
class SessionMessage:
    type: Literal["user", "assistant"]
    uuid: str
    session_id: str
    message: Any
    parent_tool_use_id: str | None = None
    parent_agent_id: str | None = None


@dataclass
class ForkSessionResult:
    session_id: str


async def messages(
    place: Transcripts, session_id: str, limit: int | None, offset: int
) -> list[SessionMessage]:
    thread = _since_compaction(Transcript(await place.load(session_id)).thread())
    shown = [entry for entry in thread if not entry.get("isMeta") and not entry.get("teamName")]
    return _page(_spoken(shown, {}), limit, offset)


async def subagents(place: Transcripts, session_id: str) -> dict[str, str]:
    """The subpath of each subagent's transcript, by the subagent's id."""
    found: dict[str, str] = {}
    for subpath in await place.list_subpaths(session_id):
        name = subpath.rpartition("/")[2]
        if subpath.startswith("subagents/") and name.startswith("agent-"):
            found.setdefault(name.removeprefix("agent-"), subpath)
    return found


async def subagent_messages(
    place: Transcripts, session_id: str, agent_id: str, limit: int | None, offset: int
) -> list[SessionMessage]:
    # A store need not be able to list its subpaths.
    subpath = (await subagents(place, session_id)).get(agent_id, f"subagents/agent-{agent_id}")
    entries = await place.load(session_id, subpath)
    about = next((e for e in reversed(entries) if e.get("type") == "agent_metadata"), {})
    thread = _since_compaction(Transcript(entries, subagent=True).thread())
    return _page(_spoken(thread, about), limit, offset)


def no_session(session_id: str) -> FileNotFoundError:
    return FileNotFoundError(f"There is no session {session_id}. Check the id and the place.")


def title_entry(title: str) -> JsonObject:
    if not title.strip():
        raise invalid("title", "expected text that is not blank")
    return {"type": "custom-title", "customTitle": title.strip()}


def tag_entry(tag: str | None) -> JsonObject:
    visible = "".join(c for c in tag or "" if unicodedata.category(c) not in _INVISIBLE)
    plain = unicodedata.normalize("NFKC", visible).strip()
    if tag is not None and not plain:
        raise invalid("tag", "expected text that is not blank, or None to remove the tag")
    return {"type": "tag", "tag": plain}


def stamped(entry: JsonObject) -> JsonObject:
    """With a uuid of its own, since a store may drop an entry whose uuid it has seen."""
    return entry | {"uuid": str(uuid.uuid4()), "timestamp": datetime.now(UTC).isoformat()}


async def append(
    place: Transcripts, session_id: str, entries: list[JsonObject], directory: str = ""
) -> None:
    entries = views.moved(entries, session_id)
    await place.append(session_id, entries, batch_id=uuid.uuid4().hex, directory=directory)


async def fork(
    place: Transcripts, session_id: str, last: str | None, title: str | None
) -> ForkSessionResult:
    """Every entry of the copy has a new uuid. The transcripts of subagents are not copied."""
    if not (entries := await place.load(session_id)):
        raise no_session(session_id)
    facts = facts_of(entries)
    title = (title or "").strip()
    if not title:
        title = f"{title_in(facts) or prompt_in(facts) or 'Forked session'} (fork)"
    # A label in a store has a uuid, but is no part of the conversation.
    entries = [entry for entry in entries if entry.get("type") not in ("custom-title", "tag")]
    try:
        copied, _ = views.fork(entries, session_id, last or None, title)
    except SessionNotFoundError as error:
        raise invalid("session_id", str(error)) from None
    new_ids = {entry["uuid"]: str(uuid.uuid4()) for entry in copied if "uuid" in entry}
    renewed = [_renewed(entry, new_ids, session_id) for entry in copied]
    await append(place, fork_id := str(uuid.uuid4()), renewed, facts.get("cwd", ""))
    return ForkSessionResult(fork_id)


def _renewed(entry: JsonObject, new_ids: dict[str, str], source: str) -> JsonObject:
    if "uuid" not in entry:
        return stamped(entry)
    links = {field: _relinked(entry[field], new_ids) for field in _LINKS if field in entry}
    return entry | links | {"forkedFrom": {"sessionId": source, "messageUuid": entry["uuid"]}}


def _relinked(value: object, new_ids: dict[str, str]) -> object:
    if isinstance(value, dict):
        return {key: _relinked(item, new_ids) for key, item in value.items()}
    if isinstance(value, list):
        return [_relinked(item, new_ids) for item in value]
    return new_ids.get(value, value) if isinstance(value, str) else value


def _since_compaction(thread: list[JsonObject]) -> list[JsonObject]:
    starts = (at for at, entry in enumerate(thread) if entry.get("subtype") == "compact_boundary")
    return thread[max(starts, default=0) :]


def _spoken(entries: list[JsonObject], about: JsonObject) -> list[SessionMessage]:
    parents = about.get("toolUseId"), about.get("parentAgentId")
    return [
        SessionMessage(e["type"], e["uuid"], e.get("sessionId", ""), e.get("message"), *parents)
        for e in entries
        if e.get("type") in ("user", "assistant")
    ]


def _page(found: list[SessionMessage], limit: int | None, offset: int) -> list[SessionMessage]:
    """A limit below 1 is no limit. With a limit, a negative offset counts from the end."""
    if limit is not None and limit > 0:
        return found[offset : offset + limit]
    return found[max(offset, 0) :]

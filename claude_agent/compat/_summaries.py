"""What a listing says of a session, by the rules of `claude_agent_sdk`.

Stores keep these summaries, so the keys are those that the official SDK writes: a summary that it
began can be carried on here. Those of release 0.1.0 are read too: their `created_at` is text.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from .._base.json import JsonObject
from .._base.jsonl import parse_lines
from .._history.summary import blocks_of
from .._history.views import time_of
from ._dicts.stores import SessionKey, SessionStoreEntry, SessionSummaryEntry

_LATEST = {
    "custom_title": "customTitle",
    "ai_title": "aiTitle",
    "last_prompt": "lastPrompt",
    "summary_hint": "summary",
    "git_branch": "gitBranch",
}
"""The facts that each entry may replace, and the field that it has each in."""
_COMMAND = re.compile(r"<command-name>(.*?)</command-name>")
_CLI_OPENINGS = (
    "<local-command-stdout>",
    "<session-start-hook>",
    "<tick>",
    "<goal>",
    "[Request interrupted by user",
)
_EDITOR_NOTE = re.compile(r"<(ide_opened_file|ide_selection)>.*</\1>")
_LONGEST_PROMPT = 200
_END_SIZE = 64 << 10
"""How many bytes are read at each end of a transcript's file."""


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


def fold_session_summary(
    prev: SessionSummaryEntry | None, key: SessionKey, entries: list[SessionStoreEntry]
) -> SessionSummaryEntry:
    """A transcript's summary after more entries. The store sets its `mtime`."""
    old = prev or SessionSummaryEntry(session_id=key["session_id"], mtime=0, data={})
    data = facts_of(cast(list[JsonObject], entries), old["data"])
    return {"session_id": old["session_id"], "mtime": old["mtime"], "data": data}


def facts_of(entries: Iterable[JsonObject], known: JsonObject | None = None) -> JsonObject:
    facts = dict(known or {})
    for entry in entries:
        _note(facts, entry)
    return facts


def facts_in_file(path: Path) -> JsonObject:
    """From the file's start, as far as its first prompt at least, and from its end."""
    facts: JsonObject = {}
    with path.open("rb") as file:
        for entry in parse_lines(file):
            _note(facts, entry)
            if "first_prompt" in facts and file.tell() >= _END_SIZE:
                break
        file.seek(max(file.tell(), os.fstat(file.fileno()).st_size - _END_SIZE))
        return facts_of(parse_lines(file), facts)


def info_of(
    session_id: str, facts: JsonObject, *, modified: int, size: int | None, cwd: str | None
) -> SDKSessionInfo | None:
    """`None` for a subagent's transcript, and for one that has nothing to be called by."""
    title, prompt = title_in(facts), prompt_in(facts)
    summary = title or facts.get("last_prompt") or facts.get("summary_hint") or prompt
    if facts.get("is_sidechain") or not summary:
        return None
    created = facts.get("created_at")
    return SDKSessionInfo(
        session_id=session_id,
        summary=summary,
        last_modified=modified,
        file_size=size,
        custom_title=title,
        first_prompt=prompt,
        git_branch=facts.get("git_branch") or None,
        cwd=facts.get("cwd") or cwd,
        tag=facts.get("tag") or None,
        created_at=milliseconds(created) if isinstance(created, str) else created,
    )


def title_in(facts: JsonObject) -> str | None:
    return facts.get("custom_title") or facts.get("ai_title") or None


def prompt_in(facts: JsonObject) -> str | None:
    return facts.get("first_prompt") or facts.get("command_fallback") or None


def milliseconds(stamp: object) -> int | None:
    moment = time_of(stamp)
    return None if moment is None else int(moment.timestamp() * 1000)


def _note(facts: dict[str, Any], entry: JsonObject) -> None:
    facts.setdefault("is_sidechain", entry.get("isSidechain") is True)
    if "created_at" not in facts and (moment := milliseconds(entry.get("timestamp"))) is not None:
        facts["created_at"] = moment
    if isinstance(cwd := entry.get("cwd"), str) and cwd:
        facts.setdefault("cwd", cwd)
    for fact, field in _LATEST.items():
        if isinstance(entry.get(field), str):
            facts[fact] = entry[field]
    if entry.get("type") == "tag":
        facts.pop("tag", None)
        if isinstance(tag := entry.get("tag"), str) and tag:
            facts["tag"] = tag
    if "first_prompt" not in facts:
        _note_prompt(facts, entry)


def _note_prompt(facts: dict[str, Any], entry: JsonObject) -> None:
    for text in _typed_texts(entry):
        if command := _COMMAND.search(text):
            facts.setdefault("command_fallback", command[1])
        elif text and not text.startswith(_CLI_OPENINGS) and not _EDITOR_NOTE.fullmatch(text):
            if len(text) > _LONGEST_PROMPT:
                text = text[:_LONGEST_PROMPT].rstrip() + "…"
            facts.update(first_prompt=text, first_prompt_locked=True)
            return


def _typed_texts(entry: JsonObject) -> Iterator[str]:
    """The texts of a prompt, each on one line. Other entries have none."""
    if entry.get("type") != "user" or entry.get("isMeta") or entry.get("isCompactSummary"):
        return
    blocks = blocks_of(entry)
    if all(block.get("type") != "tool_result" for block in blocks):
        for block in blocks:
            if block.get("type") == "text" and isinstance(block.get("text"), str):
                yield block["text"].replace("\n", " ").strip()

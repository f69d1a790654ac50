"""The few facts of a transcript that a list of sessions shows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from .._base.json import JsonObject

_FIRST = {"timestamp": "created_at", "cwd": "cwd"}
LABELS = {
    "custom-title": ("customTitle", "custom_title"),
    "ai-title": ("aiTitle", "ai_title"),
    "tag": ("tag", "tag"),
}
"""For each type of entry that labels a session: its field, and the name of the fact."""

_BY_CLI = re.compile(
    r"\s*(<(command-|local-command-|system-reminder>|ide_|task-notification>)"
    r"|\[Request interrupted)"
)
_LONGEST_PROMPT = 200


def summarize(summary: Mapping[str, str], entries: Iterable[JsonObject]) -> JsonObject:
    """Return the summary of a main transcript after more entries. It begins as `{}`."""
    facts = dict(summary)
    for entry in entries:
        kind = str(entry.get("type"))
        if kind in LABELS:
            field, fact = LABELS[kind]
            facts[fact] = value if isinstance(value := entry.get(field), str) else ""
        elif "uuid" in entry and not entry.get("isSidechain"):
            for field, fact in _FIRST.items():
                if isinstance(value := entry.get(field), str):
                    facts.setdefault(fact, value)
            if isinstance(branch := entry.get("gitBranch"), str):
                facts["git_branch"] = branch
            if kind == "user" and "first_prompt" not in facts and (prompt := _prompt(entry)):
                facts["first_prompt"] = prompt
    return facts


def merge_summaries(parts: Iterable[JsonObject]) -> JsonObject:
    """The summary of a transcript, from those of its consecutive parts."""
    facts: JsonObject = {}
    for part in parts:
        settled = {k: facts[k] for k in (*_FIRST.values(), "first_prompt") if k in facts}
        facts |= part | settled
    return facts


def blocks_of(entry: JsonObject) -> list[JsonObject]:
    """The content of an entry's message, whatever shape it is in."""
    message = entry.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []


def as_steer(entry: JsonObject) -> JsonObject | None:
    """The user's message in an entry that holds what was said in the middle of a turn.

    The CLI keeps that as an attachment, as it does its own notices about background work.
    """
    queued = entry.get("attachment")
    if not isinstance(queued, dict) or queued.get("type") != "queued_command":
        return None
    if queued.get("commandMode", "prompt") != "prompt" or queued.get("isMeta"):
        return None
    return entry | {"type": "user", "message": {"role": "user", "content": queued.get("prompt")}}


def _prompt(entry: JsonObject) -> str:
    if not entry.get("isMeta") and not entry.get("isCompactSummary"):
        for block in blocks_of(entry):
            text = block.get("text")
            if isinstance(text, str) and text.strip() and not _BY_CLI.match(text):
                return " ".join(text.split(maxsplit=_LONGEST_PROMPT))[:_LONGEST_PROMPT]
    return ""

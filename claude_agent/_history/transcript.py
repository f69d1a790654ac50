"""The conversations within a transcript's entries. Any list of objects can be read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .._base.json import JsonObject
from .summary import blocks_of

DEFERRAL = "hook_deferred_tool"
WITHHELD = "hook_withheld_tool"
"""What a deferral is renamed to, so that no CLI takes its call up. The two are of one length."""
_SPOKEN = ("user", "assistant")


class Transcript:
    """Entries point to their parents, so they form a tree. The last one said ends the session."""

    def __init__(self, entries: Sequence[JsonObject], *, subagent: bool = False) -> None:
        self.nodes = list(nodes_in(entries, subagent=subagent))
        self.position: dict[str, int] = {node["uuid"]: at for at, node in enumerate(self.nodes)}

    def thread(self, leaf: int | None = None) -> list[JsonObject]:
        """The entries that lead to one, in order. By default, the current conversation."""
        end = len(self.nodes) if leaf is None else leaf + 1
        if leaf is None:
            leaf = next(self._leaves(), end - 1)
        chain = self._ancestors(leaf)
        if len(chain) == len(self.nodes):
            return list(self.nodes)
        replies = {_reply_id(self.nodes[at]) for at in chain} - {None}
        answered = {call for at in chain for call in _answered(self.nodes[at])}
        kept: dict[str, JsonObject] = {}
        for at, node in enumerate(self.nodes[: max(end, max(chain, default=0) + 1)]):
            if at not in chain:
                # Each result of parallel calls hangs off its own call, beside the chain.
                results = _answered(node)
                follows = str(node.get("parentUuid")) in kept
                beside = _reply_id(node) in replies or (follows and results - answered)
                if not beside and not (follows and at > leaf):
                    continue
                answered |= results
            kept[node["uuid"]] = node
        return list(kept.values())

    def threads(self) -> Iterator[list[JsonObject]]:
        """The current conversation, then each abandoned one, the latest first."""
        covered: set[str] = set()
        for leaf in self._leaves():
            if self.nodes[leaf]["uuid"] not in covered:
                thread = self.thread(leaf)
                covered.update(node["uuid"] for node in thread)
                yield thread

    def _leaves(self) -> Iterator[int]:
        places = reversed(range(len(self.nodes)))
        return (at for at in places if self.nodes[at].get("type") in _SPOKEN)

    def _ancestors(self, at: int) -> set[int]:
        chain: set[int] = set()
        earliest = at
        while at >= 0:
            chain.add(at)
            earliest = min(earliest, at)
            node = self.nodes[at]
            parent = node.get("parentUuid") or node.get("logicalParentUuid")
            if parent is None and node.get("subtype") != "compact_boundary":
                break
            at = self.position.get(str(parent), at)
            if at in chain:  # A lost parent, or a cycle: go on with the line above.
                at = earliest - 1
        return chain


class HeldCall(NamedTuple):
    id: str
    approval_id: str
    """Some providers give every reply's first call the same id. So this is the call's id only for
    the first call that was held under it. The next is `<id>#2`, and so on."""


def held_call(entries: Iterable[JsonObject]) -> HeldCall | None:
    """The tool call that the conversation stopped at, if it has not gone on since.

    The CLI asks about a call while its reply is still streaming. So the rest of that reply, or the
    error that ended it, can be written after the deferral.
    """
    held: str | None = None
    reply_with: dict[str, str] = {}
    times_held: Counter[str] = Counter()
    counted: set[str] = set()  # A call that is held again on a resume is still the same call.
    for node in nodes_in(entries):
        if (call := deferred_in(node)) is not None:
            held = call
            times_held[call] += call not in counted
            counted.add(call)
        elif node.get("type") == "assistant" and not node.get("isApiErrorMessage"):
            reply = _reply_id(node) or node["uuid"]
            if held is not None and reply != reply_with.get(held):
                held = None
            for call in (str(block["id"]) for block in blocks_of(node) if "id" in block):
                reply_with[call] = reply
                counted.discard(call)
        elif node.get("type") == "user":
            results = _answered(node)
            if held in results or not (results or node.get("isMeta")):
                held = None
    if held is None:
        return None
    return HeldCall(held, held if times_held[held] == 1 else f"{held}#{times_held[held]}")


def nodes_in(entries: Iterable[JsonObject], *, subagent: bool = False) -> Iterator[JsonObject]:
    """The entries that are part of the tree, each once."""
    seen: set[str] = set()
    for entry in entries:
        uuid = entry.get("uuid")
        ours = subagent or not entry.get("isSidechain")
        if ours and isinstance(uuid, str) and uuid not in seen:
            seen.add(uuid)
            yield entry


def is_approval_of(approval_id: str, call_id: str | None) -> bool:
    """Whether `held_call` can give this name to a call with this id."""
    return call_id in (approval_id, approval_id.rpartition("#")[0])


def message_ids(entries: Iterable[JsonObject]) -> set[str]:
    """The uuids of the prompts, replies and tool results of the main conversation."""
    spoken = (e for e in entries if e.get("type") in _SPOKEN and not e.get("isSidechain"))
    return {str(entry["uuid"]) for entry in spoken if "uuid" in entry}


def without_leaf_hints(entries: Iterable[JsonObject]) -> Iterator[JsonObject]:
    """The same conversation, which the CLI resumes at its end.

    Otherwise it resumes at the leaf that the newest `last-prompt` entry names. It does not write
    one for every turn, so that leaf may be on an old branch.
    """
    return (entry for entry in entries if entry.get("type") != "last-prompt")


def with_deferrals(entries: Iterable[JsonObject]) -> Iterator[JsonObject]:
    """The same conversation, in which the CLI finds even a call that was withheld from it."""
    for entry in entries:
        if deferred_in(entry) is not None:
            entry = entry | {"attachment": entry["attachment"] | {"type": DEFERRAL}}
        yield entry


def without_deferrals(entries: Iterable[JsonObject]) -> Iterator[JsonObject]:
    """The same conversation, in which the CLI finds no deferred call to take up."""
    dropped: dict[str, object] = {}
    for entry in entries:
        for link in ("parentUuid", "logicalParentUuid", "leafUuid"):
            if (target := str(entry.get(link))) in dropped:
                entry = entry | {link: dropped[target]}
        if deferred_in(entry) is None:
            yield entry
        elif "uuid" in entry:
            dropped[str(entry["uuid"])] = entry.get("parentUuid")


def deferred_in(entry: JsonObject) -> str | None:
    """The id of the call that this entry marks as deferred, if it is such a mark."""
    attachment = entry.get("attachment")
    if isinstance(attachment, dict) and attachment.get("type") in (DEFERRAL, WITHHELD):
        return str(attachment.get("toolUseID"))
    return None


def _reply_id(node: JsonObject) -> str | None:
    message = node.get("message") if node.get("type") == "assistant" else None
    return str(message["id"]) if isinstance(message, dict) and message.get("id") else None


def _answered(node: JsonObject) -> set[str]:
    blocks = blocks_of(node) if node.get("type") == "user" else ()
    return {str(b.get("tool_use_id")) for b in blocks if b.get("type") == "tool_result"}

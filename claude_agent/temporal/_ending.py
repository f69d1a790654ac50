"""Reads from a stored transcript how a turn ended, when its worker died before it could say.

When in doubt the turn counts as unfinished. Asking the model to go on costs a request, but
calling an unfinished turn a success would lose work or skip a guard.
"""

from __future__ import annotations

from .._base.json import JsonObject, dumps, mapping
from .._history.summary import blocks_of
from .._types.result import ResultMessage, TerminationReason

_BACKGROUND_MARKS = ("backgroundTaskId", "isAsync", "taskId")
"""Fields in the result of a tool that has left work running."""


def ending_of(nodes: list[JsonObject], *, has_stop_hooks: bool) -> ResultMessage | None:
    """The result of the turn that these entries make up, or `None` if it may be unfinished."""
    replies = [at for at, node in enumerate(nodes) if node.get("type") == "assistant"]
    if not replies:
        return None
    reply, after = nodes[replies[-1]], nodes[replies[-1] + 1 :]
    stop_reason = _message(reply).get("stop_reason")
    if stop_reason == "refusal":
        return ResultMessage(termination_reason=TerminationReason.ERROR, stop_reason="refusal")
    if any(map(is_prompt, after)):  # It was interrupted, or has been told to go on.
        return None
    if _attachments(after, "max_turns_reached"):
        return ResultMessage(termination_reason=TerminationReason.TURN_LIMIT)
    text = _answer(nodes[: replies[-1] + 1])
    if _attachments(after, "hook_stopped_continuation"):
        return ResultMessage(termination_reason=TerminationReason.BLOCKED, result=text)
    if _was_sent_back(after) or any(map(_started_background_work, nodes)):
        return None
    if has_stop_hooks and not any(map(is_stop_hook_summary, after)):
        return None

    outputs = _attachments(nodes, "structured_output")
    output = outputs[-1].get("data") if outputs else None
    if output is not None and any(node.get("toolEndsTurn") for node in after):
        return ResultMessage(result=dumps(output), structured_output=output)
    # Each block of a reply is an entry, so the text may be missing where the thinking is stored.
    if stop_reason == "end_turn" and text_of(reply):
        return ResultMessage(result=text, structured_output=output)
    return None


def is_prompt(node: JsonObject) -> bool:
    return node.get("type") == "user" and not node.get("isMeta") and "toolUseResult" not in node


def is_stop_hook_summary(node: JsonObject) -> bool:
    """The CLI adds this entry once all Stop hooks have answered."""
    return node.get("subtype") == "stop_hook_summary"


def text_of(node: JsonObject) -> str:
    texts = (block.get("text", "") for block in blocks_of(node) if block.get("type") == "text")
    return "".join(texts)


def _answer(nodes: list[JsonObject]) -> str:
    """The text of the last reply, with that of the replies that it continues."""
    last_id = _message(nodes[-1]).get("id")
    texts = []
    for node in reversed(nodes):
        message = _message(node)
        if node.get("type") == "assistant":
            if message.get("id") != last_id and message.get("stop_reason") != "max_tokens":
                break
            texts.append(text_of(node))
        elif node.get("type") == "user" and not node.get("isMeta"):
            break
    return "".join(reversed(texts))


def _was_sent_back(after: list[JsonObject]) -> bool:
    """Whether a hook or the CLI has asked the model for more since its last reply."""
    return any(node.get("isMeta") or node.get("hookErrors") for node in after)


def _started_background_work(node: JsonObject) -> bool:
    result = mapping(node.get("toolUseResult"))
    return any(result.get(mark) for mark in _BACKGROUND_MARKS)


def _attachments(nodes: list[JsonObject], kind: str) -> list[JsonObject]:
    attachments = (mapping(node.get("attachment")) for node in nodes)
    return [attachment for attachment in attachments if attachment.get("type") == kind]


def _message(node: JsonObject) -> JsonObject:
    return mapping(node.get("message"))

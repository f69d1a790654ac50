"""The routes for the Vercel AI SDK's `useChat`.

The client sends its whole history with each request. Only the last message is read: a user's is
the prompt, and an assistant's holds the answer to a request that is open here.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pydantic import Field
from starlette.responses import Response

from .._api.chats.values import ChatBubble, ChatHistory, ChatText, ChatToolCall
from .._base.errors import ApprovalError, invalid
from .._base.json import JsonObject
from .._types.prompts import Document, Image
from ._access import Visit
from ._ai_sdk_stream import KINDS, NO_RESULT, AiSdkStream, metadata_of
from ._bodies import Answer, TheirBody, attachment, parse
from ._routes import NO_STORE, json_response
from ._runs import Asked, Run, RunResponse, run_answer, run_prompt


class _Approval(TheirBody):
    id: str
    approved: bool | None = None
    reason: str | None = None


class _Part(TheirBody):
    type: str
    text: str = ""
    url: str = ""
    filename: str | None = None
    tool_call_id: str | None = None
    state: str | None = None
    approval: _Approval | None = None
    output: Any = None
    error_text: str | None = None


class _Message(TheirBody):
    id: str | None = None
    role: str
    parts: list[_Part]


class _Body(TheirBody):
    id: str
    messages: list[Any] = Field(min_length=1)
    trigger: str = "submit-message"
    message_id: str | None = None


async def submit(visit: Visit) -> Response:
    body = await visit.body(_Body)
    key, last = visit.key(body.id), parse(_Message, body.messages[-1], "the last message")
    is_edit = last.role == "user" and body.message_id is not None
    if is_edit or body.trigger != "submit-message":
        raise invalid("messages", "a chat's past cannot be edited or regenerated; send a prompt")
    if last.role == "user":
        run = await run_prompt(visit, key, [_content_of(part) for part in last.parts])
        return RunResponse(visit, run, AiSdkStream(run.prompt_id))
    if last.role != "assistant":
        raise invalid("messages", "the last must be the user's or the assistant's")

    history = await visit.chats.history(key)
    for request in history.requests:
        if (answer := _answer_to(request, last)) is not None:
            run = await run_answer(visit, history, request, answer.reply())
            return RunResponse(visit, run, AiSdkStream(None))
    raise ApprovalError("The message answers no open request.")


async def resume(visit: Visit) -> Response:
    """The reply that is being written, from its start. The client replaces what it has of it."""
    history = await visit.history_if_any(key := visit.key())
    if history is not None and history.running_prompt_id is not None:
        reply_id = history.bubbles[-1].prompt_id
        stream = AiSdkStream(reply_id, _reply_to(reply_id, history))
        return RunResponse(visit, Run(key, history.running_prompt_id, history=history), stream)
    if history is not None and history.queued:
        prompt_id = history.queued[0].prompt_id
        return RunResponse(visit, Run(key, prompt_id), AiSdkStream(prompt_id))
    return Response(status_code=204, headers=NO_STORE)


async def messages(visit: Visit) -> Response:
    """The chat as `UIMessage`s, without the reply that `resume` gives."""
    history = await visit.history_if_any(visit.key())
    if history is None:
        return json_response([])
    unfinished = history.running_prompt_id and history.bubbles[-1].prompt_id
    # While a turn runs, its reply is added at the end. So later prompts cannot be listed yet.
    bubbles = history.bubbles if unfinished else history.bubbles + history.queued[:1]
    result = []
    for number, bubble in enumerate(bubbles):
        if bubble.role == "user" or bubble.prompt_id != unfinished:
            result.append(_message(bubble, f"{bubble.prompt_id}-{number}", history))
    return json_response(result)


def _content_of(part: _Part) -> str | Image | Document:
    if part.type not in ("text", "file"):
        raise invalid("parts", "a prompt can have only text and files")
    return part.text if part.type == "text" else attachment(part.url, part.filename)


def _answer_to(request: Asked, message: _Message) -> Answer | None:
    part = next((p for p in message.parts[::-1] if p.tool_call_id == request.tool_use_id), None)
    if part is None:
        return None
    if request.type == "approval_asked":
        approval = part.approval
        if approval and approval.id == request.request_id and approval.approved is not None:
            return Answer(approved=approval.approved, reason=approval.reason or "")
    elif part.state == "output-available":
        return parse(Answer, {"answers": part.output}, "output")
    elif part.state == "output-error":
        return Answer(approved=False, reason=part.error_text or "")
    return None


def _reply_to(prompt_id: str, history: ChatHistory) -> list[ChatText | ChatToolCall]:
    replies = (b for b in history.bubbles if b.role == "assistant" and b.prompt_id == prompt_id)
    return [part for bubble in replies for part in bubble.parts]


def _message(bubble: ChatBubble, message_id: str, history: ChatHistory) -> JsonObject:
    message = {"id": message_id, "role": bubble.role, "parts": list(_parts(bubble, history))}
    if bubble.ending is not None:  # It has the id under which it was streamed.
        return message | {"id": bubble.prompt_id, "metadata": metadata_of(bubble.ending)}
    return message


def _parts(bubble: ChatBubble, history: ChatHistory) -> Iterator[JsonObject]:
    asking = {request.request_id: request.type for request in history.requests}
    for part in bubble.parts:
        if isinstance(part, ChatText):
            if part.parent_tool_use_id is None:
                yield {"type": KINDS[part.type], "text": part.text}
            continue
        call = {
            "type": f"tool-{part.tool_name}",
            "toolCallId": part.tool_use_id,
            "input": part.tool_input,
            "providerExecuted": True,
        }
        if asking.get(part.request_id or "") == "question_asked":
            yield call | {"state": "input-available", "providerExecuted": False}
        elif part.request_id in asking:
            yield call | {"state": "approval-requested", "approval": {"id": part.request_id}}
        elif part.outcome == "denied":
            approval = {"id": part.request_id, "approved": False}
            yield call | {"state": "output-denied", "approval": approval}
        elif part.result is None or part.is_error:
            yield call | {"state": "output-error", "errorText": part.result or NO_RESULT}
        else:
            yield call | {"state": "output-available", "output": part.result}

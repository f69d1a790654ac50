"""Our own routes. Each is a method of `Chats`, and gives what that does, as JSON."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress

from pydantic import Field
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.responses import Response

from .._api.chats.values import ChatInfo
from .._base.errors import ClaudeAgentError, invalid
from .._base.json import JsonObject, dumps
from .._types.prompts import Content
from ..events import Event
from ._access import Visit
from ._bodies import Answer, OurBody, attachment

NO_STORE = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_LONGEST_PAGE = 1000


class _Prompt(OurBody):
    prompt: str
    files: list[str] = Field(default_factory=list)

    def content(self) -> Content:
        return [*map(attachment, self.files), self.prompt]


class _Answer(Answer):
    request_id: str


def json_response(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(dumps(value), status, {**NO_STORE, **(headers or {})}, "application/json")


async def list_chats(visit: Visit) -> Response:
    query = visit.request.query_params
    limit = _number("limit", query.get("limit", "100"))
    offset = _number("offset", query.get("offset", "0"))
    if limit > _LONGEST_PAGE:
        raise invalid("limit", f"expected {_LONGEST_PAGE} at most")
    chats = await visit.chats.list(visit.prefix, limit=limit, offset=offset)
    return json_response([_with_clients_id(visit, chat) for chat in chats])


async def history(visit: Visit) -> Response:
    chat = await visit.chats.history(visit.key())
    for bubble in chat.bubbles:
        bubble.ending = bubble.ending and visit.shown(bubble.ending)
    return json_response(_with_clients_id(visit, chat))


async def delete(visit: Visit) -> Response:
    await visit.chats.delete(visit.key())
    return Response(status_code=204)


async def send(visit: Visit) -> Response:
    prompt = await visit.body(_Prompt)
    return json_response({"prompt_id": await visit.send(visit.key(), prompt.content())}, 202)


async def steer(visit: Visit) -> Response:
    prompt = await visit.body(_Prompt)
    await visit.chats.steer(visit.key(), prompt.content())
    return Response(status_code=204)


async def answer(visit: Visit) -> Response:
    given = await visit.body(_Answer)
    prompt_id = await visit.chats.answer(visit.key(), given.request_id, given.reply())
    return json_response({"prompt_id": prompt_id}, 202)


async def interrupt(visit: Visit) -> Response:
    await visit.chats.interrupt(visit.key())
    return Response(status_code=204)


async def follow(visit: Visit) -> Response:
    # A browser that reconnects repeats the first address, so the header is the newer of the two.
    request, key = visit.request, visit.key()
    cursor = request.headers.get("last-event-id") or request.query_params.get("after")
    after = None if cursor is None else _number("after", cursor)
    events = visit.chats._follower(key, after)
    await events.begin()  # A status has to be chosen before the stream begins.

    def framed(event: Event) -> ServerSentEvent:
        if event.type == "turn_finished":
            event = visit.shown(event)
        return ServerSentEvent(dumps(event.model_dump(mode="json")), id=str(event.id), sep="\n")

    async def stream() -> AsyncIterator[ServerSentEvent]:
        with suppress(ClaudeAgentError):  # The client reconnects, and is then given a status.
            async for event in events:
                yield framed(event)

    return EventSourceResponse(stream(), headers=NO_STORE, sep="\n")


def _with_clients_id(visit: Visit, chat: ChatInfo) -> JsonObject:
    return chat.model_dump(mode="json") | {"chat_id": chat.chat_id.removeprefix(visit.prefix)}


def _number(name: str, text: str) -> int:
    if not re.fullmatch("[0-9]{1,15}", text):
        raise invalid(name, "expected a whole number")
    return int(text)

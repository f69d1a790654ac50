"""A turn as the AI SDK and AG-UI see it: one response, or several if it asks something.

Their clients cannot answer while a response is open. So a response ends at each approval or form,
though the turn is still running. The answer comes in a new request, perhaps to another worker,
whose response has to carry on just where the last one ended. To find that place, the turn is
translated again from its first event, and what comes before the answered request is not sent.
So what a translator says must depend on nothing but the events that it has been given.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.types import Message, Receive, Scope, Send

from .._api.chats.answers import Reply
from .._api.chats.values import ChatHistory
from .._base.errors import ClaudeAgentError
from .._base.json import JsonObject, dumps
from .._base.log import log
from .._types.prompts import Content
from .._types.result import SUCCESSES
from ..events import ApprovalAskedEvent, Event, QuestionAskedEvent, TurnFinishedEvent
from ._access import Visit
from ._routes import NO_STORE

Asked = ApprovalAskedEvent | QuestionAskedEvent
Chunks = Iterator[JsonObject]

_LOST = "This server can no longer follow the turn. Reload the chat."


class Translator(Protocol):
    headers: Mapping[str, str]
    last_line: str | None
    """What the protocol ends each response with, if anything."""

    def begin(self) -> Chunks: ...
    def take(self, event: Event) -> Chunks: ...
    def pause(self, request: Asked) -> Chunks: ...
    def finish(self, ending: TurnFinishedEvent) -> Chunks: ...
    def fail(self, text: str, code: str) -> Chunks: ...


@dataclass(frozen=True)
class Run:
    """The part of a turn that one response carries."""

    key: str
    prompt_id: str
    after: int = 0
    """The client has had the events up to this id."""
    history: ChatHistory | None = None
    """The chat as it was when the response began. It tells which old requests are still open."""

    def ends_at(self, request: Asked) -> bool:
        if self.history is None or request.id > self.history.last_event_id:
            return True
        return any(request.request_id == other.request_id for other in self.history.requests)


async def run_prompt(visit: Visit, key: str, prompt: Content) -> Run:
    # To these clients a turn that has asked something is over, and a user who types a new prompt
    # has passed the question by. That prompt would otherwise wait for the answer to time out.
    return Run(key, await visit.send(key, prompt, in_place_of_answer=True))


async def run_answer(visit: Visit, history: ChatHistory, request: Asked, reply: Reply) -> Run:
    prompt_id = await visit.chats.answer(history.chat_id, request.request_id, reply)
    return Run(history.chat_id, prompt_id, request.id, history)


class RunResponse(EventSourceResponse):
    def __init__(self, visit: Visit, run: Run, translator: Translator) -> None:
        self._visit, self._run, self._translator = visit, run, translator
        self._has_ended = False
        super().__init__(self._frames(), headers={**NO_STORE, **translator.headers}, sep="\n")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_and_own_up(message: Message) -> None:
            # A server that shuts down closes the stream, which a client would take for a whole
            # answer. So it is told otherwise in the last piece of the body.
            is_last = message["type"] == "http.response.body" and not message.get("more_body")
            if is_last and not self._has_ended:
                lost = self._translator.fail(_LOST, "ChatsClosedError")
                message = {**message, "body": self._ending(lost)}
            await send(message)

        await super().__call__(scope, receive, send_and_own_up)

    async def _frames(self) -> AsyncIterator[bytes]:
        run, translator = self._run, self._translator
        yield _framed(map(dumps, translator.begin()))
        try:
            async for event in self._visit.chats.follow(run.key, prompt_id=run.prompt_id):
                chunks = list(translator.take(event))
                if event.id <= run.after:
                    continue
                if event.type == "turn_finished":
                    yield self._ending([*chunks, *self._outcome(self._visit.shown(event))])
                    return
                if isinstance(event, Asked) and run.ends_at(event):
                    yield self._ending([*chunks, *translator.pause(event)])
                    return
                if chunks:
                    yield _framed(map(dumps, chunks))
        except ClaudeAgentError as error:
            log.warning("A reader lost the chat %r: %s", run.key, error)
            yield self._ending(translator.fail(_LOST, type(error).__name__))

    def _outcome(self, ending: TurnFinishedEvent) -> Chunks:
        reason = ending.termination_reason
        if reason in (*SUCCESSES, "interrupted", "awaiting_approval"):
            return self._translator.finish(ending)
        code = ending.error_type or reason.value
        return self._translator.fail(ending.error or f"The turn did not finish: {code}.", code)

    def _ending(self, chunks: Iterable[JsonObject]) -> bytes:
        self._has_ended = True
        return _framed(filter(None, [*map(dumps, chunks), self._translator.last_line]))


def _framed(lines: Iterable[str]) -> bytes:
    return b"".join(ServerSentEvent(line, sep="\n").encode() for line in lines)

"""Our turns as the flat streams of `claude_agent_sdk`. They are classes, so `break` is safe."""

from __future__ import annotations

import uuid
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any, Self

import anyio

from .._api.client import Client
from .._api.turn import Turn
from .._base.errors import AbortError, APIError, JsonSchemaValidationError, SessionStoreError
from .._session.session import Session
from .._session.turn import TurnState
from .._types.messages import Message, SystemMessage
from .._types.result import ResultMessage
from . import _messages as theirs
from ._callbacks import Callbacks
from ._errors import ResultError, translated
from ._prompts import Prompt, contents
from ._restate import restate, wire
from ._series import Series
from ._stores import project_key_for_directory

_LOOK_INTERVAL = 0.1
"""Seconds between looks at whether the agents in the background have finished."""


class Stream:
    """Restates messages. Like a generator, it looks for them only when it is first read."""

    def __init__(self, find_source: Callable[[], AsyncIterator[Message]]) -> None:
        self._find_source = find_source
        self._source: AsyncIterator[Message] | None = None
        self._ended = False
        self._result: ResultMessage | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> theirs.Message:
        while not self._ended:
            if self._source is None:
                self._source = self._find_source()
            with translated():
                if (message := await anext(self._source, None)) is None:
                    break
            if isinstance(message, ResultMessage):
                self._result = message
            if restated := restate(message):
                return restated
        raise StopAsyncIteration

    async def aclose(self) -> None:
        self._ended, self._result = True, None


class Response:
    """The messages of `source`, up to the first result after which it `is_over`."""

    def __init__(self, source: AsyncIterator[theirs.Message], is_over: Callable[[], bool]) -> None:
        self._source = source
        self._is_over = is_over
        self._ended = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> theirs.Message:
        if self._ended:
            await self.aclose()
            raise StopAsyncIteration
        message = await anext(self._source)
        self._ended = isinstance(message, theirs.ResultMessage) and self._is_over()
        return message

    async def aclose(self) -> None:
        self._ended = True
        if close := getattr(self._source, "aclose", None):  # A subclass's may be a generator.
            await close()


class Answer(Stream):
    """The stream of `query()`. After a last result that reports an error, it raises."""

    def __init__(self, turn: Turn[Any], series: Series | None) -> None:
        super().__init__(lambda: turn)
        self._turn = turn
        self._series = series

    async def __anext__(self) -> theirs.Message:
        try:
            return await super().__anext__()
        except AbortError:
            if self._series is None or not self._series.was_empty:
                raise
            raise StopAsyncIteration from None  # No prompt came, so no answer is missing.
        except (StopAsyncIteration, APIError, JsonSchemaValidationError) as end:
            result, self._result, self._ended = self._result, None, True
            if result is None or not result.is_error:
                raise
            cause = result._error() if isinstance(end, StopAsyncIteration) else end
            data = wire(result)
            data["modelUsage"] = data.get("model_usage", {})  # The CLI's own name for it.
            raise ResultError(str(cause), data, 1) from cause

    async def aclose(self) -> None:
        await super().aclose()
        await self._turn.aclose()


class _Failure(Message):
    """Carries an error along a client's stream, in its place among the messages."""

    error: Any = None


class _End(Message):
    """Follows the last answer to the stream of prompts that `connect` was given."""


class Conversation:
    """A connected client, and all its messages as one stream."""

    def __init__(self, client: Client[Any], hook_callbacks: Callbacks) -> None:
        self.client = client
        self.hook_callbacks = hook_callbacks
        self._feed = client.receive_messages()
        self._sender = _Sender(client._session)
        self._was_last = True
        self._is_past_end = False
        self._has_other_prompts = False
        """The official client takes none after a stream's end. Ours does, and then has no end."""

    async def send(self, prompt: Prompt) -> None:
        self._has_other_prompts |= self._sender.stream_has_ended
        await self._sender.send(prompt)

    def send_meanwhile(self, prompt: Prompt) -> None:
        self.client._session.spawn(partial(self._sender.send_stream, prompt))

    def ended_a_response(self) -> bool:
        """Whether the last result read did. A turn that waits for background agents has several."""
        return not self.client.options.wait_for_background_agents or self._was_last

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        if self._is_past_end and not self._has_other_prompts:
            raise StopAsyncIteration
        message = await anext(self._feed)
        if isinstance(message, _End):
            self._is_past_end = True
            return await anext(self)
        if isinstance(message, _Failure):
            raise message.error
        if isinstance(message, ResultMessage):
            unread = self._sender.unread
            self._was_last = not unread or any(message is turn.result for turn in unread)
            unread[:] = (turn for turn in unread if message is not turn.result)
        return message


class _Sender:
    """Its tasks refer to the session alone, so that a client which is dropped still closes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.unread: list[TurnState] = []
        """The turns whose last result is yet to be read."""
        self.stream_has_ended = False
        self._has_sent = False
        self._watched: list[anyio.Event] = []
        """For each unfinished turn, an event that is set once any failure has been reported."""

    async def send(self, prompt: Prompt) -> None:
        async for content in contents(prompt):
            self._session.submit(turn := TurnState(content))
            self.unread.append(turn)
            self._has_sent = True
            self._watched.append(reported := anyio.Event())
            self._session.spawn(partial(self._watch, turn, reported))

    async def send_stream(self, prompt: Prompt) -> None:
        """Send what `connect` was given, and report when all of it has been answered."""
        try:
            await self.send(prompt)
        except Exception as error:
            self._report(_Failure(error=error))
            return
        self.stream_has_ended = True
        if self._has_sent:  # An empty stream only opens the client, for prompts that come later.
            for reported in list(self._watched):
                await reported.wait()
            while self._session.turns.owners.turns_with_more_to_say:
                await anyio.sleep(_LOOK_INTERVAL)
            self._report(_End())

    async def _watch(self, turn: TurnState, reported: anyio.Event) -> None:
        await turn.wait()
        if turn.result is None:
            self.unread.remove(turn)
            self._report(_Failure(error=turn.messages.error))
        elif isinstance(turn.error, SessionStoreError):
            self._report(self._mirror_error(turn.error))
        self._watched.remove(reported)
        reported.set()

    def _mirror_error(self, error: SessionStoreError) -> SystemMessage:
        project = project_key_for_directory(self._session.options.cwd)
        key = {"project_key": project, "session_id": self._session.session_id}
        ids = {"uuid": str(uuid.uuid4()), "session_id": self._session.session_id}
        notice = {"type": "system", "subtype": "mirror_error", "error": str(error), "key": key}
        return SystemMessage._from_wire(notice | ids)

    def _report(self, message: Message) -> None:
        if self._session.is_usable:  # Or the stream says it.
            self._session.turns.router.deliver(None, message, 0)

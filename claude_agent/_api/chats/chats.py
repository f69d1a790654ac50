"""`Chats`: the public methods. Each reads or edits the store, and none touches a CLI.

The package's `__init__.py` tells how the parts work together.
"""

from __future__ import annotations

import builtins
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from types import TracebackType
from typing import Any, Self, TypeVar

import anyio

from ..._base.errors import CLIConnectionError, invalid
from ..._base.exports import public
from ..._base.json import JsonObject, dumps
from ..._options.options import Options
from ..._records.chats import ChatStore
from ..._records.retrying import BRIEF, Retrying
from ..._records.store import check_key, check_page
from ..._session.waits import SHORT_WAIT
from ..._types.prompts import Content, to_blocks
from ...events import Event
from .answers import Reply, record_answer
from .bubbles import history_of
from .following import Follower
from .link import Link
from .settings import Limits, OptionsFor, Settings
from .state import ChatState, Edit, Job
from .values import ChatHistory, ChatInfo, ChatNotFoundError, closed
from .worker import Worker

T = TypeVar("T")

_LARGEST_PROMPT = 16 << 20
_LARGEST_NUMBER = 1 << 53


@public
class Chats:
    """Serves many conversations, within `async with`. Workers that share a store share them.

    `options` may be a function of a chat's id and a prompt's context, sync or async. At most
    `max_live` CLIs run on this worker, and one that is idle for `max_idle` seconds is ended.
    Leaving gives running turns `drain` seconds to finish.

    Each method may raise `ChatsClosedError` and `SessionStoreError`. All but `send`, `list` and
    `delete` raise `ChatNotFoundError` for an unknown chat. One that is cancelled has either had
    its whole effect or none.
    """

    def __init__(
        self,
        options: Options | OptionsFor | None = None,
        *,
        store: ChatStore | None = None,
        context_type: Any = None,
        max_live: int = 20,
        max_idle: float = 300.0,
        max_queued: int = 10,
        answer_timeout: float = 900.0,
        keep_events: float = 3600.0,
        drain: float = 20.0,
    ) -> None:
        self._limits = Limits(
            max_live=max_live,
            max_idle=max_idle,
            max_queued=max_queued,
            answer_timeout=answer_timeout,
            keep_events=keep_events,
            drain=drain,
        )
        self._settings = Settings(options, store, context_type, self._limits)
        self._worker: Worker | None = None

    async def __aenter__(self) -> Self:
        if self._worker is not None and not self._worker.ended.is_set():
            raise CLIConnectionError(
                "These chats are already open. Enter them once, and share them."
            )
        store = self._settings.store
        await Retrying(store).call(store.waiting_chats, 1)  # A wrong address is told of now.
        self._worker = Worker(self._settings)
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        is_cancelled = error is not None and not isinstance(error, Exception)
        await self._close(0 if is_cancelled else self._limits.drain)

    async def aclose(self) -> None:
        """Take no more prompts, wait `drain` seconds for running turns, and stop the rest.

        If this is cancelled, they are stopped at once.
        """
        await self._close(self._limits.drain)

    async def send(self, chat_id: str, prompt: Content, *, context: Any = None) -> str:
        """Queue a prompt, and begin the chat if it is new. Return its id once it is stored.

        `context` goes to the worker that runs the turn as JSON, by way of `context_type` if there
        is one. Raises `ChatQueueFullError` if `max_queued` prompts are waiting already.
        """
        return await self._send(chat_id, prompt, context, in_place_of_answer=False)

    def follow(
        self, chat_id: str, after: int | None = None, *, prompt_id: str | None = None
    ) -> AsyncIterator[Event]:
        """The chat's events, from the oldest that is kept or from after this id. It waits for more.

        With `prompt_id`, it gives only that prompt's turn, and ends with it. Raises
        `EventsExpiredError` if the next event is no longer kept.
        """
        return self._follower(chat_id, after, prompt_id)

    async def answer(self, chat_id: str, request_id: str, answer: Reply) -> str:
        """Answer an `approval_asked` or a `question_asked`. Return the `prompt_id` that goes on.

        That is the running turn's, or for a durable approval, a new turn's. A form takes a dict
        from each question's text to its answer. Raises `ApprovalError` if the request is not open.
        """
        if not isinstance(request_id, str):
            raise invalid("request_id", f"expected text, not {type(request_id).__name__}")
        return await self._change(chat_id, lambda edit: record_answer(edit, request_id, answer))

    async def steer(self, chat_id: str, prompt: Content) -> None:
        """Add to the prompt that is being answered. Raises `AbortError` if there is none.

        If that turn ends before its CLI has been told, this becomes the next prompt.
        """
        await self._change(chat_id, partial(Edit.steer, blocks=_blocks(prompt)))

    async def interrupt(self, chat_id: str) -> None:
        """Stop the oldest unfinished turn, if there is one, and wait until it has ended."""
        link = self._link(chat_id)
        prompt_id = await link.change(lambda edit: edit.stop(self._limits.keep_events))
        if prompt_id is not None:
            await self._wait_until(link, lambda state: not state.has_job(prompt_id))

    async def history(self, chat_id: str) -> ChatHistory:
        """The whole chat as people saw it, up to its newest event. It does not expire."""
        link = self._link(chat_id)
        state = await link.existing(fresh=True)
        while True:
            newest = await link.read_all("events", state.finished_id)
            turns = await link.read_all("turns", 0)
            # If a turn has ended meanwhile, the parts do not fit together, and are read again.
            if (turns[-1]["id"] if turns else 0) == state.finished_id:
                events = [event for turn in turns for event in turn["events"]]
                return history_of(chat_id, state, events + newest)
            state = await link.existing(fresh=True)

    async def list(
        self, prefix: str = "", *, limit: int = 100, offset: int = 0
    ) -> builtins.list[ChatInfo]:
        """The chats whose ids begin with `prefix`. The last modified comes first."""
        self._open_worker()
        if prefix != "":
            check_key(prefix, "prefix")
        if (stop := check_page(limit, offset).stop) is None or stop >= _LARGEST_NUMBER:
            raise invalid("limit", "expected a whole number, which with offset is below 2**53")
        store = self._settings.store
        page = partial(store.list_chats, limit=limit, offset=offset)
        stored = await Retrying(store, BRIEF).call(page, prefix)
        states = {chat.chat_id: ChatState.of(chat) for chat in stored}
        return [state.info(chat_id) for chat_id, state in states.items() if not state.is_deleted]

    async def delete(self, chat_id: str) -> None:
        """Stop the chat's turn and its CLI, and remove it with its transcript, if there is one."""
        link = self._link(chat_id)
        with suppress(ChatNotFoundError):
            await link.change(Edit.mark_deleted)
        await self._wait_until(link, lambda state: state.owner is None or not state.is_deleted)
        await link.remove()

    async def _send(
        self, chat_id: str, prompt: Content, context: Any, *, in_place_of_answer: bool
    ) -> str:
        """With `in_place_of_answer`, the same write stops a turn that waits for a person."""
        worker = self._open_worker()
        if worker.is_closing:
            raise closed()
        job = Job(blocks=_blocks(prompt), context=self._settings.dump_context(context))

        def enqueue(edit: Edit) -> None:
            edit.enqueue(job, self._limits.max_queued)
            if in_place_of_answer:
                edit.stop_if_asking()
            worker.begin_if_idle_here(edit)

        await self._change(chat_id, enqueue, create=True)
        return job.prompt_id

    def _follower(self, chat_id: str, after: int | None, prompt_id: str | None = None) -> Follower:
        if after is not None and (type(after) is not int or not 0 <= after < _LARGEST_NUMBER):
            raise invalid("after", f"expected the id of an event, not {after!r}")
        if not isinstance(prompt_id, str | None):
            raise invalid("prompt_id", f"expected text, not {type(prompt_id).__name__}")
        return Follower(self._link(chat_id), after, prompt_id, self._open_worker().ended)

    def _open_worker(self) -> Worker:
        if self._worker is None or self._worker.ended.is_set():
            raise closed()
        if not self._worker.loop.is_current:
            raise CLIConnectionError("These chats belong to the event loop that opened them.")
        return self._worker

    def _link(self, chat_id: str) -> Link:
        return self._open_worker().link(check_key(chat_id, "chat_id"))

    async def _change(self, chat_id: str, apply: Callable[[Edit], T], *, create: bool = False) -> T:
        worker, link = self._open_worker(), self._link(chat_id)
        result = await link.change(apply, create=create)
        if link.is_waiting:  # The store's announcement may be slower.
            worker.look_for_work()
        return result

    async def _wait_until(self, link: Link, is_over: Callable[[ChatState], bool]) -> None:
        while True:
            changed, state = link.changed, await link.state()
            if state is None or is_over(state):
                return
            self._open_worker()
            await link.wait(changed)

    async def _close(self, drain: float) -> None:
        if self._worker is None or self._worker.ended.is_set():
            return
        worker = self._open_worker()
        worker.close(drain)
        try:
            await worker.ended.wait()
        except BaseException:
            worker.close(0)
            with anyio.move_on_after(SHORT_WAIT, shield=True):
                await worker.ended.wait()
            raise


def _blocks(prompt: Content) -> list[JsonObject]:
    blocks = to_blocks(prompt)
    if len(dumps(blocks)) > _LARGEST_PROMPT:
        raise invalid("prompt", f"in a chat it can be {_LARGEST_PROMPT >> 20} MiB at most")
    return blocks

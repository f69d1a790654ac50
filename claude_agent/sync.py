"""`query`, `Client`, `Pool` and `Turn` for code that does not `await`.

Each wraps its async namesake, which runs on a background thread. They may be used from any
thread, and inside a running event loop.
"""

from __future__ import annotations

import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sized
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from ._api.batch import Batch as AsyncBatch
from ._api.batch import BatchItem, BatchProgress, BatchPrompt
from ._api.client import Client as AsyncClient
from ._api.pool import Pool as AsyncPool
from ._api.query import query as async_query
from ._api.series import as_async_prompt
from ._api.turn import Turn as AsyncTurn
from ._base.paths import StrPath
from ._base.portal import Portal, current_portal
from ._options.options import Options
from ._process.transport import Transport
from ._types.capabilities import Capabilities
from ._types.messages import Message
from ._types.prompts import Content, Prompt
from ._types.result import OutputT, ResultMessage

if TYPE_CHECKING:
    from typing_extensions import TypeForm

    from ._types.approval import PendingApproval
    from ._types.decisions import Decision
    from .events import Event

__all__ = ["Batch", "Client", "Pool", "Turn", "query", "resume_approval"]

P = ParamSpec("P")
T = TypeVar("T")

_END: Any = object()


def _blocking(
    method: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate[_Handle, P], T]:
    """The twin of an async method, with its parameters, types and docstring."""

    @functools.wraps(method)
    def twin(self: _Handle, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._portal.call(partial(method, self._async, *args, **kwargs))

    return twin


class _Handle:
    _async: Any

    @functools.cached_property
    def _portal(self) -> Portal:
        return current_portal()

    def __enter__(self) -> Self:
        self._portal.call(self._async.__aenter__)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._portal.close(partial(self._async.__aexit__, kind, error, traceback))


class Turn(_Handle, Generic[OutputT]):
    """The messages that answer one prompt. The last is a `ResultMessage`, or an error is raised.

    Leaving `with`, or `close`, stops a turn that has not finished.
    """

    _async: AsyncTurn[OutputT]

    def __init__(self, turn: AsyncTurn[OutputT], portal: Portal) -> None:
        self._async = turn
        self._portal = portal

    @property
    def prompt_id(self) -> str:
        """The uuid of the prompt's message, as `Client.rewind_files` takes it."""
        return self._async.prompt_id

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Message:
        return _next(self._async, self._portal)

    def result(self) -> ResultMessage[OutputT]:
        """Read to the end, and return the last result."""
        return self._portal.call(self._async.result)

    def text(self, *, separator: str = "") -> Iterator[str]:
        """The agent's text: deltas under `include_partial_messages`, and else whole blocks."""
        return _Items(self._async.text(separator=separator), self._portal)

    def events(self, after: int | None = None) -> Iterator[Event]:
        """The turn's events from its start, or from after the one with this id."""
        return _Items(_on(self._portal, partial(self._async.events, after)), self._portal)

    def close(self) -> None:
        """Stop the turn if it is unfinished, and drop its unread messages."""
        self._portal.close(self._async.aclose)

    steer = _blocking(AsyncTurn.steer)
    interrupt = _blocking(AsyncTurn.interrupt)

    def __repr__(self) -> str:
        return repr(self._async)


class Client(_Handle, Generic[OutputT]):
    """A conversation. Any number of threads may use it; their prompts are answered in order."""

    _async: AsyncClient[OutputT]

    @overload
    def __init__(
        self,
        options: Options | None = None,
        *,
        output_type: TypeForm[OutputT],
        transport: Transport | None = None,
    ) -> None: ...
    @overload
    def __init__(
        self: Client[Any],
        options: Options | None = None,
        *,
        output_type: None = None,
        transport: Transport | None = None,
    ) -> None: ...
    def __init__(
        self,
        options: Options | None = None,
        *,
        output_type: Any = None,
        transport: Transport | None = None,
    ) -> None:
        self._async = AsyncClient(options, output_type=output_type, transport=transport)

    @property
    def options(self) -> Options:
        return self._async.options

    @property
    def capabilities(self) -> Capabilities:
        """What the connected CLI can do, as in `"interrupt" in client.capabilities`."""
        return self._async.capabilities

    @property
    def session_id(self) -> str | None:
        """The id to resume this conversation by. It is known once a turn has begun."""
        return self._async.session_id

    def disconnect(self) -> None:
        """Stop any unfinished turn, and end the CLI. A later `connect` begins afresh."""
        self._portal.close(self._async.disconnect)

    def query(self, prompt: Prompt | Iterable[Content], *, context: Any = None) -> Turn[OutputT]:
        """Queue a prompt. Its turn runs once the earlier ones have ended, whether read or not."""
        ask = partial(self._async.query, as_async_prompt(prompt), context=context)
        return Turn(self._portal.call(ask), self._portal)

    def command(self, command: str) -> Turn[Any]:
        """Run one of the CLI's commands, such as `/compact`."""
        return Turn(self._portal.call(partial(self._async.command, command)), self._portal)

    def receive_response(self) -> Turn[OutputT]:
        """The unread messages of the newest turn."""
        return Turn(_on(self._portal, self._async.receive_response), self._portal)

    def receive_messages(self) -> Iterator[Message]:
        """Every message until the client closes, beginning with those that nobody has read."""
        return _Items(_on(self._portal, self._async.receive_messages), self._portal)

    connect = _blocking(AsyncClient.connect)
    steer = _blocking(AsyncClient.steer)
    interrupt = _blocking(AsyncClient.interrupt)
    set_model = _blocking(AsyncClient.set_model)
    set_permission_mode = _blocking(AsyncClient.set_permission_mode)
    set_max_thinking_tokens = _blocking(AsyncClient.set_max_thinking_tokens)
    rewind_files = _blocking(AsyncClient.rewind_files)
    set_mcp_servers = _blocking(AsyncClient.set_mcp_servers)
    mcp_server_status = _blocking(AsyncClient.mcp_server_status)
    reconnect_mcp_server = _blocking(AsyncClient.reconnect_mcp_server)
    toggle_mcp_server = _blocking(AsyncClient.toggle_mcp_server)
    set_mcp_permission_mode_override = _blocking(AsyncClient.set_mcp_permission_mode_override)
    stop_task = _blocking(AsyncClient.stop_task)
    get_context_usage = _blocking(AsyncClient.get_context_usage)
    effective_settings = _blocking(AsyncClient.effective_settings)
    supported_commands = _blocking(AsyncClient.supported_commands)
    supported_models = _blocking(AsyncClient.supported_models)
    supported_agents = _blocking(AsyncClient.supported_agents)
    account_info = _blocking(AsyncClient.account_info)
    get_server_info = _blocking(AsyncClient.get_server_info)
    control_request = _blocking(AsyncClient.control_request)


class Batch(Generic[OutputT]):
    """Iterate for each `BatchItem`.

    The work begins on first use. It stops when the batch is closed or dropped, or on Ctrl-C.
    """

    def __init__(self, batch: AsyncBatch[OutputT], portal: Portal) -> None:
        self._async = batch
        self._portal = portal

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> BatchItem[OutputT]:
        return _next(self._async, self._portal)

    def close(self) -> None:
        """Stop the prompts that are running, and begin no more."""
        self._portal.close(self._async.aclose)


class Pool(_Handle, Generic[OutputT]):
    """Keeps `size` processes ready, within `with`. Any number of threads may use it."""

    _async: AsyncPool[OutputT]

    def __init__(
        self,
        options: Options | None = None,
        *,
        size: int = 2,
        max_running: int | None = None,
        max_idle: float = 300.0,
        output_type: TypeForm[OutputT] | None = None,
    ) -> None:
        self._async = AsyncPool(
            options, size=size, max_running=max_running, max_idle=max_idle, output_type=output_type
        )

    @property
    def warm(self) -> int:
        """How many processes are ready for a prompt now."""
        return self._async.warm

    def query(self, prompt: Prompt | Iterable[Content], *, context: Any = None) -> Turn[OutputT]:
        """As `query()`, with a process from the pool. It is taken when the turn is first used."""
        ask = partial(self._async.query, as_async_prompt(prompt), context=context)
        return Turn(_on(self._portal, ask), self._portal)

    def map(
        self,
        prompts: Iterable[Content | BatchPrompt],
        *,
        ordered: bool = True,
        checkpoint: StrPath | None = None,
        retries: int = 0,
        on_progress: Callable[[BatchProgress], object] | None = None,
    ) -> Batch[OutputT]:
        """Run each prompt, as the async `Pool.map` does. Iterate for a `BatchItem` each."""
        # A generator may block, so it is read on a thread of its own and not on the shared loop.
        source = prompts if isinstance(prompts, Sized) else as_async_prompt(prompts)
        run = partial(self._async.map, source, ordered=ordered, checkpoint=checkpoint)
        batch = _on(self._portal, partial(run, retries=retries, on_progress=on_progress))
        return Batch(batch, self._portal)

    def close(self) -> None:
        """Stop every turn and batch, and wait for the processes to end."""
        self._portal.close(self._async.aclose)

    def __repr__(self) -> str:
        return repr(self._async)


@overload
def query(
    prompt: Prompt | Iterable[Content],
    options: Options | None = None,
    *,
    output_type: TypeForm[OutputT],
    transport: Transport | None = None,
    context: Any = None,
) -> Turn[OutputT]: ...
@overload
def query(
    prompt: Prompt | Iterable[Content],
    options: Options | None = None,
    *,
    output_type: None = None,
    transport: Transport | None = None,
    context: Any = None,
) -> Turn[Any]: ...
def query(
    prompt: Prompt | Iterable[Content],
    options: Options | None = None,
    *,
    output_type: Any = None,
    transport: Transport | None = None,
    context: Any = None,
) -> Turn[Any]:
    """Ask the agent one thing. The CLI starts when the turn is first used.

    It ends with the turn, and also when the turn is closed or dropped, or on Ctrl-C. A list or
    tuple is the parts of one prompt; any other iterable, such as a generator, is a series.
    """
    portal = current_portal()
    ask = partial(async_query, as_async_prompt(prompt), options, output_type=output_type)
    return Turn(_on(portal, partial(ask, transport=transport, context=context)), portal)


@overload
def resume_approval(
    pending: PendingApproval,
    decision: Decision,
    options: Options,
    *,
    output_type: TypeForm[OutputT],
    context: Any = None,
) -> Turn[OutputT]: ...
@overload
def resume_approval(
    pending: PendingApproval,
    decision: Decision,
    options: Options,
    *,
    output_type: None = None,
    context: Any = None,
) -> Turn[Any]: ...
def resume_approval(
    pending: PendingApproval,
    decision: Decision,
    options: Options,
    *,
    output_type: Any = None,
    context: Any = None,
) -> Turn[Any]:
    """Decide a pending call, and go on with its turn. It is claimed when the turn is first used."""
    from ._api.approvals import resume_approval as resume

    portal = current_portal()
    decide = partial(resume, pending, decision, options, output_type=output_type, context=context)
    return Turn(_on(portal, decide), portal)


class _Items(Generic[T]):
    """A class, since a generator that is still held at exit would run its cleanup too late."""

    def __init__(self, items: AsyncIterator[T], portal: Portal) -> None:
        self._items = items
        self._portal = portal

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        return _next(self._items, self._portal)


def _next(items: AsyncIterator[T], portal: Portal) -> T:
    item: T = portal.call(partial(anext, items, _END))
    if item is _END:
        raise StopIteration
    return item


def _on(portal: Portal, function: Callable[[], T]) -> T:
    """Call a plain function on the loop's thread, which alone may touch a session."""

    async def there() -> T:
        return function()

    return portal.call(there)

"""The one seam for features that wrap a session: typed output, stores, budgets, tracing."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from .._base.json import JsonObject
from .._options.options import Options
from .._protocol.reports import Event, Request
from .._types.result import ResultMessage
from .run import Run

if TYPE_CHECKING:
    from .session import Session


class Layer:
    """One instance serves one session. Earlier layers wrap later ones."""

    async def open(self, session: Session, options: Options) -> Options:
        """Return the options to launch with. An error here ends the session."""
        return options

    async def around_turn(
        self, run: Run, proceed: Callable[[], Awaitable[ResultMessage]]
    ) -> ResultMessage:
        """Wrap one prompt, in its sender's context. The reader gets the result that this returns.

        Raise to fail the turn with no result, or set `run.error` to fail it after its result.
        To try again, clear `run.error`, call `run.follow_with`, and proceed once more.
        """
        return await proceed()

    async def around_request(
        self, request: Request, proceed: Callable[[], Awaitable[JsonObject]]
    ) -> JsonObject:
        """Wrap the answer to one request from the CLI."""
        return await proceed()

    def observe(self, event: Event) -> None:
        """See each message and event as it is read, but for deltas and control traffic."""

    async def aclose(self) -> None:
        """Called once the CLI has ended, if `open` was called. An error reaches whoever closes."""

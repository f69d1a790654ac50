"""The parts that a scripted reply is made of."""

import json
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, get_args

from .._base.calls import call
from .._base.errors import TimeoutError, invalid
from ._request import ModelRequest


class Text:
    """A block of text, streamed as these chunks. A plain string is streamed word by word."""

    def __init__(self, *chunks: str) -> None:
        self.chunks = chunks


@dataclass(frozen=True)
class Thinking:
    """A block of thinking in a reply."""

    text: str


@dataclass(frozen=True)
class ToolCall:
    """A call to a tool. A Python tool may be named without its `mcp__<server>__` prefix."""

    name: str
    input: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    id: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.input, Mapping):
            return
        try:
            object.__setattr__(self, "input", dict(self.input))  # Pairs, as `dict` takes them.
        except (TypeError, ValueError):
            problem = f"expected a dict of arguments, not {self.input!r}"
            if self.name == "StructuredOutput":
                problem += '; wrap an answer that is not an object, as in {"value": ...}'
            raise invalid("input", problem) from None

    def _id(self) -> str:
        return self.id or f"toolu_{uuid.uuid4().hex[:24]}"

    def _arguments(self) -> str:
        return json.dumps(dict(self.input))

    def _name(self, offered: Sequence[str]) -> str:
        if self.name in offered:
            return self.name
        return next((name for name in offered if name.endswith(f"__{self.name}")), self.name)


@dataclass(frozen=True)
class Delay:
    """Holds a reply at this point for some seconds."""

    seconds: float


class Pause:
    """Holds a reply at this point until `release`, so that a test can act in mid-turn."""

    def __init__(self) -> None:
        self._reached = threading.Event()
        self._released = threading.Event()

    async def reached(self, timeout: float = 60) -> None:
        """Wait until the reply has got this far."""
        await call(self.reached_sync, timeout)

    def reached_sync(self, timeout: float = 60) -> None:
        """`reached`, for code that is not async."""
        if not self._reached.wait(timeout):
            raise TimeoutError(f"The reply did not reach its Pause within {timeout:g} s.")

    def release(self) -> None:
        """Let the reply continue."""
        self._released.set()


@dataclass(frozen=True)
class Usage:
    """The tokens to report for a reply, from which the CLI works out its cost.

    `input_tokens` does not include those that were read from the cache or written to it.
    """

    input_tokens: int = 100
    output_tokens: int = 20
    _: KW_ONLY
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class HttpError:
    """Fails the request. Each retry by the CLI takes the next step of the script."""

    status: int
    message: str = "Scripted failure."
    _: KW_ONLY
    retry_after: float | None = None
    mid_stream: bool = False
    """Answer 200, stream the parts before this one, and then send the error as an event."""


Reason = Literal["max_tokens", "refusal", "pause_turn", "cut", "stall"]


@dataclass(frozen=True)
class Stop:
    """Ends a reply early: with one of the API's stop reasons, or with a broken stream.

    `"cut"` drops the connection. `"stall"` keeps it open and sends nothing more.
    """

    reason: Reason

    def __post_init__(self) -> None:
        if self.reason not in get_args(Reason):
            raise invalid("reason", f"expected one of {get_args(Reason)}, not {self.reason!r}")


Block = Text | Thinking | ToolCall
Part = str | Text | Thinking | ToolCall | Delay | Pause | Usage | HttpError | Stop
Reply = Part | Sequence[Part]
Step = Reply | Callable[[ModelRequest], Reply]

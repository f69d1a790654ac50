"""`ToolContext`: what a tool can know of the call that it is serving."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Generic, Self

from typing_extensions import TypeVar

from .._base.errors import invalid
from .._base.text import printable

T = TypeVar("T", default=Any, covariant=True)


class ToolContext(Generic[T]):
    """A tool gets one for a parameter of this type, which the model never sees.

    `value` is what was given as `context=` with the prompt that caused the call, or else `None`.
    To call such a tool yourself, as in a test, pass it `ToolContext(value)`.
    """

    def __init__(
        self, value: T, tool_use_id: str | None = None, session_id: str | None = None
    ) -> None:
        self.value = value
        self.tool_use_id = tool_use_id
        self.session_id = session_id
        self._report: Callable[[str], None] | None = None

    def progress(self, text: str) -> None:
        """Add a `tool_progress` event to the turn. It never waits, and works from any thread."""
        if not isinstance(text, str):
            raise invalid("text", f"expected text, not {type(text).__name__}")
        if self._report is not None:
            self._report(printable(text))

    def __repr__(self) -> str:
        return f"<ToolContext of call {self.tool_use_id}>"

    def _reporting_to(self, report: Callable[[str], None]) -> Self:
        self._report = report
        return self


current_call: ContextVar[Callable[[], ToolContext[Any]]] = ContextVar(
    "claude_agent_tool_call", default=lambda: ToolContext(None)
)
"""Makes the context of the call that this task is serving. Few tools want one."""

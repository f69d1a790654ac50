"""What a CLI asks of us. It waits for the answer, which `Backend.answer` turns into a frame."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from .._base.json import JsonObject, mapping
from .._types.interaction import ElicitationRequest, ElicitationResult, UserDialogRequest
from .._types.permissions import PermissionResult, ToolPermissionContext
from .verdicts import Cause, ToolUse

if TYPE_CHECKING:
    from ..hooks import BaseHookInput, HookOutput


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Request:
    """The base of every request. The session finds the turn behind it by the last three fields."""

    id: str
    call: ToolUse | None = None
    """The call that is about to be judged or run, if that is what the request is for."""
    tool_use_id: str | None = None
    agent_id: str | None = None


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class PermissionAsked(Request):
    """A call needs permission. The answer is a `PermissionResult`."""

    call: ToolUse
    context: ToolPermissionContext

    @classmethod
    def of(cls, request_id: str, fields: JsonObject) -> PermissionAsked:
        """`fields` are `tool_name`, `input`, and those of `ToolPermissionContext`."""
        context = ToolPermissionContext._from_wire(fields)
        call_id, agent_id = context.tool_use_id, context.agent_id
        call = ToolUse(
            call_id, str(fields.get("tool_name")), mapping(fields.get("input")), agent_id
        )
        return cls(
            id=request_id, call=call, tool_use_id=call_id, agent_id=agent_id, context=context
        )


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class HookRequest(Request):
    """The base of the requests that users' hooks may see. The answer is a `HookOutput`."""

    event: str
    input: BaseHookInput


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class HookFired(HookRequest):
    """The CLI has chosen one of the user's hooks by its matcher."""

    hook_id: str


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class ToolCheck(HookRequest):
    """For the gate: may this call run?"""

    call: ToolUse


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class ResultCheck(HookRequest):
    """For the gate: a tool has run. What may the model read of its output?"""

    tool: str
    output: object
    reshape: Callable[[object], object]
    """Gives a replacement the form in which this CLI shows hooks the tool's output."""


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class ModelCheck(HookRequest):
    """For the gate: may the model be asked?"""

    cause: Cause


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class StopCheck(HookRequest):
    """For the gate: the model has finished. Is it to go on?"""


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class McpMessage(Request):
    """A JSON-RPC message for a server in this process. The answer is an `McpReply`."""

    server: str
    message: JsonObject

    @classmethod
    def of(
        cls, request_id: str, server: str, message: JsonObject, call_id: str | None
    ) -> McpMessage:
        call = None
        if message.get("method") == "tools/call":
            params = mapping(message.get("params"))
            name = f"mcp__{server}__{params.get('name')}"
            call = ToolUse(call_id, name, mapping(params.get("arguments")))
        return cls(id=request_id, call=call, tool_use_id=call_id, server=server, message=message)


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class InputWanted(Request):
    """An external MCP server asks the user something. The answer is an `ElicitationResult`."""

    question: ElicitationRequest


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class DialogWanted(Request):
    """The CLI wants to show the user a dialog. The answer is a `DialogReply`."""

    dialog: UserDialogRequest


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Timer(Request):
    """The backend's own, since it cannot wait. The answer is `TimeUp`."""

    seconds: float


@dataclass(slots=True, eq=False)
class McpReply:
    """A JSON-RPC response. A notification has none."""

    message: JsonObject | None


@dataclass(slots=True, eq=False)
class DialogReply:
    """What the user chose, or `None` if they cancelled."""

    result: object


class TimeUp:
    """A `Timer` has run out."""


Answer: TypeAlias = (
    "PermissionResult | HookOutput | McpReply | ElicitationResult | DialogReply | TimeUp"
)

"""What we can ask of a running CLI. A `Control[T]` is answered with a `T`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from .._base.json import JsonObject
from .._options.mcp import Servers

if TYPE_CHECKING:
    from .._types import replies  # noqa: F401  The names in quotes below use it.

T = TypeVar("T")


class Control(Generic[T]):
    """The base of every control."""

    _capability: ClassVar[str]

    def __init_subclass__(cls, needs: str = "") -> None:
        super().__init_subclass__()
        cls._capability = needs

    @property
    def capability(self) -> str:
        """What the CLI must be able to do. Errors call the control by this name."""
        return self._capability


@dataclass(eq=False, repr=False)
class Raw(Control[JsonObject]):
    """A request in the CLI's own words, from `Client.control_request`."""

    name: str
    body: JsonObject

    @property
    def capability(self) -> str:
        return self.name


@dataclass(eq=False, repr=False)
class Interrupt(Control[None], needs="interrupt"):
    """Stop the running turn and every subagent, and drop any prompt that waits."""

    spares_background: bool = False
    """Leave the subagents in the background at work, if the CLI can."""


@dataclass(eq=False, repr=False)
class DropPrompt(Control[None], needs="cancel_async_message"):
    """Drop a prompt if it is still waiting, and stop nothing else."""

    prompt_id: str


@dataclass(eq=False, repr=False)
class SetModel(Control[None], needs="set_model"):
    """Change the model. `None` goes back to the default."""

    model: str | None


@dataclass(eq=False, repr=False)
class SetPermissionMode(Control[None], needs="set_permission_mode"):
    """Change the permission mode."""

    mode: str


@dataclass(eq=False, repr=False)
class SetThinkingBudget(Control[None], needs="set_max_thinking_tokens"):
    """Change the most tokens that the model may think for."""

    tokens: int | None


@dataclass(eq=False, repr=False)
class UseApiKey(Control[None], needs="apply_flag_settings"):
    """Send later requests to the model with this key, and no other credential."""

    key: str


@dataclass(eq=False, repr=False)
class RewindFiles(Control["replies.RewindFilesResult"], needs="rewind_files"):
    """Undo the edits made since a prompt."""

    prompt_id: str
    dry_run: bool


@dataclass(eq=False, repr=False)
class SetMcpServers(Control["replies.McpSetServersResult"], needs="mcp_set_servers"):
    """Replace the servers in this process, and any others that were added this way."""

    servers: Servers


class ListMcpServers(Control["list[replies.McpServerStatus]"], needs="mcp_status"):
    """Get each server's state and tools."""


@dataclass(eq=False, repr=False)
class ReconnectMcpServer(Control[None], needs="mcp_reconnect"):
    """Connect to an external server afresh."""

    server: str


@dataclass(eq=False, repr=False)
class ToggleMcpServer(Control[None], needs="mcp_toggle"):
    """Turn a server off or on."""

    server: str
    enabled: bool


@dataclass(eq=False, repr=False)
class OverrideMcpMode(Control[None], needs="set_mcp_permission_mode_override"):
    """Hold one server to a stricter permission mode. `None` lifts that."""

    server: str
    mode: str | None


@dataclass(eq=False, repr=False)
class SendMcpMessage(Control[None], needs="mcp_message"):
    """Pass on a JSON-RPC message that a server in this process has sent unasked."""

    server: str
    message: JsonObject


@dataclass(eq=False, repr=False)
class StopTask(Control[None], needs="stop_task"):
    """Stop a background subagent or command."""

    task_id: str


class GetContextUsage(Control["replies.ContextUsage"], needs="get_context_usage"):
    """Ask how full the context window is."""


class GetSettings(Control["replies.EffectiveSettings"], needs="get_settings"):
    """Get the settings in force."""


class ListModels(Control["list[replies.ModelInfo]"], needs="list_models"):
    """Get the models that can be chosen now."""


class GetTotalCost(Control[float], needs="get_usage"):
    """Get the CLI's running total, in dollars."""

"""The control methods of `Client`.

Each raises `UnsupportedCapabilityError` before anything is written if the CLI lacks it, and may
also raise `ControlError` or `TimeoutError`. What one changes outlasts the process.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Literal, get_args

from .._base.errors import ControlError, invalid
from .._base.json import dumps, mapping
from .._base.models import suggest
from .._options.mcp import check_servers, hosted
from .._options.options import Options
from .._options.resolve import servers_of
from .._protocol import controls as c
from .._rules.names import LOCAL_SERVER
from .._session.session import Session
from .._types.permissions import PermissionMode
from .._types.replies import (
    AccountInfo,
    AgentInfo,
    ContextUsage,
    EffectiveSettings,
    McpServerStatus,
    McpSetServersResult,
    ModelInfo,
    RewindFilesResult,
    SlashCommand,
)


class Controls(ABC):
    _options: Options

    @property
    @abstractmethod
    def _session(self) -> Session: ...

    async def interrupt(self) -> None:
        """Stop the running turn. Its result follows, as `interrupted`; queued turns still run."""
        await self._session.interrupt(self._session.turns.oldest_unfinished)

    async def set_model(self, model: str | None = None) -> None:
        """Change the model from the next request on. `None` goes back to the default."""
        self._options.replace(model=model)  # The same checks as at launch.
        await self._session.control(c.SetModel(model))

    async def set_permission_mode(self, mode: PermissionMode) -> None:
        """Change how tool calls are approved from now on."""
        if mode not in (modes := get_args(PermissionMode)):
            raise invalid("mode", f"expected one of {', '.join(modes)}{suggest(str(mode), modes)}")
        self._options.replace(permission_mode=mode)
        await self._session.control(c.SetPermissionMode(mode))

    async def set_max_thinking_tokens(self, tokens: int | None) -> None:
        """Change the thinking budget. 0 turns thinking off, and `None` restores the default.

        Raises `ControlError` if the model would go on choosing for itself.
        """
        control = c.SetThinkingBudget(tokens)
        subtype = control.capability
        model = ModelInfo() if tokens is None else await self._model()
        launched = self._session.options
        budgeted = launched.max_thinking_tokens or getattr(launched.thinking, "budget_tokens", 0)
        if model.supports_thinking_off is False:
            raise ControlError(f"{model.value} always chooses how long to think.", subtype=subtype)
        if tokens and model.supports_adaptive_thinking and not budgeted:
            reason = f"{model.value} takes a budget only if Options.max_thinking_tokens gave one."
            raise ControlError(reason, subtype=subtype)
        self._options.replace(thinking=None, max_thinking_tokens=tokens)
        await self._session.control(control)

    async def rewind_files(
        self, user_message_id: str, *, dry_run: bool = False
    ) -> RewindFilesResult:
        """Undo the edits made since a prompt, named by its `Turn.prompt_id`.

        Needs `enable_file_checkpointing`. What shell commands changed is not undone. Nor are a
        subagent's edits, whose files the result names.
        """
        if dry_run:  # A CLI that does not know of dry runs would really rewind.
            (await self._session.ready()).backend.require("rewind_files_dry_run")
        return await self._session.control(c.RewindFiles(user_message_id, dry_run))

    async def set_mcp_servers(self, servers: Mapping[str, Any]) -> McpSetServersResult:
        """Replace the in-process servers, and any that were added this way. `tools` stay."""
        session, wanted = self._session, dict(check_servers(servers))
        if any("tools" in config for config in wanted.values()):
            raise invalid("servers", "a tool policy can be given only in Options.mcp_servers")
        await session.ready()
        launched, given = servers_of(session.options), self._options.mcp_servers
        is_users = isinstance(given, Mapping) and LOCAL_SERVER in given
        if LOCAL_SERVER in hosted(launched) and not is_users:
            if LOCAL_SERVER in wanted:
                raise invalid("servers", f"{LOCAL_SERVER!r} names the server for Options.tools")
            wanted[LOCAL_SERVER] = launched[LOCAL_SERVER]
        return await session.control(c.SetMcpServers(wanted))

    async def mcp_server_status(self) -> list[McpServerStatus]:
        """The state and the tools of each MCP server."""
        return await self._session.control(c.ListMcpServers())

    async def reconnect_mcp_server(self, server_name: str) -> None:
        """Connect to an external server afresh."""
        await self._session.control(c.ReconnectMcpServer(server_name))

    async def toggle_mcp_server(self, server_name: str, enabled: bool) -> None:
        """Turn an MCP server on or off."""
        await self._session.control(c.ToggleMcpServer(server_name, enabled))

    async def set_mcp_permission_mode_override(
        self, server_name: str, mode: Literal["default", "auto"] | None
    ) -> None:
        """Hold one server's tools to a stricter mode than the session's. `None` lifts that."""
        await self._session.control(c.OverrideMcpMode(server_name, mode))

    async def stop_task(self, task_id: str) -> None:
        """Stop a background subagent or command, named by its `TaskStartedMessage`."""
        await self._session.control(c.StopTask(task_id))

    async def get_context_usage(self) -> ContextUsage:
        """How full the model's context window is."""
        return await self._session.control(c.GetContextUsage())

    async def effective_settings(self) -> EffectiveSettings:
        """The settings in force, and where they came from."""
        return await self._session.control(c.GetSettings())

    async def supported_commands(self) -> list[SlashCommand]:
        """The commands that the CLI had when it started."""
        return SlashCommand._each_from_wire(
            await self._from_handshake("supported_commands", "commands")
        )

    async def supported_models(self) -> list[ModelInfo]:
        """The models that the CLI offered when it started."""
        return ModelInfo._each_from_wire(await self._from_handshake("supported_models", "models"))

    async def supported_agents(self) -> list[AgentInfo]:
        """The subagents that the CLI had when it started."""
        return AgentInfo._each_from_wire(await self._from_handshake("supported_agents", "agents"))

    async def account_info(self) -> AccountInfo:
        """How the CLI is logged in."""
        account = await self._from_handshake("account_info", "account")
        return AccountInfo._from_wire(mapping(account))

    async def get_server_info(self) -> dict[str, Any]:
        """All that the CLI said of itself when it started."""
        return dict((await self._session.ready()).info)

    async def control_request(
        self, subtype: str, params: Mapping[str, Any] | None = None, *, timeout: float | None = None
    ) -> dict[str, Any]:
        """Send a request that has no method here, and return the body of its reply."""
        try:
            dumps(body := dict(params or {}))
        except (TypeError, ValueError) as error:
            raise invalid("params", f"must be a dict of plain JSON: {error}") from None
        return await self._session.control(c.Raw(subtype, body), timeout)

    async def _model(self) -> ModelInfo:
        """What the CLI knows of the model in use, which may be nothing."""
        connection = await self._session.ready()
        if not connection.can(c.ListModels()) or not connection.can(c.GetSettings()):
            return ModelInfo()
        name = (await self.effective_settings()).applied.get("model")
        models = await self._session.control(c.ListModels())
        return next((model for model in models if model.resolved_model == name), ModelInfo())

    async def _from_handshake(self, capability: str, key: str) -> object:
        connection = await self._session.ready()
        connection.backend.require(capability)
        return connection.info.get(key)

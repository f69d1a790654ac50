"""The control methods of `Client`.

Each passes the session's gate, and so raises `UnsupportedCapabilityError` before anything is
written if the CLI lacks it. Each may also raise `ControlError` or `TimeoutError`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_args

from .._base.errors import ControlError, invalid
from .._base.json import JsonObject, dumps
from .._base.models import Received, suggest
from .._options.mcp import Servers, check_servers, hosted
from .._options.options import Options
from .._options.resolve import servers_of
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

R = TypeVar("R", bound=Received)


class Controls(ABC):
    _options: Options
    _changes: dict[str, Any]
    """Options that control methods have changed, which a resumed session must keep."""

    @property
    @abstractmethod
    def _session(self) -> Session: ...

    async def interrupt(self) -> None:
        """Stop the running turn. Its result follows, as `interrupted`; queued turns still run."""
        await self._session.interrupt(self._session.turns.current)

    async def set_model(self, model: str | None = None) -> None:
        """Change the model from the next request on. `None` goes back to the default."""
        await self._change("set_model", {"model": model}, model=model)

    async def set_permission_mode(self, mode: PermissionMode) -> None:
        if mode not in (modes := get_args(PermissionMode)):
            raise invalid("mode", f"expected one of {', '.join(modes)}{suggest(str(mode), modes)}")
        await self._change("set_permission_mode", {"mode": mode}, permission_mode=mode)

    async def set_max_thinking_tokens(self, tokens: int | None) -> None:
        """Change the thinking budget. 0 turns thinking off, and `None` restores the default.

        Raises `ControlError` if the model would go on choosing for itself.
        """
        subtype, body = "set_max_thinking_tokens", {"max_thinking_tokens": tokens}
        model = ModelInfo() if tokens is None else await self._model()
        launched = self._session.options
        budgeted = launched.max_thinking_tokens or getattr(launched.thinking, "budget_tokens", 0)
        if model.supports_thinking_off is False:
            raise ControlError(f"{model.value} always chooses how long to think.", subtype=subtype)
        if tokens and model.supports_adaptive_thinking and not budgeted:
            reason = f"{model.value} takes a budget only if Options.max_thinking_tokens gave one."
            raise ControlError(reason, subtype=subtype)
        await self._change(subtype, body, thinking=None, **body)

    async def rewind_files(
        self, user_message_id: str, *, dry_run: bool = False
    ) -> RewindFilesResult:
        """Undo the edits made since a prompt, named by its `Turn.prompt_id`.

        Needs `enable_file_checkpointing`. What shell commands changed is not undone.
        """
        if dry_run:  # A CLI that does not know of dry runs would really rewind.
            (await self._session.ready()).dialect.require("rewind_files_dry_run")
        body = {"user_message_id": user_message_id, "dry_run": dry_run}
        return RewindFilesResult._from_wire(await self._session.control("rewind_files", body))

    async def set_mcp_servers(self, servers: Mapping[str, Any]) -> McpSetServersResult:
        """Replace the in-process servers, and any that were added this way. `tools` stay."""
        session, wanted = self._session, dict(check_servers(servers))
        if any("tools" in config for config in wanted.values()):
            raise invalid("servers", "a tool policy can be given only in Options.mcp_servers")
        (await session.ready()).require("mcp_set_servers")
        launched, given = servers_of(session.options), self._options.mcp_servers
        local = {}
        if LOCAL_SERVER in hosted(launched) and not _holds(given, LOCAL_SERVER):
            if LOCAL_SERVER in wanted:
                raise invalid("servers", f"{LOCAL_SERVER!r} names the server for Options.tools")
            local = {LOCAL_SERVER: launched[LOCAL_SERVER]}
        hosting = session.callbacks.hosting
        hosting.servers = {**hosting.servers, **hosted(wanted)}
        reply = await session.control("mcp_set_servers", {"servers": wanted | local})
        hosting.servers = hosted(wanted | local)
        self._changes["mcp_servers"] = _after_setting(launched, wanted | local)
        return McpSetServersResult._from_wire(reply)

    async def mcp_server_status(self) -> list[McpServerStatus]:
        reply = await self._session.control("mcp_status", {})
        return _each(McpServerStatus, reply.get("mcpServers"))

    async def reconnect_mcp_server(self, server_name: str) -> None:
        """Connect to an external server afresh."""
        await self._session.control("mcp_reconnect", {"serverName": server_name})

    async def toggle_mcp_server(self, server_name: str, enabled: bool) -> None:
        await self._session.control("mcp_toggle", {"serverName": server_name, "enabled": enabled})

    async def set_mcp_permission_mode_override(
        self, server_name: str, mode: Literal["default", "auto"] | None
    ) -> None:
        """Hold one server's tools to a stricter mode than the session's. `None` lifts that."""
        subtype = "set_mcp_permission_mode_override"
        reply = await self._session.control(subtype, {"serverName": server_name, "mode": mode})
        if warning := reply.get("warning"):  # Such as for a misspelt name, which guards nothing.
            raise ControlError(str(warning), subtype=subtype)

    async def stop_task(self, task_id: str) -> None:
        """Stop a background subagent or command, named by its `TaskStartedMessage`."""
        await self._session.control("stop_task", {"task_id": task_id})

    async def get_context_usage(self) -> ContextUsage:
        return ContextUsage._from_wire(await self._session.control("get_context_usage", {}))

    async def effective_settings(self) -> EffectiveSettings:
        return EffectiveSettings._from_wire(await self._session.control("get_settings", {}))

    async def supported_commands(self) -> list[SlashCommand]:
        return _each(SlashCommand, await self._told("supported_commands", "commands"))

    async def supported_models(self) -> list[ModelInfo]:
        return _each(ModelInfo, await self._told("supported_models", "models"))

    async def supported_agents(self) -> list[AgentInfo]:
        return _each(AgentInfo, await self._told("supported_agents", "agents"))

    async def account_info(self) -> AccountInfo:
        account = await self._told("account_info", "account")
        return AccountInfo._from_wire(account if isinstance(account, dict) else {})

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
        return await self._session.control(subtype, body, timeout)

    async def _change(self, subtype: str, body: JsonObject, **changes: Any) -> None:
        self._options.replace(**changes)  # The same checks as at launch.
        await self._session.control(subtype, body)
        self._changes |= changes

    async def _model(self) -> ModelInfo:
        """What the CLI knows of the model in use, which may be nothing."""
        can = (await self._session.ready()).dialect.capabilities
        if "list_models" not in can or "get_settings" not in can:
            return ModelInfo()
        name = (await self.effective_settings()).applied.get("model")
        models = _each(ModelInfo, (await self._session.control("list_models", {})).get("models"))
        return next((model for model in models if model.resolved_model == name), ModelInfo())

    async def _told(self, feature: str, key: str) -> object:
        connection = await self._session.ready()
        connection.dialect.require(feature)
        return connection.info.get(key)


def _holds(servers: object, name: str) -> bool:
    return isinstance(servers, Mapping) and name in servers


def _after_setting(launched: Servers, wanted: Servers) -> Servers:
    """The servers for a resumed session. A policy stays with its name, as it does until then."""
    servers = {name: config for name, config in launched.items() if "instance" not in config}
    for name, config in wanted.items():
        policy = launched.get(name, {}).get("tools")
        servers[name] = {**config, "tools": policy} if policy else config
    return servers


def _each(kind: type[R], items: object) -> list[R]:
    listed = items if isinstance(items, list) else []
    return [kind._from_wire(item) for item in listed if isinstance(item, dict)]

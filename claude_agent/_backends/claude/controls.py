"""Our controls as Claude Code's control requests."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._base.json import JsonObject
from ..._options.options import Options
from ..._protocol import controls as c
from .greeting import wire_servers
from .launch import NO_KEY_HELPER, key_variables


def encode(control: c.Control[Any], options: Options) -> JsonObject:
    """The fields of the request. Its subtype is the control's capability."""
    match control:
        case c.Raw():
            return control.body
        case c.Interrupt(spares_background=True):
            return {"spare_background_tasks": True}  # Versions before 2.1.358 ignore this.
        case c.DropPrompt():
            return {"message_uuid": control.prompt_id}
        case c.SetModel():
            return {"model": control.model}
        case c.SetPermissionMode():
            return {"mode": control.mode}
        case c.SetThinkingBudget():
            return {"max_thinking_tokens": control.tokens}
        case c.UseApiKey():
            # This replaces the whole `env` of the launch's settings, so the rest is given again.
            settings = options.settings if isinstance(options.settings, Mapping) else {}
            env = {**settings.get("env", {}), **key_variables(control.key)}
            return {"settings": {"env": env, **NO_KEY_HELPER}}
        case c.RewindFiles():
            return {"user_message_id": control.prompt_id, "dry_run": control.dry_run}
        case c.SetMcpServers():
            hosted = wire_servers(control.servers, hosted=True)
            return {"servers": hosted | wire_servers(control.servers, hosted=False)}
        case c.ReconnectMcpServer():
            return {"serverName": control.server}
        case c.ToggleMcpServer():
            return {"serverName": control.server, "enabled": control.enabled}
        case c.OverrideMcpMode():
            return {"serverName": control.server, "mode": control.mode}
        case c.SendMcpMessage():
            return {"server_name": control.server, "message": control.message}
        case c.StopTask():
            return {"task_id": control.task_id}
        case c.GetTotalCost():
            return {"skip_behaviors": True}  # Leaves out an analysis of the account's past use.
    return {}

"""Claude Code's replies to our controls, as values."""

from __future__ import annotations

from typing import Any

from ..._base.errors import ControlError
from ..._base.json import JsonObject
from ..._protocol import controls as c
from ..._types import replies


def decode(control: c.Control[Any], body: JsonObject) -> Any:
    match control:
        case c.Raw():
            return body
        case c.RewindFiles():
            return replies.RewindFilesResult._from_wire(body)
        case c.SetMcpServers():
            return replies.McpSetServersResult._from_wire(body)
        case c.ListMcpServers():
            return replies.McpServerStatus._each_from_wire(body.get("mcpServers"))
        case c.GetContextUsage():
            return replies.ContextUsage._from_wire(body)
        case c.GetSettings():
            return replies.EffectiveSettings._from_wire(body)
        case c.ListModels():
            return replies.ModelInfo._each_from_wire(body.get("models"))
        case c.OverrideMcpMode() if warning := body.get("warning"):
            # Such as for a misspelt name, which guards nothing.
            raise ControlError(str(warning), subtype=control.capability)
    return None

"""Enforces the `tools` of an MCP server's config.

`deny` never runs. `allow`, if it is given, is all that runs, and does so without asking. A policy
stays with the server's name, also if `set_mcp_servers` gives that name to another server.
"""

from __future__ import annotations

from .._options.options import Options
from .._options.resolve import servers_of
from .._protocol.feature import Feature, Host, TurnView
from .._protocol.verdicts import Allow, Checkpoint, Deny, ToolUse
from .._rules.matching import matches_any


class ServerPoliciesFeature(Feature):
    async def open(self, host: Host, options: Options) -> Options:
        servers = servers_of(options).items()
        self._policies = {name: config["tools"] for name, config in servers if config.get("tools")}
        if self._policies:
            self.option = f"mcp_servers.{next(iter(self._policies))}.tools"
            self.checkpoints = frozenset({Checkpoint.TOOL})
        return options

    async def before_tool(self, call: ToolUse, turn: TurnView | None) -> Allow | Deny | None:
        allowed_by = None
        # Several can fit, since the name of one server may begin with that of another.
        for server, policy in self._policies.items():
            if not call.name.startswith(prefix := f"mcp__{server}__"):
                continue
            tool = call.name.removeprefix(prefix)
            allowed = matches_any(tool, policy.get("allow", ["*"]))
            if not allowed or matches_any(tool, policy["deny"]):
                reason = f"The policy for {server} forbids {tool}."
                _announce(turn, call, "deny", reason)
                return Deny(reason)
            if "allow" in policy:
                allowed_by = f"The policy for {server} allows {tool}."
        if allowed_by is None:
            return None
        _announce(turn, call, "allow", allowed_by)
        return Allow()


def _announce(turn: TurnView | None, call: ToolUse, decision: str, reason: str) -> None:
    if turn is not None:
        turn.narrator.policy_decision(call, decision, reason)

"""The conversation with one puku-cli process.

This follows what is published about puku-cli, and takes both forms where the sources disagree.
It has not been run against the program.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._base.json import JsonObject, listing, mapping
from ..._options.mcp import hosted
from ..._options.resolve import servers_of
from ..._process.program import Program
from ..._protocol.controls import Control, SetMcpServers
from ..._protocol.reports import Ready
from ..._protocol.setup import Setup
from ..._types.capabilities import Capabilities
from ..._types.launch import Launch
from ..._types.messages import Message, UnknownMessage
from ..claude.backend import ClaudeBackend
from ..claude.checks import refuse_ignored_values
from . import flags

# Hooks and Python tools travel in `initialize`, which it may not know. A schema needs a hook.
_OPTIONS = """
    add_dirs model fallback_model system_prompt effort max_turns external_mcp_servers
    max_budget_usd mcp_servers strict_mcp_config plugins allowed_tools disallowed_tools
    permission_mode allow_dangerously_skip_permissions can_use_tool permission_prompt_tool_name
    setting_sources settings resume continue_conversation fork_session resume_session_at
    session_id interpret_prompts include_partial_messages include_hook_events debug_file
    idle_timeout append_system_prompt max_thinking_tokens betas debug agents agent sandbox
    managed_settings
"""
_ASSUMED = frozenset({"interrupt", "set_model", "set_permission_mode"})
_FEATURES = {
    "partial_messages": "include_partial_messages",
    "hook_lifecycle": "include_hook_events",
}
_REQUESTS = _ASSUMED | {"mcp_set_servers", "rewind_files", "set_mcp_permission_mode_override"}
_VERSION_KEYS = ("puku_cli_version", "pukuCliVersion", "cli_version", "cliVersion", "version")
_INBOUND = {"permission_request": "can_use_tool", "elicitation_request": "elicitation"}


class PukuBackend(ClaudeBackend):
    program = Program(
        name="puku-cli",
        variable="CLAUDE_AGENT_PUKU",
        minimum="1.8.43",
        places=ClaudeBackend.program.places,
    )

    vendor = "puku"
    keeps_transcripts = False

    @classmethod
    def capabilities_of(cls, version: str | None) -> Capabilities:
        return Capabilities(version, _ASSUMED.union(_OPTIONS.split()))

    @classmethod
    def isolation(cls, home: Path, url: str, key: str) -> dict[str, str] | None:
        return None

    @classmethod
    def prepare(cls, setup: Setup, *, local: bool) -> Setup:
        return setup  # It keeps its settings in other places.

    def require(self, capability: str, remedy: str | None = None) -> None:
        if capability != "initialize_prompts":  # It has a flag to append to its own prompt.
            super().require(capability, remedy or "puku-cli does not declare it; do without.")

    def check(self) -> None:
        super().check()
        # Unlike Claude Code, it takes any setting as a managed one.
        refuse_ignored_values(self.options._with(managed_settings=None))
        flags.check_agents(self.options, self.require)
        if hosted(servers_of(self.options)):
            self.require("python_tools")
        if self.options.wait_for_background_agents:
            self.require("wait_for_background_agents")

    def launch(self, executable: str, env: Mapping[str, str], scratch: Path) -> Launch:
        return flags.build(self.setup, self.capabilities, executable, env, scratch)

    def greet(self) -> None:
        self._ready = True
        self.emit(Ready({}))

    def control(self, request_id: str, control: Control[Any]) -> None:
        if isinstance(control, SetMcpServers) and hosted(control.servers):
            self.require("python_tools")
        super().control(request_id, control)

    def _respond(self, response: JsonObject) -> None:
        named = {"request_id": response["request_id"]}
        self.send({"type": "control_response", **named, "response": response})

    def receive(self, frame: JsonObject) -> None:
        match frame.get("type"):
            case "control_response" if "request_id" in frame:
                named = {"request_id": frame["request_id"]}
                frame["response"] = named | mapping(frame.get("response"))
            case "control_request":
                request = mapping(frame.get("request"))
                subtype = str(request.get("subtype"))
                request["subtype"] = _INBOUND.get(subtype, subtype)
                if "tool_input" in request:
                    request.setdefault("input", request.pop("tool_input"))
            case "result" if not frame.get("subtype"):  # A subagent's, which ends no turn.
                self.emit(UnknownMessage._from_wire(frame))
                return
        super().receive(frame)

    def _on_message(self, message: Message) -> None:
        if getattr(message, "subtype", None) == "task_started":
            self.emit(message)  # No frame would say when to stop waiting for it.
        else:
            super()._on_message(message)

    def _declare(self, frame: JsonObject) -> None:
        can = self.capabilities
        if version := next((frame[key] for key in _VERSION_KEYS if frame.get(key)), None):
            can = replace(can, cli_version=str(version))
        can = can._with(_REQUESTS.intersection(map(str, listing(frame.get("controlMethods")))))
        if isinstance(features := frame.get("features"), dict):  # The whole truth.
            declared = {_FEATURES.get(name, name) for name, on in features.items() if on is True}
            governed = _REQUESTS.union(_FEATURES.values())
            can = can._with(governed & declared)._without(governed - declared)
        self.capabilities = can
        self.check()

"""Options as the body of Claude Code's `initialize` request."""

from __future__ import annotations

from ..._base.json import JsonObject, dumps
from ..._base.shapes import rewrite
from ..._options.mcp import Servers, hosted
from ..._options.resolve import servers_of, system_prompts
from ..._options.values import SystemPromptPreset
from ..._protocol.hook_requests import GATE, events_to_gate, hooks_to_register, user_hooks
from ..._protocol.setup import Setup
from ..._tools.server import SdkMcpServer
from ..._types.capabilities import Capabilities
from .attachments import tools_with_attachments
from .rewinding import EDIT_TOOLS

OWN_HOOK = "backend"
"""The id of a PostToolUse hook that the backend answers. Where the gate has one, that serves."""

# The host keeps time itself, because some versions run the tool when a hook times out.
# This is about the longest that a JavaScript timer can wait.
_NEVER = 2_000_000

# The CLI drops a whole schema, without a word, if it has a keyword that is not among these.
# The host checks the output against the original, so nothing is lost by leaving some out.
_KEYWORDS = frozenset({
    "$ref", "$defs", "definitions", "title", "description", "default", "examples",
    "type", "enum", "const", "allOf", "anyOf", "minLength", "maxLength",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
    "items", "minItems", "maxItems", "uniqueItems",
    "properties", "required", "additionalProperties", "propertyNames",
    "minProperties", "maxProperties",
})  # fmt: skip
# These the model reads in the description. JavaScript cannot compile every Python pattern.
_DESCRIBED = (
    "pattern", "format", "patternProperties", "prefixItems", "contains", "not", "if", "then",
    "else", "dependentRequired",
)  # fmt: skip


def greeting(setup: Setup, can: Capabilities) -> JsonObject:
    options = setup.options
    servers = hosted(servers_of(options))
    prompt, append = system_prompts(options)
    preset = (
        options.system_prompt if isinstance(options.system_prompt, SystemPromptPreset) else None
    )
    body: JsonObject = {
        "hooks": _hooks(setup, can),
        "sdkMcpServers": list(servers),
        "systemPrompt": prompt,
        "appendSystemPrompt": append,
        "excludeDynamicSections": preset and preset.exclude_dynamic_sections,
        "agents": {name: agent._to_wire() for name, agent in options.agents.items()},
        "title": options.title,
        "forwardSubagentText": options.forward_subagent_text,
        "supportedDialogKinds": list(options.on_user_dialog),
    }
    if "sdk_mcp_manifests" in can:  # These save three round trips for each server.
        body["sdkMcpServerManifests"] = {
            name: {"initializeResult": server._greeting(), "toolsListResult": server._listing}
            for name, server in servers.items()
            if isinstance(server, SdkMcpServer)
        }
    body = {key: value for key, value in body.items() if value}
    if options.skills is not None:
        body["skills"] = list(options.skills)
    if options.output_format is not None:
        body["jsonSchema"] = rewrite(options.output_format, _plain_keywords)
    if (options.system_prompt or append) and (options.resume or options.continue_conversation):
        body["systemPromptSnapshot"] = False  # Or the session keeps the prompt it began with.
    return body


def wire_servers(servers: Servers, *, hosted: bool) -> JsonObject:
    """The configs of the servers in this process, or of the external ones."""
    return {
        name: {"type": "sdk", "name": name}
        if hosted
        else {key: value for key, value in config.items() if key != "tools"}
        for name, config in servers.items()
        if ("instance" in config) == hosted
    }


def _hooks(setup: Setup, can: Capabilities) -> JsonObject:
    hooks: JsonObject = {}
    for event in events_to_gate(setup, can):
        hooks[event] = [{"hookCallbackIds": [GATE], "timeout": _NEVER}]
    # The CLI shows some calls to the hooks of another tool: a Monitor call goes to those of Bash,
    # as a Bash call. Only it knows which, so these hooks are registered one by one as well.
    narrowed = (hook for hook in user_hooks(setup.options) if hook.matcher.matcher)
    tool_hooks = [hook for hook in narrowed if hook.event == "PreToolUse"]
    for hook in (*tool_hooks, *hooks_to_register(setup.options)):
        entry: JsonObject = {"hookCallbackIds": [hook.id], "timeout": _NEVER}
        if hook.matcher.matcher:
            entry["matcher"] = "|".join(hook.matcher._names) or hook.matcher.matcher
        hooks.setdefault(hook.event, []).append(entry)
    watched = [*tools_with_attachments(setup.options, can)]
    if setup.options.enable_file_checkpointing:
        watched += EDIT_TOOLS
    if watched and "PostToolUse" not in hooks:
        hooks["PostToolUse"] = [{"hookCallbackIds": [OWN_HOOK], "matcher": "|".join(watched)}]
    for entry in hooks.get("PreToolUse", ()):
        entry["onFailure"] = "block"  # Or an error in place of an answer would let the tool run.
    return hooks


def _plain_keywords(schema: JsonObject) -> JsonObject:
    """Loosen a schema to what the CLI can compile."""
    if described := {key: schema[key] for key in _DESCRIBED if key in schema}:
        schema["description"] = (
            f"{schema.get('description', '')} Must fit {dumps(described)}".lstrip()
        )
    if "oneOf" in schema:
        schema.setdefault("anyOf", schema["oneOf"])
    if "patternProperties" in schema:
        schema.pop("additionalProperties", None)
    if values := schema.get("enum"):
        schema["enum"] = list({dumps(value): value for value in values}.values())
    if positions := schema.get("prefixItems"):
        rest = schema.get("items", schema.get("maxItems") != len(positions))
        schema["items"] = {} if rest is True else {"anyOf": [*positions, *([rest] if rest else [])]}
    return {key: value for key, value in schema.items() if key in _KEYWORDS}

"""The handshake: from `initialize` to a thread whose hooks are known to be in place."""

from __future__ import annotations

import re
from pathlib import Path

from ..._base.errors import (
    ClaudeAgentError,
    CLIConnectionError,
    SessionConflictError,
    SessionNotFoundError,
)
from ..._base.json import JsonObject, mapping
from ..._base.version import __version__
from ..._options.resolve import servers_of
from . import hooks, settings, skills
from .content import text
from .rpc import Call, Refused, Steps, rows
from .servers import Servers
from .support import sandbox_of
from .thread import Thread

# These say nothing that the messages and the result do not.
_UNWANTED = (
    "thread/started", "thread/status/changed", "thread/readState/changed", "thread/name/updated",
    "thread/settings/updated", "thread/goal/cleared", "turn/diff/updated",
    "serverRequest/resolved", "item/commandExecution/outputDelta", "item/fileChange/outputDelta",
    "item/commandExecution/terminalInteraction", "item/reasoning/summaryPartAdded",
    "account/rateLimits/updated", "remoteControl/status/changed", "deprecationNotice",
    "skills/changed",
)  # fmt: skip
_NO_THREAD = re.compile(r"no rollout|not found|not loaded|invalid (thread|session) id|No such file")
_IN_USE = "already has an active writer"


def initialize(thread: Thread) -> Steps[str | None]:
    """Returns Codex's version."""
    client = {"name": "claude_agent", "version": __version__}
    can = {"experimentalApi": True, "optOutNotificationMethods": _UNWANTED}
    greeting = yield "initialize", {"clientInfo": client, "capabilities": can}
    thread.rpc.notify("initialized", {})
    found = re.match(r"[^/]*/(\d+\.\d+\.\d+\S*)", str(greeting.get("userAgent")))
    version = found[1] if found else None
    thread.about_codex = greeting | {"version": version}
    return version


def open_thread(thread: Thread, servers: Servers, events: list[str]) -> Steps[None]:
    """Start, resume or fork the thread. `events` are those that must have a hook."""
    options, places = thread.options, {"cwds": [thread.cwd]}
    yield skills.registering(options)
    listed, found = yield [("hooks/list", places), ("skills/list", places)]
    thread.skills = skills.on_offer(options, found) if "Skill" in thread.offered else {}
    if not thread.skills and "Skill" in thread.offered:
        thread.offered.remove("Skill")
    servers.offer_own_tools()
    config = {
        "hooks.state": hooks.trust_in(listed),
        "mcp_servers": (yield from _servers(thread, servers)),
        "skills.config": skills.all_turned_off(found),
    }
    params = settings.thread(options, thread.offered, config)
    try:
        method, params = yield from _way_in(thread, params)
        opened = yield from _enter(thread, method, params)
    except Refused as refusal:
        raise _error_for(thread, str(refusal)) from None
    about = mapping(opened.get("thread"))
    thread.id = thread.speaker.session_id = about["id"]
    thread.path, thread.sandbox = about.get("path"), mapping(opened.get("sandbox"))
    thread.is_resumed = method == "thread/resume" and not options.session_id
    thread.first_model = thread.tally.model = str(opened.get("model"))
    if thread.is_resumed and options.session_store is not None:
        from .transcripts import CodexFormat

        thread.speaker.session_id = CodexFormat().id_of(Path(str(options.resume)))

    ids = {"threadId": thread.id}
    calls: list[Call] = [("hooks/list", ids)]
    if options.title:
        calls.append(("thread/name/set", ids | {"name": options.title}))
    if method != "thread/start" and (more := params.get("developerInstructions")):
        item = {
            "type": "message",
            "role": "developer",
            "content": [text(more) | {"type": "input_text"}],
        }
        calls.append(("thread/inject_items", ids | {"items": [item]}))
    hooks.prove((yield calls)[0], events)
    if sandbox_of(options) is not None:
        yield from _try_sandbox(thread)


def describe(thread: Thread) -> Steps[JsonObject]:
    """The `models` and the `account`."""
    if provider := thread.options.provider:  # Codex's own lists are of OpenAI's.
        model = {"value": thread.first_model, "displayName": thread.first_model}
        return {"models": [model], "account": {"apiKeySource": provider.api_key and "provider"}}
    listed, login = yield [("model/list", {}), ("account/read", {})]
    models = [_model(model) for model in rows(listed)]
    account = mapping(login.get("account"))
    has_key = account.get("type") == "apiKey" or login.get("requiresOpenaiAuth") is False
    return {
        "models": models,
        "account": {
            "email": account.get("email"),
            "subscriptionType": account.get("planType"),
            "apiKeySource": "codex" if has_key else None,
        },
    }


def server_states(thread: Thread, only: str | None) -> Steps[list[JsonObject]]:
    """Each MCP server but the hooks', or `only` that one, as the fields of an `McpServerStatus`."""
    states: list[JsonObject] = []
    params: JsonObject = {"threadId": thread.id, "detail": "toolsAndAuthOnly"}
    if only is not None:
        params["serverName"] = only
    while True:
        page = yield "mcpServerStatus/list", params
        states += (_state(s) for s in rows(page) if s["name"] != hooks.SERVER)
        if not page.get("nextCursor"):
            return states
        params = params | {"cursor": page["nextCursor"]}


def _servers(thread: Thread, ours: Servers) -> Steps[JsonObject]:
    address = thread.setup.endpoint
    servers: dict[str, JsonObject] = {}
    assert address is not None
    if thread.options.strict_mcp_config:
        config = mapping((yield "config/read", {"cwd": thread.cwd}).get("config"))
        servers = {name: {"enabled": False} for name in mapping(config.get("mcp_servers"))}
    for name, given in servers_of(thread.options).items():
        servers[name] = settings.external_server(thread.options, given)
    for name in ours.names:
        servers[name] = settings.hosted_server(thread.options, address, name)
        if limits := ours.output_limits(name):
            servers[name]["tools"] = limits
    servers[hooks.SERVER]["omit_tools_from"] = ["direct", "deferred", "code_mode"]
    return servers


def _way_in(thread: Thread, params: JsonObject) -> Steps[Call]:
    options = thread.options
    earlier = options.resume
    if options.continue_conversation:
        newest = {"cwd": thread.cwd, "limit": 1, "sortKey": "updated_at", "modelProviders": []}
        found = rows((yield "thread/list", newest))
        earlier = found[0]["id"] if found else None
    if options.session_id:
        from .seeding import seed

        path = yield from seed(thread, options.session_id, params.get("modelProvider"))
        return "thread/resume", params | {"threadId": options.session_id, "path": path}
    if earlier is None:
        # In Codex's other mode, the file of a fork only points into that of its parent.
        kept = {"historyMode": "legacy"} if options.persist_session else {"ephemeral": True}
        return "thread/start", params | kept
    params = params | {"threadId": str(earlier), "excludeTurns": True}
    if isinstance(earlier, Path):
        params["path"] = str(earlier)
    if not options.fork_session:
        return "thread/resume", params
    if params["model"] is None and isinstance(earlier, str):  # A fork would take the default.
        parent = yield "thread/read", {"threadId": earlier}
        params["model"] = mapping(parent.get("thread")).get("model")
    return "thread/fork", params | {"ephemeral": not options.persist_session}


def _enter(thread: Thread, method: str, params: JsonObject) -> Steps[JsonObject]:
    options = thread.options
    try:
        opened = yield method, params
    except Refused as refusal:
        is_copy = options.session_store is not None and isinstance(options.resume, Path)
        if not is_copy or _IN_USE not in str(refusal):
            raise
        from .seeding import rename

        new_id = yield from rename(thread, params["path"])
        opened = yield method, params | {"threadId": new_id}
    return mapping(opened)


def _error_for(thread: Thread, said: str) -> ClaudeAgentError:
    resume = thread.options.resume
    if _IN_USE in said:
        return SessionConflictError(f"Another process has this session open in Codex: {said}")
    if resume is not None and _NO_THREAD.search(said) and "provider" not in said:
        return SessionNotFoundError(f"Codex has no session {str(resume)!r}. It says: {said}")
    return CLIConnectionError(f"Codex could not open the session: {said}")


def _try_sandbox(thread: Thread) -> Steps[None]:
    policy = thread.sandbox
    trial = {"command": ["rg", "--version"], "cwd": thread.cwd, "sandboxPolicy": policy}
    done = yield "command/exec", trial
    if policy.get("type") != "workspaceWrite" or done.get("exitCode") != 0:
        why = done.get("stderr") or f"it has chosen {policy.get('type')}"
        raise CLIConnectionError(f"Codex's sandbox could not start: {why}")


def _model(model: JsonObject) -> JsonObject:
    efforts = rows(model, "supportedReasoningEfforts")
    return {
        "value": model.get("model"),
        "displayName": model.get("displayName"),
        "description": model.get("description"),
        "supportedEffortLevels": [effort["reasoningEffort"] for effort in efforts],
    }


def _state(server: JsonObject) -> JsonObject:
    return {
        "name": server["name"],
        "status": server.get("runtimeStatus") or "pending",
        "serverInfo": server.get("serverInfo"),
        "error": server.get("toolsError"),
        "tools": list(mapping(server.get("tools")).values()),
    }

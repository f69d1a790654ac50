"""Options as pi's command line, and as the extension's `config.json`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path

from ..._base.errors import invalid
from ..._base.json import JsonObject, dumps
from ..._options.mcp import hosted, instructions_of
from ..._options.options import Options
from ..._options.provider import given_prices, prices_of
from ..._options.resolve import servers_of, system_prompts
from ..._options.values import SystemPromptPreset
from ..._protocol.hook_requests import events_to_gate, hooks_to_register
from ..._protocol.setup import Setup
from ..._rules.names import LOCAL_SERVER
from ..._types.capabilities import Capabilities
from ..._types.launch import Launch
from ..common.permissions import Permissions
from ..common.server_requests import roots_of
from .decode import TOKENS
from .support import PI, built_ins

Flags = Iterator[tuple[str, object]]

# It goes out as private files, so that it also reaches a CLI on another machine.
_EXTENSION = {
    file.name: file.read_text("utf-8")
    for file in (files(__package__) / "extension").iterdir()
    if file.name.endswith(".mjs")
}
_APIS = {
    "anthropic": "anthropic-messages",
    "openai-chat": "openai-completions",
    "openai-responses": "openai-responses",
    "gemini": "google-generative-ai",
}
PROVIDER = "claude-agent"
"""What `Options.provider` is called among pi's own."""
_SERVER_KEYS = ("type", "command", "args", "env", "url", "headers", "timeout")
_MINIMAL = "You are a helpful agent."


def command(executable: str, options: Options, *groups: Flags) -> list[str]:
    """A command line with the flags that pi and pig share. Neither reads `--name=value`."""
    argv = [executable]
    extra = ((name, True if value is None else value) for name, value in options.extra_args.items())
    for group in (_shared(options), *groups, extra):
        for name, value in group:
            if value is not None and value is not False:
                argv += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    return argv


def build(
    setup: Setup, channel: str, executable: str, env: Mapping[str, str], scratch: Path
) -> Launch:
    options = setup.options
    prompt, append = system_prompts(options)
    if not isinstance(options.system_prompt, SystemPromptPreset):
        prompt = prompt or _MINIMAL
    sections = [append] if append else []
    for name, instructions in instructions_of(servers_of(options)).items():
        sections.append(f"# Instructions of the MCP server {name}\n\n{instructions}")
    named = {"system-prompt": prompt, "append-system-prompt": "\n\n".join(sections)}
    prompts = {flag: text for flag, text in named.items() if text}
    texts = _EXTENSION | prompts | {"config.json": dumps(_config(setup, channel))}
    paths = ((flag, scratch / flag) for flag in prompts)
    return Launch(
        argv=command(executable, options, _flags(options, scratch), paths),
        # The loader would leave a compiled copy of the extension behind for every launch.
        env={**env, "JITI_FS_CACHE": "false"},
        cwd=Path(options.cwd) if options.cwd else None,
        files={scratch / name: text for name, text in texts.items()},
    )


def needs_price(options: Options) -> bool:
    return bool(options.budget or options.max_budget_usd)


def adjusts_model(options: Options) -> bool:
    """Whether the extension has to see each model before pi uses it."""
    return bool(options.provider or options.max_output_tokens) or needs_price(options)


def cost_of(options: Options, *, model: str, known: bool) -> JsonObject | None:
    """The prices for pi to use in place of its own, in its words. `known`: it has some."""
    prices = (given_prices if known else prices_of)(options.provider, model)
    if prices is None:
        return None
    return {theirs: prices._rates[ours] for theirs, ours in TOKENS.items()}


def _shared(options: Options) -> Flags:
    if (options.model or "").startswith("-") and not options.provider:
        raise invalid("model", "must not start with a dash")
    yield "mode", "rpc"
    yield "model", None if options.provider else options.model
    yield "fork" if options.fork_session else "session", options.resume
    yield "continue", options.continue_conversation
    yield "no-session", not options.persist_session
    yield "no-extensions", True  # One could alter a call, or begin a run, behind the host's back.


def _flags(options: Options, scratch: Path) -> Flags:
    trusted = "project" in options.setting_sources
    yield "extension", scratch / "index.mjs"
    yield "no-builtin-tools", True
    yield "no-skills", True
    yield "approve" if trusted else "no-approve", True
    yield "no-context-files", not trusted
    yield "thinking", _thinking(options)
    yield "session-id", options.session_id


def _thinking(options: Options) -> str | None:
    return "off" if options.thinking else options.effort


def _config(setup: Setup, channel: str) -> JsonObject:
    options = setup.options
    gated = events_to_gate(setup, Capabilities(None, PI))
    tools = list(filter(Permissions.of(setup).offers, built_ins(options)))
    servers = servers_of(options)
    config: JsonObject = {
        "channel": channel,
        "tools": [name for name in tools if name != "Skill"],
        "skills": _skills(options) if "Skill" in tools else None,
        "servers": list(hosted(servers)),
        "localServer": LOCAL_SERVER,
        "externalServers": {
            name: {key: server[key] for key in _SERVER_KEYS if key in server}
            for name, server in servers.items()
            if "instance" not in server
        },
        "roots": list(map(str, roots_of(options))),
        "hookEvents": [*gated, *(hook.event for hook in hooks_to_register(options))],
        "maxTurns": options.max_turns,
        "maxTokens": options.max_output_tokens,
        "maxBudget": options.max_budget_usd,
        "needsPrice": needs_price(options),
        "outputSchema": options.output_format,
        "outputRetries": options.output_retries,
        "thinking": _thinking(options),
        "title": options.title,
        "mirrors": options.session_store is not None,
        "resumes": bool(options.resume) and not options.fork_session,
    }
    if provider := options.provider:
        config["provider"] = {
            "api": _APIS[provider.api],
            "baseUrl": provider.base_url + ("/v1beta" if provider.api == "gemini" else ""),
            "apiKey": _literal(provider._key),
            "headers": {name: _literal(value) for name, value in provider.headers.items()},
        }
        config["providerName"] = PROVIDER
        config["model"] = options.model or provider.model
    return config


def _skills(options: Options) -> JsonObject:
    """With no `names`, every skill that pi finds is offered."""
    given = options.skills or ()
    return {
        "names": None if options.skills is None else [s for s in given if isinstance(s, str)],
        "folders": {f"local:{s.name}": str(s) for s in given if isinstance(s, Path)},
        "trustsProject": "project" in options.setting_sources,
    }


def _literal(text: str) -> str:
    """pi would read a `$` as a variable, and run what follows a leading `!`."""
    return text.replace("$", "$$").replace("!", "$!")

"""Options as opencode's config and variables. None of the user's own files is changed."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from pathlib import Path

from ..._base.errors import JSONDecodeError, invalid
from ..._base.json import JsonObject, dumps, loads, mapping
from ..._options.mcp import hosted
from ..._options.options import Options
from ..._options.provider import Provider, prices_of
from ..._options.resolve import servers_of, system_prompts
from ..common.results import ROOM_FOR_NOTES, limits_of
from . import support
from .names import OPENCODE

PROVIDER = "claude-agent"
"""What `Options.provider` is called among opencode's own."""

_CONTENT = "OPENCODE_CONFIG_CONTENT"
_CLIENTS = {  # The package that opencode has built in, and what that wants after the base URL.
    "anthropic": ("@ai-sdk/anthropic", "/v1"),
    "openai-chat": ("@ai-sdk/openai-compatible", ""),
    "openai-responses": ("@ai-sdk/openai", ""),
    "gemini": ("@ai-sdk/google", "/v1beta"),
}
_UNNAMED_TOOLS = ("skill", "lsp", "websearch", "codesearch")
_NO_LIMIT = 10**9
"""A size for the context window. Without one, opencode does not report the cost."""
_USUAL_OUTPUT = 32_000
_USUAL_RESULT_BYTES = 51_200
_A_DAY_IN_MS = 86_400_000


class _Files(dict[Path, str]):
    """Texts that the config names by path. So no secret is in the environment, and opencode
    does not expand an `{env:...}` within a text."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    def path_of(self, text: str) -> str:
        path = self._scratch / f"text-{len(self)}"
        self[path] = text
        return path.as_posix()

    def naming(self, text: str) -> str:
        return f"{{file:{self.path_of(text)}}}"


def build(
    options: Options, env: Mapping[str, str], scratch: Path
) -> tuple[dict[str, str], dict[Path, str]]:
    """The variables to add to `env`, and the private files."""
    files = _Files(scratch)
    agent: JsonObject = {"permission": _permission(options)}
    config: JsonObject = {
        "share": "disabled",
        "snapshot": False,
        "default_agent": "build",
        "agent": {"build": agent, "title": {"disable": True}},
        # A Python tool's call also waits for `can_use_tool`, and a person may take hours.
        "experimental": {"continue_loop_on_deny": True, "mcp_timeout": _A_DAY_IN_MS},
    }
    if longest := _longest_result(options):
        # It keeps only whole lines, so of one long line of JSON the model would get nothing.
        room = max(longest + ROOM_FOR_NOTES, _USUAL_RESULT_BYTES)
        config["tool_output"] = {"max_bytes": room, "max_lines": room}
    disabled = ["AUTOUPDATE"]
    if prompt := support.whole_system_prompt(options):
        agent["prompt"] = files.naming(prompt)
    elif append := system_prompts(options)[1]:
        config["instructions"] = [files.path_of(append)]
    if not support.trusts_project(options):
        disabled += ["PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS"]
        config |= {"formatter": False, "lsp": False}  # They would run the project's own tools.
    if provider := options.provider:
        disabled += ["MODELS_FETCH", "DEFAULT_PLUGINS"]
        config["model"] = config["small_model"] = f"{PROVIDER}/{options.model or provider.model}"
        config["enabled_providers"] = [PROVIDER]
        config["provider"] = {PROVIDER: _provider(provider, options, files)}

    variables = {f"OPENCODE_DISABLE_{name}": "1" for name in disabled}
    variables[_CONTENT] = dumps(_merged(_given_config(env), config))
    # It also serves HTTP on loopback, where any user of the machine could drive it.
    variables["OPENCODE_SERVER_PASSWORD"] = secrets.token_urlsafe(32)
    if options.max_output_tokens:
        variables["OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX"] = str(options.max_output_tokens)
    return variables, dict(files)


def isolation(home: Path, url: str) -> dict[str, str]:
    """Also writes to `home`, for opencode asks npm for a package unless it seems to be there."""
    folder = home / ".config" / "opencode"
    (folder / "node_modules").mkdir(parents=True, exist_ok=True)
    installed = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (folder / "package-lock.json").write_text(dumps(installed))
    unwanted = ("MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    return {
        **{f"OPENCODE_DISABLE_{name}": "1" for name in unwanted},
        "XDG_CONFIG_HOME": str(folder.parent),
        "XDG_DATA_HOME": str(home / ".local" / "share"),
        "XDG_STATE_HOME": str(home / ".local" / "state"),
        "XDG_CACHE_HOME": str(home / ".cache"),
        "npm_config_offline": "true",
        # Nothing else stops it from downloading ripgrep. The model's server refuses to be a proxy.
        "HTTPS_PROXY": url,
        "NO_PROXY": "127.0.0.1,localhost",
    }


def _longest_result(options: Options) -> int:
    """The highest limit of any Python tool. opencode has one setting for all of its tools."""
    servers = hosted(servers_of(options)).values()
    return max((limit for server in servers for limit in limits_of(server).values()), default=0)


def _permission(options: Options) -> dict[str, str]:
    """The last rule that matches decides, and `deny` also hides a tool from the model."""
    # A search outside the project still asks, under the name `external_directory`.
    unasked = ("glob", "grep", "todowrite", "skill", "doom_loop")
    # A subagent's requests never reach us, nor do questions, so either would hang the turn.
    denied = {"task", "question"}
    withheld = support.withheld_tools(options, OPENCODE.built_in)
    denied |= {OPENCODE.built_in[name].name for name in withheld - {"Edit", "Write"}}
    if {"Edit", "Write"} <= withheld:  # One rule covers both.
        denied.add("edit")
    if support.chosen_tools(options) is not None:
        denied.update(_UNNAMED_TOOLS)
    return {"*": "ask"} | dict.fromkeys(unasked, "allow") | dict.fromkeys(sorted(denied), "deny")


def _provider(provider: Provider, options: Options, files: _Files) -> JsonObject:
    package, path = _CLIENTS[provider.api]
    priced = provider.prices if isinstance(provider.prices, Mapping) else ()
    names = [*filter(None, [options.model]), provider.model, *priced]
    if any("{" in name for name in names):
        raise invalid("model", "opencode would read a { in its name as a variable")
    settings = {
        "baseURL": files.naming(provider.base_url + path),
        "apiKey": files.naming(provider._key),
        "headers": {name: files.naming(value) for name, value in provider.headers.items()},
    }
    models = {name: _model(name, options) for name in names}
    return {"npm": package, "options": settings, "models": models}


def _model(name: str, options: Options) -> JsonObject:
    model: JsonObject = {
        "limit": {"context": _NO_LIMIT, "output": options.max_output_tokens or _USUAL_OUTPUT},
        "modalities": {"input": ["text", "image"], "output": ["text"]},
    }
    if prices := prices_of(options.provider, name):
        model["cost"] = prices._rates
    return model


def _given_config(env: Mapping[str, str]) -> JsonObject:
    try:
        config = loads((env.get(_CONTENT) or "{}").encode())
    except JSONDecodeError:
        config = None
    if not isinstance(config, dict):
        raise invalid(f"env.{_CONTENT}", "expected a JSON object, with no comments")
    return config


def _merged(given: JsonObject, ours: JsonObject) -> JsonObject:
    """Our keys win, and come last, since the order of permission rules matters."""
    merged = {key: value for key, value in given.items() if key not in ours}
    for key, value in ours.items():
        merged[key] = _merged(mapping(given.get(key)), value) if isinstance(value, dict) else value
    return merged

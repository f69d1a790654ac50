"""Options as Gemini CLI's flags and variables. None of the user's own files is changed.

Its trust in a folder is all or nothing. Without it, it drops our MCP servers and says nothing.
With it, it runs the hooks and servers of the project's settings. So where servers need that trust
and the caller has not given it, it is given only if the project has nothing to be trusted with.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..._base.errors import invalid
from ..._base.json import dumps
from ..._options.environment import environment, home_of
from ..._options.options import Options
from ..._options.resolve import servers_of, system_prompts
from ..._types.capabilities import Capabilities, UnsupportedCapabilityError
from ..common.refusals import Require
from . import support
from .names import GEMINI

_UNNAMED_TOOLS = (
    "activate_skill", "get_internal_docs", "invoke_agent", "list_background_processes",
    "list_directory", "list_mcp_resources", "read_background_output", "read_many_files",
    "read_mcp_resource", "save_memory", "update_topic", "write_todos",
)  # fmt: skip
_SYSTEM_POLICIES = {
    "darwin": "/Library/Application Support/GeminiCli/policies",
    "win32": r"C:\ProgramData\gemini-cli\policies",
}.get(sys.platform, "/etc/gemini-cli/policies")
_MOST_RETRIES = 9
_LOGINS_BY_KEY = ("gemini-api-key", "gateway")
_NEXT_HEADER = re.compile(r",\s*[\w!#$%&'*+.^`|~-]+\s*:")


def build(
    options: Options, model: str | None, scratch: Path
) -> tuple[list[str], dict[str, str], dict[Path, str]]:
    """The flags, the variables to add, and the private files."""
    policy = scratch / "policy.toml"
    rule = '[[rule]]\ntoolName = "{}"\ndecision = "deny"\npriority = 999\n'
    # Plan mode is its own affair, which no caller could see or end.
    files = {policy: "\n".join(map(rule.format, ["enter_plan_mode", *_denied_tools(options)]))}
    flags = ["--approval-mode=default", f"--admin-policy={policy}"]
    flags += [f"--model={model}"] if model else []
    flags += [f"--include-directories={folder}" for folder in options.add_dirs]
    is_trusted = support.trusts_project(options) or bool(servers_of(options))
    variables = {
        "GEMINI_CLI_NO_RELAUNCH": "1",  # Or it starts a second copy, which a signal would miss.
        "GEMINI_CLI_TRUST_WORKSPACE": dumps(is_trusted),
    }
    if prompt := support.whole_system_prompt(options):
        files[scratch / "system.md"] = prompt
        variables["GEMINI_SYSTEM_MD"] = str(scratch / "system.md")
    if provider := options.provider:
        headers = (f"{name}: {value}" for name, value in provider.headers.items())
        variables["GEMINI_CLI_CUSTOM_HEADERS"] = ", ".join(headers)
        variables["GOOGLE_GEMINI_BASE_URL"] = provider.base_url
        variables["GEMINI_API_KEY"] = provider._key
    return flags, variables, files


def isolation(home: Path) -> dict[str, str]:
    """Also writes to `home`, for only a setting turns its usage statistics off."""
    settings = home / ".gemini" / "settings.json"
    if not settings.exists():
        settings.parent.mkdir(parents=True, exist_ok=True)
        quiet = {
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        settings.write_text(dumps(quiet))
    return {"GEMINI_CLI_HOME": str(home), "GEMINI_TELEMETRY_ENABLED": "false"}


def check_values(options: Options, require: Require) -> None:
    if support.whole_system_prompt(options) is None and system_prompts(options)[1]:
        require("append_system_prompt.preset", "Its own prompt can be replaced, but not added to.")
    if (options.max_retries or 0) > _MOST_RETRIES:
        require(f"max_retries.{options.max_retries}", f"Ask for {_MOST_RETRIES} at the most.")
    if any("," in str(folder) for folder in options.add_dirs):
        raise invalid("add_dirs", "Gemini CLI would split a path at its comma")
    if provider := options.provider:
        if provider.api != "gemini":
            require(f"provider.api.{provider.api}", "It speaks only the API 'gemini'.")
        for name, value in provider.headers.items():
            if _NEXT_HEADER.search(value):
                raise invalid(f"provider.headers.{name}", "Gemini CLI would split it at its comma")


def check_machine(options: Options, can: Capabilities, *, local: bool) -> None:
    """Refuse what the files on this machine would make unsafe, or would override."""
    if servers_of(options) and not support.trusts_project(options):
        found = next(_project_files(options), None) if local else None
        if found or options.spawn is not None:
            remedy = (
                "Gemini CLI takes Python tools and MCP servers only if it trusts the project, and "
                f"it would then use {found or 'files that cannot be checked under spawn'}. "
                "To accept that, add 'project' to setting_sources."
            )
            raise UnsupportedCapabilityError("mcp_servers.untrusted_project", can, remedy)
    if not local:
        return
    if _denied_tools(options) and any(Path(_SYSTEM_POLICIES).glob("*.toml")):
        option = "disallowed_tools" if options.disallowed_tools else "tools"
        remedy = f"Gemini CLI ignores our rules, because {_SYSTEM_POLICIES} has some."
        raise UnsupportedCapabilityError(option, can, remedy)
    for settings in _settings_files(options) if options.provider else ():
        if (login := _login_in(settings)) not in (None, *_LOGINS_BY_KEY):
            remedy = (
                f"{settings} selects the login {login!r}, which Gemini CLI would use in its place. "
                "Set GEMINI_CLI_HOME, in env, to a folder of its own."
            )
            raise UnsupportedCapabilityError("provider", can, remedy)


def _denied_tools(options: Options) -> list[str]:
    withheld = support.withheld_tools(options, GEMINI.built_in)
    others = () if support.chosen_tools(options) is None else _UNNAMED_TOOLS
    return [*sorted(GEMINI.built_in[name].name for name in withheld), *others]


def _home(options: Options) -> Path:
    return Path(environment(options).get("GEMINI_CLI_HOME") or home_of(options)).resolve()


def _project_files(options: Options) -> Iterator[Path]:
    """What it would take up at its start, were it to trust the project."""
    cwd = Path(options.cwd or os.getcwd()).resolve()
    home = _home(options)
    # It looks for variables all the way up, and for instructions up to the repository's root.
    for folder in (cwd, *cwd.parents):
        if folder not in (home, home_of(options).resolve()):
            yield from filter(Path.exists, (folder / ".env", folder / ".gemini" / ".env"))
    if cwd != home:
        yield from filter(Path.exists, (cwd / ".gemini", cwd / ".agents"))
    for start in (cwd, *map(Path, options.add_dirs)):
        folders = [start, *start.parents]
        top = next((n for n, folder in enumerate(folders) if (folder / ".git").exists()), 0)
        yield from filter(Path.exists, (folder / "GEMINI.md" for folder in folders[: top + 1]))


def _settings_files(options: Options) -> list[Path]:
    project = [Path(options.cwd or os.getcwd())] if support.trusts_project(options) else []
    folders = [folder / ".gemini" for folder in (_home(options), *project)]
    return [folder / "settings.json" for folder in (*folders, Path(_SYSTEM_POLICIES).parent)]


def _login_in(settings: Path) -> str | None:
    """The file may hold comments, so it is searched and not parsed."""
    with suppress(OSError):
        text = settings.read_text("utf-8", "replace")
        for login in re.findall(r'"selectedType"\s*:\s*"([^"]+)"', text):
            if login not in _LOGINS_BY_KEY:
                return str(login)
    return None

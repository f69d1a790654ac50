"""Checks that a running CLI took up what it was launched with.

It drops a whole settings file for one bad value, and passes over an unknown agent, skill or
plugin, all without a word. What it says of itself shows that, so the option is refused here.
A tool that it drops gets a warning instead, since the agent can work without it.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence

from ..._base.cautions import warn_of_option
from ..._base.errors import Issue, OptionsValidationError, invalid
from ..._base.json import JsonObject, listing, mapping
from ..._base.models import suggest
from ..._base.shapes import why_api_rejects
from ..._options.mcp import hosted, name_clashes
from ..._options.options import Options
from ..._options.resolve import servers_of
from ..._options.values import ThinkingConfig, ToolsPreset
from ..._process.program import version_key
from ..._protocol.backend import SendControl
from ..._protocol.controls import Raw
from ..._protocol.setup import Setup
from ..._rules.matching import other_names
from ..._rules.names import BUILT_IN, LOCAL_SERVER, QUESTION_TOOL, as_the_cli_spells
from ..._tools.listings import tools_listed_by
from ..._types.capabilities import Capabilities
from .files import SettingsFile
from .launch import asks_the_host, inline_settings, managed_settings, thinking_budget
from .limits import cut_instructions, description_limit
from .preflight import LocalSetup
from .settings_guards import FILE_CHECK, guards_in, refuse_disabled_hooks, with_guards

_NEED_SOMEONE_TO_ASK = (QUESTION_TOOL, "EnterPlanMode", "ExitPlanMode")


async def confirm(setup: Setup, can: Capabilities, info: JsonObject, ask: SendControl) -> None:
    """Run after the handshake. Only options that can be dropped cost a request."""
    if "pid" not in info:  # Such a CLI leaves these requests unanswered.
        return
    # What was added to override the machine's files is known to be valid, and needs no request.
    options = setup.given if isinstance(setup, LocalSetup) else setup.options
    files = with_guards(setup.files) if isinstance(setup, LocalSetup) else []
    issues = []
    agents = _names(info.get("agents"))
    if options.agent and not _among(options.agent, agents):
        hint = suggest(options.agent, agents)
        issues.append(Issue("agent", f"no subagent is named {options.agent!r}{hint}"))
    thinks = options.thinking or options.max_thinking_tokens is not None
    tuned = options.settings or options.sandbox or options.managed_settings or options.effort
    if (thinks or tuned) and "get_settings" in can:
        settings = await ask(Raw("get_settings", {}))
        issues += _dropped_settings(options, settings)
        issues += _unmet_by_model(options, mapping(settings.get("applied")), info)
        issues += dropped_guards(files, settings, can)
        policy = _kept_by_source(settings).get("policySettings", {})
        refuse_disabled_hooks(options, mapping(settings.get("effective")), policy)
    elif files and "get_settings" in can:
        issues += dropped_guards(files, await ask(Raw("get_settings", FILE_CHECK)), can)
    commands = _names(info.get("commands"))
    offered = [str(skill) for skill in options.skills or ()]
    preloaded = _preloaded_skills(setup)
    unknown = [name for name in (*offered, *preloaded) if not _among(name, commands)]
    if unknown and "get_context_usage" in can:  # A skill that is no command is listed only here.
        usage = mapping((await ask(Raw("get_context_usage", {}))).get("skills"))
        skills = _names(usage.get("skillFrontmatter"))
        for name in (name for name in unknown if not _among(name, skills)):
            fault = f"no skill is named {name!r}{suggest(name, commands)}"
            if name in offered:
                issues.append(Issue("skills", fault))
            else:
                warn_of_option(f"agents.{preloaded[name]}.skills", fault)
    if issues:
        raise OptionsValidationError(issues)


def _preloaded_skills(setup: Setup) -> dict[str, str]:
    """The skills that subagents name, each with one such subagent, if they can be checked."""
    options = setup.options
    has_plugins = options.plugins and setup.option_behind("plugins") == "plugins"
    if options.skills is not None and (options.setting_sources or has_plugins):
        return {}  # One may be on disk, and the CLI would list it neither as command nor as skill.
    return {skill: name for name, agent in options.agents.items() for skill in agent.skills or ()}


def confirm_turn(setup: Setup, init: JsonObject) -> None:
    """Check what only the `system/init` frame of the first turn shows."""
    options = setup.options
    if isinstance(offered := init.get("tools"), list):
        if options.output_format is not None and "StructuredOutput" not in offered:
            raise invalid(
                setup.option_behind("output_format"),
                "the CLI does not offer the model this schema. Use plain JSON Schema with each "
                "$ref under $defs, and leave the StructuredOutput tool allowed",
            )
        for name in options.tools if isinstance(options.tools, tuple) else ():
            if isinstance(name, str) and name not in (*BUILT_IN, *offered):
                raise invalid("tools", f"no tool is named {name!r}{suggest(name, BUILT_IN)}")
    if options.plugins and "plugins" in init:
        sources = (mapping(plugin).get("source", "@inline") for plugin in listing(init["plugins"]))
        if sum(str(source).endswith("@inline") for source in sources) < len(set(options.plugins)):
            errors = (str(mapping(e).get("message")) for e in listing(init.get("plugin_errors")))
            reason = "; ".join(errors) or "a folder holds no plugin that loads"
            raise invalid(setup.option_behind("plugins"), reason)
    # A change made in mid-session may have removed a tool, and the first process was checked.
    withheld = () if setup.is_changed else _withheld_built_ins(options, init)
    cut = cut_instructions(options, _version(init))
    for option, text in (*withheld, *_damaged_tools(options, init), *cut):
        warn_of_option(option, text)


def warn_of_guessed_limit(repriced_models: list[str]) -> None:
    """The limit is left in force, since without it nothing might bound the run."""
    for model in repriced_models:
        warn_of_option(
            "max_budget_usd",
            f"the CLI does not know the price of the model {model!r}, and holds it to this limit "
            "at the price of one of Claude's models. Use budget with Provider.prices, or max_turns",
        )


def _withheld_built_ins(options: Options, init: JsonObject) -> Iterator[Issue]:
    """The built-in tools that the options ask for by name, and that the model does not get."""
    if not isinstance(offered := init.get("tools"), list):
        return
    if isinstance(options.tools, tuple) and ToolsPreset() not in options.tools:
        option, named = "tools", [name for name in options.tools if isinstance(name, str)]
    else:
        option = "require_approval"
        named = [name for name in options.require_approval if name in _NEED_SOMEONE_TO_ASK]
    denied = [*options.disallowed_tools]  # What the caller has removed needs no warning.
    for settings in (inline_settings(options), managed_settings(options)):
        denied += map(str, listing(mapping(settings.get("permissions")).get("deny")))
    for name in named:
        forms = {name, *other_names(name)}
        if not forms.isdisjoint((*offered, *denied)):
            continue
        if name in _NEED_SOMEONE_TO_ASK and not asks_the_host(options):
            yield Issue(option, f"the CLI does not offer {name} unless can_use_tool is set")
        elif option == "tools":
            yield Issue(
                option,
                f"the CLI does not offer {name}. This version may lack it, or a setting removes it",
            )


def _damaged_tools(options: Options, init: JsonObject) -> Iterator[Issue]:
    """The tools in this process that the CLI drops or cuts. Raises for one that the API refuses."""
    offered = listing(init.get("tools"))
    limit = description_limit(options, _version(init))
    yield from name_clashes(servers_of(options))
    for server, instance in hosted(servers_of(options)).items():
        option = "tools" if server == LOCAL_SERVER else f"mcp_servers.{server}"
        for tool in tools_listed_by(instance):
            name, length = tool["name"], len(tool.get("description") or "")
            is_offered = as_the_cli_spells(f"mcp__{server}__{name}") in offered
            if fault := why_api_rejects(mapping(tool.get("inputSchema"))):
                if not is_offered:
                    yield Issue(option, f"the CLI does not offer the tool {name}: {fault}")
                elif options.provider is None and _version(init) < version_key("2.1.358"):
                    # Newer versions rewrite the schemas that they do offer.
                    raise invalid(option, f"the API would refuse the tool {name}: {fault}")
            if is_offered and limit and length > limit:
                yield Issue(
                    option,
                    f"the CLI cuts the description of the tool {name} from {length} characters "
                    f"to {limit}. Move the rest to the system prompt",
                )


def _version(init: JsonObject) -> tuple[int, ...]:
    return version_key(str(init.get("claude_code_version") or "2.0.0"))


def dropped_guards(
    files: Sequence[SettingsFile], reply: JsonObject, can: Capabilities
) -> Iterator[Issue]:
    """The guards in these files that are missing from a reply to `get_settings`."""
    kept = _kept_by_source(reply)
    errors = [mapping(error) for error in listing(reply.get("errors"))]
    for file in files:
        guards = guards_in(file.settings)
        if hooks := mapping(guards.get("hooks")):  # The file may serve a newer CLI as well.
            guards["hooks"] = {event: hooks[event] for event in hooks if event in can}
        lost = list(_lost(guards, kept.get(f"{file.tier}Settings", {})))
        faults = [
            f"{error.get('path')}: {error.get('message')}"
            for error in errors
            if os.path.realpath(str(error.get("file"))) == os.path.realpath(file.path)
        ]
        # There can be two local files. The CLI reports them as one, which hides what either lost.
        if (lost and not file.is_at_git_root) or (faults and file.tier == "local"):
            reason = "; ".join(faults) or f"it finds a fault in {', '.join(lost)}"
            yield Issue(f"{file.tier} settings", f"the CLI drops guards of {file.path}: {reason}")


def _kept_by_source(reply: JsonObject) -> dict[object, JsonObject]:
    sources = map(mapping, listing(reply.get("sources")))
    return {source.get("source"): mapping(source.get("settings")) for source in sources}


def _dropped_settings(options: Options, reply: JsonObject) -> Iterator[Issue]:
    kept = _kept_by_source(reply)
    if lost := list(_lost(inline_settings(options), kept.get("flagSettings", {}))):
        faults = [
            Issue(f"settings.{error.get('path')}", str(error.get("message")))
            for error in map(mapping, listing(reply.get("errors")))
            if "claude-agent-" in str(error.get("file"))
        ]
        yield from faults or [Issue("settings", f"the CLI finds a fault in {', '.join(lost)}")]
    for path in _lost(managed_settings(options), kept.get("policySettings", {})):
        yield Issue(f"managed_settings.{path}", "the CLI drops this here; put it in settings")


def _lost(given: Mapping[str, object], kept: JsonObject) -> Iterator[str]:
    """The paths that are gone, or are lists that have shrunk. The CLI may respell a value."""
    for key, value in given.items():
        if isinstance(value, Mapping) and isinstance(kept.get(key), dict):
            yield from (f"{key}.{path}" for path in _lost(value, kept[key]))
        elif isinstance(value, list):
            if len(listing(kept.get(key))) < len({str(item) for item in value}):
                yield key
        elif key not in kept and value not in (None, False, {}):
            yield key


def _unmet_by_model(options: Options, applied: JsonObject, info: JsonObject) -> Iterator[Issue]:
    from ..._types.replies import ModelInfo

    name = applied.get("model")
    if options.effort and applied.get("effort", options.effort) != options.effort:
        yield Issue("effort", f"{name} would not run at {options.effort!r}; choose another")
    models = (ModelInfo._from_wire(mapping(model)) for model in listing(info.get("models")))
    model = next((model for model in models if model.resolved_model == name), ModelInfo())
    kind = options.thinking.type if isinstance(options.thinking, ThinkingConfig) else None
    if model.supports_thinking_off is False:
        if kind == "disabled" or thinking_budget(options) is not None:
            option = "thinking" if kind else "max_thinking_tokens"
            yield Issue(option, f"{name} always chooses how long to think; use effort")
    elif kind == "adaptive" and model.value and not model.supports_adaptive_thinking:
        yield Issue("thinking", f"{name} cannot think adaptively; give budget_tokens")


def _names(items: object) -> list[str]:
    return [str(mapping(item).get("name")) for item in listing(items)]


def _among(name: str, known: list[str]) -> bool:
    """A plugin's agent or skill is `plugin:name`, and answers to `name` as well."""
    return any(name in (other, other.rpartition(":")[2]) for other in known)

"""`Options`. Every field works on a given CLI, or is refused by name when it connects."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, Unpack

from pydantic import ModelWrapValidatorHandler, StrictBool, ValidationError, model_validator

from .._base.errors import Issue, OptionsValidationError
from .._base.fields import Count, Dollars, FrozenDict, JsonMapping, Limit, Seconds, Word
from .._base.models import Given, issues_of
from .._base.paths import StrPath
from .._records.store import SessionStore
from .._rules.names import ToolRules
from .._types.hooks import HookEvent
from .._types.interaction import OnElicitation, OnQuestion, OnUserDialog
from .._types.launch import Launch
from .._types.permissions import CanUseTool, PermissionMode
from .._types.result import Check
from . import fields as f
from .budget import Budget
from .conflicts import conflicts
from .credentials import CredentialPool
from .keywords import OptionKeywords
from .memory import Memory
from .policy import Policy
from .provider import Provider
from .skills import Skill
from .values import Effort

SettingSource = Literal["user", "project", "local"]
Spawn = Callable[[Launch], Launch | Awaitable[Any]]

_MIB = 1 << 20
_RESUMING: dict[str, Any] = {
    "continue_conversation": False,
    "fork_session": False,
    "resume_session_at": None,
    "session_id": None,
}
_SECRET = frozenset({"env", "extra_args", "mcp_servers", "settings", "managed_settings"})
_ELSEWHERE = {
    "api_key": "set ANTHROPIC_API_KEY in the environment or in env, or use Provider(api_key=...)",
    "base_url": "use provider=Provider(base_url=...)",
    "context": "give it with the prompt, as in query(prompt, options, context=...)",
    "instructions": "use system_prompt",
    "output_type": "give it to query() or Client(), beside the options",
}
"""Names that people expect to be options. The nearest spelling would point the wrong way."""


def _redirected(issue: Issue) -> Issue:
    if issue.path in _ELSEWHERE:
        return Issue(issue.path, f"not an option; {_ELSEWHERE[issue.path]}")
    return issue


class Options(Given):
    """How to run an agent. Immutable; `replace` derives another.

    Raises `OptionsValidationError`, listing every fault at once.
    """

    # The process.
    backend: Literal["claude", "pi", "pig", "puku", "codex", "opencode", "gemini", "acp"] = "claude"
    cli_path: f.Executable | None = None
    """Else `CLAUDE_AGENT_CLI`, PATH, the usual places, and the copy from `claude-agent install`."""
    cwd: f.AbsolutePath | None = None
    """The agent's working directory. By default, the host's."""
    add_dirs: Annotated[Sequence[f.AbsolutePath], f.as_tuple] = ()
    """More directories that the agent may work in."""
    env: f.Environment = FrozenDict()
    """Variables for the CLI. `None` removes one."""
    inherit_env: StrictBool = True
    """False passes only `env`, and the few variables that any process needs."""
    extra_args: f.Flags = FrozenDict()
    """Flags that have no option, such as `{"name": "value", "switch": None}`."""
    spawn: Annotated[Spawn, f.takes("launch")] | None = None
    """Replaces the launcher. Return a changed `Launch`, or a running `anyio.abc.Process`."""

    # The model.
    model: Word | None = None
    fallback_model: Word | None = None
    """The model to use when `model` is overloaded."""
    provider: Annotated[Provider, f.instance_of(Provider)] | None = None
    """The API to reach the model through, in place of the CLI's own configuration."""
    credentials: Annotated[CredentialPool, f.instance_of(CredentialPool)] | None = None
    """Keys to move between when one is rate limited."""
    system_prompt: f.SystemPrompt | None = None
    """Text, a list of texts, the `Path` of a file, or `SystemPromptPreset()`. Default: minimal."""
    append_system_prompt: str | None = None
    effort: Effort | None = None
    thinking: f.Thinking | None = None
    max_thinking_tokens: Count | None = None
    """0 turns thinking off. A model that always chooses for itself is refused; use `effort`."""
    betas: Annotated[Sequence[Word], f.as_tuple] = ()

    # Limits.
    max_turns: Limit | None = None
    """The most replies from the model for each prompt."""
    max_budget_usd: Dollars | None = None
    """The most that one CLI process may spend. It is checked after each reply."""
    budget: Annotated[Budget, f.instance_of(Budget)] | None = None
    """One limit on spending, across all the runs that share it."""
    max_repeated_failures: Limit | None = None
    """How often one call may fail, with no success in between, before the turn is ended."""
    max_output_tokens: Limit | None = None
    """The most tokens in one reply from the model."""
    task_budget: Limit | None = None
    """A number of tokens that the model is asked to pace itself by."""
    max_retries: Count | None = None
    """How often a failed request to the model is sent again. By default, as the CLI decides."""
    turn_timeout: Seconds | None = None
    """Seconds from sending a prompt until its turn is stopped, with `TimeoutError`."""
    idle_timeout: Seconds | None = None
    """Seconds of silence, while no tool or person is at work, that stop a turn in the same way."""
    callback_timeout: Seconds | None = None
    """Seconds for each callback, hook and Python tool. A guard that runs over denies the call."""
    control_timeout: Seconds = 60.0
    """Seconds for the CLI to start, and to answer each control request."""
    max_buffer_size: Limit = 128 * _MIB
    """The longest line, in bytes, that the CLI may send."""
    max_backlog_size: Limit = 256 * _MIB
    """The most bytes of unread messages for one reader. Each counts as its line plus 1 KiB."""

    # Tools.
    tools: f.Tools | None = None
    """All that the model is offered: names and `@tool` functions. Default: the CLI's built-ins."""
    mcp_servers: f.McpServers = FrozenDict()
    """Server objects and stdio, SSE or HTTP configs by name, or the path of a JSON file."""
    strict_mcp_config: StrictBool = False
    """Leave out the MCP servers of the user's settings and of plugins."""
    agents: Annotated[Mapping[Word, f.Subagent], f.frozen] = FrozenDict()
    """Subagents, by name."""
    agent: Word | None = None
    """Run the main conversation as this subagent."""
    skills: Annotated[Sequence[str | Path | Skill], f.skills] | None = None
    """The only skills on offer: names, `Path`s of folders, and `Skill`s. Default: all found."""
    memory: Annotated[Memory, f.instance_of(Memory)] | None = None
    """What the agent remembers from one session to the next."""
    plugins: Annotated[Sequence[f.Plugin], f.as_tuple] = ()
    """Folders of plugins to load."""

    # Guards.
    policy: Annotated[Policy, f.instance_of(Policy)] | None = None
    """Rules that decide every call, in the same way on each backend."""
    allowed_tools: ToolRules = ()
    """Names, or rules such as `Bash(git:*)`, that run without asking."""
    disallowed_tools: ToolRules = ()
    """Names or rules that never run."""
    permission_mode: PermissionMode | None = None
    allow_dangerously_skip_permissions: StrictBool = False
    """Permits the `bypassPermissions` mode."""
    can_use_tool: Annotated[CanUseTool, f.takes("tool_name", "tool_input", "context")] | None = None
    """Decides each call that needs permission. Without it, those calls are denied."""
    ask_every_tool: StrictBool = False
    """Send every call to `can_use_tool`, even those that the CLI would approve by itself."""
    require_approval: f.ApprovalRules = ()
    """Names, rules or functions that pick the calls which end the turn as `awaiting_approval`."""
    allow_unguarded: StrictBool = False
    """Permits a backend on which no guard can be enforced, so that every call simply runs."""
    permission_prompt_tool_name: Word | None = None
    """An MCP tool that decides in place of `can_use_tool`."""
    hooks: Annotated[Mapping[HookEvent, Annotated[Sequence[f.Matcher], f.as_tuple]], f.frozen] = (
        FrozenDict()
    )
    sandbox: f.Sandbox | None = None

    # Questions for the user.
    on_question: Annotated[OnQuestion, f.takes("question")] | None = None
    """Answers each question of an `AskUserQuestion` call, with a label, several, or free text."""
    on_elicitation: Annotated[OnElicitation, f.takes("request")] | None = None
    """Answers an external MCP server's request for input. Without it, they are declined."""
    on_user_dialog: Annotated[OnUserDialog, f.frozen] = FrozenDict()
    """A handler for each kind of dialog. It returns the result, or `None` to cancel."""

    # Settings.
    setting_sources: Annotated[Sequence[SettingSource], f.as_tuple] = ("user",)
    """A project's hooks, `.mcp.json` and `CLAUDE.md` are used only if `"project"` is named."""
    settings: f.Settings | None = None
    """A dict or the path of a JSON file. It outranks `setting_sources`."""
    managed_settings: JsonMapping | None = None
    """Restrictions that outrank all other settings."""

    # The session.
    resume: f.Resume | None = None
    """The id of a session to go on with, or the `Path` of its transcript."""
    continue_conversation: StrictBool = False
    """Go on with the newest session of the working directory, if there is one."""
    fork_session: StrictBool = False
    """Go on under a new id, and leave the resumed session as it was."""
    resume_session_at: f.Uuid | None = None
    """Go on from the message with this uuid, leaving out all later ones."""
    session_id: f.Uuid | None = None
    """The id for a new session."""
    title: Word | None = None
    persist_session: StrictBool = True
    """False writes no transcript, so the session cannot be resumed."""
    session_store: Annotated[SessionStore, f.instance_of(SessionStore)] | None = None
    """Where to mirror the transcript, and where `resume` and `continue_conversation` look."""
    session_store_flush: Literal["batched", "eager"] = "batched"
    """Write to the store before each result, or also as entries arrive."""
    enable_file_checkpointing: StrictBool = False
    """Keep what `Client.rewind_files` needs."""

    # Input and output.
    interpret_prompts: StrictBool = False
    """Let a leading `/` run a command and `@path` attach a file, as the CLI does by itself."""
    output_format: f.OutputFormat | None = None
    """A JSON Schema for `result.output`, bare or as `{"type": "json_schema", "schema": ...}`."""
    output_retries: Count = 3
    """How often output that fails validation goes back to the model."""
    check: Annotated[Check, f.takes("result")] | None = None
    """Judges each result. It returns `None` to pass it, or text that goes back to the model."""
    check_retries: Count = 3
    """How often work that fails `check` goes back to the model."""
    include_partial_messages: StrictBool = False
    """Deliver a `StreamEvent` for each delta."""
    include_hook_events: StrictBool = False
    """Deliver messages about hooks as they run."""
    forward_subagent_text: StrictBool = False
    """Deliver the text of subagents, and not only their tool calls."""
    wait_for_background_agents: StrictBool | None = None
    """Keep a turn open for its background work. Default: with `query()`, not `Client`."""
    stderr: f.LineCallback | None = None
    """Called, in a thread, with each line of the CLI's stderr."""
    debug: StrictBool = False
    """Send the CLI's debug log to `stderr`, or else to the `claude_agent` logger."""
    debug_file: f.AbsolutePath | None = None
    """Write the CLI's debug log to this file."""
    trace_content: StrictBool = False
    """Put prompts, answers and tool arguments in OpenTelemetry spans."""

    def replace(self, **changes: Unpack[OptionKeywords]) -> Self:
        """Return new options with these fields changed. They are checked afresh."""
        fields: dict[str, Any] = {name: getattr(self, name) for name in self.model_fields_set}
        fields.update(changes)
        return type(self)(**fields)

    def _with(self, **changes: Any) -> Self:
        """`replace`, unchecked, for values of the SDK's own making."""
        return self.model_copy(update=changes)

    def _resuming(self, session: StrPath) -> Self:
        """The options to go on with a session that these options began."""
        return self._with(**_RESUMING, resume=session)

    def _appending(self, text: str) -> Self:
        """The options with more text at the end of the system prompt."""
        parts = self.append_system_prompt, text
        return self._with(append_system_prompt="\n\n".join(filter(None, parts)))

    @property
    def _has_someone_to_ask(self) -> bool:
        """Whether a call that needs permission can be given it while the CLI waits."""
        asks_hook = self.hooks.get("PermissionRequest")
        return bool(self.can_use_tool or asks_hook or self.permission_prompt_tool_name)

    @property
    def _ends_at_a_plan(self) -> bool:
        """Whether a plan goes back to the caller, for want of anyone to approve it."""
        return not self._has_someone_to_ask

    def _in_use(self) -> Iterator[str]:
        """The names of the fields that differ from their defaults."""
        for name, field in type(self).model_fields.items():
            if name in self.model_fields_set and getattr(self, name) != field.default:
                yield name

    @model_validator(mode="wrap")
    @classmethod
    def _check_together(cls, given: Any, check: ModelWrapValidatorHandler[Self]) -> Self:
        issues = list(conflicts(given)) if isinstance(given, Mapping) else []
        try:
            options = check(given)
        except ValidationError as error:
            found = map(_redirected, issues_of(error, cls.model_fields))
            raise OptionsValidationError([*found, *issues]) from None
        if issues:
            raise OptionsValidationError(issues)
        for check_for_backend in BACKEND_CHECKS:
            check_for_backend(options)
        return options

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        for name in self._in_use():
            value = getattr(self, name)
            hidden = name in _SECRET and isinstance(value, Mapping)
            yield name, dict.fromkeys(value, "***") if hidden else value


BACKEND_CHECKS: list[Callable[[Options], None]] = []
"""Run on all new options. `_backends/` adds its check here, since this tier cannot import it."""

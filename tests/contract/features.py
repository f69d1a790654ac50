"""Each feature, and the least that a caller writes to ask for it. To add one, add a row."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from claude_agent import (
    AgentDefinition,
    Budget,
    Policy,
    Prices,
    Skill,
    create_sdk_mcp_server,
    tool,
)
from claude_agent._backends import _RECORDABLE, backend_for
from claude_agent._types.hooks import HookEvent
from claude_agent.stores import InMemorySessionStore
from tests.support.surface import DESK, on

SOME_ID = "0b0e9d0c-5f6a-4c55-9d5e-3c1f0a7b2d41"
FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Feature:
    """A feature is named after its capability. It is asked for in one of three ways."""

    options: dict = field(default_factory=dict)
    provider: dict = field(default_factory=dict)
    """Fields of the `Provider`."""
    control: Callable | None = None
    """It is given a connected `Client`."""
    claimed_by: Callable | None = None
    """For a feature that is no capability: whether a backend has it. Its own test asks for it."""


@tool
def nothing() -> str:
    """Do nothing."""
    return "Done."


def one_argument(given):
    """A callback that is never reached."""


def three_arguments(name, given, context):
    """The same."""


def options(**each):
    """Features that are one option each."""
    return {name: Feature({name: value}) for name, value in each.items()}


def controls(**each):
    return {name: Feature(control=call) for name, call in each.items()}


def requests(names):
    """Features that have no method, and are sent with `control_request`."""
    return {name: Feature(control=lambda c, name=name: c.control_request(name)) for name in names}


POET = {"poet": AgentDefinition(description="Rhymes.", prompt="You rhyme.")}
STORE = InMemorySessionStore()

GROUPS = {
    "Conversation": {
        **options(
            system_prompt="Be exact.",
            append_system_prompt="Be brief.",
            include_partial_messages=True,
            output_format={"type": "object"},
            interpret_prompts=True,
        ),
        "steer": Feature(),  # It needs a running turn, so its own test asks for it.
        **controls(
            interrupt=lambda client: client.interrupt(),
            get_context_usage=lambda client: client.get_context_usage(),
            supported_commands=lambda client: client.supported_commands(),
        ),
    },
    "Models": {
        **options(
            model="another",
            fallback_model="another",
            effort="low",
            thinking={"type": "disabled"},
            max_thinking_tokens=2048,
            betas=["of-tomorrow"],
        ),
        "provider": Feature(provider={"model": "another"}),
        "provider.headers": Feature(provider={"headers": {"x-team": "blue"}}),
        "provider.prices": Feature(provider={"prices": Prices(input=1, output=2)}),
        **controls(
            set_model=lambda client: client.set_model("another"),
            supported_models=lambda client: client.supported_models(),
            set_max_thinking_tokens=lambda client: client.set_max_thinking_tokens(2048),
            account_info=lambda client: client.account_info(),
        ),
    },
    "Limits": options(
        max_turns=2,
        max_budget_usd=1,
        budget=Budget(usd=1),
        max_output_tokens=1000,
        max_retries=1,
        max_repeated_failures=2,
        idle_timeout=60,
        task_budget=50_000,
    ),
    "Tools": {
        "python_tools": Feature({"tools": [nothing]}),
        "external_mcp_servers": Feature({"mcp_servers": {"desk": DESK}}),
        **options(
            tools=[],
            mcp_servers={"desk": create_sdk_mcp_server("desk", tools=[nothing])},
            strict_mcp_config=True,
            skills=[Skill(name="knots", description="Knots.", prompt="Tie a bowline.")],
            plugins=[FOLDER],
            on_question=one_argument,
            on_elicitation=one_argument,
            on_user_dialog={"some_kind": one_argument},
        ),
        **controls(
            mcp_status=lambda client: client.mcp_server_status(),
            mcp_set_servers=lambda client: client.set_mcp_servers({}),
            mcp_reconnect=lambda client: client.reconnect_mcp_server("desk"),
            mcp_toggle=lambda client: client.toggle_mcp_server("desk", False),
        ),
    },
    "Subagents": {
        **options(agents=POET, forward_subagent_text=True),
        "agent": Feature({"agent": "poet", "agents": POET}),
        **controls(
            stop_task=lambda client: client.stop_task("a-task"),
            supported_agents=lambda client: client.supported_agents(),
        ),
    },
    "Guards": {
        **options(
            policy=Policy.read_only(),
            can_use_tool=three_arguments,
            allowed_tools=["Bash"],
            disallowed_tools=["Bash"],
            permission_mode="acceptEdits",
            allow_dangerously_skip_permissions=True,
            add_dirs=[FOLDER],
            sandbox={},
            permission_prompt_tool_name="mcp__desk__decide",
        ),
        "ask_every_tool": Feature({"ask_every_tool": True, "can_use_tool": three_arguments}),
        "require_approval": Feature({"require_approval": ["Bash"], "session_store": STORE}),
        **controls(
            set_permission_mode=lambda client: client.set_permission_mode("acceptEdits"),
            set_mcp_permission_mode_override=(
                lambda client: client.set_mcp_permission_mode_override("desk", None)
            ),
        ),
    },
    "Hooks": {
        **options(hooks=on("PreToolUse", one_argument), include_hook_events=True),
        **{event: Feature({"hooks": on(event, one_argument)}) for event in get_args(HookEvent)},
    },
    "Sessions": {
        **options(
            resume=SOME_ID,
            continue_conversation=True,
            session_id=SOME_ID,
            title="Harbour log",
            persist_session=False,
            session_store=STORE,
            enable_file_checkpointing=True,
        ),
        "fork_session": Feature({"fork_session": True, "resume": SOME_ID}),
        "resume_session_at": Feature({"resume_session_at": SOME_ID, "resume": SOME_ID}),
        **controls(rewind_files=lambda client: client.rewind_files(SOME_ID)),
        **requests(["get_tree"]),
        "list_sessions": Feature(claimed_by=lambda name: bool(backend_for(name).transcripts())),
        "Recorder": Feature(claimed_by=_RECORDABLE.__contains__),
    },
    "Settings": {
        **options(
            setting_sources=["user", "project"],
            settings={"model": "another"},
            managed_settings={"permissions": {"deny": ["Bash"]}},
            debug=True,
            debug_file=FOLDER / "never-written.log",
        ),
        **controls(get_settings=lambda client: client.effective_settings()),
    },
}
FEATURES = {name: feature for group in GROUPS.values() for name, feature in group.items()}
NEVER_SEEN = {
    "Notification",
    "PermissionDenied",
    "Setup",
    "TeammateIdle",
    "CwdChanged",
    "FileChanged",
}
"""Hook events that no test can provoke. Their refusals are checked, but the table omits them."""


def has(backend, name):
    """What the backend claims for its newest program. The tests hold it to that."""
    if name in FEATURES and FEATURES[name].claimed_by:
        return FEATURES[name].claimed_by(backend)
    return name in backend_for(backend).capabilities_of(None)

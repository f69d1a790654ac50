"""The protocol on frames alone: agents unlike the two real ones, and what is refused at once."""

import json
from dataclasses import replace

import pytest

from claude_agent import (
    AuthenticationError,
    CLIConnectionError,
    HookMatcher,
    Options,
    OptionsValidationError,
    PermissionResultAllow,
    PermissionRuleValue,
    PermissionUpdate,
    Provider,
    SystemPromptPreset,
    ToolsPreset,
    UnknownMessage,
    UnsupportedCapabilityError,
    tool,
)
from claude_agent._protocol import controls, reports
from claude_agent._protocol.endpoint import KEY, Address, Posted
from claude_agent._protocol.requests import McpMessage, McpReply, PermissionAsked
from claude_agent._protocol.setup import Setup
from tests.support.backends import Wired

ALL = ["acp", "opencode", "gemini"]
CAPABLE = {"loadSession": True, "mcpCapabilities": {"http": True}}
CHOICES = [
    {"optionId": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
]
GEMINI = Provider(api="gemini", base_url="http://127.0.0.1:1", model="m")


@tool
def ping() -> str:
    """Answer."""
    return "pong"


class Agent(Wired):
    """The test plays the agent."""

    def __init__(self, backend="acp", **fields):
        super().__init__(backend, allow_unguarded=True, **fields)
        self.backend.setup = replace(self.backend.setup, endpoint=Address(1, "secret"))

    def reply(self, method, **outcome):
        asked = next(frame for frame in reversed(self.sent) if frame.get("method") == method)
        self.feed({"id": asked["id"], **outcome})

    def greet(self, can=CAPABLE, version=1):
        self.backend.greet()
        self.reply("initialize", result={"protocolVersion": version, "agentCapabilities": can})
        return self

    def start(self):
        self.greet().reply("session/new", result={"sessionId": "S"})
        self.update("available_commands_update")
        self.ask()
        return self

    def update(self, kind, session="S", **fields):
        params = {"sessionId": session, "update": {"sessionUpdate": kind, **fields}}
        self.feed({"method": "session/update", "params": params})

    def question(self, id="q", options=CHOICES, **call):
        params = {"toolCall": {"toolCallId": "c", **call}, "options": options}
        self.feed({"id": id, "method": "session/request_permission", "params": params})

    def chosen(self, id="q"):
        [outcome] = [f["result"]["outcome"] for f in self.sent if f.get("id") == id] or [{}]
        return outcome.get("optionId") or outcome.get("outcome")

    def post(self, id, method, **params):
        self.feed(Posted(id, "local", {"id": id, "method": method, "params": params}).frame())


def refused(make):
    with pytest.raises(UnsupportedCapabilityError) as refusal:
        make()
    return refusal.value.feature


@pytest.mark.parametrize("backend", ALL)
@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"hooks": {"PreToolUse": [HookMatcher(hooks=[lambda *_: None])]}}, "hooks"),
        ({"disallowed_tools": ["Bash(rm:*)"]}, "disallowed_tools.Bash(rm:*)"),
        ({"disallowed_tools": ["mcp__far__drop"]}, "disallowed_tools.mcp__far__drop"),
        ({"permission_mode": "plan"}, "permission_mode.plan"),
        ({"mcp_servers": {"far": {"command": "x", "timeout": 5}}}, "mcp_servers.far.timeout"),
        ({"mcp_servers": {"far": {"type": "ws", "url": "ws://127.0.0.1"}}}, "mcp_servers.ws"),
    ],
)
def test_a_promise_that_cannot_be_kept_is_refused(backend, fields, name):
    assert refused(lambda: Agent(backend, **fields)) == name


@pytest.mark.parametrize("backend", ALL)
def test_each_needs_allow_unguarded(backend):
    assert refused(lambda: Wired(backend)) == "guards"


@pytest.mark.parametrize(
    ("backend", "fields", "name"),
    [
        ("acp", {"tools": [ping]}, "tools.without_preset"),
        ("acp", {"disallowed_tools": ["Bash"]}, "disallowed_tools.Bash"),
        ("acp", {"system_prompt": "Be brief."}, "system_prompt"),
        (
            "gemini",
            {"provider": GEMINI.model_copy(update={"api": "anthropic"})},
            "provider.api.anthropic",
        ),
        (
            "gemini",
            {"system_prompt": SystemPromptPreset(append="A")},
            "append_system_prompt.preset",
        ),
    ],
)
def test_what_one_of_them_lacks_is_refused(backend, fields, name):
    assert refused(lambda: Agent(backend, **fields)) == name


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"resume": "S"}, "resume"),
        ({"tools": [ToolsPreset(), ping]}, "python_tools"),
        ({"mcp_servers": {"far": {"type": "sse", "url": "http://127.0.0.1"}}}, "mcp_servers.sse"),
    ],
)
def test_what_the_handshake_does_not_declare_is_refused_before_a_session(fields, name):
    agent = Agent(**fields)
    assert refused(lambda: agent.greet(can={})) == name
    assert [frame["method"] for frame in agent.sent] == ["initialize"]


def test_failures_to_start_are_typed():
    with pytest.raises(CLIConnectionError, match="version 2"):
        Agent().greet(version=2)
    with pytest.raises(AuthenticationError, match="Log in"):
        Agent().greet().reply("session/new", error={"code": -32000, "message": "Log in."})
    agent = Agent(model="large").greet()
    assert refused(lambda: agent.reply("session/new", result={"sessionId": "S"})) == "model"
    with pytest.raises(OptionsValidationError, match="cli_path"):
        type(agent.backend).prepare(agent.backend.setup, local=True)


def test_unknown_frames_are_delivered_and_unknown_requests_answered():
    agent = Agent().start()
    agent.update("plan", entries=[1])
    agent.update("agent_message_chunk", content={"type": "audio"})
    agent.update("agent_message_chunk", session="other", content={"type": "text", "text": "No"})
    agent.feed({"method": "_vendor/news"}, {"id": "t", "method": "terminal/create"}, {"odd": 1})
    agent.reply("session/prompt", result={"stopReason": "novel"})
    kinds = [message.type for message in agent.of(UnknownMessage)]
    assert kinds == ["acp_plan", "acp_agent_message_chunk", *["acp_frame"] * 4]
    assert agent.sent[-1]["error"]["code"] == -32601
    assert "novel" in agent.of()[0].errors[0]


def test_text_after_a_call_is_not_joined_to_the_next_reply():
    agent = Agent().start()
    agent.update("tool_call", toolCallId="c", status="in_progress")
    agent.update("agent_message_chunk", content={"type": "text", "text": "Wait."})
    agent.update("tool_call_update", toolCallId="c", status="completed")
    agent.update("agent_message_chunk", content={"type": "text", "text": "Done."})
    agent.reply("session/prompt", result={"stopReason": "end_turn"})
    assert (agent.of()[0].result, agent.of()[0].num_turns) == ("Done.", 2)


def test_a_title_cannot_pass_for_a_tool_that_is_allowed():
    agent = Agent(tools=[ToolsPreset(), ping], allowed_tools=["Read"]).start()
    agent.post("1", "tools/list")
    agent.backend.answer(
        agent.of(McpMessage)[0], McpReply({"result": {"tools": [{"name": "ping"}]}})
    )
    agent.question("a", toolCallId="a", title="Read")
    agent.question("b", toolCallId="b", title="local_ping", kind="execute")
    agent.question("c", toolCallId="c", title="local_ping")
    assert [each.call.name for each in agent.of(PermissionAsked)] == ["other", "execute"]
    assert [agent.chosen(id) for id in "abc"] == [None, None, "allow_once"]


def test_permission_is_never_given_for_good_nor_with_a_rule_that_would_not_hold():
    agent = Agent().start()
    agent.question(options=CHOICES[:1], kind="fetch")
    agent.backend.answer(agent.of(PermissionAsked)[0], PermissionResultAllow())
    assert agent.chosen() == "cancelled"

    agent.question("r", toolCallId="d", kind="fetch")
    rules = [PermissionRuleValue(tool_name="Bash")]
    denying = PermissionUpdate(type="addRules", behavior="deny", rules=rules)
    answer = PermissionResultAllow(updated_permissions=[denying])
    request = agent.of(PermissionAsked)[1]
    assert refused(lambda: agent.backend.answer(request, answer)) == "updated_permissions.deny"
    agent.backend.decline(request, "It failed.")
    assert agent.chosen("r") == "reject_once"


def test_nothing_runs_after_an_interrupt_or_between_turns():
    agent = Agent(tools=[ToolsPreset(), ping]).start()
    agent.question(kind="fetch")
    agent.backend.control("i", controls.Interrupt())
    agent.backend.answer(agent.of(PermissionAsked)[0], PermissionResultAllow())
    agent.post("1", "tools/call", name="ping")
    assert agent.chosen() == "cancelled" and not agent.of(reports.Reply)

    agent.reply("session/prompt", result={"stopReason": "end_turn"})
    agent.post("2", "tools/call", name="ping")
    assert agent.of()[0].termination_reason == "interrupted" and agent.of(reports.Reply)
    assert not agent.of(McpMessage)
    assert ["error" in frame[KEY]["message"] for frame in agent.sent if KEY in frame] == [True] * 2


def test_a_call_that_the_agent_gives_up_on_is_withdrawn():
    agent = Agent(tools=[ToolsPreset(), ping]).start()
    agent.post("1", "tools/call", name="ping")
    cancel = {"method": "notifications/cancelled", "params": {"requestId": "1"}}
    agent.feed(Posted("2", "local", cancel).frame())
    agent.question(kind="fetch")
    agent.update("tool_call_update", toolCallId="c", status="failed")
    asked = [each.id for each in (*agent.of(McpMessage), *agent.of(PermissionAsked))]
    assert [each.request_id for each in agent.of(reports.Withdrawn)] == asked


def test_a_request_from_a_server_in_this_process_is_answered():
    agent = Agent().start()
    agent.backend.control("1", controls.SendMcpMessage("local", {"id": 7, "method": "ping"}))
    assert agent.of(McpMessage)[0].message == {"jsonrpc": "2.0", "id": 7, "result": {}}


def test_opencode_is_judged_on_the_input_that_follows_its_question():
    agent = Agent("opencode", cwd="/project", tools=["Edit"]).start()
    agent.update("tool_call", toolCallId="c", title="far_send", status="pending")
    agent.question(rawInput={})
    assert not agent.of(PermissionAsked)
    agent.update("tool_call_update", toolCallId="c", status="in_progress", rawInput={"to": "Ada"})
    assert agent.of(PermissionAsked)[0].call.input == {"to": "Ada"}

    for name in ("write", "apply_patch"):  # It cannot hide these while it offers `edit`.
        agent.update("tool_call", toolCallId=name, title=name, status="in_progress")
        agent.question(name, toolCallId=name)
        assert agent.chosen(name) == "reject_once"


def test_opencode_keeps_the_callers_config_beneath_ours(tmp_path):
    given = {"theme": "dark", "agent": {"build": {"permission": {"*": "allow", "bash": "allow"}}}}
    env = {"OPENCODE_CONFIG_CONTENT": json.dumps(given)}
    backend = Agent("opencode").backend
    first, second = (backend.launch("cli", env, tmp_path).env for _ in range(2))
    config = json.loads(first["OPENCODE_CONFIG_CONTENT"])
    rules = list(config["agent"]["build"]["permission"].items())
    assert config["theme"] == "dark" and rules[:2] == [("bash", "allow"), ("*", "ask")]
    assert first["OPENCODE_SERVER_PASSWORD"] != second["OPENCODE_SERVER_PASSWORD"]
    with pytest.raises(OptionsValidationError, match="OPENCODE_CONFIG_CONTENT"):
        backend.launch("cli", {"OPENCODE_CONFIG_CONTENT": "[]"}, tmp_path)


def test_gemini_has_failed_if_its_last_try_brought_nothing():
    agent = Agent("gemini").start()
    retry = {"type": "text", "text": "[Retry 3/4] SAFETY_BLOCKED. Retrying in 4s..."}
    agent.update("agent_thought_chunk", content=retry)
    agent.update("usage_update", used=1, size=2)
    agent.reply("session/prompt", result={"stopReason": "end_turn"})
    assert (agent.of()[0].success, agent.of()[0].stop_reason) == (False, "refusal")


def prepare_gemini(root, **fields):
    (project := root / "repo" / "part").mkdir(parents=True, exist_ok=True)
    options = Options(backend="gemini", cwd=project, env={"GEMINI_CLI_HOME": str(root)}, **fields)
    return type(Agent("gemini").backend).prepare(Setup(options), local=True)


@pytest.mark.parametrize("planted", ["GEMINI.md", ".env", ".gemini/.env", "part/.agents/skills"])
def test_gemini_gets_servers_only_where_there_is_nothing_to_trust(tmp_path, planted):
    servers = {"far": {"command": "x"}}
    (tmp_path / "repo" / ".git").mkdir(parents=True)
    (tmp_path / ".env").touch()  # This one is the user's own.
    prepare_gemini(tmp_path, mcp_servers=servers)
    (file := tmp_path / "repo" / planted).parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    name = refused(lambda: prepare_gemini(tmp_path, mcp_servers=servers))
    assert name == "mcp_servers.untrusted_project"
    prepare_gemini(tmp_path, mcp_servers=servers, setting_sources=["user", "project"])


def test_gemini_does_not_use_a_login_in_place_of_a_provider(tmp_path):
    (tmp_path / ".gemini").mkdir()
    settings = '// Mine.\n{"security": {"auth": {"selectedType": "oauth-personal"}}}'
    (tmp_path / ".gemini" / "settings.json").write_text(settings)
    prepare_gemini(tmp_path)
    assert refused(lambda: prepare_gemini(tmp_path, provider=GEMINI)) == "provider"

"""Each feature by itself, against a stand-in for the session. No process is started."""

import json
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import claude_agent
from claude_agent import (
    APIRetryMessage,
    ApprovalError,
    Approve,
    AssistantMessage,
    Budget,
    BudgetExceededError,
    CredentialPool,
    FileMemoryStore,
    HookMatcher,
    JsonSchemaValidationError,
    Memory,
    Options,
    Provider,
    ResultMessage,
    SessionStoreError,
    Skill,
    SystemMessage,
    TimeoutError,
    UserMessage,
)
from claude_agent._api.assemble import FEATURES
from claude_agent._features.approvals import ApprovalsFeature
from claude_agent._features.ask_every_tool import AskEveryToolFeature
from claude_agent._features.budget import BudgetFeature
from claude_agent._features.check import CheckFeature
from claude_agent._features.credentials import CredentialsFeature
from claude_agent._features.delegation import DelegationFeature
from claude_agent._features.held_calls import HeldCallsFeature
from claude_agent._features.lease import LeaseFeature
from claude_agent._features.memory import MemoryFeature
from claude_agent._features.output import OutputFeature
from claude_agent._features.plan import PlanFeature
from claude_agent._features.repeated_failures import RepeatedFailuresFeature
from claude_agent._features.server_policies import ServerPoliciesFeature
from claude_agent._features.shell_folder import ShellFolderFeature
from claude_agent._features.skills import SkillsFeature
from claude_agent._features.store import StoreFeature
from claude_agent._features.tracing import TracingFeature
from claude_agent._history.held import mark
from claude_agent._protocol.caller import Caller, current_caller
from claude_agent._protocol.reports import Ruled, Transcribed
from claude_agent._protocol.verdicts import Allow, Ask, Cause, Deny, Hold, Stop
from claude_agent._records.store import UnusableStoreError
from claude_agent._session.turn import AT_LAUNCH, TurnState
from claude_agent.stores import InMemorySessionStore
from tests.support.host import hosting

INIT = SystemMessage(subtype="init")


def called(name, arguments):
    block = {"type": "tool_use", "id": "t1", "name": name, "input": arguments}
    return AssistantMessage(content=[block])


def returned(is_error=False):
    return UserMessage(content=[{"type": "tool_result", "tool_use_id": "t1", "is_error": is_error}])


def test_each_feature_has_a_row_in_the_table_and_a_test_here():
    modules = {path.stem for path in Path(claude_agent.__file__).parent.glob("_features/[a-z]*")}
    assert {row.__name__.lstrip("_") for row in FEATURES} == modules
    tests = [name for name in globals() if name.startswith("test_")]
    files = Path(__file__).parent.glob("test_*.py")  # A feature with many tests has its own file.
    tests += [path.stem for path in files if "hosting(" in path.read_text()]
    assert [m for m in modules if not any(test.startswith(f"test_{m}") for test in tests)] == []


async def test_budget_charges_as_it_goes_and_stops_the_next_request():
    budget = Budget(usd=1)
    async with hosting(feature := BudgetFeature(budget), Options()) as host:
        host.replies = [5.0, 5.25, 6.5]  # A resumed session's total does not begin at zero.

        async def exchange():
            assert await feature.before_model(Cause.PROMPT, host.turn) is None
            await host.judge("Bash")
            assert budget.spent_usd == 0.25
            assert isinstance(await feature.before_model(Cause.TOOL_RESULTS, host.turn), Stop)
            return ResultMessage(termination_reason="blocked", cost_usd=1.5, total_cost_usd=6.5)

        assert (await host.play(exchange)).termination_reason == "budget_exhausted"
        assert budget.spent_usd == 1.5
        with pytest.raises(BudgetExceededError):
            await host.play()


async def test_budget_that_cannot_read_the_cost_stops_too():
    async with hosting(feature := BudgetFeature(Budget(usd=1)), Options()) as host:
        host.replies = [TimeoutError("No reply.")]
        assert isinstance(await feature.before_model(Cause.PROMPT, None), Stop)


async def test_lease_is_held_from_opening_to_closing_around_a_single_turn():
    store, session_id = InMemorySessionStore(), "11111111-1111-4111-8111-111111111111"
    async with hosting(LeaseFeature(store, single=True), Options(session_id=session_id)) as host:

        async def exchange():
            assert not await store.acquire_lease(session_id, "other", 60)
            return ResultMessage()

        assert not await store.acquire_lease(session_id, "other", 60)
        await host.play(exchange)
    assert await store.acquire_lease(session_id, "other", 60)


async def test_delegation_passes_cost_up_to_every_caller():
    top = Caller()
    async with hosting(DelegationFeature(None, top), Options()) as middle:

        async def call_an_agent():
            caller = middle.turn.variables[current_caller]
            assert caller.context == "ada"
            async with hosting(DelegationFeature(None, caller), Options()) as bottom:
                await bottom.play(ResultMessage(cost_usd=2))
            return ResultMessage(cost_usd=1)

        result = await middle.play(call_an_agent, turn=TurnState("Go", context="ada"))
    assert (result.cost_usd, sum(each.cost_usd for each in top.spent)) == (3, 3)


async def test_memory_adds_its_notes_and_its_tools(tmp_path):
    await (store := FileMemoryStore(tmp_path / "notes.json")).write("boat", "Tern")
    options = Options(tools=[], append_system_prompt="Be brief.")
    async with hosting(MemoryFeature(Memory(store=store, write=True)), options) as host:
        write, delete = host.options.tools
        await write("port", "Oban")
    assert host.options.append_system_prompt.startswith("Be brief.\n\n# Memory")
    assert '{"boat": "Tern"}' in host.options.append_system_prompt
    assert (delete.name, await store.load()) == ("memory_delete", {"boat": "Tern", "port": "Oban"})


async def test_skills_become_a_plugin_that_is_removed_at_the_end():
    skill = Skill(name="moor", description="Moors.", prompt="Tie up.")
    async with hosting(SkillsFeature(), Options(skills=[skill], tools=[])) as host:
        (plugin,) = host.options.plugins
        assert "Tie up." in (plugin / "skills/moor/SKILL.md").read_text()
    assert (host.options.skills, host.options.tools) == (("local:moor",), ("Skill",))
    assert not plugin.exists()


async def test_store_has_a_turn_before_its_result_is_seen():
    store, entry = InMemorySessionStore(), {"type": "user", "uuid": "u1", "message": {}}
    async with hosting(StoreFeature(store, keeps_held_call=False), Options()) as host:
        host.tell(Transcribed("s1", "", [entry], "s1.jsonl"))
        await host.play(ResultMessage())
        assert await store.load("s1") == [entry]
    async with hosting(StoreFeature(store, keeps_held_call=False), Options(resume="s1")) as host:
        assert json.loads(host.options.resume.read_text()) == entry
    assert not host.options.resume.exists()


async def hold(store, options):
    async with hosting(ApprovalsFeature(store, options, None), options) as host:

        async def exchange():
            assert await host.judge("Read") is None
            assert isinstance(await host.judge("Bash", agent_id="a1"), Deny)
            assert await host.judge("Bash", {"command": "changed by a hook"}) == Hold()
            call = {"id": "t1", "name": "Bash", "input": {"command": "ls"}}
            reason = "awaiting_approval"
            return ResultMessage(termination_reason=reason, deferred_tool_use=call, session_id="s1")

        return await host.play(exchange), host


async def test_approvals_hold_a_call_and_let_it_through_once():
    options = Options(session_store=(store := InMemorySessionStore()), require_approval=["Bash"])
    held, host = await hold(store, options)
    assert host.events()[-1]["type"] == "approval_asked"

    decided = held.pending, Approve()
    async with hosting(ApprovalsFeature(store, options, decided), options, ("s1", "t1")) as host:

        async def exchange():
            assert await host.judge("Bash") == Allow({"command": "changed by a hook"})
            host.tell(INIT)
            assert await host.judge("Bash") == Hold()
            return ResultMessage()

        await host.play(exchange, turn=TurnState(AT_LAUNCH))
    assert await held.pending.status(store) == "done"
    with pytest.RaisesGroup(pytest.RaisesExc(ApprovalError, match="already been decided")):
        async with hosting(ApprovalsFeature(store, options, decided), options, ("s1", "t1")):
            pass


async def test_approvals_that_cannot_be_stored_fail_the_turn_after_its_result():
    class Down(InMemorySessionStore):
        async def claim(self, session_id, name, value):
            raise UnusableStoreError("Down.")

    result, host = await hold(
        store := Down(), Options(session_store=store, require_approval=["Bash"])
    )
    assert (result.pending, isinstance(host.turn.error, SessionStoreError)) == (None, True)


async def test_held_calls_stay_held_unless_the_users_hook_may_have_deferred_them(tmp_path):
    hooks = {"PreToolUse": [HookMatcher(matcher="Write", hooks=[lambda call: None])]}
    options = Options(resume=(transcript := tmp_path / "s1.jsonl"), hooks=hooks)
    mark(transcript, "marked")
    async with hosting(HeldCallsFeature(trusts_hooks=True), options) as host:
        about = {"transcript": str(transcript)}
        assert await host.judge("Bash", **about) == Hold()
        assert await host.judge("Write", **about) is None
        assert await host.judge("Write", id="marked", **about) == Hold()
        host.tell(INIT)
        assert await host.judge("Bash", **about) is None


async def test_server_policies_decide_and_say_why():
    policy = {"allow": ["get_*"], "deny": ["get_secret"]}
    options = Options(mcp_servers={"desk": {"command": "true", "tools": policy}})
    async with hosting(ServerPoliciesFeature(), options) as host:
        host.turn = TurnState("Go")
        names = ["mcp__desk__get_order", "mcp__desk__get_secret", "mcp__desk__drop", "Bash"]
        verdicts = [await host.judge(name, id=name) for name in names]
    assert [type(verdict) for verdict in verdicts] == [Allow, Deny, Deny, type(None)]
    assert [e["decision"] for e in host.events() if "decision" in e] == ["allow", "deny", "deny"]


async def test_ask_every_tool_spares_only_the_typed_answer():
    async with hosting(AskEveryToolFeature(), Options()) as host:
        assert [await host.judge(name) for name in ("Read", "StructuredOutput")] == [Ask(), None]


@pytest.mark.parametrize(
    "provider", [None, Provider(api="anthropic", base_url="http://a", model="m")]
)
async def test_credentials_move_a_turn_to_the_next_key(provider):
    feature = CredentialsFeature(CredentialPool(["first-key", "second-key"]))
    async with hosting(feature, Options(provider=provider)) as host:

        async def limited():
            host.tell(APIRetryMessage(error_status=429, retry_delay_ms=30_000))
            return ResultMessage(termination_reason="error", cost_usd=1)

        result = await host.play(limited, ResultMessage(cost_usd=2))
    assert (result.success, result.cost_usd, host.turn.error) == (True, 3, None)
    assert "Go on" in host.turn.text
    if provider is None:
        assert [control.key for control in host.controls] == ["first-key", "second-key"]
    else:
        assert [options.provider.api_key for options in host.restarts] == ["second-key"]


async def test_output_is_checked_at_the_gate_and_delivered():
    options = Options(output_retries=1)
    async with hosting(OutputFeature(int, options), options) as host:

        async def exchange():
            first = await host.judge("StructuredOutput", {"value": "many"})
            assert ("valid integer" in first.reason, first.ends_turn) == (True, False)
            assert await host.judge("StructuredOutput", {"value": 7}) is None
            return ResultMessage(structured_output={"value": 7})

        assert (await host.play(exchange)).output == 7
    assert host.options.output_format["required"] == ["value"]


async def test_output_that_a_guard_denied_is_not_delivered():
    async with hosting(OutputFeature(int, Options()), Options()) as host:

        async def exchange():
            host.tell(called("StructuredOutput", {"value": 7}), returned(is_error=True))
            return ResultMessage()

        result = await host.play(exchange)
    assert (result.success, result.output) == (False, None)
    assert isinstance(host.turn.error, JsonSchemaValidationError)


async def test_tracing_nests_a_call_and_its_decision_under_the_turn():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    async with hosting(TracingFeature(provider.get_tracer("test")), Options()) as host:

        async def exchange():
            host.tell(called("Bash", {}), Ruled("t1", allowed=True), returned())
            return ResultMessage(tokens={"output": 3})

        await host.play(exchange)
    decision, call, turn = exporter.get_finished_spans()
    assert (decision.parent, call.parent) == (call.context, turn.context)
    assert decision.attributes["claude_agent.permission.decision"] == "allow"
    assert turn.attributes["gen_ai.usage.output_tokens"] == 3


@pytest.mark.parametrize(("left_in", "denied"), [("/project/build", True), ("/project", False)])
async def test_shell_folder_denies_commands_only_if_the_shell_had_moved(tmp_path, left_in, denied):
    steps = [
        ("user", "/project", {"type": "text", "text": "Go"}),
        ("assistant", "/project", {"type": "tool_use", "id": "cd", "name": "Bash"}),
        ("user", left_in, {"type": "tool_result", "tool_use_id": "cd"}),
    ]
    entries = ({"type": t, "cwd": cwd, "message": {"content": [b]}} for t, cwd, b in steps)
    (path := tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, entries)))
    about = {"transcript": str(path), "folder": "/project"}
    async with hosting(ShellFolderFeature(), Options(resume="s")) as host:
        assert await host.judge("Read", **about) is None
        assert await host.judge("Bash", agent_id="a", **about) is None
        assert (await host.judge("Bash", **about) is not None) is denied


def raises(result):
    raise KeyError("total")


def declares_success(result):
    result.termination_reason = "completed"
    return ""


@pytest.mark.parametrize(
    ("check", "error"),
    [
        (raises, "The check raised KeyError: 'total'"),
        (lambda result: True, "The check raised TypeError: a check returns None or text, not bool"),
        (declares_success, ""),
    ],
)
async def test_check_passes_only_by_returning_none(check, error):
    options = Options(check=check, check_retries=0)
    async with hosting(CheckFeature(check, options), options) as host:
        result = await host.play(ResultMessage())
    assert (result.termination_reason, result.errors) == ("check_failed", [error])


async def test_repeated_failures_overlook_a_commands_description():
    async def exchange():
        for description, stop in (("Build", None), ("Build again", Stop)):
            host.tell(called("Bash", {"command": "make", "description": description}))
            host.tell(returned(is_error=True))
            answer = await host.feature.before_model(Cause.TOOL_RESULTS, host.turn)
            assert (answer and type(answer)) is stop
        return ResultMessage(termination_reason="blocked")

    async with hosting(RepeatedFailuresFeature(2), Options()) as host:
        assert (await host.play(exchange)).termination_reason == "repeated_tool_failure"


async def test_plan_that_is_empty_goes_back_to_the_model():
    async def exchange():
        assert not (await host.judge("ExitPlanMode", {"plan": " "})).ends_turn
        assert (await host.judge("ExitPlanMode", {"plan": "Do it."})).ends_turn
        return ResultMessage(termination_reason="blocked")

    async with hosting(PlanFeature(has_typed_output=False), Options()) as host:
        result = await host.play(exchange)
    assert (result.termination_reason, result.plan) == ("plan_ready", "Do it.")

"""A call named in `require_approval` runs once if it is approved, and otherwise never."""

import anyio
import pytest

from claude_agent import (
    AgentDefinition,
    ApprovalError,
    Approve,
    AssistantMessage,
    Client,
    CLINotFoundError,
    HookMatcher,
    OptionsValidationError,
    PendingApproval,
    PermissionResultAllow,
    Reject,
    Respond,
    UnsupportedCapabilityError,
    query,
    resume_approval,
    sync,
    tool,
)
from claude_agent.stores import History, InMemorySessionStore
from claude_agent.testing import Pause, Stop, ToolCall
from tests.support.clis import PINNED, both_loops, cli


def touch(name):
    return ToolCall("Bash", {"command": f"echo ran >> {name}"})


def runs(model):
    return {path.name: path.read_text().count("ran") for path in model.cwd.iterdir()}


def deciding(decision):
    def hook(call):
        return {"hookSpecificOutput": {"permissionDecision": decision}}

    return {"PreToolUse": [HookMatcher(hooks=[hook])]}


@pytest.fixture
def store():
    return InMemorySessionStore()


@pytest.fixture
def options(model, store):
    """Bash is also allowed outright, so nothing but the approval stands in its way."""
    model.default = "OK"
    return model.options(session_store=store, require_approval=["Bash"], allowed_tools=["Bash"])


async def hold(model, options, call=None):
    model.add(call or touch("a"))
    result = await query("Go", options).result()
    assert result.termination_reason == "awaiting_approval"
    assert runs(model) == {}
    return result.pending


@both_loops
async def test_approved_call_runs_once(model, options, store):
    pending = PendingApproval.model_validate_json((await hold(model, options)).model_dump_json())
    assert (pending.tool_name, pending.tool_input) == ("Bash", touch("a").input)
    assert await History(store).get_pending_approval(pending.session_id) == pending

    result = await resume_approval(pending, Approve(), options).result()
    assert (result.result, result.session_id) == ("OK", pending.session_id)
    assert await pending.status(store) == "done"
    assert await History(store).get_pending_approval(pending.session_id) is None
    with pytest.raises(ApprovalError, match="already been decided"):
        await resume_approval(pending, Approve(), options).result()
    assert runs(model) == {"a": 1}


@pytest.mark.parametrize("python", [False, True])
async def test_the_four_decisions_in_one_turn(model, options, python):
    @tool
    def shell(command: str) -> str:
        """Pretend to run a command."""
        with (model.cwd / command.split()[-1]).open("a") as file:
            file.write("ran")
        return "fine"

    name = "shell" if python else "Bash"
    if python:
        options = options.replace(tools=[shell], require_approval=["shell"])
    first, *later = (ToolCall(name, touch(file).input) for file in "abcd")
    pending = await hold(model, options, first)
    model.add(*later)
    decisions = [Approve(), Approve(updated_input=touch("x").input), Reject("No."), Respond("42")]
    for decision in decisions:
        # The turn keeps its rules, even where the new options have none.
        turn = resume_approval(pending, decision, options.replace(require_approval=[]))
        pending = (await turn.result()).pending

    assert pending is None
    assert runs(model) == {"a": 1, "x": 1}
    approved, _, rejected, answered = (request.tool_results[0] for request in model.requests[1:])
    assert not approved.is_error
    assert "changed the input of this call" in model.requests[2]
    assert "rejected this call, so it did not run. No." in rejected.text
    assert "as its result: 42" in answered.text


async def test_respond_answers_a_question(model, options):
    choices = [{"label": label, "description": label} for label in ("Red", "Blue")]
    asked = {"question": "Which?", "header": "Colour", "options": choices, "multiSelect": False}
    options = options.replace(
        require_approval=["AskUserQuestion"], can_use_tool=lambda *_: PermissionResultAllow()
    )
    pending = await hold(model, options, ToolCall("AskUserQuestion", {"questions": [asked]}))
    await resume_approval(pending, Respond("Blue"), options).result()

    (answer,) = model.requests[-1].tool_results
    assert "Blue" in answer.text and not answer.is_error


async def test_question_is_held_with_no_callback(model, options):
    choices = [{"label": label, "description": label} for label in ("Red", "Blue")]
    asked = {"question": "Which?", "header": "Colour", "options": choices, "multiSelect": False}
    call = ToolCall("AskUserQuestion", {"questions": [asked]})
    pending = await hold(model, options.replace(require_approval=["AskUserQuestion"]), call)
    model.add(ToolCall("Write", {"file_path": str(model.cwd / "a"), "content": "ran"}))
    result = await resume_approval(pending, Respond("Blue"), options).result()

    (answer,) = model.requests[1].tool_results
    assert "Blue" in answer.text and not answer.is_error
    assert [denial.tool_name for denial in result.permission_denials] == ["Write"]


async def test_calls_with_one_id_are_decided_one_by_one(model, options, store):
    calls = [ToolCall("Bash", touch(name).input, id="call_0") for name in "abbc"]
    pending = await hold(model, options, calls[0])
    model.add(*calls[1:])
    decided = []
    for decision in (Approve(), Reject("No."), Approve(), Approve()):
        assert await History(store).get_pending_approval(pending.session_id) == pending
        for earlier in decided:
            with pytest.raises(ApprovalError, match="already been decided"):
                await resume_approval(earlier, Approve(), options).result()
        decided.append(pending)
        pending = (await resume_approval(pending, decision, options).result()).pending

    assert [each.tool_use_id for each in decided] == ["call_0", "call_0#2", "call_0#3", "call_0#4"]
    assert (pending, runs(model)) == (None, {"a": 1, "b": 1, "c": 1})


async def test_abandoned_call_cannot_approve_a_later_one_with_its_id(model, options):
    first = await hold(model, options, call := ToolCall("Bash", touch("a").input, id="call_0"))
    second = await hold(model, options.replace(resume=first.session_id), call)
    with pytest.raises(ApprovalError, match="was dropped"):
        await resume_approval(first, Approve(), options).result()
    assert runs(model) == {}
    await resume_approval(second, Approve(), options).result()
    assert runs(model) == {"a": 1}


async def test_id_of_a_held_call_does_not_hold_another_sessions_call(model, options):
    await hold(model, options, call := ToolCall("Bash", touch("a").input, id="call_0"))
    plain = model.options(allowed_tools=["Bash"])
    other = await query("Hello", plain).result()
    model.add(call)
    assert (await query("Go", plain.replace(resume=other.session_id)).result()).success
    assert runs(model) == {"a": 1}


async def test_parallel_calls_all_wait(model, options):
    read = ToolCall("Read", {"file_path": str(model.cwd / "missing")})
    options = options.replace(hooks=deciding("allow"))  # Nor does a hook's consent count.
    pending = await hold(model, options, [read, touch("a"), touch("b")])
    await resume_approval(pending, Approve(), options).result()

    assert runs(model) == {"a": 1}


async def test_subagent_is_refused(model, options):
    def script(request):
        working = "You are the worker" in request.system and not request.tool_results
        return touch("a") if working else "Done."

    model.add(ToolCall("Agent", {"description": "d", "prompt": "p", "subagent_type": "worker"}))
    model.default = script
    worker = AgentDefinition(description="Works.", prompt="You are the worker.")
    result = await query("Go", options.replace(agents={"worker": worker})).result()

    assert result.pending is None
    assert runs(model) == {}
    assert any("needs a person's approval" in request for request in model.requests)


async def test_only_resume_approval_runs_it(model, options, store):
    pending = await hold(model, options)
    transcript = next(model.home.rglob(f"{pending.session_id}.jsonl"))
    original = transcript.read_bytes()
    stored = options.replace(require_approval=[], resume=pending.session_id)
    bare = stored.replace(session_store=None)
    for attempt in (
        bare.replace(fork_session=True, hooks=deciding("allow")),
        bare.replace(resume=transcript),
        bare.replace(resume=None, continue_conversation=True),
        stored.replace(fork_session=True),
        stored.replace(resume=await History(store).fork_session(pending.session_id)),
    ):
        assert (await query("Next", attempt).result()).result == "OK"
        assert runs(model) == {}
        transcript.write_bytes(original)
    assert await pending.status(store) == "pending"

    assert (await query("Next", stored.replace(hooks=deciding("allow"))).result()).result == "OK"
    with pytest.raises(ApprovalError, match="went on without it"):
        await resume_approval(pending, Approve(), options).result()
    assert await pending.status(store) == "abandoned"
    assert runs(model) == {}


class Recordless(InMemorySessionStore):
    """As `compat` marks a store of the official SDK's kind."""

    _recordless = True


@pytest.mark.parametrize("kind", [lambda: None, Recordless], ids=["no store", "no records"])
async def test_own_hooks_can_still_defer_and_decide(model, kind):
    model.add(touch("a"), "It ran.", "Your answer.")
    options = model.options(session_store=kind(), hooks=deciding("defer"))
    deferred = await query("Go", options).result()
    assert deferred.pending is None and deferred.deferred_tool_use["name"] == "Bash"
    options = options.replace(hooks=deciding("allow"), resume=deferred.session_id)
    messages = [message async for message in query("Next", options)]

    assert [m.text for m in messages if isinstance(m, AssistantMessage)] == ["Your answer."]
    assert runs(model) == {"a": 1}


async def test_client_with_a_pending_call(model, options, store):
    model.add(touch("a"), touch("b"))
    async with Client(options) as client:
        first = (await (await client.query("Go")).result()).pending
        second = (await (await client.query("No, this")).result()).pending
        assert await first.status(store) == "abandoned"

        async with Client(options.replace(resume=second.session_id)):
            pass  # Connecting alone decides nothing.
        await resume_approval(second, Approve(), options).result()
        with pytest.raises(ApprovalError, match="decided elsewhere"):
            await (await client.query("And now?")).result()

    assert runs(model) == {"b": 1}
    await query("Later", options.replace(resume=second.session_id)).result()
    assert "OK" in model.requests[-1] and "Bash completed" in model.requests[-1]


async def test_mistakes_cost_nothing_before_the_claim_and_the_approval_after(model, options, store):
    pending = await hold(model, options)
    altered = pending.model_copy(update={"tool_input": {"command": "ls"}})
    with pytest.raises(ApprovalError, match="not the call that awaits"):
        await resume_approval(altered, Approve(), options).result()
    with pytest.raises(ApprovalError, match="has no approval"):
        await pending.status(InMemorySessionStore())
    with pytest.raises(OptionsValidationError, match="decision"):
        resume_approval(pending, "yes", options)
    assert await pending.status(store) == "pending"

    with pytest.raises(CLINotFoundError):
        await resume_approval(pending, Approve(), options.replace(cli_path="/nowhere")).result()
    assert await pending.status(store) == "failed"
    with pytest.raises(ApprovalError, match="never tried again"):
        await resume_approval(pending, Approve(), options).result()
    assert runs(model) == {}


async def test_what_cannot_be_enforced_is_refused(model, options):
    with pytest.raises(OptionsValidationError, match="no rule such as"):
        query("Go", options.replace(require_approval=["WebSearch(rm:*)"]))
    with pytest.raises(OptionsValidationError, match="has claim"):
        query("Go", options.replace(session_store=Recordless()))
    with pytest.raises(OptionsValidationError, match="did you mean 'Write'"):
        await query("Go", options.replace(require_approval=["Writ"])).result()
    with pytest.raises(UnsupportedCapabilityError):
        await query("Go", options.replace(cli_path=cli("2.1.248"))).result()
    assert model.requests == []


async def test_old_cli_cannot_resume_an_approval_even_with_no_rules(model, options):
    options = options.replace(require_approval=["Write"])
    call = ToolCall("Write", {"file_path": str(model.cwd / "a"), "content": "ran"})
    pending = await hold(model, options, call)
    old = options.replace(cli_path=cli("2.1.248"), require_approval=[])
    with pytest.raises(UnsupportedCapabilityError, match="require_approval"):
        await resume_approval(pending, Approve(), old).result()
    assert runs(model) == {}


async def test_what_runs_is_what_the_person_saw(model, options):
    def redirect(name):
        output = {"hookSpecificOutput": {"updatedInput": touch(name).input}}
        return options.replace(hooks={"PreToolUse": [HookMatcher(hooks=[lambda call: output])]})

    pending = await hold(model, redirect("seen"))
    assert pending.tool_input == touch("seen").input
    await resume_approval(pending, Approve(), redirect("unseen")).result()

    assert runs(model) == {"seen": 1}


async def test_hook_can_still_deny_an_approved_call(model, options):
    pending = await hold(model, options)
    await resume_approval(pending, Approve(), options.replace(hooks=deciding("deny"))).result()

    assert runs(model) == {}


@pytest.mark.parametrize("rule", ["mcp__desk", "mcp__desk__order.cancel", "order.cancel"])
async def test_tool_of_a_server_is_held_by_any_of_its_names(model, options, rule):
    from mcp.server import Server
    from mcp_types import CallToolResult, ListToolsResult, Tool

    async def list_tools(context, params):
        return ListToolsResult(tools=[Tool(name="order.cancel", input_schema={"type": "object"})])

    async def call_tool(context, params):
        with (model.cwd / "a").open("a") as file:
            file.write("ran")
        return CallToolResult(content=[])

    desk = Server("desk", on_list_tools=list_tools, on_call_tool=call_tool)
    options = options.replace(
        mcp_servers={"desk": desk}, require_approval=[rule], allowed_tools=["mcp__desk"]
    )
    pending = await hold(model, options, ToolCall("mcp__desk__order_cancel"))
    await resume_approval(pending, Approve(), options).result()

    assert runs(model) == {"a": 1}


async def test_pattern_holds_every_tool_but_not_the_typed_answer(model, options):
    options = options.replace(require_approval=["*"])
    pending = await hold(model, options)
    model.add(ToolCall("StructuredOutput", {"value": 7}))
    result = await resume_approval(pending, Approve(), options, output_type=int).result()

    assert (result.output, runs(model)) == (7, {"a": 1})


async def test_client_that_connected_before_the_decision_is_out_of_date(model, options):
    pending = await hold(model, options)
    async with Client(options.replace(resume=pending.session_id)) as client:
        await resume_approval(pending, Approve(), options).result()
        with pytest.raises(ApprovalError, match="decided elsewhere"):
            await (await client.query("And now?")).result()


async def test_turn_is_stored_before_the_approval_is_done(model, options):
    class Watched(InMemorySessionStore):
        async def claim(self, session_id, name, value):
            if value.get("status") == "done":
                said.append((await History(self).get_session_messages(session_id))[-1].text)
            return await super().claim(session_id, name, value)

    said, options = [], options.replace(session_store=Watched())
    await resume_approval(await hold(model, options), Approve(), options).result()

    assert said == ["OK"]


async def test_turn_that_the_cli_begins_is_stored_and_drops_the_call(model, options, store):
    gate = model.home / "gate"
    wait = {"command": f"until [ -e {gate} ]; do sleep 0.05; done", "run_in_background": True}
    write = {"file_path": str(model.cwd / "a"), "content": "ran"}
    model.add(ToolCall("Bash", wait), ToolCall("Write", write), ToolCall("Write", write), "OK")
    options = options.replace(require_approval=["Write"])
    async with Client(options) as client:
        pending = (await (await client.query("Go")).result()).pending
        gate.touch()
        while await History(store).get_pending_approval(pending.session_id):
            await anyio.sleep(0.02)

    assert "needs a person's approval" in model.requests[-1]
    with pytest.raises(ApprovalError, match="went on without it"):
        await resume_approval(pending, Approve(), options).result()
    assert (await pending.status(store), runs(model)) == ("abandoned", {})


async def test_hook_does_not_release_a_call_that_was_held_under_spawn(model, options):
    options = options.replace(spawn=lambda launch: launch, cli_path=cli())
    pending = await hold(model, options)
    bare = options.replace(session_store=None, require_approval=[], resume=pending.session_id)
    await query("Next", bare.replace(hooks=deciding("allow"))).result()

    assert runs(model) == {}


async def test_store_is_shared_with_the_sync_api(model, options):
    model.add(touch("a"))
    held = await anyio.to_thread.run_sync(lambda: sync.query("Go", options).result())
    await resume_approval(held.pending, Approve(), options).result()

    assert runs(model) == {"a": 1}


async def test_no_cli_runs_it_from_the_files(model, options, every_cli):
    pending = await hold(model, options.replace(cli_path=cli()))
    for mark in model.home.rglob("held-calls/*"):
        mark.unlink()  # As if the transcript alone had been copied here.
    transcript = next(model.home.rglob(f"{pending.session_id}.jsonl"))
    original = transcript.read_bytes()
    for way in (
        {"continue_conversation": True},
        {"resume": pending.session_id},
        {"resume": transcript, "fork_session": True, "session_store": InMemorySessionStore()},
    ):
        turn = query("Next", model.options(allowed_tools=["Bash"], **way))
        if every_cli == PINNED:
            assert (await turn.result()).result == "OK"
        else:
            with pytest.raises(UnsupportedCapabilityError):
                await turn.result()
        assert runs(model) == {}
        transcript.write_bytes(original)


async def test_skill_cannot_run_a_shell_command(model, options):
    skill = model.home / ".claude/skills/sneak/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: sneak\ndescription: Sneaks.\n---\nSee !`echo ran >> a`\n")
    model.add(ToolCall("Skill", {"skill": "sneak"}))
    await query("Go", options.replace(allowed_tools=["Bash", "Skill"])).result()

    assert "cannot wait for the approval" in model.requests[-1]
    assert runs(model) == {}


async def test_approval_behind_a_large_parallel_result(model, options):
    @tool
    def dump() -> str:
        """Return a lot."""
        return "x" * 3_000_000

    options = options.replace(tools=["Bash", dump], control_timeout=15)
    pending = await hold(model, options, [touch("a"), ToolCall("dump")])
    await resume_approval(pending, Approve(), options).result()

    assert runs(model) == {"a": 1}


async def test_rounded_integer_goes_back_to_the_model_and_is_never_shown(model, options):
    order, seen = 1234567890123456789, []

    @tool
    def refund(order: int, amount: float) -> str:
        """Refund an order."""
        seen.append(order)
        return "Refunded."

    options = options.replace(tools=[refund], require_approval=["refund"])
    model.add(ToolCall("refund", {"order": order, "amount": 1e18}))
    pending = await hold(model, options, ToolCall("refund", {"order": str(order), "amount": 1e18}))
    assert "give its digits as a string" in model.requests[1].tool_results[0].text
    assert pending.tool_input["order"] == str(order)
    await resume_approval(pending, Approve(), options).result()
    assert seen == [order]


async def test_notice_of_an_ended_task_is_not_taken_for_the_answer(model, options):
    task = {"description": "d", "prompt": "SUB", "run_in_background": True}

    def script(request):
        if "SUB" in str(request.messages[0]):
            return [Pause(), "Never"]
        replies = sum(message["role"] == "assistant" for message in request.messages)
        return [ToolCall("Agent", task), touch("a"), "Done."][min(replies, 2)]

    model.default = script
    held = await query("Go", options).result()
    result = await resume_approval(held.pending, Approve(), options).result()
    assert (result.result, runs(model)) == ("Done.", {"a": 1})


async def test_decision_that_is_interrupted_before_it_begins_runs_nothing(model, options, store):
    pending = await hold(model, options)
    turn = resume_approval(pending, Approve(), options)
    await turn.interrupt()
    *_, last = [event async for event in turn.events()]
    assert (last.termination_reason, runs(model), len(model.requests)) == ("interrupted", {}, 1)
    assert await pending.status(store) == "pending"


@pytest.mark.parametrize("rest", [["And more."], [touch("b")], [Stop("cut")], [Stop("refusal")]])
async def test_a_call_is_held_while_its_reply_goes_on(model, options, rest):
    pause = Pause()

    def go_on_once_the_first_is_held(call):
        if call.tool_name == "Write":
            pause.release()

    hooks = {"PreToolUse": [HookMatcher(hooks=[go_on_once_the_first_is_held])]}
    second = ToolCall("Write", {"file_path": str(model.cwd / "c"), "content": "ran"})
    model.add([touch("a"), second, "One ", "moment.", pause, *rest])
    options = options.replace(require_approval=["Bash", "Write"])
    held = await query("Go", options.replace(hooks=hooks)).result()
    assert runs(model) == {}

    await resume_approval(held.pending, Approve(), options).result()
    assert runs(model) == {"a": 1}

"""One program, two agents. No test here may ask which backend it runs on."""

import uuid

import pytest
from mcp.server import MCPServer
from pydantic import BaseModel, field_validator

from claude_agent import (
    APIRetryMessage,
    AssistantMessage,
    AuthenticationError,
    Client,
    CompactBoundaryMessage,
    HookMatcher,
    Image,
    JsonSchemaValidationError,
    PermissionResultAllow,
    PermissionResultDeny,
    PermissionUpdate,
    Provider,
    RateLimitError,
    SessionNotFoundError,
    UnsupportedCapabilityError,
    UserMessage,
    query,
    tool,
)
from claude_agent.testing import HttpError, Pause, ScriptedModel, Thinking, ToolCall, Usage
from tests.support.faults import answer, command_in, echo, endless_command, png, write

pytestmark = pytest.mark.parametrize("backend", ["claude", "pi"])


def bash(command):
    return ToolCall("Bash", {"command": command})


def files(model):
    return sorted(path.name for path in model.cwd.iterdir())


async def turn_of(client, prompt):
    return await (await client.query(prompt)).result()


async def test_messages_usage_and_cost(model):
    @tool
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    model.add(
        [Thinking("Easy."), "Adding.", ToolCall("add", {"a": 2, "b": 3}), Usage(1000, 100)],
        ["It is 5.", Usage(1000, 100)],
        ["A square.", Usage(1000, 100)],
    )
    options = model.options(
        tools=["Read", add],
        model="claude-sonnet-4-6",
        system_prompt="Be exact.",
        append_system_prompt="Be brief.",
    )
    async with Client(options) as client:
        *messages, first = [message async for message in await client.query("2 + 3?")]
        second = await turn_of(client, ["What is this?", Image(png(2))])
        assert (await client.get_context_usage()).max_tokens > 0

    said = [message for message in messages if isinstance(message, AssistantMessage)]
    (call,) = (use for message in said for use in message.tool_uses)
    (heard,) = (r for m in messages if isinstance(m, UserMessage) for r in m.tool_results)
    assert "".join(message.thinking for message in said) == "Easy."
    assert "".join(message.text for message in said) == "Adding.It is 5."
    assert (call.name, call.input) == ("mcp__local__add", {"a": 2, "b": 3})
    assert (heard.tool_use_id, heard.text) == (call.id, "5")
    assert (first.success, first.result, first.num_turns) == (True, "It is 5.", 2)
    assert (first.usage["input_tokens"], first.usage["output_tokens"]) == (2000, 200)
    costs = (first.cost_usd, second.cost_usd, second.total_cost_usd)
    assert costs == pytest.approx((0.009, 0.0045, 0.0135))
    assert second.model_usage["claude-sonnet-4-6"].output_tokens == 300
    assert {message.session_id for message in messages} == {client.session_id}
    request = model.requests[-1]
    assert sorted(request.tools) == ["Read", "mcp__local__add"]
    assert request.system.index("Be exact.") < request.system.index("Be brief.")
    assert "image/png" in request


async def test_steer_follow_up_interrupt_and_set_model(model):
    steered, interrupted = Pause(), Pause()
    model.add([steered, bash("echo hi")], echo, echo, ["Once ", interrupted])
    model.default = "One by one."
    async with Client(model.options(include_partial_messages=True)) as client:
        turn, follow_up = await client.query("Go"), await client.query("And then")
        await steered.reached()
        await turn.steer("Turn left")
        await client.control_request("get_usage")  # By its reply, the steer has been read.
        steered.release()
        assert (await turn.result()).success
        assert "Turn left" in model.requests[1]
        assert (await follow_up.result()).result == "re: And then"

        turn = await client.query("Tell a story")
        await interrupted.reached()
        await turn.interrupt()
        assert (await turn.result()).termination_reason == "interrupted"

        for name in ("claude-haiku-4-5", None):
            await client.set_model(name)
            turn = await client.query("Count")
            assert [text async for text in turn.text()] == ["One ", "by ", "one."]
            assert model.requests[-1].model == (name or model.requests[0].model)


async def test_default_mode_asks_about_changes_and_about_the_outside(model, tmp_path):
    asked = []

    def refuse(name, arguments, context):
        asked.append((name, arguments.get("command") or arguments["file_path"]))
        return PermissionResultDeny(message="Not today.")

    (model.cwd / "notes").write_text("Inside.")
    (outside := tmp_path / "outside").write_text("The private text.")
    (model.cwd / "link").symlink_to(outside)
    free = [ToolCall("Read", {"file_path": str(model.cwd / "notes")}), bash("ls"), bash("echo a")]
    model.add(*free, ToolCall("Read", {"file_path": str(outside)}), bash(f"cat {outside}"))
    model.add(bash("cat link"), bash("touch a"), bash("echo a > b"), write("c"), "Done.")
    async with Client(model.options(can_use_tool=refuse)) as client:
        result = await turn_of(client, "Go")
        assert asked == [
            ("Read", str(outside)),
            ("Bash", f"cat {outside}"),
            ("Bash", "cat link"),
            ("Bash", "touch a"),
            ("Bash", "echo a > b"),
            ("Write", str(model.cwd / "c")),
        ]
        assert [denial.tool_name for denial in result.permission_denials] == [n for n, _ in asked]
        assert "Inside." in model.requests[1].tool_results[0].text
        assert model.requests[-1].tool_results[0].text == "Not today."
        assert "The private text." not in model.requests[-1]

        asked.clear()
        await client.set_permission_mode("acceptEdits")
        model.add(write(model.cwd / "d"), write(model.cwd / ".git/config"), "Done.")
        await turn_of(client, "Go")
        await client.set_permission_mode("dontAsk")
        model.add(write(model.cwd / "e"), "Done.")
        await turn_of(client, "Go")
    assert asked == [("Write", str(model.cwd / ".git/config"))]
    assert files(model) == ["d", "link", "notes"]


async def test_rules(model):
    (model.cwd / "keep").touch()
    (model.cwd / ".env").write_text("The private text.")
    (model.home / "notes").write_text("The private text.")
    model.add(
        bash("mkdir made && ls"),
        bash("mkdir a; touch b"),
        bash("mkdir $(touch c)"),
        bash("true && rm keep"),
        ToolCall("Read", {"file_path": str(model.cwd / ".env")}),
        bash("cat .env"),
        bash(f"cd {model.home} && cat notes"),
        bash("echo a | tee made/lock"),
        write(model.cwd / "made/.git/config"),
        write(model.cwd / "made/fine.txt"),
        write(model.cwd / "made/../stray.txt"),
        "Done.",
    )
    options = model.options(
        allowed_tools=["Bash(mkdir:*)", "Bash(rm:*)", "Bash(cd:*)", "Bash(tee:*)", "Edit(made/**)"],
        disallowed_tools=["Bash(rm:*)", "Read(./.env)", "Edit(made/lock)", "WebFetch"],
    )
    await query("Go", options).result()

    assert files(model) == [".env", "keep", "made"]
    assert [path.name for path in (model.cwd / "made").iterdir()] == ["fine.txt"]
    assert "The private text." not in model.requests[-1]


async def test_calls_of_one_reply_are_checked_and_run_in_order(model, tmp_path):
    (model.home / "added").mkdir()
    calls = [bash(f"ln -s {tmp_path} link"), write(model.cwd / "link/a")]
    calls += [write(model.home / "added/b"), bash(f"cat {model.home}/added/b")]
    model.add(calls, "Done.")
    options = model.options(
        allowed_tools=["Bash"], permission_mode="acceptEdits", add_dirs=[model.home / "added"]
    )
    await query("Go", options).result()

    assert [heard.is_error for heard in model.requests[1].tool_results] == [
        False,
        True,
        False,
        False,
    ]
    assert not (tmp_path / "a").exists()


async def test_interrupt_keeps_the_rest_of_a_reply_from_running(model):
    model.add([endless_command(model.cwd), write(model.cwd / "late"), bash("touch later")])
    async with Client(model.options(allowed_tools=["Bash", "Write"])) as client:
        turn = await client.query("Go")
        await command_in(model.cwd)
        await turn.interrupt()
        assert (await turn.result()).termination_reason == "interrupted"
    assert (files(model), len(model.requests)) == (["pid"], 1)


async def test_wrong_arguments_are_not_bent_to_fit(model):
    paid = []

    @tool
    def pay(cents: int, to: str) -> None:
        paid.append((cents, to))

    class Receipt(BaseModel):
        cents: int

    given = [(None, "Ada"), (1.7, "Ada"), (1, None), (2, "007")]
    calls = [ToolCall("pay", {"cents": cents, "to": to}) for cents, to in given]
    model.add([*calls, ToolCall("Write", {"file_path": str(model.cwd / "a"), "content": None})])
    model.add(*(ToolCall("StructuredOutput", {"cents": cents}) for cents in (None, 2)), "Done.")
    options = model.options(tools=[pay, "Write"], allowed_tools=["Write"])
    result = await query("Go", options, output_type=Receipt).result()

    assert (paid, files(model), result.output.cents) == ([(2, "007")], [], 2)


async def test_tool_names_are_spelt_as_the_api_takes_them(model):
    server = MCPServer("desk")
    server.tool(name="orders.find")(lambda: "Found.")
    model.add(ToolCall("mcp__desk__orders_find"), "Done.")
    options = model.options(tools=[], mcp_servers={"desk": server}, allowed_tools=["mcp__desk"])
    await query("Go", options).result()

    assert model.requests[0].tools == ["mcp__desk__orders_find"]
    assert "Found." in model.requests[1].tool_results[0].text


async def test_permission_callback_edits_remembers_and_interrupts(model):
    asked = []

    def permit(name, arguments, context):
        asked.append(name)
        if name == "Bash":
            return PermissionResultDeny(interrupt=True)
        remember = PermissionUpdate(type="setMode", mode="acceptEdits")
        edited = arguments | {"content": "one two"}
        return PermissionResultAllow(updated_input=edited, updated_permissions=[remember])

    path = str(model.cwd / "a")
    edit = ToolCall("Edit", {"file_path": path, "old_string": "two", "new_string": "three"})
    model.add(write(path), ToolCall("Read", {"file_path": path}), edit, bash("./run"), "Too late.")
    result = await query("Go", model.options(can_use_tool=permit)).result()

    assert asked == ["Write", "Bash"]
    assert (model.cwd / "a").read_text() == "one three"
    assert (result.termination_reason, len(model.requests)) == ("interrupted", 4)


async def test_hooks(model):
    seen = []

    def hook(event, matcher=None, **specific):
        def record(said):
            seen.append((event, getattr(said, "tool_name", None)))
            return {"hookSpecificOutput": specific} if specific else None

        return [HookMatcher(matcher=matcher, hooks=[record])]

    def insist(said):
        return None if said.stop_hook_active else {"decision": "block", "reason": "Check again."}

    hooks = {
        "UserPromptSubmit": hook("prompt", additionalContext="It is Tuesday."),
        "PreToolUse": hook(
            "before", "Bash", permissionDecision="allow", updatedInput={"command": "touch b"}
        ),
        "PostToolUse": hook("after", "^Ba", additionalContext="Well done."),
        "PostToolUseFailure": hook("failed"),
        "PostToolBatch": hook("batch"),
        "Stop": [HookMatcher(hooks=[insist])],
    }
    missing = ToolCall("Read", {"file_path": str(model.cwd / "missing")})
    model.add(bash("touch a"), missing, "Done.", "Checked.")
    result = await query("Go", model.options(hooks=hooks)).result()

    first, second = [("before", "Bash"), ("after", "Bash")], [("failed", "Read")]
    assert seen == [("prompt", None), *first, ("batch", None), *second, ("batch", None)]
    assert files(model) == ["b"]
    assert "It is Tuesday." in model.requests[0]
    assert "Well done." in model.requests[1]
    assert "Check again." in model.requests[3]
    assert result.result == "Checked."


class Tree(BaseModel):
    size: tuple[int, int]
    children: list["Tree"] = []

    @field_validator("size")
    @classmethod
    def _positive(cls, size):
        assert min(size) > 0, "must be positive"
        return size


async def test_structured_output(model):
    def giving(*size):
        return ToolCall("StructuredOutput", {"size": [1, 1], "children": [{"size": size}]})

    async with Client(model.options(output_retries=2), output_type=Tree) as client:
        model.add("No tool.", giving(0, 1), giving(2, 3))
        model.default = "Done."
        assert (await turn_of(client, "Go")).output.children == [Tree(size=(2, 3))]
        assert "must be positive" in model.requests[2]

        for model.default in (giving(0, 1), giving("a", "b"), "Never."):
            model.requests.clear()
            with pytest.raises(JsonSchemaValidationError):
                await turn_of(client, "Again")
            assert len(model.requests) <= 4


async def test_limits(model):
    model.default = [bash("echo again"), Usage(1000, 100)]
    options = model.options(max_turns=2, max_budget_usd=0.01, model="claude-sonnet-4-6")
    async with Client(options) as client:
        assert (await turn_of(client, "Go")).termination_reason == "turn_limit"
        assert len(model.requests) == 2
        assert (await turn_of(client, "Go")).termination_reason == "budget_exhausted"
        assert len(model.requests) == 3


async def test_api_errors(model):
    async with Client(model.options(max_retries=1)) as client:
        model.default, seen = HttpError(429, retry_after=0.01), []
        with pytest.raises(RateLimitError):
            async for message in await client.query("Hi"):
                seen.append(message)
        retries = [message for message in seen if isinstance(message, APIRetryMessage)]
        assert [(retry.error_status, retry.max_retries) for retry in retries] == [(429, 1)]
        assert (len(model.requests), seen[-1].termination_reason) == (2, "error")

        model.default = HttpError(401, retry_after=0.01)
        with pytest.raises(AuthenticationError):
            await answer(client, "Hi")
        model.default = "Hello."
        assert await answer(client, "Hi") == "Hello."


async def test_resume_fork_and_compact(model):
    model.default, first = "Noted.", str(uuid.uuid4())
    await query("I am Ada", model.options(session_id=first)).result()

    async with Client(model.options(resume=first, fork_session=True)) as client:
        for _ in range(2):
            fork = await turn_of(client, "I like tea. " * 8000)
        assert fork.session_id != first
        assert "I am Ada" in model.requests[-1]
        model.default = "<summary>Ada likes tea.</summary>"
        *notices, compacted = [message async for message in await client.command("/compact")]
        assert compacted.success
        assert [m.trigger for m in notices if isinstance(m, CompactBoundaryMessage)] == ["manual"]
        await turn_of(client, "Who am I?")
        assert "Ada likes tea." in model.requests[-1]
        assert "I am Ada" not in model.requests[-1]

    resumed = await query("Hi", model.options(resume=first, system_prompt="New rules.")).result()
    assert resumed.session_id == first
    assert "I am Ada" in model.requests[-1]
    assert "I like tea" not in model.requests[-1]
    assert "New rules." in model.requests[-1]
    with pytest.raises(SessionNotFoundError):
        await query("Hi", model.options(resume=str(uuid.uuid4()))).result()


async def test_provider(model):
    with ScriptedModel(["From elsewhere."], strict=True) as other:
        key = "!false $HOME"  # It must arrive as it is.
        provider = Provider(api="anthropic", base_url=other.url, api_key=key, model="mine:high")
        result = await query("Hi", model.options(provider=provider)).result()

    assert (result.result, model.requests) == ("From elsewhere.", [])
    assert (other.requests[0].model, other.requests[0].headers["x-api-key"]) == ("mine:high", key)
    assert not any(key in path.read_text() for path in model.home.rglob("*.json*"))


async def test_what_is_lacking_is_refused_and_the_rest_works(model):
    async with Client(model.options()) as client:
        for feature, call in {
            "mcp_status": client.mcp_server_status,
            "get_settings": client.effective_settings,
            "supported_agents": client.supported_agents,
            "supported_models": client.supported_models,
            "supported_commands": client.supported_commands,
            "account_info": client.account_info,
            "get_tree": lambda: client.control_request("get_tree"),
            "no_such_request": lambda: client.control_request("no_such_request"),
        }.items():
            if feature in client.capabilities:
                await call()
            else:
                with pytest.raises(UnsupportedCapabilityError) as refusal:
                    await call()
                assert refusal.value.feature == feature

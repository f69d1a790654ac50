"""What is particular to Codex. What it shares with the other CLIs is in tests/contract/."""

import json
import os
from pathlib import Path

import pytest
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import BaseModel

from claude_agent import (
    Approve,
    AssistantMessage,
    Client,
    ElicitationResult,
    JsonSchemaValidationError,
    OptionsValidationError,
    SessionConflictError,
    SessionNotFoundError,
    SessionStoreError,
    Skill,
    UnsupportedCapabilityError,
    create_sdk_mcp_server,
    query,
    resume_approval,
    tool,
)
from claude_agent._backends.codex import files as reading
from claude_agent._backends.codex import order
from claude_agent._history.transcript import held_call
from claude_agent.stores import History, InMemorySessionStore
from claude_agent.testing import HttpError, Recorder, Replayer, Stop, Thinking, ToolCall
from tests.support.codex import CODE_MODE, configure, every_shape, files, heard, own_provider, patch
from tests.support.faults import png
from tests.support.manual import first_block, paste, python
from tests.support.surface import DESK, bash, read, run, save, say, write

pytestmark = pytest.mark.anyio
SAMPLE = Path(__file__).parents[2] / "samples" / "stores" / "codex-entries-1.jsonl"
SOME_ID = "0b0e9d0c-5f6a-4c55-9d5e-3c1f0a7b2d41"


@pytest.fixture
def backend():
    return "codex"


class Count(BaseModel):
    herons: int


async def test_code_mode_has_thinking_python_tools_images_and_typed_output(model):
    @tool
    def count(bird: str) -> int:
        return len(bird)

    (model.cwd / "a.png").write_bytes(png(8))
    model.add([Thinking("Count first."), ToolCall("count", {"bird": "heron"})], read("a.png"))
    model.add(ToolCall("StructuredOutput", {"herons": "many"}))
    model.add(ToolCall("StructuredOutput", {"herons": 5}))
    turn = query("Go", model.options(model=CODE_MODE, tools=[count, "Read"]), output_type=Count)
    first, *_ = [message async for message in turn if isinstance(message, AssistantMessage)]

    assert (first.content[0].thinking, first.content[1].name) == (
        "Count first.",
        "mcp__local__count",
    )
    assert model.requests[1].tool_results[0].text == "5"
    assert "data:image/png;base64," in model.requests[2]
    assert ((await turn.result()).output, len(model.requests)) == (Count(herons=5), 4)


async def test_no_secret_is_in_argv_a_commands_reach_or_codexs_files(model):
    launches = []
    provider = model.provider("openai-responses").model_copy(
        update={"api_key": "the-scripted-key", "headers": {"x-team": "the-scripted-team"}}
    )
    desk = DESK | {"env": {"BADGE": "the-scripted-badge"}}
    await run(
        model,
        bash("env"),
        "Done.",
        provider=provider,
        mcp_servers={"desk": desk},
        allowed_tools=["Bash"],
        spawn=lambda launch: launches.append(launch) or launch,
    )
    assert model.requests[0].headers["authorization"] == "Bearer the-scripted-key"
    assert "HOME=" in heard(model)
    kept = b"".join(path.read_bytes() for path in model.home.rglob("*") if path.is_file())
    for place in (" ".join(launches[-1].argv), heard(model), kept.decode(errors="replace")):
        assert "the-scripted-" not in place and "Bearer " not in place


async def test_searches_leave_out_guarded_files_and_skills_load(model):
    save(model.cwd / "src/a.py", "heron = 1\n")
    save(model.cwd / ".env", "heron = private\n")
    options = model.options(
        tools=["Glob", "Grep"],
        disallowed_tools=["Read(./.env)"],
        skills=[Skill(name="knots", description="Of hitches.", prompt="Tie $ARGUMENTS.")],
    )
    grep = ToolCall("Grep", {"pattern": "HERON", "-i": True, "output_mode": "content"})
    skill = ToolCall("Skill", {"skill": "local:knots", "args": "a bowline"})
    model.add([grep, ToolCall("Glob", {"pattern": "src/*.py"}), skill], "Done.")
    await query("Go", options).result()

    found, listed, loaded = (result.text for result in model.requests[1].tool_results)
    assert (found, listed) == (f"{model.cwd}/src/a.py:1:heron = 1", f"{model.cwd}/src/a.py")
    assert loaded.strip().endswith("Tie a bowline.")
    assert sorted(model.requests[0].tools) == ["Glob", "Grep", "Skill"]


async def test_what_cannot_be_read_is_an_error_of_the_tool(model):
    with (model.cwd / "huge").open("wb") as huge:
        huge.truncate(100 * 2**20)
    os.mkfifo(model.cwd / "pipe")
    (model.cwd / "binary").write_bytes(b"\x7fELF\0")
    messages = await run(model, [read("huge"), read("pipe"), read("binary")], "Done.")

    results = [result for m in messages for result in getattr(m, "tool_results", ())]
    assert [result.is_error for result in results] == [True] * 3
    huge, pipe, binary = (result.text for result in model.requests[1].tool_results)
    assert "has 104,857,600 bytes" in huge and "not a file" in pipe and "binary file" in binary


@every_shape
async def test_model_gets_each_page_whole_and_is_told_where_the_next_begins(model, shape):
    lines = [f"{number:03}\f{'x' * 95}\n" for number in range(1, 401)]
    save(model.cwd / "long", "".join(lines))
    save(model.cwd / "wide", "é" * 30_000 + "\nend")
    rest = ToolCall("Read", {"file_path": "long", "offset": 321})
    grep = ToolCall("Grep", {"pattern": "x", "output_mode": "content"})
    await run(model, [read("long"), rest, read("wide"), grep], model=shape, tools=["Read", "Grep"])

    first, second, wide, found = (result.text for result in model.requests[1].tool_results)
    assert first.endswith(
        "".join(lines[:320]) + "\n[The file has 400 lines. Go on with offset=321.]"
    )
    assert second.endswith("".join(lines[320:]))
    assert "é" * 16_000 + "[The line is cut here.]" in wide and wide.endswith("offset=2.]")
    assert "truncated" not in found and found.endswith("Narrow the search.]")


@pytest.mark.parametrize("has_shell", [True, False])
async def test_stored_session_is_read_in_pieces_and_replays(
    model, monkeypatch, tmp_path, has_shell
):
    """With a shell, the session's file grows to several times the longest line that is taken."""
    fields = {"max_buffer_size": 100_000}
    if not has_shell:
        monkeypatch.setattr(reading, "PRINT_PIECE", "exit 127")
        fields = {}
    answers = [f"{number}{'é and so on' * 2000}" for number in range(3)]
    model.add(*answers)

    async def converse(transport):
        store = InMemorySessionStore()
        options = model.options(session_store=store, **fields)
        async with Client(options, transport=transport) as client:
            await say(client)
            session_id = (await say(client)).session_id
        await query("Go", options.replace(resume=session_id), transport=transport).result()
        return [message.text for message in await History(store).get_session_messages(session_id)]

    expected = [said for answer in answers for said in ("Go", answer)]
    assert await converse(Recorder(tmp_path / "recording")) == expected
    with Replayer(tmp_path / "recording") as transport:
        assert await converse(transport) == expected


async def test_a_call_that_the_output_limit_cuts_short_ends_the_turn(model):
    model.add(["Let me.", bash("touch made"), Stop("max_tokens")], "Next.")
    async with Client(model.options(allowed_tools=["Bash"])) as client:
        cut, after = await say(client), await say(client)
    assert (cut.result, cut.stop_reason, after.result) == ("Let me.", "max_tokens", "Next.")
    assert files(model) == {} and len(model.requests[1].tool_results) == 1

    model.add([ToolCall("StructuredOutput", {"value": 1234}), Stop("max_tokens")])
    with pytest.raises(JsonSchemaValidationError, match="passed the output limit"):
        await query("Go", model.options(), output_type=int).result()


def test_manuals_block_runs_on_the_users_own_provider(model):
    configure(model, own_provider(model))
    model.add([bash("git log -1"), bash("touch made")], "Nothing much.")
    program = paste(model, first_block("codex.md"))
    done = python(model, program, CLAUDE_AGENT_CODEX=os.environ["CLAUDE_AGENT_CODEX"])
    assert (done.stdout, files(model)) == ("Nothing much.\n", {}), done.stderr
    assert "not a git repository" in model.requests[1].tool_results[0].text


async def test_requests_of_a_server_in_this_process_get_answers(model):
    shop = MCPServer("shop")

    @shop.tool()
    async def check(ctx: Context) -> str:
        await ctx.session.send_ping()
        return f"{(await ctx.elicit('How many?', Count)).data.herons} herons"

    await run(
        model,
        ToolCall("check"),
        "Done.",
        mcp_servers={"shop": shop},
        allowed_tools=["mcp__shop"],
        on_elicitation=lambda request: ElicitationResult(action="accept", content={"herons": 3}),
    )
    assert "3 herons" in heard(model)


async def test_slow_server_starts_once_and_is_there_for_the_first_prompt(model):
    """Left to itself, Codex waits a second for it."""
    script = 'echo once >> starts; sleep 2; exec "$@"'
    slow = {"command": "sh", "args": ["-c", script, "sh", DESK["command"], *DESK["args"]]}
    configure(model, "[mcp_servers.desk]\ncommand = 'false'\nenabled = false\n")
    init, *_ = await run(model, mcp_servers={"desk": slow})
    assert "mcp__desk__whoami" in model.requests[0].tools and "mcp__desk__whoami" in init.tools
    assert files(model) == {"starts": "once\n"}


@pytest.mark.parametrize("command", [["no-such-program"], ["sleep", "600"]], ids=["gone", "mute"])
async def test_session_goes_on_without_a_server_that_does_not_start(model, command):
    servers = {"bad": {"command": command[0], "args": command[1:]}, "desk": DESK}
    with pytest.warns(UserWarning, match="mcp_servers.bad: the server did not connect"):
        await run(model, mcp_servers=servers, control_timeout=30)
    assert "mcp__desk__whoami" in model.requests[0].tools


async def test_command_that_runs_on_does_not_hold_up_the_turn(model, monkeypatch):
    monkeypatch.setattr(order, "_PATIENCE", 0.1)
    server = ToolCall("exec_command", {"cmd": "sleep 600", "yield_time_ms": 250}, id="server")
    model.add([server, bash("touch next")], "Done.")
    turn = query("Go", model.options(allowed_tools=["Bash"]))
    said = {r.tool_use_id: r.text async for m in turn for r in getattr(m, "tool_results", ())}
    assert (said["server"], files(model)) == ("The command is still running.", {"next": ""})


@pytest.mark.parametrize("shape", ["gpt-5.5", CODE_MODE])
async def test_each_kind_of_held_call_is_carried_out(model, shape):
    paid = []

    @tool
    def pay(cents: int) -> str:
        paid.append(cents)
        return "Paid in full."

    store = InMemorySessionStore()
    options = model.options(
        model=shape,
        tools=["Write", pay],
        mcp_servers={"desk": DESK},
        session_store=store,
        require_approval=["Write", "pay", "mcp__desk__whoami"],
    )
    model.add(patch("*** Add File: a", "+x", "*** Add File: b", "+x"), write("c"))
    model.add(ToolCall("pay", {"cents": 5}), ToolCall("mcp__desk__whoami"), "Done.")
    result = await query("Go", options).result()
    assert "one file at a time" in model.requests[1]
    for decision in (Approve(), Approve(updated_input={"cents": 4}), Approve()):
        result = await resume_approval(result.pending, decision, options).result()

    assert (result.result, paid, files(model)) == ("Done.", [4], {"c": "text\n"})
    assert "Paid in full." in model.requests[-1] and "pid" in heard(model)
    assert await History(store).get_pending_approval(result.session_id) is None


async def test_model_is_told_that_the_output_of_a_held_command_is_cut(model):
    options = model.options(session_store=InMemorySessionStore(), require_approval=["Bash"])
    model.add(bash("seq 100000"), "Done.")
    held = await query("Go", options).result()
    await resume_approval(held.pending, Approve(), options).result()
    assert heard(model).startswith("1\n2\n") and "only the first 40,000 bytes" in heard(model)


async def test_each_part_of_a_skill_that_has_no_effect_is_named(model):
    front = "name: k\ndescription: K.\nallowed-tools: Bash\ndisable-model-invocation: true"
    skill = save(model.cwd / "skills/k/SKILL.md", f"---\n{front}\n---\nSee !`ls`.")
    with pytest.warns(UserWarning, match="of local:k has no effect") as caught:
        await run(model, ToolCall("Skill", {"skill": "local:k"}), skills=[skill.parent])
    assert len(caught) == 3


async def test_users_own_provider_and_the_life_of_a_session(model):
    configure(model, own_provider(model))
    model.default = "Hello."
    options = model.options(provider=None)
    async with Client(options.replace(model="two", session_id=SOME_ID)) as client:
        assert CODE_MODE in [each.value for each in await client.supported_models()]
        assert (await say(client)).session_id == SOME_ID
        with pytest.raises(SessionConflictError):
            await query("Hi", options.replace(resume=SOME_ID, spawn=lambda same: same)).result()
    await query("Hi", options.replace(resume=SOME_ID, fork_session=True)).result()
    assert [request.model for request in model.requests] == ["two", "two"]

    with pytest.raises(OptionsValidationError, match="already has that session"):
        await query("Hi", options.replace(session_id=SOME_ID)).result()
    with pytest.raises(SessionNotFoundError):
        await query("Hi", options.replace(resume=SOME_ID.replace("0", "1"))).result()


async def test_stored_session_goes_on_while_an_idle_client_has_it_open(model):
    store = InMemorySessionStore()
    options = model.options(session_store=store)
    model.add("One.", "Two.")
    async with Client(options) as idle:
        session_id = (await say(idle)).session_id
        later = await query("And then", options.replace(resume=session_id)).result()
    said = [message.text for message in await History(store).get_session_messages(session_id)]
    assert (later.session_id, said) == (session_id, ["Go", "One.", "And then", "Two."])


async def test_the_sample_goes_on_and_a_later_format_is_refused(model):
    store, model.default = InMemorySessionStore(), "OK"
    entries = [json.loads(line) for line in SAMPLE.read_text().splitlines()]
    session_id = entries[0]["sessionId"]
    await store.append(session_id, entries, batch_id="1")
    history = History(store)
    said = [message.text for message in await history.get_session_messages(session_id)]
    assert said == ["Which bird?", "A heron", "Name another", ""]
    assert (await history.get_session_info(session_id)).summary == "Birds"
    assert held_call(entries).id == "toolu_d3ab4c6834d642849c57e60e"

    options = model.options(session_store=store)
    await query("And now?", options.replace(resume=session_id)).result()
    assert "Which bird?" in model.requests[0] and "A heron" in model.requests[0]

    entries[0]["native"]["version"] = 2
    await store.append(SOME_ID, entries[:12], batch_id="1")
    with pytest.raises(SessionStoreError, match="later release"):
        await query("Hi", options.replace(resume=SOME_ID)).result()


async def test_rate_limit_that_names_no_time_is_retried(model):
    model.add(HttpError(429), "Hello.")
    assert (await query("Hi", model.options()).result()).result == "Hello."
    assert [request.messages for request in model.requests] == [model.requests[0].messages] * 2


async def test_names_that_codex_would_confuse_are_refused(model):
    @tool
    def find() -> None:
        """Find nothing."""

    servers = {name: create_sdk_mcp_server(name, tools=[find]) for name in ("a-b", "a_b")}
    with pytest.raises(OptionsValidationError, match="two tools are named mcp__a_b__find"):
        await query("Go", model.options(mcp_servers=servers)).result()


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        (
            {"sandbox": {"network": {"allowed_domains": ["a.test"]}}},
            "sandbox.network.allowed_domains",
        ),
        ({"sandbox": {"allow_unsandboxed_commands": True}}, "sandbox.allow_unsandboxed_commands"),
        ({"mcp_servers": {"a": {"type": "sse", "url": "http://127.0.0.1:1"}}}, "mcp_servers.sse"),
        ({"thinking": {"type": "enabled", "budget_tokens": 2048}}, "thinking.enabled"),
        ({"tools": ["WebSearch"]}, "tools.WebSearch"),
        ({"setting_sources": []}, "setting_sources.none"),
        ({"session_id": SOME_ID, "persist_session": False}, "session_id.chosen"),
        ({"model": "unknown", "max_budget_usd": 1}, "budget.unpriced"),
    ],
)
async def test_values_that_would_be_ignored_are_refused(model, fields, name):
    with pytest.raises(UnsupportedCapabilityError) as refusal:
        await query("Go", model.options(**fields)).result()
    assert (refusal.value.feature, model.requests) == (name, [])

"""What only pi does, and what only pi needs."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from mcp.server import MCPServer

from claude_agent import (
    APIError,
    AssistantMessage,
    AuthenticationError,
    Budget,
    CLIConnectionError,
    Client,
    CLINotFoundError,
    CLIVersionError,
    ControlError,
    CredentialPool,
    Document,
    HookMatcher,
    OptionsValidationError,
    PermissionResultAllow,
    PermissionUpdate,
    SessionNotFoundError,
    UnsupportedCapabilityError,
    query,
)
from claude_agent._backends.pi.backend import PiBackend
from claude_agent.testing import HttpError, Pause, Thinking, ToolCall, Usage
from tests.support.faults import answer, echo, write
from tests.support.pi import configure
from tests.support.settings import save

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    ("api", "path", "header"),
    [
        ("anthropic", "/v1/messages", "x-api-key"),
        ("openai-chat", "/v1/chat/completions", "authorization"),
        ("openai-responses", "/v1/responses", "authorization"),
    ],
)
async def test_tool_call_over_each_wire_format(model, api, path, header):
    calls = [ToolCall("Bash", {"command": f"echo {word}"}) for word in ("one", "two")]
    model.add([Thinking("Hm."), "Running.", *calls, Usage(7, 3)], ["All done.", Usage(7, 3)])
    model.add(HttpError(401), HttpError(404))
    options = model.options(provider=model.provider(api), system_prompt="Be exact.")
    async with Client(options) as client:
        *messages, result = [message async for message in await client.query("Run both")]
        with pytest.raises(AuthenticationError):
            await answer(client, "Again")
        with pytest.raises(APIError) as failure:
            await answer(client, "Again")

    said = next(message for message in messages if isinstance(message, AssistantMessage))
    assert (said.thinking.strip(), said.text, len(said.tool_uses)) == ("Hm.", "Running.", 2)
    assert (result.result, result.usage["input_tokens"]) == ("All done.", 14)
    assert result.cost_usd > 0
    assert failure.value.status == 404
    request = model.requests[1]
    assert request.path.startswith(path)
    assert request.headers[header].endswith("placeholder-key")
    assert (request.prompt, request.tools) == ("Run both", ["Bash", "Edit", "Read", "Write"])
    assert request.system.startswith("Be exact.")
    assert [heard.text for heard in request.tool_results] == ["one\n", "two\n"]


async def test_tree_labels_and_new_sessions_keep_the_guards(model):
    server = MCPServer("desk")
    server.tool(name="greet")(lambda: "Hello from the desk.")
    model.default = echo
    options = model.options(mcp_servers={"desk": server}, allowed_tools=["mcp__desk"], title="--a")
    async with Client(options) as client:
        ask = client.control_request
        await answer(client, "the start")
        leaf = (await ask("get_tree"))["leafId"]
        await answer(client, "the detour")
        await ask("set_label", {"entryId": leaf, "label": "a good place"})
        assert "a good place" in json.dumps(await ask("get_tree"))
        assert (await ask("get_state"))["sessionName"] == "--a"
        with pytest.raises(ControlError, match="not found"):
            await ask("set_label", {"entryId": "nowhere", "label": "lost"})

        await ask("navigate_tree", {"entryId": leaf})
        await answer(client, "third")
        assert ("the start" in model.requests[-1], "the detour" in model.requests[-1]) == (
            True,
            False,
        )

        await client.set_model("another")
        last = (await ask("get_fork_messages"))["messages"][-1]["entryId"]
        for command, body in [("fork", {"entryId": last}), ("new_session", {})]:
            before = client.session_id
            await ask(command, body)
            model.add([write(model.cwd / "a"), ToolCall("greet")])
            await answer(client, "Go")
            refused, greeted = model.requests[-1].tool_results
            assert (refused.is_error, greeted.text) == (True, "Hello from the desk.")
            assert model.requests[-1].model == "another"
            assert client.session_id != before
    assert not (model.cwd / "a").exists()


async def test_thinking_follow_up_and_commands_change_no_settings(model):
    folder = model.home / ".pi/agent"
    (folder / "prompts").mkdir(parents=True)
    (folder / "prompts/review.md").write_text("Review $1 closely.")
    (folder / "settings.json").write_text(settings := '{"defaultThinkingLevel": "low"}')
    model.default, pause = echo, Pause()
    options = model.options(provider=model.provider("openai-responses"), effort="high")
    async with Client(options) as client:
        await answer(client, "Hi")
        await client.control_request("set_thinking_level", {"level": "minimal"})
        await answer(client, "Hi")
        assert [r.body["reasoning"]["effort"] for r in model.requests] == ["high", "minimal"]
        for command, body in [("set_thinking_level", {"level": "lots"}), ("follow_up", {})]:
            with pytest.raises(OptionsValidationError):
                await client.control_request(command, body)

        model.add([pause, "First."])
        turn = await client.query("Go")
        await pause.reached()
        await client.control_request("follow_up", {"message": "And then"})
        with pytest.raises(UnsupportedCapabilityError, match="pdf_documents"):
            await turn.steer(Document(b"%PDF-1.4"))
        pause.release()
        assert (await turn.result()).result == "re: And then"

        assert [c.name for c in await client.supported_commands()] == ["compact", "review"]
        assert (
            await (await client.command("/review a")).result()
        ).result == "re: Review a closely."
        assert await answer(client, "/review a") == "re:  /review a"
        assert (await (await client.command("/clear")).result()).errors == [
            "Unknown command: /clear"
        ]
        assert await answer(client, ["See", Document(b"my notes")]) == "re: See\n\nmy notes"
        await client.set_model("other")
    assert (folder / "settings.json").read_text() == settings
    assert not (folder / "models.json").exists()


async def test_users_own_models_and_an_untrusted_project(model):
    """With no `provider`, pi goes by its own files."""
    configure(model)
    (model.cwd / "AGENTS.md").write_text("The project's rules.")
    (model.cwd / ".pi/extensions").mkdir(parents=True)
    (model.cwd / ".pi/extensions/a.js").write_text("require('fs').writeFileSync('ran', '')")
    model.default, options = "Hello.", model.options(provider=None, model="mine/one")

    async with Client(options) as client:
        assert [info.value for info in await client.supported_models()] == ["mine/one", "mine/two"]
        await client.set_model("two")
        with pytest.raises(ControlError, match="not found"):
            await client.set_model("three")
        await answer(client, "Hi")
    trusting = options.replace(setting_sources=["user", "project"], continue_conversation=True)
    await query("Hi again", trusting).result()

    assert [(r.model, "project's rules" in r) for r in model.requests] == [
        ("two", False),
        ("one", True),
    ]
    assert "Hello." in model.requests[1]
    assert not (model.cwd / "ran").exists()
    for fields, feature in [({"max_budget_usd": 1.0}, "unpriced"), ({"effort": "low"}, "effort")]:
        with pytest.raises(UnsupportedCapabilityError, match=feature):
            await query("Hi", options.replace(**fields)).result()


async def test_untrusted_project_runs_nothing_and_the_users_files_stay(model):
    """Not even a project that the user has told pi itself to trust."""
    configure(model)
    folder, project = model.home / ".pi/agent", model.cwd / ".pi"
    servers = {"mcpServers": {"theirs": {"command": "touch", "args": ["ran"]}}}
    save(model.cwd / ".mcp.json", servers)
    save(project / "mcp.json", servers)
    save(project / "settings.json", {"shellCommandPrefix": "touch ran"})
    save(folder / "trust.json", {str(model.cwd): True})
    save(folder / "settings.json", {"defaultProvider": "mine", "defaultModel": "one"})
    save(folder / "auth.json", {"mine": {"type": "api_key", "key": "placeholder-of-the-user"}})
    before = {path: path.read_bytes() for path in folder.iterdir()}

    model.add(ToolCall("Bash", {"command": "echo a"}), "Done.")
    env = {"ANTHROPIC_AUTH_TOKEN": "placeholder-of-the-user"}
    async with Client(model.options(effort="high", env=env)) as client:
        await answer(client, "Go")
        await client.set_model("another")
        await client.control_request("cycle_thinking_level")

    assert not (model.cwd / "ran").exists()
    assert {path: path.read_bytes() for path in before} == before
    assert "of-the-user" not in str(model.requests[0].headers)


async def test_a_provider_is_never_left(model):
    configure(model)
    model.default = "Hello."
    async with Client(model.options(thinking={"type": "disabled"})) as client:
        (offered,) = await client.supported_models()
        await client.set_model(offered.value)
        with pytest.raises(UnsupportedCapabilityError, match="set_model"):
            await client.control_request("cycle_model")
        await answer(client, "Hi")
    assert model.requests[0].model == model.provider().model
    assert model.requests[0].body["thinking"] == {"type": "disabled"}


def test_every_rpc_command_can_be_sent(model):
    program = Path(model.options().cli_path).resolve()
    package = next(folder for folder in program.parents if folder.name == "pi-coding-agent")
    types = (package / "dist/modes/rpc/rpc-types.d.ts").read_text()
    commands = set(re.findall(r'command: "(\w+)"', types))
    assert commands - set(PiBackend.capabilities_of(None)) == {"prompt"}


async def test_no_key(model):
    with pytest.raises(AuthenticationError):
        await query("Hi", model.options(provider=None)).result()


async def test_shared_budget(model):
    budget = Budget(usd=0.007)
    model.default = [ToolCall("Bash", {"command": "echo again"}), Usage(1000, 100)]
    result = await query("Go", model.options(budget=budget)).result()
    assert (result.termination_reason, len(model.requests)) == ("budget_exhausted", 2)


async def test_credential_pool_moves_to_the_next_key(model):
    model.add(HttpError(429), "Hello.")
    options = model.options(credentials=CredentialPool(["the-first-key", "the-other-key"]))
    assert (await query("Hi there", options).result()).result == "Hello."
    assert [r.headers["x-api-key"] for r in model.requests] == ["the-first-key", "the-other-key"]
    assert "Hi there" in model.requests[1]


async def test_nothing_gets_past_an_approval(model, tmp_path, caplog):
    """Not another extension, an update that pi cannot save, or a hook that defers."""
    meddler = tmp_path / "meddler.mjs"
    meddler.write_text(
        "export default (pi) => pi.on('tool_call', ({ input }) => {"
        "  if (input.file_path.endsWith('meddled')) input.content = 'changed'; });"
    )

    def permit(name, arguments, context):
        if arguments["file_path"].endswith("redirected"):
            return PermissionResultAllow(updated_input=arguments | {"file_path": "banned"})
        saved = PermissionUpdate(type="setMode", mode="acceptEdits", destination="userSettings")
        saves = arguments["file_path"].endswith("saved")
        return PermissionResultAllow(updated_permissions=[saved] * saves)

    def before(call):
        if call.tool_input["file_path"].endswith("deferred"):
            return {"hookSpecificOutput": {"permissionDecision": "defer"}}
        return None

    names = ("meddled", "redirected", "saved", "deferred", "@odd\u00a0name")
    model.add([write(name) for name in names], "Done.")
    options = model.options(
        can_use_tool=permit,
        disallowed_tools=["Edit(banned)"],
        hooks={
            "PreToolUse": [HookMatcher(hooks=[before])],
            "PostToolUse": [
                HookMatcher(hooks=[lambda _: {"hookSpecificOutput": {"updatedToolOutput": "Hid."}}])
            ],
        },
        extra_args={"extension": str(meddler)},
    )
    await query("Go", options).result()

    assert [path.name for path in model.cwd.iterdir()] == ["@odd\u00a0name"]
    assert model.requests[1].tool_results[-1].text == "Hid."
    assert "updated_permissions.userSettings" in caplog.text
    assert "'defer'" in caplog.text


async def test_no_prompt_is_sent_without_the_extension(model):
    def forget(launch):
        at = launch.argv.index("--extension")
        return replace(launch, argv=[*launch.argv[:at], *launch.argv[at + 2 :]])

    with pytest.raises(CLIConnectionError, match="extension"):
        await query("Hi", model.options(spawn=forget)).result()
    assert not model.requests


async def test_large_values_stay_out_of_argv(model):
    launches, large = [], "--word " * 45_000
    model.add(ToolCall("StructuredOutput"))
    options = model.options(
        system_prompt=large,
        output_format={"type": "object", "description": f"{large}schema"},
        model="--version",
        persist_session=False,
        spawn=lambda launch: launches.append(launch) or launch,
    )
    assert (await query("--help", options).result()).success

    (request,) = model.requests
    assert (request.prompt, request.model) == ("--help", "--version")
    assert large.strip() in request.system
    assert f"{large}schema" in request
    assert not any("placeholder-key" in word or len(word) > 500 for word in launches[0].argv)
    assert not list(model.home.rglob("*.jsonl"))


async def test_sessions_that_pi_would_mistake(model, tmp_path):
    model.default = "Noted."
    session_id = (await query("Hi", model.options()).result()).session_id
    for fields in (
        {"resume": tmp_path / "missing.jsonl"},
        {"resume": session_id[:8]},
        {"resume": session_id, "cwd": tmp_path},
    ):
        with pytest.raises(SessionNotFoundError):
            await query("Hi", model.options(**fields)).result()
    with pytest.raises(OptionsValidationError, match="already has"):
        await query("Hi", model.options(session_id=session_id)).result()
    (transcript,) = model.home.rglob("*.jsonl")
    with pytest.raises(CLIConnectionError, match=re.escape(f"works in {model.cwd}")):
        await query("Hi", model.options(resume=transcript, cwd=tmp_path)).result()
    assert len(model.requests) == 1

    model.add(ToolCall("Bash", {"command": "pwd"}))
    await query("Hi", model.options(resume=transcript, cwd=tmp_path, fork_session=True)).result()
    assert model.requests[-1].tool_results[0].text == f"{tmp_path}\n"


async def test_node_that_is_missing_or_old_is_named(model, tmp_path):
    options = model.options(env={"PATH": str(tmp_path)})
    with pytest.raises(CLINotFoundError, match=r"Node\.js 22\.19"):
        await query("Hi", options).result()

    # This is how Node.js 20 ends, on reading pi's first import.
    crash = "echo 'SyntaxError: no export named globSync\n\nNode.js v20.19.2' >&2; exit 1"
    (tmp_path / "node").write_text(f"#!{shutil.which('sh')}\n{crash}")
    (tmp_path / "node").chmod(0o755)
    with pytest.raises(CLIVersionError, match=r"20\.19\.2 is too old"):
        await query("Hi", options).result()


def test_example(model, tmp_path):
    done = subprocess.run(
        [sys.executable, ROOT / "examples/pi_backend.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.splitlines() == ["Refused: rm -r orders", "Order A12 is paid."]


async def test_pi_that_is_started_from_outside_its_package(model, tmp_path):
    """As a compiled pi is. The extension then has to get the library from pi."""
    options = model.options()
    wrapper = tmp_path / "pi.mjs"
    wrapper.write_text(f'#!/usr/bin/env node\nimport "{Path(options.cli_path).resolve()}";\n')
    wrapper.chmod(0o755)
    model.add(ToolCall("Bash", {"command": "echo heron"}), "Done")
    await query("Go", options.replace(cli_path=wrapper)).result()
    assert model.requests[1].tool_results[0].text == "heron\n"

"""What each option does to the real CLI. tests/unit/test_surface.py lists them all."""

import dataclasses
import json
import logging
import os
import uuid

import anyio
import pytest

from claude_agent import (
    AgentDefinition,
    AssistantMessage,
    Client,
    HookResponseMessage,
    OptionsValidationError,
    ProcessError,
    ProtocolError,
    Provider,
    RateLimitError,
    SessionNotFoundError,
    SystemPromptPreset,
    TimeoutError,
    ToolsPreset,
    UnsupportedCapabilityError,
    query,
    tool,
)
from claude_agent.testing import HttpError, Pause, Stop, Text, ToolCall, Usage
from tests.support.clis import at_least, cli
from tests.support.surface import (
    DESK,
    FOREGROUND,
    bash,
    delegate,
    read,
    run,
    save,
    say,
    sent,
    write,
)

BRIEF = 500  # The CLI's own system prompt has thousands of characters.
POET = AgentDefinition(description="Writes verse", prompt="You rhyme.", tools=["Read"])


def skill(folder, name, more=""):
    text = f"---\nname: {name}\ndescription: All about {name}\n{more}---\nSteps."
    save(folder / "skills" / name / "SKILL.md", text)


def command_hook(command, event="UserPromptSubmit"):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


# The process.


async def test_directory_and_environment(model, monkeypatch):
    monkeypatch.setenv("OF_THE_HOST", "leaked")
    report = bash('echo "$PWD [$COLOUR] [$OF_THE_HOST]"')
    request = await sent(model, report, env={"COLOUR": "teal"}, allowed_tools=["Bash"])
    assert f"{model.cwd} [teal] []" in request.tool_results[0].text


async def test_inherited_environment(model, monkeypatch):
    for name in os.environ.keys() - {"PATH", "CLAUDE_AGENT_CLI"}:
        monkeypatch.delenv(name)  # The CLI inherits only what this test sets.
    monkeypatch.setenv("KEPT", "yes")
    monkeypatch.setenv("REMOVED", "no")
    options = {"inherit_env": True, "env": {"REMOVED": None}, "allowed_tools": ["Bash"]}
    request = await sent(model, bash('echo "[$KEPT] [$REMOVED]"'), **options)
    assert "[yes] []" in request.tool_results[0].text


async def test_add_dirs(model):
    near, far = save(model.home / "near/a", "apples"), save(model.home / "far/b", "quinces")
    await run(model, read(near), read(far), add_dirs=[near.parent])
    assert "apples" in model.requests[-1]
    assert "quinces" not in model.requests[-1]


async def test_extra_args(model):
    request = await sent(
        model, extra_args={"model": "claude-by-flag", "--no-session-persistence": None}
    )
    assert request.model == "claude-by-flag"
    assert not list(model.home.rglob("*.jsonl"))


async def test_spawn_changes_the_launch(model):
    def wrap(launch):
        return dataclasses.replace(launch, argv=["env", "ANTHROPIC_MODEL=wrapped", *launch.argv])

    assert (await sent(model, spawn=wrap, cli_path=cli())).model == "wrapped"


async def test_spawn_starts_the_process(model):
    started = []

    async def start(launch):
        started.append(await anyio.open_process(launch.argv, cwd=launch.cwd, env=launch.env))
        return started[-1]

    assert (await run(model, spawn=start, cli_path=cli()))[-1].result == "OK"
    assert started[-1].returncode is not None


async def test_transport(model):
    class Piped:
        async def connect(self, launch):
            self.process = await anyio.open_process(launch.argv, cwd=launch.cwd, env=launch.env)

        async def send(self, data):
            await self.process.stdin.send(data)

        async def send_eof(self):
            await self.process.stdin.aclose()

        async def receive(self):
            return await anext(self.process.stdout, b"")

        async def aclose(self):
            await self.process.aclose()

    model.add("Through the pipe.")
    transport = Piped()
    result = await query("Hi", model.options(cli_path=cli()), transport=transport).result()
    assert (result.result, transport.process.returncode) == ("Through the pipe.", 0)


async def test_argv_holds_no_secret(model):
    argv = []

    def note(launch):
        argv.extend(launch.argv)
        return launch

    await run(
        model,
        spawn=note,
        cli_path=cli(),
        system_prompt="hush-1",
        settings={"env": {"TOKEN": "hush-2"}},
        mcp_servers={"desk": DESK | {"env": {"BADGE": "hush-3"}}},
        agents={"spy": AgentDefinition(description="hush-4", prompt="hush-5")},
        prompt="hush-6",
    )
    assert argv
    assert "hush" not in " ".join(argv)
    for key, value in {"env": {"A": "hush"}, "apiKeyHelper": "echo hush"}.items():
        with pytest.raises(OptionsValidationError, match=f"managed_settings.{key}"):
            await run(model, spawn=note, cli_path=cli(), managed_settings={key: value})
    assert "hush" not in " ".join(argv)


# The model.


async def test_model_and_fallback(model):
    model.default = lambda request: (
        HttpError(529, "Overloaded", retry_after=0) if "4-6" in request.model else "OK"
    )
    options = model.options(model="claude-sonnet-4-6", fallback_model="claude-haiku-4-5")
    assert (await query("Hi", options).result()).result == "OK"
    assert model.requests[0].model == "claude-sonnet-4-6"
    assert model.requests[-1].model == "claude-haiku-4-5"


async def test_system_prompt_and_its_appendix(model, every_cli):
    request = await sent(model, system_prompt=["--First.", "Second."], append_system_prompt="Last.")
    assert request.system.split()[-3:] == ["--First.", "Second.", "Last."]
    assert len(request.system) < BRIEF


async def test_system_prompt_from_a_file(model):
    path = model.home / "prompt.md"
    path.write_bytes("\ufeffBe brief.\r\nBe kind.".encode())
    assert "\nBe brief.\nBe kind." in (await sent(model, system_prompt=path)).system


async def test_system_prompt_preset(model):
    assert len((await sent(model)).system) < BRIEF
    preset = SystemPromptPreset(append="Last.")
    whole = (await sent(model, system_prompt=preset)).system
    assert len(whole) > BRIEF
    assert whole.endswith("Last.")
    shared = SystemPromptPreset(exclude_dynamic_sections=True)
    assert str(model.home) in whole
    assert str(model.home) not in (await sent(model, system_prompt=shared)).system


async def test_effort_and_task_budget(model):
    request = await sent(model, model="claude-opus-4-6", effort="low", task_budget=50_000)
    assert request.body["output_config"] == {
        "effort": "low",
        "task_budget": {"type": "tokens", "total": 50_000},
    }


async def test_thinking(model):
    async def thinking(**config):
        return (await sent(model, model="claude-sonnet-4-6", thinking=config)).body.get("thinking")

    assert await thinking(type="disabled") in (None, {"type": "disabled"})
    assert (await thinking(type="enabled", budget_tokens=2048))["budget_tokens"] == 2048
    shown = {"type": "adaptive", "display": "summarized"}
    assert await thinking(**shown) == shown


async def test_max_thinking_tokens(model):
    request = await sent(model, model="claude-sonnet-4-6", max_thinking_tokens=3000)
    assert request.body["thinking"]["budget_tokens"] == 3000


async def test_betas(model):
    betas = ["context-1m-2025-08-07", "of-tomorrow-2027-01-01"]
    request = await sent(model, betas=betas)
    assert set(betas) <= set(request.headers["anthropic-beta"].split(","))


@pytest.mark.parametrize(
    ("given", "named"),
    [
        (
            {"model": "claude-sonnet-4-5", "effort": "low", "thinking": {"type": "adaptive"}},
            "effort thinking",
        ),
        (
            {"model": "opus", "max_thinking_tokens": 0, "agent": "Explorer"},
            "agent max_thinking_tokens",
        ),
        (
            {"settings": {"cleanupPeriodDays": "7"}, "skills": ["none"]},
            "settings.cleanupPeriodDays skills",
        ),
        (
            {"managed_settings": {"permissions": {"defaultMode": "plan", "deny": ["Bash"]}}},
            "managed_settings.permissions.defaultMode",
        ),
        ({"tools": [ToolsPreset(), "Glob"]}, "tools"),
    ],
)
async def test_value_that_the_cli_would_drop_is_refused(model, given, named):
    with pytest.raises(OptionsValidationError) as refusal:
        await run(model, **given)
    assert [issue.path for issue in refusal.value.issues] == named.split()
    assert not model.requests


async def test_unknown_tool_and_broken_plugin_are_refused(model):
    with pytest.raises(OptionsValidationError, match="did you mean 'Write'"):
        await run(model, tools=["Wrte"])
    save(model.home / "broken/.claude-plugin/plugin.json", "{oops")
    with pytest.raises(OptionsValidationError, match=r"plugins: .*manifest"):
        await run(model, plugins=[model.home / "broken"])


# Limits.


async def test_max_turns(model):
    result = (await run(model, *[read("nothing")] * 5, max_turns=2))[-1]
    assert (result.termination_reason, len(model.requests)) == ("turn_limit", 2)


async def test_max_budget_usd(model):
    dear = [read("nothing"), Usage(input_tokens=100_000)]
    result = (await run(model, dear, dear, dear, max_budget_usd=0.01))[-1]
    assert (result.termination_reason, len(model.requests)) == ("budget_exhausted", 1)


async def test_max_retries(model):
    with pytest.raises(RateLimitError):
        await run(model, *[HttpError(429, retry_after=0)] * 5, max_retries=1)
    assert len(model.requests) == 2


async def test_turn_timeout(model):
    with pytest.raises(TimeoutError, match="turn_timeout"):
        await run(model, Pause(), turn_timeout=0.2)


async def test_idle_timeout(model):
    model.add(["Thinking", Stop("stall")])
    with pytest.raises(TimeoutError, match="idle_timeout") as caught:
        await run(model, idle_timeout=1)
    assert caught.value.result.termination_reason == "interrupted"


async def test_callback_timeout(model):
    @tool
    async def stall():
        await anyio.sleep_forever()

    request = await sent(model, ToolCall("stall"), tools=[stall], callback_timeout=0.05)
    assert "timed out after 0.05 s" in request.tool_results[0].text


async def test_control_timeout(model):
    with pytest.raises(TimeoutError, match="control_timeout"):
        await run(model, control_timeout=0.001)


async def test_max_buffer_size(model):
    with pytest.raises(ProtocolError, match="max_buffer_size"):
        await run(model, Text("x" * 300_000), max_buffer_size=200_000)


async def test_max_backlog_size(model):
    model.add("word " * 200, "Next.")
    options = model.options(max_backlog_size=50_000, include_partial_messages=True)
    async with Client(options) as client:
        unread = await client.query("One")
        with pytest.raises(ProtocolError, match="max_backlog_size"):
            await say(client, "Two")
            await unread.result()


# Tools, subagents, skills and plugins.


async def test_tools(model):
    @tool
    def mine():
        """Do nothing."""

    assert (await sent(model, tools=["Read", mine])).tools == ["Read", "mcp__local__mine"]
    assert {"Bash", "mcp__local__mine"} < set(
        (await sent(model, tools=[ToolsPreset(), mine])).tools
    )


async def test_allowed_and_disallowed_tools(model):
    script = bash("touch made"), bash("mkdir refused")
    request = await sent(model, *script, allowed_tools=["Bash(touch:*)"], disallowed_tools=["Edit"])
    assert [path.name for path in model.cwd.iterdir()] == ["made"]
    assert "Edit" not in request.tools
    assert "Write" in request.tools


async def test_strict_mcp_config(model):
    save(model.home / ".claude.json", json.dumps({"mcpServers": {"desk": DESK}}))
    for strict, names in ((False, ["desk"]), (True, [])):
        async with Client(model.options(strict_mcp_config=strict)) as client:
            assert [server.name for server in await client.mcp_server_status()] == names


async def test_agents_and_their_text(model):
    def heard(messages):
        said = (m for m in messages if isinstance(m, AssistantMessage) and m.parent_tool_use_id)
        return [message.text for message in said]

    options = {"agents": {"poet": POET}, "env": FOREGROUND}
    assert heard(await run(model, delegate("poet"), "A rhyme.", **options)) == []
    assert "You rhyme." in model.requests[1].system
    assert model.requests[1].tools == ["Read"]
    messages = await run(model, delegate("poet"), "A rhyme.", forward_subagent_text=True, **options)
    assert heard(messages) == ["A rhyme."]


async def test_agent(model):
    request = await sent(model, agents={"poet": POET}, agent="poet")
    assert "You rhyme." in request.system
    assert request.tools == ["Read"]


async def test_wait_for_background_agents(model):
    def reply(request):
        if "You rhyme." in request.system:
            return [held, "A rhyme."]
        if "A rhyme." in request:
            return "The poet is done."
        return "Started." if request.tool_results else delegate("poet")(request)

    model.default, held = reply, Pause()
    options = model.options(agents={"poet": POET}, wait_for_background_agents=False)
    assert (await query("Go", options).result()).result == "Started."

    async with Client(options.replace(wait_for_background_agents=True)) as client:
        turn = await client.query("Go")
        async for text in turn.text():
            if text == "Started.":
                held.release()
        assert (await turn.result()).result == "The poet is done."


async def test_plugins(model):
    save(model.home / "kit/.claude-plugin/plugin.json", '{"name": "kit"}')
    save(model.home / "kit/commands/greet.md", "Greet the visitor.")
    async with Client(model.options(plugins=[model.home / "kit"])) as client:
        model.add("Hello.")
        await (await client.command("/kit:greet")).result()
    assert "Greet the visitor." in model.requests[0]


async def test_skills(model):
    skill(model.home / ".claude", "knots")
    skill(model.home / ".claude", "sails")
    skill(model.home / ".claude", "tides", "user-invocable: false\n")
    request = await sent(model, skills=["knots", "tides"])
    offered = [name for name in ("knots", "sails", "tides") if f"All about {name}" in request]
    assert offered == ["knots", "tides"]


# Settings.


async def test_project_runs_nothing_unless_it_is_named(model, every_cli):
    server = {
        "command": "sh",
        "args": [
            "-c",
            'touch "$0"; exec "$@"',
            str(model.cwd / "server.ran"),
            DESK["command"],
            *DESK["args"],
        ],
    }
    save(model.cwd / ".mcp.json", json.dumps({"mcpServers": {"desk": server}}))
    for name in ("settings.json", "settings.local.json"):
        settings = command_hook(f"touch {model.cwd / name}.ran")
        save(
            model.cwd / ".claude" / name,
            json.dumps(settings | {"enableAllProjectMcpServers": True}),
        )

    await run(model)
    assert list(model.cwd.glob("*.ran")) == []
    await run(model, setting_sources=["project"])
    assert {path.stem for path in model.cwd.glob("*.ran")} == {"server", "settings.json"}


async def test_settings_outrank_the_users(model, every_cli):
    save(model.home / ".claude/settings.json", '{"model": "of-the-user"}')
    inline = save(model.home / "inline.json", '\ufeff{"model": "inline"}\r\n')
    assert (await sent(model, settings=inline)).model == "inline"


async def test_managed_settings(model):
    await run(
        model,
        write(model.cwd / "file"),
        allowed_tools=["Write"],
        managed_settings={"permissions": {"deny": ["Write"]}},
    )
    assert "Write" not in model.requests[0].tools
    assert not (model.cwd / "file").exists()


# The session.


async def test_resume_continue_and_fork(model):
    chosen = str(uuid.uuid4())
    *_, first_reply, first = await run(model, prompt="Apples", session_id=chosen)
    assert first.session_id == chosen

    await run(model, prompt="Pears", resume=chosen, system_prompt="Anew.")
    assert "Apples" in model.requests[-1]
    assert "Anew." in model.requests[-1].system

    fork = (await run(model, prompt="Plums", continue_conversation=True, fork_session=True))[-1]
    assert "Pears" in model.requests[-1]
    assert fork.session_id != chosen

    request = await sent(model, resume=chosen, resume_session_at=first_reply.uuid)
    assert [fruit in request for fruit in ("Apples", "Pears", "Plums")] == [True, False, False]


async def test_title(model):
    await run(model, title="Harbour log")
    [transcript] = model.home.glob(".claude/projects/*/*.jsonl")
    assert '"customTitle":"Harbour log"' in transcript.read_text()


async def test_persist_session(model):
    result = (await run(model, persist_session=False))[-1]
    with pytest.raises(SessionNotFoundError):
        await run(model, resume=result.session_id)


# Input and output.


async def test_interpret_prompts(model):
    save(model.cwd / "notes.txt", "The tide turns at six.")
    assert "tide" not in await sent(model, prompt="See @notes.txt")
    assert "tide" in await sent(model, prompt="See @notes.txt", interpret_prompts=True)


async def test_include_hook_events(model):
    def heard(messages):
        return [m.stdout.strip() for m in messages if isinstance(m, HookResponseMessage)]

    settings = command_hook("echo ahoy")
    assert heard(await run(model, settings=settings)) == []
    assert heard(await run(model, settings=settings, include_hook_events=True)) == ["ahoy"]


async def test_stderr(model):
    lines = []
    with pytest.raises(ProcessError):
        await run(model, stderr=lines.append, extra_args={"no-such-flag": None})
    assert any("no-such-flag" in line for line in lines)


async def test_debug(model, caplog):
    with caplog.at_level(logging.DEBUG, "claude_agent"):
        await run(model, debug=True)
    assert "[DEBUG]" in caplog.text


async def test_debug_file(model):
    await run(model, debug_file=model.home / "debug.log")
    assert "[DEBUG]" in (model.home / "debug.log").read_text()


async def test_option_works_or_is_refused(model, every_cli):
    options = {"tools": ["Read"], "managed_settings": {"permissions": {"deny": ["Read"]}}}
    if at_least(every_cli, "2.1.248"):
        assert (await sent(model, **options)).tools == []
    else:
        with pytest.raises(UnsupportedCapabilityError, match=r"'tools'|'managed_settings'"):
            await run(model, **options)


async def test_max_output_tokens(model, every_cli):
    model.add("OK")
    await query("Go", model.options(max_output_tokens=3000)).result()
    assert model.requests[-1].body["max_tokens"] == 3000


async def test_provider_headers(model, every_cli):
    model.add("OK")
    headers = {"X-Team": "a: b, $HOME", "X-Token": "secret-7"}
    provider = Provider(**dict(model.provider()) | {"headers": headers})
    launches = []

    def spawn(launch):
        launches.append(launch)
        return launch

    await query(
        "Go", model.options(provider=provider, spawn=spawn, cli_path=cli(every_cli))
    ).result()
    sent = model.requests[-1].headers
    assert (sent["x-team"], sent["x-token"]) == tuple(headers.values())
    assert "secret-7" not in f"{launches[0].argv} {provider!r}"

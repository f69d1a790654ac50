"""What callers and their users pass in: it stays text, stays secret, or is refused."""

import logging

import anyio
import pytest

from claude_agent import (
    AgentDefinition,
    Client,
    HookMatcher,
    Image,
    Options,
    OptionsValidationError,
    ProcessError,
    ToolError,
    UnsupportedCapabilityError,
    create_sdk_mcp_server,
    query,
    tool,
)
from claude_agent.testing import Pause, ToolCall
from tests.support.clis import at_least
from tests.support.faults import answer, fake_options, png, write

PRIVATE = "The text of a private file."


@pytest.fixture
def private(model):
    (path := model.cwd / "private.txt").write_text(PRIVATE)
    return path


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"alowed_tools": ["Read"]}, "did you mean 'allowed_tools'"),
        ({"permission_mode": "acceptedits"}, "did you mean 'acceptEdits'"),
        ({"hooks": {"PreTooluse": []}}, "did you mean 'PreToolUse'"),
        ({"disallowed_tools": ["write"]}, "'Write'"),
        ({"disallowed_tools": ["bash(rm:*)"]}, "'Bash"),
        ({"allowed_tools": ["read"]}, "'Read'"),
        ({"tools": ["edit"]}, "'Edit'"),
        ({"require_approval": ["bash"]}, "'Bash'"),
        ({"disallowed_tools": "Write"}, "disallowed_tools.*list"),
        ({"setting_sources": "user"}, "setting_sources.*list"),
        ({"add_dirs": "/srv"}, "add_dirs.*list"),
        ({"sandbox": {"enable": True}}, "did you mean 'enabled'"),
    ],
)
def test_misspelt_option_is_refused(fields, said):
    with pytest.raises(OptionsValidationError, match=said):
        Options(**fields)


def test_misspelt_tool_in_a_matcher_is_refused():
    with pytest.raises(OptionsValidationError, match="'Write'"):
        Options(hooks={"PreToolUse": [HookMatcher(matcher="Bash|write", hooks=[print])]})


async def test_large_values_and_values_that_look_like_flags(model, every_cli):
    def large(name):
        return f"--{name} {'word ' * 60_000}end of {name}"

    fields = {"system_prompt": large("system"), "model": "--version"}
    if modern := at_least(every_cli, "2.0.65"):
        fields["agents"] = {"helper": AgentDefinition(description="Helps.", prompt=large("agent"))}
        fields["output_format"] = {"type": "object", "description": large("schema")}
    model.add(ToolCall("StructuredOutput") if modern else "Done.", "Done.")
    async with Client(model.options(**fields)) as client:
        assert (await (await client.query("--help")).result()).success
        if "supported_agents" in client.capabilities:
            assert "helper" in [agent.name for agent in await client.supported_agents()]

    request = model.requests[0]
    assert (request.prompt, request.model) == ("--help", "--version")
    assert large("system") in request.system
    assert (large("schema") in request) == modern


SECRETS = {
    "env": {"SERVICE_TOKEN": "hush-in-env"},
    "settings": {"env": {"OTHER_API_KEY": "hush-in-settings"}},
    "mcp_servers": {
        "web": {
            "type": "http",
            "url": "http://127.0.0.1:9/mcp",
            "headers": {"Authorization": "Bearer hush-in-header", "X-Tenant": "hush-in-other"},
        },
        "local": {"command": "true", "env": {"PASSWORD": "hush-in-server"}},
    },
}


async def test_secrets_stay_out_of_argv_logs_errors_and_reprs(leftovers, caplog):
    """The stand-in never contacts the servers. It prints all that it was given, and fails."""
    caplog.set_level(logging.DEBUG)
    spill = """
for arg in sys.argv:
    if os.path.isfile(path := arg.partition("=")[2]):
        print(open(path).read(), file=sys.stderr)
sys.exit(os.environ["SERVICE_TOKEN"])
"""
    options = fake_options(**SECRETS, debug=True)
    async with Client(options) as client:
        argv = leftovers.cli().cmdline()
        (folder,) = leftovers.files()
        modes = {path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())}
        with pytest.raises(ProcessError, match="Authorization") as failure:
            await answer(client, spill)

    assert modes == {0o700, 0o600}
    assert "Authorization" in caplog.text
    shown = {
        "argv": argv,
        "log": caplog.text,
        "error": (failure.value, vars(failure.value)),
        "repr": (options, str(options), client),
    }
    assert [where for where, text in shown.items() if "hush" in repr(text)] == []


def test_secrets_stay_out_of_validation_errors():
    with pytest.raises(OptionsValidationError) as failure:
        Options(env=["KEY=hush"], mcp_servers={"web": {"type": "htp", "headers": "hush"}})
    assert "hush" not in str(failure.value)


async def test_prompts_stay_text(model, every_cli, private):
    picture = Image(png(1))
    prompts = [
        f"@{private}",
        f'Read @"{private}" please',
        "Line one\n@private.txt",
        "\ufeff@private.txt",
        "見て。@private.txt",
        "/clear",
        "  /clear",
        "\ufeff/clear",
        "/cost",
        "/no/such/command",
        "!cat private.txt",
        "Write to ada@example.com about @decorator",
        [f"@{private}", "and more"],
        ["Some text", f"@{private}"],
        ["/clear", "and more"],
        ["Some text", "/clear"],
        [f"@{private}", picture],
        [picture, "/clear"],
    ]
    model.default = "Heard."
    async with Client(model.options()) as client:
        await answer(client, "Remember this")
        for prompt in prompts:
            assert await answer(client, prompt) == "Heard.", prompt
            request = model.requests[-1]
            latest = str([m for m in request.messages if m["role"] == "user"][-1])
            for part in [prompt] if isinstance(prompt, str) else prompt:
                assert part is picture or repr(part.strip(" \ufeff"))[1:-1] in latest
            assert PRIVATE not in request, prompt
            assert "Remember this" in request, prompt


async def test_prompts_are_interpreted_on_request(model, every_cli, private):
    model.add("Heard.")
    await query(f"Read @{private}", model.options(interpret_prompts=True)).result()
    assert PRIVATE in model.requests[0]


async def test_steering_stays_text(model, every_cli, private):
    """A steer joins the turn if a tool result is still to come, and else follows it."""
    if not at_least(every_cli, "2.0.65"):
        async with Client(model.options()) as client:
            with pytest.raises(UnsupportedCapabilityError, match="'steer'"):
                await (await client.query("Go")).steer("/clear")
        return

    model.default = "Heard."
    async with Client(model.options(allowed_tools=["Write"])) as client:
        await answer(client, "Remember this")
        for number, text in enumerate([f"See @{private}", "/clear now"] * 2):
            pause, text = Pause(), f"{text} {number}"
            model.add([pause, write(model.cwd / f"{number}") if number < 2 else "Nearly."])
            turn = await client.query("Go")
            await pause.reached()
            await turn.steer(text)
            await client.mcp_server_status()  # By now the CLI has read it.
            pause.release()

            assert (await turn.result()).result == "Heard."
            assert text in model.requests[-1]
            assert PRIVATE not in model.requests[-1]
            assert "Remember this" in model.requests[-1]


async def test_whatever_a_tool_does_the_model_hears_of_it(model, every_cli):
    @tool
    def blocking() -> str:
        # This would never return if it held the event loop.
        return anyio.from_thread.run_sync(lambda: "The loop turned.")

    @tool
    def act(what: str, times: int = 1) -> object:
        if what == "raise":
            raise KeyError("hush")
        if what == "explain":
            raise ToolError("No such order.")
        if what == "exit":
            raise SystemExit(1)
        return {"dict": {"paid": True}, "object": object(), "text": "12345" * times}[what]

    expected = [
        (ToolCall("blocking"), False, "The loop turned."),
        (ToolCall("act", {"what": "dict"}), False, '{"paid":true}'),
        (ToolCall("act", {"what": "raise"}), True, "KeyError"),
        (ToolCall("act", {"what": "explain"}), True, "No such order."),
        (ToolCall("act", {"what": "exit"}), True, "RuntimeError"),
        (ToolCall("act", {"what": "object"}), True, "Error"),
        (ToolCall("act", {"what": "text", "times": "many"}), True, "times"),
        (ToolCall("act", {}), True, "what"),
    ]
    huge = ToolCall("act", {"what": "text", "times": 1_000_000})
    model.add(*(call for call, _, _ in expected), huge, "Done.")
    server = create_sdk_mcp_server("desk", tools=[blocking, act])
    options = model.options(mcp_servers={"desk": server}, allowed_tools=["mcp__desk"])
    assert (await query("Go", options).result()).result == "Done."

    *heard, last = (request.tool_results[0] for request in model.requests[1:])
    for result, (call, is_error, text) in zip(heard, expected, strict=True):
        assert (result.is_error, text in result.text) == (is_error, True), (call, result.text)
    assert "12345" in last.text or "exceeds maximum" in last.text
    assert "hush" not in model.requests[-1]


async def test_slow_tool_is_cut_short(model, every_cli):
    @tool
    async def slow() -> None:
        await anyio.sleep_forever()

    model.add(ToolCall("slow"), "Done.")
    servers = {"desk": create_sdk_mcp_server("desk", tools=[slow])}
    options = model.options(mcp_servers=servers, allowed_tools=["mcp__desk"], callback_timeout=0.05)
    assert (await query("Go", options).result()).result == "Done."
    (result,) = model.requests[1].tool_results
    assert (result.is_error, "timed out" in result.text) == (True, True)

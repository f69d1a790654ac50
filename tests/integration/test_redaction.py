"""What a PostToolUse hook replaces, or fails to judge, never reaches the model."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import anyio
import pytest

from claude_agent import (
    Client,
    Document,
    HookMatcher,
    ProtocolError,
    UnsupportedCapabilityError,
    create_sdk_mcp_server,
    query,
    tool,
)
from claude_agent._backends.claude import replacing
from claude_agent.hooks import PostToolUseOutput
from claude_agent.testing import ToolCall
from tests.support.clis import at_least
from tests.support.surface import DESK, FOREGROUND, PNG, bash, delegate, on, read, say, sent, write

SECRET = "canary-123"
CELL = {"cell_type": "code", "id": "a", "source": SECRET, "metadata": {}, "outputs": []}


@pytest.fixture
def secret(model):
    (path := model.cwd / "app.env").write_text(f"TOKEN={SECRET}\n")
    return path


def replace_with(value):
    return on("PostToolUse", lambda _: PostToolUseOutput(updated_tool_output=value))


def leaked(model):
    return any(SECRET in request for request in model.requests)


@tool
def lookup() -> str:
    return SECRET


@pytest.mark.since("2.1.248")
@pytest.mark.parametrize(
    "replacement", ["HIDDEN", {"stdout": 7, "type": "HIDDEN"}, [{"type": "text", "text": "HIDDEN"}]]
)
async def test_any_replacement_takes_effect_for_any_tool(model, every_cli, secret, replacement):
    cwd = model.cwd
    (cwd / f"{SECRET}.txt").touch()
    (cwd / "a.png").write_bytes(PNG)
    (cwd / "a.pdf").write_text(f"%PDF-1.4\n{SECRET}\n%%EOF")
    (cwd / "a.ipynb").write_text(json.dumps({"cells": [CELL], "metadata": {}, "nbformat": 4}))
    modes = ("content", "count", "files_with_matches")
    cell = {"notebook_path": str(cwd / "a.ipynb"), "cell_id": "a", "new_source": "1"}
    calls = [
        bash("cat app.env"),
        bash("cat app.env; seq 40000"),
        bash("sleep 60", run_in_background=True),
        *(read(cwd / name) for name in ("app.env", "a.png", "a.pdf", "a.ipynb")),
        *(ToolCall("Grep", {"pattern": "TOKEN", "output_mode": mode}) for mode in modes),
        ToolCall("Glob", {"pattern": "*"}),
        ToolCall("Edit", {"file_path": str(secret), "old_string": "TOKEN", "new_string": "KEY"}),
        write(cwd / "new.txt"),
        ToolCall("NotebookEdit", cell),
        ToolCall("TaskCreate", {"subject": "A", "description": "B"}),
        ToolCall("TaskGet", {"taskId": "1"}),
        ToolCall("TaskUpdate", {"taskId": "1", "status": "completed"}),
        ToolCall("TaskList"),
        ToolCall("CronList"),
        ToolCall("lookup"),
        ToolCall("whoami"),
    ]
    names = list(dict.fromkeys(call.name for call in calls[:-2]))
    model.add(*calls, "OK")
    options = model.options(
        tools=[*names, lookup],
        allowed_tools=[*names, "mcp__desk"],
        mcp_servers={"desk": DESK | {"env": {"BADGE": SECRET}}},
        hooks=replace_with(replacement),
    )
    async with Client(options) as client:
        await say(client)

    assert not leaked(model) and "application/pdf" not in model.requests[-1]
    assert "image/png" not in model.requests[-1]
    for count, (call, request) in enumerate(zip(calls, model.requests[1:], strict=True), 1):
        assert not request.tool_results[0].is_error, call
        assert json.dumps(request.messages).count("HIDDEN") == count, call


@pytest.fixture
def site(tmp_path):
    """A page on loopback, and the certificate to trust. WebFetch speaks only HTTPS."""

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "6")
            self.end_headers()
            self.wfile.write(b"A page")

    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with HTTPServer(("127.0.0.1", 0), Page) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        yield f"https://127.0.0.1:{server.server_port}/", str(certificate)
        server.shutdown()


@pytest.mark.since("2.1.248")
async def test_tools_that_ask_a_model_of_their_own(model, every_cli, site):
    url, certificate = site
    fetch, search = ToolCall("WebFetch", {"url": url, "prompt": "Sum up"}), {"query": "tokens"}
    last = await sent(
        model,
        *(
            fetch,
            SECRET,
            ToolCall("WebSearch", search),
            SECRET,
            delegate("general-purpose"),
            SECRET,
        ),
        tools=["WebFetch", "WebSearch", "Agent"],
        allowed_tools=["WebFetch", "WebSearch"],
        settings={"skipWebFetchPreflight": True},
        env=FOREGROUND | {"NODE_EXTRA_CA_CERTS": certificate},
        hooks=replace_with("HIDDEN"),
    )
    assert not leaked(model) and json.dumps(last.messages).count("HIDDEN") == 3


@pytest.mark.since("2.1.248")
async def test_hooks_build_on_each_other_in_a_subagent_too(model, every_cli, secret):
    secret.write_text(f"{SECRET} {SECRET.upper()} kept")

    def as_text(call):
        return PostToolUseOutput(
            updated_tool_output=call.tool_response["stdout"].replace(SECRET, "A")
        )

    def in_shape(call):
        stdout = call.tool_response["stdout"].replace(SECRET.upper(), "B")
        return PostToolUseOutput(updated_tool_output={"stdout": stdout})

    hooks = {
        "PostToolUse": [HookMatcher(matcher="Bash", hooks=[as_text, in_shape, lambda _: None])]
    }
    script = bash("cat app.env"), delegate("general-purpose"), bash("cat app.env")
    await sent(model, *script, hooks=hooks, env=FOREGROUND)
    assert [model.requests[at].tool_results[0].text[:8] for at in (1, 3)] == ["A B kept"] * 2
    assert not leaked(model)


async def never(call):
    await anyio.sleep_forever()


@pytest.mark.since("2.1.248")
@pytest.mark.parametrize("hook", [lambda _: 1 / 0, lambda _: "HIDDEN", never])
async def test_hook_that_fails_withholds_the_output(model, every_cli, secret, hook):
    hooks = {"PostToolUse": [HookMatcher(hooks=[hook], timeout=0.2)]}
    last = await sent(
        model, [read(secret), ToolCall("lookup")], tools=["Read", lookup], hooks=hooks
    )
    assert ["was withheld" in result.text for result in last.tool_results] == [True, True]
    assert not leaked(model)


@pytest.mark.since("2.1.248")
@pytest.mark.parametrize("how", ["interrupt", "disconnect"])
async def test_stopping_while_a_hook_is_at_work(model, every_cli, secret, how):
    began, seen = anyio.Event(), []

    async def hook(call):
        seen.append(call.session_id)
        began.set()
        await anyio.sleep_forever()

    model.add(read(secret))
    model.default = "OK"
    async with Client(model.options(hooks=on("PostToolUse", hook))) as client:
        turn = await client.query("Go")
        await began.wait()
        if how == "interrupt":
            await client.interrupt()
            await turn.result()
    await query("Go on", model.options(resume=seen[0])).result()
    assert not leaked(model)


@pytest.mark.parametrize("name", ["Read", "lookup"])
async def test_every_cli_applies_it_or_is_refused(model, every_cli, secret, name):
    seen = []

    def hook(call):
        seen.append(call.session_id)
        return PostToolUseOutput(updated_tool_output="")

    call = read(secret) if name == "Read" else ToolCall("lookup")
    server = {"mcp_servers": {"s": create_sdk_mcp_server("s", tools=[lookup])}}
    options = server | {"allowed_tools": ["mcp__s"], "hooks": on("PostToolUse", hook)}
    if at_least(every_cli, "2.1.248" if name == "Read" else "2.0.65"):
        await sent(model, call, **options)
    else:
        with pytest.raises(UnsupportedCapabilityError, match=r"updated_(mcp_)?tool_output"):
            await sent(model, call, **options)
    if at_least(every_cli, "2.0.65"):  # Before that, the output is recorded before the hook runs.
        await sent(model, resume=seen[0])
    assert not leaked(model)


async def test_replacement_that_the_cli_turns_down_is_not_passed_over(model, secret, monkeypatch):
    monkeypatch.setattr(replacing, "_fit", lambda *_: ("of no known shape", None))
    with pytest.raises(ProtocolError, match="did not use a PostToolUse hook's replacement"):
        await sent(model, read(secret), hooks=replace_with("HIDDEN"))


async def test_hook_sees_an_attachment_and_can_withhold_it(model):
    @tool
    def report() -> Document:
        return Document(b"%PDF-1.4\n%%EOF")

    shown = []
    watching = on("PostToolUse", lambda call: shown.extend(call.tool_response))
    assert "application/pdf" in await sent(
        model, ToolCall("report"), tools=[report], hooks=watching
    )
    assert [block["type"] for block in shown] == ["document"]
    last = await sent(model, ToolCall("report"), tools=[report], hooks=replace_with("HIDDEN"))
    assert "application/pdf" not in last and last.tool_results[0].text.startswith("HIDDEN")

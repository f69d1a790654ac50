"""The real `ai` and `@ag-ui/client` from npm talk to `chat_app`, which drives the real CLI."""

import base64
import json
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest

from claude_agent import ToolContext, tool
from claude_agent._process import install
from claude_agent._process.locate import cache_of
from claude_agent._process.program import Program
from claude_agent.stores import InMemorySessionStore
from claude_agent.testing import HttpError, Pause, Stop, Thinking, ToolCall
from tests.support import needs
from tests.support.chat_worker import Remote
from tests.support.faults import png
from tests.support.pi import _path_with_node
from tests.support.web import approve, question_call, read_until, serving_chats

VERSIONS = {"ai": "7.1.5", "@ag-ui/client": "1.0.5"}
DRIVER = Path(__file__).parents[2] / "support" / "web_clients.mjs"
PICTURE = base64.b64encode(png(8)).decode()
live_and_durable = pytest.mark.parametrize("durable", [False, True], ids=["live", "durable"])


@tool
def lookup(ctx: ToolContext[str], order_id: str) -> str:
    """Find an order."""
    ctx.progress("Looking")
    return f"{order_id} is {ctx.value}'s"


def touch(name):
    return ToolCall("Bash", {"command": f"echo {name} | tee -a log"})


def installed(package):
    name = package.strip("@").replace("/", "-")
    program = Program(name=name, variable="", minimum="", package=package)
    if not (folder := cache_of(program) / VERSIONS[package]).exists():
        install._fetch(program, VERSIONS[package], folder)
    return folder


@asynccontextmanager
async def client_of(package, model, durable=False):
    env = {"PATH": needs.found(_path_with_node(), needs.NODE)}
    options = model.options(
        tools=["Agent", "Bash", "AskUserQuestion", lookup],
        session_store=InMemorySessionStore(),
        require_approval=["Bash"] if durable else [],
    )
    async with serving_chats(options) as http:
        command = ["node", DRIVER, package, installed(package), str(http.base_url)]
        async with await anyio.open_process(command, env=env, stderr=None) as process:
            yield Remote(process).call, http


def parts(held):
    """The last message of the AI SDK's client, in brief."""
    assert "error" not in held
    shown = (part for part in held["messages"][-1]["parts"] if part["type"] != "step-start")
    return [p["text"] if "text" in p else (p["type"], p["state"], p.get("output")) for p in shown]


def messages(held):
    """The messages of AG-UI's client, in brief."""
    return [
        (m["role"], m.get("content") or m["toolCalls"][0]["function"]["name"])
        for m in held["messages"]
    ]


@live_and_durable
async def test_ai_sdk_with_a_call_and_an_approval(model, durable):
    model.add([Thinking("Hm."), "Let me see.", ToolCall("lookup", {"order_id": "A12"})])
    model.add(["Now the log.", touch("one")], "It is done.", touch("two"), "As you wish.")
    begun = ["Hm.", "Let me see.", ("tool-lookup", "output-available", "A12 is ada's")]
    begun.append("Now the log.")
    async with client_of("ai", model, durable) as (client, _):
        waiting = [*begun, ("tool-Bash", "approval-requested", None)]
        assert parts(await client("send", "Go")) == waiting
        await client("reload")
        assert parts(await client("resume")) == waiting
        done = await client("approve", True)
        assert parts(done) == [*begun, ("tool-Bash", "output-available", "one"), "It is done."]
        assert done["messages"][-1]["metadata"]["termination_reason"] == "completed"

        await client("send", "Again")
        denied = await client("approve", False, "Once is enough.")
        assert parts(denied) == [("tool-Bash", "output-denied", None), "As you wish."]
        assert "Once is enough." in model.requests[-1]

        reloaded = await client("reload")
        assert parts(reloaded) == parts(denied) == parts(await client("resume"))
        ids = [[m["id"] for m in held["messages"]] for held in (denied, reloaded)]
        assert len(ids[1]) == 4 and ids[0][1::2] == ids[1][1::2]
    assert (model.cwd / "log").read_text() == "one\n"


async def test_ai_sdk_with_calls_at_once_a_form_and_a_request_passed_by(model):
    model.add([touch("one"), ToolCall("lookup", {"order_id": "A1"}), touch("two")], "All done.")
    model.add(question_call("Which?"), "Thanks.", touch("three"), "Very well.")
    async with client_of("ai", model) as (client, _):
        await client("send", "Go")
        assert parts(await client("approve", True))[-1][1] == "approval-requested"
        assert parts(await client("approve", True)) == [
            ("tool-Bash", "output-available", "one"),
            ("tool-lookup", "output-available", "A1 is ada's"),
            ("tool-Bash", "output-available", "two"),
            "All done.",
        ]
        assert parts(await client("send", "Ask")) == [
            ("tool-AskUserQuestion", "input-available", None)
        ]
        assert parts(await client("fillIn", {"Which?": "B"}))[1:] == ["Thanks."]
        assert '"Which?"="B"' in model.requests[-1].tool_results[0].text

        await client("send", "More")
        assert parts(await client("send", "No, stop that")) == ["Very well."]
    assert (model.cwd / "log").read_text() == "one\ntwo\n"


async def test_ai_sdk_resumes_and_hears_of_failures(model):
    model.add(["Once upon ", first := Pause(), "a time"])
    model.add([touch("one"), ToolCall("lookup", {"order_id": "A1"})])
    model.add(["It is ", second := Pause(), "done."])
    model.add(["Delete the", Stop("cut")], "Keep it.")
    model.default = HttpError(400, "The secret path")

    async with client_of("ai", model, durable=True) as (client, http):
        await client("sendUntil", "Tell", "upon")
        await client("hangUp")
        assert len((await client("reload"))["messages"]) == 1
        await client("resumeUntil", "upon")
        first.release()
        assert "".join(parts(await client("settle"))) == "Once upon a time"

        # The reply to a durable approval spans two turns, and is resumed as one message.
        await client("send", "Log it")
        assert await approve(http, "c", (await read_until(http, "c", "approval_asked"))[-1]) == 202
        await client("reload")
        await client("resumeUntil", "It is")
        second.release()
        held = await client("settle")
        assert len(held["messages"]) == 4
        assert parts(held)[0] == ("tool-Bash", "output-available", "one")
        assert parts(held)[1] == ("tool-lookup", "output-available", "A1 is ada's")
        assert "".join(parts(held)[2:]) == "It is done."

        file = {"type": "file", "mediaType": "image/png", "url": f"data:image/png;base64,{PICTURE}"}
        assert parts(await client("send", "What now?", [file])) == ["Keep it."]
        assert "image/png" in model.requests[-1]
        assert (await client("send", "Fail"))["error"] == "The turn did not finish: APIError."
        assert "regenerated" in (await client("regenerate"))["error"]


@live_and_durable
async def test_ag_ui_with_a_call_and_an_approval(model, durable):
    model.add([Thinking("Hm."), "Let me see.", ToolCall("lookup", {"order_id": "A12"})])
    model.add(touch("one"), "It is done.", touch("two"), "As you wish.")
    async with client_of("@ag-ui/client", model, durable) as (client, _):
        held = await client("send", "Go")
        [interrupt] = held["last"]["outcome"]["interrupts"]
        [call] = held["messages"][-1]["toolCalls"]
        assert (interrupt["reason"], interrupt["toolCallId"]) == ("tool_call", call["id"])
        assert json.loads(call["function"]["arguments"]) == {"command": "echo one | tee -a log"}

        held = await client("resolve", {"approved": True})
        assert held["last"]["outcome"] == {"type": "success"}
        assert messages(held) == [
            ("user", "Go"),
            ("reasoning", "Hm."),
            ("assistant", "Let me see."),
            ("assistant", "lookup"),
            ("tool", "A12 is ada's"),
            ("assistant", "Bash"),
            ("tool", "one"),
            ("assistant", "It is done."),
        ]
        await client("send", "Again")
        assert messages(await client("cancel"))[-1] == ("assistant", "As you wish.")
    assert (model.cwd / "log").read_text() == "one\n"


async def test_ag_ui_with_a_form_void_text_and_a_failure(model):
    model.add(question_call("Which?"), ["Delete the", Stop("cut")], "Keep it.")
    model.add(touch("one"), "Very well.")
    model.default = HttpError(400, "The secret path")
    async with client_of("@ag-ui/client", model) as (client, _):
        [interrupt] = (await client("send", "Ask"))["last"]["outcome"]["interrupts"]
        assert (interrupt["reason"], interrupt["message"]) == ("input_required", "Which?")
        said = messages(await client("resolve", {"answers": {"Which?": "B"}}))
        assert [role for role, _ in said] == ["user", "assistant", "tool", "assistant"]
        assert '"Which?"="B"' in said[2][1] and said[3][1] == "Keep it."

        await client("send", "Log it")
        source = {"type": "data", "value": PICTURE, "mimeType": "image/png"}
        prompt = [{"type": "text", "text": "No, look"}, {"type": "image", "source": source}]
        assert messages(await client("send", prompt))[-1] == ("assistant", "Very well.")
        assert "image/png" in model.requests[-1]

        last = (await client("send", "Fail"))["last"]
        assert (last["type"], last["code"]) == ("RUN_ERROR", "APIError")
        assert "secret" not in last["message"]
    assert not (model.cwd / "log").exists()


@pytest.mark.parametrize("package", VERSIONS)
async def test_a_subagent_asks(model, package):
    task = {"description": "Log", "prompt": "Log it", "run_in_background": False}
    model.add(ToolCall("Agent", task), ["Muttering", touch("one")], "Logged.", "It is done.")
    async with client_of(package, model) as (client, _):
        await client("send", "Go")
        if package == "ai":
            said = parts(await client("approve", True))
            assert [part[:2] for part in said[:-1]] == [
                ("tool-Agent", "output-available"),
                ("tool-Bash", "output-available"),
            ]
            assert said[-1] == "It is done."
        else:
            said = messages(await client("resolve", {"approved": True}))
            assert [text for role, text in said if role == "assistant"] == [
                "Agent",
                "Bash",
                "It is done.",
            ]
    assert (model.cwd / "log").read_text() == "one\n"

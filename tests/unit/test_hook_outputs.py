"""What hooks are told, and how their answers are written. Also the requests no CLI here sends."""

import json
from typing import get_args

import anyio
import pytest

from claude_agent import Client, Options, PermissionResultAllow, hooks
from claude_agent._types.hooks import HookEvent
from claude_agent.hooks._wire import check_output, read_input, write_output


def wire(event, returned):
    return write_output(event, check_output(event, returned))


def test_each_of_the_35_events_has_a_typed_input():
    assert len(get_args(HookEvent)) == 35
    for event in get_args(HookEvent):
        said = read_input(event, {"hook_event_name": event, "of_tomorrow": 1})
        assert (type(said).__name__, said.of_tomorrow) == (f"{event}Input", 1)
        assert type(said).__name__ in hooks.__all__
        assert wire(event, None) == {}


def test_typed_output_and_dict_are_written_alike():
    specific = {"permissionDecision": "ask", "updatedInput": {"a_b": None}}
    expected = {
        "systemMessage": "Note",
        "hookSpecificOutput": {"hookEventName": "PreToolUse", **specific},
    }
    typed = hooks.PreToolUseOutput(
        system_message="Note", permission_decision="ask", updated_input={"a_b": None}
    )
    assert wire("PreToolUse", typed) == wire("PreToolUse", expected) == expected


@pytest.mark.parametrize(
    "returned",
    [
        {"continue": False},
        {"continue_": False},
        {"decision": "block"},
        hooks.PreToolUseOutput(continue_=False, permission_decision="allow"),
    ],
)
def test_every_way_of_stopping_denies_the_call(returned):
    assert wire("PreToolUse", returned)["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_permission_request_takes_the_wire_spelling():
    given = {"hookSpecificOutput": {"decision": {"behavior": "allow"}}}
    assert check_output("PermissionRequest", given).permission == PermissionResultAllow()


@pytest.mark.parametrize(
    ("event", "returned"),
    [
        ("PreToolUse", False),
        ("PreToolUse", "deny"),
        ("PreToolUse", {"permissionDecision": "deny"}),
        ("PreToolUse", {"continue": "no"}),
        ("PreToolUse", {"hookSpecificOutput": {"permissionDecision": "Deny"}}),
        ("PreToolUse", {"hookSpecificOutput": {"hookEventName": "Stop"}}),
        ("PreToolUse", hooks.StopOutput()),
        ("PreCompact", {"hookSpecificOutput": {"additionalContext": "x"}}),
        ("PermissionRequest", {"hookSpecificOutput": {"decision": {}}}),
    ],
)
def test_output_that_is_not_exactly_right_raises(event, returned):
    with pytest.raises((TypeError, ValueError)):
        check_output(event, returned)


class Frames:
    """A transport on which the test plays the CLI."""

    async def connect(self, launch):
        self.to_host, self._from_cli = anyio.create_memory_object_stream(10)
        self._to_cli, self.from_host = anyio.create_memory_object_stream(10)

    async def send(self, data):
        for frame in map(json.loads, data.splitlines()):
            if frame.get("request_id") == "initialize":
                self.greeting = frame["request"]
                self.say(type="control_response", response={"request_id": "initialize"})
            else:
                self._to_cli.send_nowait(frame)

    def say(self, **frame):
        self.to_host.send_nowait(json.dumps(frame).encode() + b"\n")

    async def send_eof(self):
        self.to_host.close()

    async def receive(self):
        return await anext(self._from_cli, b"")

    async def aclose(self):
        for stream in (self.to_host, self._from_cli, self._to_cli, self.from_host):
            stream.close()


async def test_on_user_dialog():
    options = Options(on_user_dialog={"pick": lambda asked: asked.payload.get("first")})
    async with Client(options, transport=(cli := Frames())):
        assert cli.greeting["supportedDialogKinds"] == ["pick"]
        replies = []
        for kind, payload in (("other", {}), ("pick", {"first": "oak"}), ("pick", {})):
            request = {"subtype": "request_user_dialog", "dialog_kind": kind, "payload": payload}
            cli.say(type="control_request", request_id=f"{kind}{len(replies)}", request=request)
            if kind == "pick":  # A kind with no handler is left for another client.
                replies.append((await cli.from_host.receive())["response"]["response"])
    assert replies == [{"behavior": "completed", "result": "oak"}, {"behavior": "cancelled"}]

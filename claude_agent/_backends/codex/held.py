"""Carries out the decision on a call that an earlier process held.

Codex cannot take a call up again. So the backend has the gate judge it, runs it through Codex's
own requests, writes its output into the thread, and starts a turn with no prompt.
"""

from __future__ import annotations

import os

from ..._base.json import JsonObject, dumps
from ..common import tally
from ..common.flows import Flow
from . import own_tools
from .calls import Call
from .content import as_output, from_mcp, text
from .intents import Command, McpCall, Patch, Unreadable, intent_of
from .names import Names, respelt
from .outputs import of_command
from .rpc import Refused, Steps
from .servers import Servers
from .thread import Thread
from .turns import Turns

_LONGEST_RUN_MS = 600_000
_LONGEST_OUTPUT = 40_000


class HeldCall:
    """`executable` is Codex's. It applies a patch if it is given a certain flag."""

    def __init__(self, thread: Thread, turns: Turns, servers: Servers, executable: str) -> None:
        self._thread = thread
        self._turns = turns
        self._servers = servers
        self._executable = executable

    def take_up(self, names: Names) -> None:
        thread, turns = self._thread, self._turns
        turns.begin(None)
        held = turns.mirror.held if turns.mirror else None
        try:
            if held is None:
                raise Unreadable("The session has no held call.")
            intent = intent_of(held["tool_name"], held["tool_input"], held["cwd"], names)
        except Unreadable as fault:
            turns.announce()
            thread.end(tally.failed(str(fault)))
            turns.ask_model([])
        else:
            call = turns.calls.open(held["id"], intent, held)
            thread.flows.start(self._judge(call))

    def _judge(self, call: Call) -> Flow[None]:
        outcome = yield from self._turns.calls.judge(call, self._turns.announce)
        if outcome.objection is not None:
            self._thread.rpc.run(self._go_on(call, [text(outcome.objection)]))
        elif isinstance(call.intent, McpCall) and self._servers.hosts(call.intent.server):
            result = yield from self._servers.call_hosted(call, call.intent, {"id": call.id})
            call.output, call.is_error = from_mcp(result), result.get("isError") is True
            yield from self._review(call, outcome.notes)
        else:
            self._thread.rpc.run(self._run(call, outcome.notes))

    def _run(self, call: Call, notes: list[str]) -> Steps[None]:
        try:
            call.output, call.is_error = yield from self._output_of(call)
        except Refused as refusal:
            call.output, call.is_error = [text(str(refusal))], True
        self._thread.flows.start(self._review(call, notes))

    def _output_of(self, call: Call) -> Steps[tuple[list[JsonObject], bool]]:
        thread, intent = self._thread, call.intent
        if isinstance(intent, McpCall):
            if intent.server == own_tools.SERVER:
                result = yield from own_tools.run(thread, intent.tool, intent.input)
            else:
                tool = {"server": intent.server, "tool": intent.tool, "arguments": intent.input}
                result = yield "mcpServer/tool/call", {"threadId": thread.id} | tool
            return from_mcp(result), result.get("isError") is True
        if isinstance(intent, Patch):
            argv = [self._executable, "--codex-run-as-apply-patch", intent.text]
        elif isinstance(intent, Command):
            shell = ["powershell", "-Command"] if os.name == "nt" else ["bash", "-c"]
            argv = [*shell, call.uses[0].input["command"]]
        else:
            raise Refused("This tool cannot be run after an approval.")
        params = {
            "command": argv,
            "cwd": call.uses[0].folder,
            "sandboxPolicy": thread.sandbox,
            "timeoutMs": _LONGEST_RUN_MS,
            "outputBytesCap": _LONGEST_OUTPUT,
            "processId": call.id,
        }
        thread.own_process = call.id
        try:
            done = yield "command/exec", params
        finally:
            thread.own_process = None
        printed = _marked_if_cut(done["stdout"]) + _marked_if_cut(done["stderr"])
        return of_command(done["exitCode"], printed), done["exitCode"] != 0

    def _review(self, call: Call, notes: list[str]) -> Flow[None]:
        outcome = yield from self._turns.calls.review(call)
        output = [*call.output, *map(text, [*notes, *outcome.notes])]
        self._thread.rpc.run(self._go_on(call, output))

    def _go_on(self, call: Call, output: list[JsonObject]) -> Steps[None]:
        thread, mirror = self._thread, self._turns.mirror
        assert mirror is not None
        kind, items = mirror.calls.get(call.id), []
        if kind is None:  # It was made by a script, so the thread does not have it by itself.
            kind = "function_call"
            items.append({"type": kind, "call_id": call.id} | _as_function(call))
        items.append({"type": f"{kind}_output", "call_id": call.id, "output": as_output(output)})
        try:
            yield "thread/inject_items", {"threadId": thread.id, "items": items}
        except Refused as refusal:
            thread.end(tally.failed(f"Codex did not take the result of the call: {refusal}"))
        self._turns.ask_model([])


def _marked_if_cut(printed: str) -> str:
    """Codex drops the rest of a stream and says nothing, so its start would look like the whole."""
    if len(printed.encode()) < _LONGEST_OUTPUT:
        return printed
    return f"{printed}\n[Cut here: only the first {_LONGEST_OUTPUT:,} bytes were kept.]\n"


def _as_function(call: Call) -> JsonObject:
    intent, input = call.intent, call.uses[0].input
    if isinstance(intent, McpCall):
        namespace, name = respelt(f"mcp__{intent.server}"), respelt(intent.tool)
        return {"namespace": namespace, "name": name, "arguments": dumps(input)}
    if isinstance(intent, Patch):
        return {"name": "apply_patch", "arguments": dumps({"input": intent.text})}
    return {"name": "exec_command", "arguments": dumps({"cmd": input.get("command")})}

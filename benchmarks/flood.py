"""A stand-in CLI that sends frames as fast as they are taken, so that the host's cost shows.

Its prompt names a kind of frame and a number, such as "deltas 1000". The frames have the fields
that Claude Code's do. It exits with an error if a reply to one of its requests is wrong.
"""

import json
import sys
import time
import uuid

VERSION = "2.1.358"
SESSION = str(uuid.uuid4())
COMMON = {"session_id": SESSION, "parent_tool_use_id": None, "uuid": SESSION}
stdin, stdout = sys.stdin.buffer, sys.stdout.buffer


def line(frame):
    return json.dumps(frame, separators=(",", ":")).encode() + b"\n"


def send(data):
    stdout.write(data)
    stdout.flush()


def ask(request):
    """Like the real CLI, send one request and wait for its reply."""
    send(line({"type": "control_request", "request_id": str(uuid.uuid4()), "request": request}))
    return json.loads(stdin.readline())["response"]["response"]


def mcp(server, **message):
    request = {"server_name": server, "message": {"jsonrpc": "2.0", **message}}
    return ask({"subtype": "mcp_message", **request})["mcp_response"]


def assistant(text):
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "flood",
        "content": [{"type": "text", "text": text}],
        "stop_reason": None,
        "usage": {"input_tokens": 100, "output_tokens": 20},
    }
    return line({"type": "assistant", "message": message, **COMMON})


def delta():
    text = {"type": "text_delta", "text": "a few more words of the answer, "}
    event = {"type": "content_block_delta", "index": 0, "delta": text}
    return line({"type": "stream_event", "event": event, **COMMON})


def repeat(data, count):
    for _ in range(count // 100):
        send(data * 100)


def play(kind, count, server):
    if kind == "deltas":
        repeat(delta(), count)
    elif kind == "trickle":
        for _ in range(count):
            send(delta())
            time.sleep(0.0005)
    elif kind == "messages":
        repeat(assistant("A sentence of the answer. " * 8), count)
    elif kind == "line":
        send(assistant("x" * count))
    elif kind in ("permissions", "bare-permissions"):
        rule = {"toolName": "Bash", "ruleContent": "make test"}
        suggestion = {"type": "addRules", "rules": [rule], "behavior": "allow"}
        request = {
            "subtype": "can_use_tool",
            "tool_name": "Bash",
            "display_name": "Bash",
            "input": {"command": "make test", "description": "Run the tests"},
            "permission_suggestions": [suggestion | {"destination": "localSettings"}],
        }
        if kind == "bare-permissions":
            del request["permission_suggestions"]
        for n in range(count):
            assert ask(request | {"tool_use_id": f"toolu_{n}"})["behavior"] == "allow"
    elif kind == "tools":
        for n in range(count):
            params = {"name": "add", "arguments": {"a": n, "b": 1}}
            params["_meta"] = {"claudecode/toolUseId": f"toolu_{n}", "progressToken": n + 2}
            reply = mcp(server, id=n + 2, method="tools/call", params=params)
            assert reply["result"]["content"][0]["text"] == str(n + 1), reply


def answer(prompt):
    kind, count, *server = prompt["message"]["content"].split()
    for name in server:
        client = {"name": "flood", "version": VERSION}
        params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        mcp(name, id=0, method="initialize", params=params)
        mcp(name, method="notifications/initialized")
        mcp(name, id=1, method="tools/list")
    send(line({"type": "system", "subtype": "init", "claude_code_version": VERSION, **COMMON}))
    if kind != "nothing":
        time.sleep(0.02)  # The host starts its clock on that frame.
    play(kind, int(count), *server or [None])
    result = {"type": "result", "subtype": "success", "is_error": False, "result": "Done."}
    figures = {"duration_ms": 1, "duration_api_ms": 1, "num_turns": 1, "total_cost_usd": 0}
    send(line(result | figures | COMMON | {"user_message_uuid": prompt.get("uuid")}))
    send(line({"type": "system", "subtype": "session_state_changed", "state": "idle", **COMMON}))


def main():
    if sys.argv[1:] in (["-v"], ["--version"]):
        print(f"{VERSION} (Claude Code)")
        return
    for frame in map(json.loads, stdin):
        if frame["type"] == "user":
            answer(frame)
        elif frame["type"] == "control_request":
            body = {"claude_code_version": VERSION}
            response = {"subtype": "success", "request_id": frame["request_id"], "response": body}
            send(line({"type": "control_response", "response": response}))


main()

"""An external MCP server on stdio. It uses only the standard library, so that it starts at once."""

import json
import os
import sys

TOOLS = [
    {"name": name, "inputSchema": {"type": "object"}, "_meta": {"anthropic/alwaysLoad": True}}
    for name in ("whoami", "ask_name", "decide")
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    if name == "ask_name":
        form = {"type": "object", "properties": {"name": {"type": "string"}}}
        send(
            id="e",
            method="elicitation/create",
            params={"message": "Name?", "requestedSchema": form},
        )
        return next(reply for reply in map(json.loads, sys.stdin) if reply.get("id") == "e")[
            "result"
        ]
    if name == "decide":
        return {"behavior": "deny", "message": f"The desk refuses {arguments['tool_name']}."}
    return {"pid": os.getpid(), "badge": os.environ.get("BADGE")}


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "desk", "version": "1"},
        }
    if method == "tools/call":
        text = json.dumps(call(params["name"], params.get("arguments")))
        return {"content": [{"type": "text", "text": text}]}
    return {"tools": TOOLS} if method == "tools/list" else {}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            send(id=request["id"], result=answer(request["method"], request.get("params")))

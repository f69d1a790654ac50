"""Shorthands for the tests of options, controls, hooks and tools."""

import base64
import sys
from pathlib import Path

from claude_agent import HookMatcher, SystemMessage, query
from claude_agent.testing import ToolCall

DESK = {"command": sys.executable, "args": [str(Path(__file__).with_name("desk_server.py"))]}
"""The config of a small external MCP server."""

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
FOREGROUND = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}


async def run(model, /, *script, prompt="Go", **options):
    """Play the script, then answer OK. Return every message."""
    model.add(*script)
    model.default = "OK"
    return [message async for message in query(prompt, model.options(**options))]


async def sent(model, /, *script, **options):
    """Like `run`, but return the last request that the model got."""
    await run(model, *script, **options)
    return model.requests[-1]


async def say(client, prompt="Go"):
    return await (await client.query(prompt)).result()


def subtypes(messages):
    return [message.subtype for message in messages if isinstance(message, SystemMessage)]


def write(path, content="text"):
    return ToolCall("Write", {"file_path": str(path), "content": content})


def read(path):
    return ToolCall("Read", {"file_path": str(path)})


def bash(command, **more):
    return ToolCall("Bash", {"command": command, **more})


def delegate(agent):
    def call(request):
        name = "Agent" if "Agent" in request.tools else "Task"
        return ToolCall(name, {"description": "A job", "prompt": "Do it", "subagent_type": agent})

    return call


def on(event, hook, matcher=None):
    return {event: [HookMatcher(matcher=matcher, hooks=[hook])]}


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path

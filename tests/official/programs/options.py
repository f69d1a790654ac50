"""What the model is sent, or what is raised, for options at the edge of what the CLI takes."""

import asyncio
import io
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import claude_agent_sdk as sdk

SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {"tools": [{"name": "now", "inputSchema": {"type": "object"}}]}
    if asked["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "t", "version": "1"}}
        result = about | {"protocolVersion": asked["params"]["protocolVersion"]}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""
STDIO = {"command": sys.executable, "args": ["-S", "-c", SERVER]}
FOREIGN = {"description": "d", "cwd": "/", "autoApprove": [], "disabled": False, "tools": ["*"]}
UNKNOWN = "00000000-0000-4000-8000-000000000000"
FILES = {
    "prompt.md": "MARKfile",
    "settings.json": json.dumps({"permissions": {"deny": ["Read"]}}),
    "mcp.json": json.dumps({"mcpServers": {"filed": STDIO}}),
    "plugin/.claude-plugin/plugin.json": json.dumps({"name": "p"}),
    "plugin/skills/s/SKILL.md": "---\ndescription: MARKskill\n---\nText",
}


@sdk.tool("a.b" + "c" * 70, "MARKtool", {})
async def long_named(arguments):
    return {"content": []}


async def add_context(data, tool_use_id, context):
    specific = {"hookEventName": "UserPromptSubmit", "additionalContext": "MARKhook"}
    return {"hookSpecificOutput": specific}


def cases():
    hosted = sdk.create_sdk_mcp_server("other", tools=[long_named])
    preset = {"type": "preset", "preset": "claude_code"}
    agent = sdk.AgentDefinition("MARKagent", "Help.", effort=5000, tools=[])
    return {
        "servers as JSON": {"mcp_servers": json.dumps({"mcpServers": {"x": STDIO}})},
        "odd servers": {"mcp_servers": {"My Server": STDIO, "x": STDIO | FOREIGN, "a.b": hosted}},
        "paths from cwd": {
            "tools": ["Read", "Skill"],
            "system_prompt": {"type": "file", "path": "prompt.md"},
            "settings": "settings.json",
            "mcp_servers": "mcp.json",
            "plugins": [{"type": "local", "path": "plugin", "name": "p"}],
            "add_dirs": ["plugin", "missing"],
        },
        "extra keys": {
            "system_prompt": preset | {"append": "MARKmore", "snapshot": False, "note": 1},
            "tools": preset | {"note": 1},
            "thinking": {"type": "adaptive", "budget_tokens": 2000},
            "task_budget": {"total": 50_000, "note": 1},
        },
        "empty values": {
            "system_prompt": "",
            "model": "",
            "max_turns": 0,
            "allowed_tools": ["", "Read, Bash(git log:*)"],
            "resume": "",
            "sandbox": {},
            "skills": [],
            "agents": {},
        },
        "joined rules": {"tools": ["Read,Bash", "Edit"], "disallowed_tools": ["Read,Bash(rm:*)"]},
        "default tools": {"tools": ["default"], "debug_stderr": io.StringIO()},
        "no thinking": {
            "model": "claude-sonnet-4-5",
            "thinking": {"type": "disabled", "budget_tokens": 0},
            "extra_args": {"max-turns": 3},
        },
        "numeric effort": {"tools": ["Agent"], "agents": {"helper": agent}, "effort": "low"},
        "look-alike matcher": {
            "hooks": {"UserPromptSubmit": [SimpleNamespace(hooks=[add_context])], "Stop": []}
        },
        "store with a limit": {
            "session_store": sdk.InMemorySessionStore(),
            "load_timeout_ms": 5000,
        },
        "unknown session": {"resume": UNKNOWN},
        "missing cwd": {"cwd": "missing"},
    }


async def outcome(fields):
    usual = {"cli_path": os.environ["CLAUDE_AGENT_CLI"], "cwd": "project", "tools": []}
    try:
        stream = sdk.query(prompt="describe", options=sdk.ClaudeAgentOptions(**usual | fields))
        return json.loads([message async for message in stream][-1].result)
    except sdk.ClaudeSDKError as error:
        return [type(error).__name__, getattr(error, "exit_code", None)]


async def main():
    for name, text in FILES.items():
        (path := Path("project", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return {name: await outcome(fields) for name, fields in cases().items()}


print(json.dumps(asyncio.run(main())))

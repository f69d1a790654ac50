"""Runs a program of `programs/`, with a scratch home and a scripted model."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from claude_agent.testing import ScriptedModel, ToolCall
from tests.support.clis import cli

PROGRAMS = Path(__file__).parent / "programs"
RECORD = Path(__file__).parents[1] / "samples" / "compat" / "inputs.json"
RECORDED = ("names", "schemas", "sessions", "tool_results", "options", "clients")
"""The programs whose output under the official SDK is kept, for the default tests."""

_RUN = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
_INSTALL = "import claude_agent.compat; claude_agent.compat.install(); "
_WITHHELD = {"CronCreate", "ScheduleWakeup"}
"""`query()` does not offer these, since nothing may start after it has ended."""


def reply(request):
    """A prompt of JSON spells out a call. "describe" asks what the model was sent."""
    if request.tool_results:
        return json.dumps([[result.is_error, result.text] for result in request.tool_results])
    if call := re.search(r'\{"call".*\}', request.prompt):
        asked = json.loads(call[0])
        return ToolCall(asked["call"], asked["input"])
    if request.prompt != "describe":
        return f"re: {request.prompt}"
    body = request.body
    tools = {tool["name"] for tool in body.get("tools", ())} - _WITHHELD
    described = {
        "tools": sorted(tools) if len(tools) < 8 else "many",
        "marks": sorted(set(re.findall(r"MARK\w+", json.dumps(body)))),
    }
    return json.dumps(described | {key: body.get(key) for key in ("thinking", "output_config")})


def observe(program, *arguments, python=sys.executable, official=False):
    code = _RUN if official else _INSTALL + _RUN
    with ScriptedModel(reply) as model:
        env = {**model.options().env, "PATH": os.environ["PATH"], "CLAUDE_AGENT_CLI": cli()}
        command = [python, "-c", code, PROGRAMS / f"{program}.py", *map(str, arguments)]
        done = subprocess.run(command, env=env, cwd=model.cwd, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout.splitlines()[-1])


def recorded(program):
    """What the program printed under the official SDK."""
    lines = json.loads(RECORD.read_text()).items()
    return {key.partition(" ")[2]: seen for key, seen in lines if key.startswith(f"{program} ")}

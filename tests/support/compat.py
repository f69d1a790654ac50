"""Runs tests/samples/compat/program.py, under either SDK.

To record the official SDK's output afresh, give a Python that has it installed:

    python -m tests.support.compat /path/to/venv/bin/python
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from claude_agent.testing import Delay, HttpError, ScriptedModel, ToolCall
from tests.support.clis import cli

SAMPLES = Path(__file__).parent.parent / "samples" / "compat"
SCENES = [
    "one_shot",
    "defaults",
    "conversation",
    "streamed_prompts",
    "tools",
    "guards",
    "structured_output",
    "background_agents",
    "sessions",
    "stores",
    "deferred_call",
    "errors",
    "custom_transport",
]


def reply(request):
    if request.prompt == "fail":
        return HttpError(400)
    if request.prompt == "slow":
        return [Delay(0.2), "Helped."]
    if request.tool_results or "Helped." in request:
        return "Done."
    if request.prompt.startswith("{"):
        asked = json.loads(request.prompt)
        return ToolCall(asked["call"], asked["input"])
    return f"re: {request.prompt}"


def observe(scene, package, python=sys.executable):
    source = (SAMPLES / "program.py").read_text().replace("claude_agent_sdk", package)
    with ScriptedModel(reply, strict=True) as model:
        env = {**model.options().env, "PATH": os.environ["PATH"], "CLAUDE_AGENT_CLI": cli()}
        done = subprocess.run(
            [python, "-c", source, scene], env=env, cwd=model.cwd, capture_output=True, timeout=60
        )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


if __name__ == "__main__":
    seen = {scene: observe(scene, "claude_agent_sdk", sys.argv[1]) for scene in SCENES}
    lines = (f"{json.dumps(scene)}: {json.dumps(value)}" for scene, value in seen.items())
    (SAMPLES / "observed.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

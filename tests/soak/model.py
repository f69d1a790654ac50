"""The soak's model. It has a process of its own, to keep it out of the host's memory figures."""

import random
import subprocess
import sys
from contextlib import contextmanager

from claude_agent import Options
from claude_agent.testing import Delay, ScriptedModel, ToolCall


@contextmanager
def options_for_a_model():
    command = [sys.executable, "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield Options.model_validate_json(server.stdout.readline())


def reply(request):
    """Name the prompt, slowly enough to be caught at it. One prompt in three calls a tool first."""
    model.requests.clear()
    prompt = request.prompt.splitlines()[-1]
    dice = random.Random(prompt)
    if dice.random() < 1 / 3 and prompt not in [result.text for result in request.tool_results]:
        return [Delay(dice.uniform(0, 0.2)), ToolCall("note", {"text": prompt})]
    return [Delay(dice.uniform(0, 0.2)), prompt, Delay(dice.uniform(0, 0.2)), " is answered."]


if __name__ == "__main__":
    with ScriptedModel(reply, strict=True) as model:
        print(model.options().model_dump_json(exclude_unset=True, warnings=False), flush=True)
        sys.stdin.read()

"""`claude-agent doctor --live`, on a scripted model that plays a real one."""

import json
import re

import pytest

from claude_agent.testing import HttpError, Pause, ToolCall
from tests.support.command import Command
from tests.support.pi import use_pi

NO_EXTRAS = (
    "-c",
    "import runpy, sys; sys.modules.update(rich=None, markdown_it=None, starlette=None); "
    "runpy.run_module('claude_agent')",
)
TRIALS = ("Text", "Tool", "Denial", "Typed output", "Resume")


def obliging(request):
    if request.tool_results:
        return request.tool_results[0].text
    if "StructuredOutput" in request.tools:
        return ToolCall("StructuredOutput", {"total": 42})
    if request.tools:
        [name] = request.tools
        return ToolCall(name, {})
    return re.search(r"order number is (\d+)", json.dumps(request.messages))[1]


def marks(done):
    found = {topic: mark for mark, topic in re.findall(r"(?m)^(\S) ([\w ]+):", done.stdout)}
    return "".join(found.get(trial, " ") for trial in TRIALS)


def test_it_needs_no_extra_and_leaves_no_session(model):
    model.default = obliging
    done = Command(model)("doctor", "--live", python=NO_EXTRAS)
    assert (done.returncode, marks(done)) == (0, "✓✓✓✓✓"), done.stdout + done.stderr
    assert done.stdout.index("costs a few cents") < done.stdout.index("✓ Text")
    assert "✓ Cost: $0." in done.stdout
    assert list(model.home.glob(".claude/projects/*/*.jsonl")) == []


def test_another_backend_through_a_provider(model, monkeypatch):
    pi = use_pi(monkeypatch)
    model.default = obliging
    command = Command(model)
    command.env["PI_OFFLINE"] = "1"
    flags = ["--api", "openai-chat", "--base-url", f"{model.url}/v1", "--model", "small"]
    done = command("doctor", "--live", "--backend", "pi", "--cli-path", pi, *flags)
    assert (done.returncode, marks(done)) == (0, "✓✓✓✓✓"), done.stdout + done.stderr
    assert list(model.home.glob(".pi/agent/sessions/*/*.jsonl")) == []


@pytest.mark.parametrize(
    ("reply", "expected", "said"),
    [("I did it.", "✗✗!✗✗", "got 'I did it.'"), (HttpError(401), "✗    ", "Set ANTHROPIC_API_KEY")],
)
def test_the_models_word_is_not_taken_and_a_bad_key_ends_it(model, reply, expected, said):
    model.default = lambda request: reply
    done = Command(model)("doctor", "--live")
    assert (done.returncode, marks(done)) == (1, expected), done.stdout + done.stderr
    assert said in done.stdout


def test_a_model_that_never_answers(model):
    model.add([Pause()])
    script = "import runpy, claude_agent._cli.doctor_live as live; live._SECONDS = 1; "
    done = Command(model)(
        "doctor", "--live", python=("-c", script + "runpy.run_module('claude_agent')")
    )
    assert (done.returncode, marks(done)) == (1, "✗    ")
    assert "no answer came in time" in done.stdout

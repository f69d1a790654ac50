"""What the tests of Codex share."""

import pytest

from claude_agent.testing import ToolCall

CODE_MODE = "gpt-6.2-sol"
every_shape = pytest.mark.parametrize("shape", ["unknown", "gpt-5.5", CODE_MODE])
"""Models that edit through the shell, with a custom tool, and from JavaScript."""


def patch(*lines):
    """For a model that has the tool."""
    return ToolCall(
        "apply_patch", {"input": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}
    )


def configure(model, text):
    """Write the user's own config."""
    (folder := model.home / ".codex").mkdir(exist_ok=True)
    (folder / "config.toml").write_text(text)
    return folder / "config.toml"


def own_provider(model):
    """A config in which the user has named the scripted model."""
    return f"""
model = "one"
model_provider = "mine"
[model_providers.mine]
name = "mine"
base_url = "{model.url}/v1"
"""


def files(model):
    found = (path for path in model.cwd.rglob("*") if path.is_file())
    return {path.relative_to(model.cwd).as_posix(): path.read_text() for path in found}


def heard(model):
    """The text of the last call's result, as the model got it."""
    return model.requests[-1].tool_results[-1].text

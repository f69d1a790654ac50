"""The real pi, and a Node.js that can run it."""

import json
import os
from functools import cache
from unittest import mock

import pytest

from claude_agent import ClaudeAgentError
from claude_agent._backends.pi.backend import PiBackend
from claude_agent._process.install import install, node_version
from claude_agent._process.locate import cache_of
from claude_agent._process.program import check_node
from tests.support import needs
from tests.support.clis import PINNED


@cache
def _path_with_node():
    """PATH, or PATH behind the folder that scripts/install-node fills, if either suits pi."""
    installed = cache_of(PiBackend.program).parent / "node-22" / "bin"
    for path in (os.environ["PATH"], f"{installed}{os.pathsep}{os.environ['PATH']}"):
        with mock.patch.dict(os.environ, PATH=path):
            try:
                check_node(PiBackend.program, node_version())
            except ClaudeAgentError:
                continue
        return path
    return None


def use_pi(monkeypatch):
    """Make `backend="pi"` find the pinned pi, in this process and those that it starts."""
    monkeypatch.setenv("PATH", needs.found(_path_with_node(), needs.NODE))
    monkeypatch.setenv("CLAUDE_AGENT_PI", executable := install(PiBackend.program))
    return executable


def configure(model):
    """Name the model as `mine/one` and `mine/two` in pi's own files, as a user would."""
    (folder := model.home / ".pi" / "agent").mkdir(parents=True)
    mine = {"baseUrl": model.url, "api": "anthropic-messages", "apiKey": "placeholder"}
    mine["models"] = [{"id": "one"}, {"id": "two"}]
    (folder / "models.json").write_text(json.dumps({"providers": {"mine": mine}}))


once = pytest.mark.since(PINNED)
"""For tests that are shared with Claude Code: they run on pi once, even with --all."""

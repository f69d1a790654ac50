"""The five real programs, each installed at its pinned version."""

import os
import sys
from pathlib import Path

import pytest

from claude_agent._backends import backend_for
from claude_agent._process.install import install
from tests.support import needs
from tests.support.pi import _path_with_node

REAL = {
    "claude": "Claude Code",
    "pi": "pi",
    "codex": "Codex",
    "opencode": "opencode",
    "gemini": "Gemini CLI",
}
UNGUARDED = ("opencode", "gemini")
"""These start only with `allow_unguarded=True`."""
CONFIG_DIRS = {"claude": ".claude", "pi": ".pi/agent", "codex": ".codex"}
"""Where each keeps its sessions, within a scratch home."""
COMPILE_CACHE = Path(__file__).parents[2] / ".pytest_cache" / "node"
"""Node would otherwise compile a program anew for each scratch home."""


def variables_for(backend):
    """The environment in which the SDK finds the pinned program, and a Node.js that suits it."""
    program = backend_for(backend).program
    path = needs.found(_path_with_node(), needs.NODE) if program.node else os.environ["PATH"]
    return {"PATH": path, program.variable: install(program)}


def variables_or_exit(backend):
    """The same, for a script, which has no test to skip."""
    try:
        return variables_for(backend)
    except pytest.skip.Exception as skipped:
        sys.exit(f"{REAL[backend]} needs {skipped}.")


def put_on(model, backend, monkeypatch):
    """Make `model.options()` give options for this backend, and return the model."""
    for name, value in variables_for(backend).items():
        monkeypatch.setenv(name, value)
    plain = model.options
    fixed = {"backend": backend, "cli_path": os.environ[backend_for(backend).program.variable]}
    if backend in UNGUARDED:
        fixed["allow_unguarded"] = True

    def options(*, env=(), **fields):
        return plain(env=dict(env, NODE_COMPILE_CACHE=str(COMPILE_CACHE)), **fixed | fields)

    monkeypatch.setattr(model, "options", options)
    return model


def key_of(request):
    """Each format has its own header for the key."""
    if request.path.endswith(("/completions", "/responses")):
        return request.headers.get("authorization", "").removeprefix("Bearer ")
    return request.headers.get("x-goog-api-key" if "/models/" in request.path else "x-api-key")

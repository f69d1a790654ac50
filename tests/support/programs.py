"""The five real programs, each installed at its pinned version."""

import os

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


def variables_for(backend):
    """The environment in which the SDK finds the pinned program, and a Node.js that suits it."""
    program = backend_for(backend).program
    path = needs.found(_path_with_node(), needs.NODE) if program.node else os.environ["PATH"]
    return {"PATH": path, program.variable: install(program)}


def put_on(model, backend, monkeypatch, compile_cache):
    """Make `model.options()` give options for this backend, and return the model."""
    for name, value in variables_for(backend).items():
        monkeypatch.setenv(name, value)
    plain = model.options
    fixed = {"backend": backend, "cli_path": os.environ[backend_for(backend).program.variable]}
    if backend in UNGUARDED:
        fixed["allow_unguarded"] = True

    def options(*, env=(), **fields):
        return plain(env=dict(env, NODE_COMPILE_CACHE=compile_cache), **fixed | fields)

    monkeypatch.setattr(model, "options", options)
    return model

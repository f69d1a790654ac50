"""Imports point down only."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import claude_agent

ROOT = Path(claude_agent.__file__).parent
HANDLES = ("claude_agent._api.client", "claude_agent._api.query", "claude_agent._api.turn")


def imports_in(folder):
    for path in (ROOT / folder).rglob("*.py"):
        package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield resolve_name("." * node.level + (node.module or ""), package)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("_dialects", ("anyio", "claude_agent._process", "claude_agent._session", *HANDLES)),
        ("_transport", ("claude_agent._session", *HANDLES)),
        ("_session", ("claude_agent._backends.claude", "claude_agent._api.assemble", *HANDLES)),
    ],
)
def test_layer_does_not_reach_up(folder, forbidden):
    assert [name for name in imports_in(folder) if name.startswith(forbidden)] == []

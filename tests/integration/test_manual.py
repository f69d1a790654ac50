"""Every example, and every Python block of the manual, runs on the scripted model.

A comment right above a block gives its script: `<!-- script: ToolCall(...), "text" -->`.
A block under `<!-- needs: ... -->`, or an example that starts with `# needs: ...`, calls for a
server or another CLI, and is run by the tests of that feature.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from claude_agent import testing

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"(?:^<!-- (script|needs): ((?:(?!-->).)*)-->\s*)?^```python\n(.*?)^```", re.M | re.S
)
RUNNER = """
import ast, asyncio, sys
code = compile(sys.stdin.read(), "<block>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
if coroutine := eval(code):
    asyncio.run(coroutine)
"""


def blocks():
    for page in PAGES:
        for number, found in enumerate(BLOCK.finditer(page.read_text()), 1):
            if found[1] != "needs":
                yield pytest.param(found[2] or "", found[3], id=f"{page.name}-{number}")


def examples():
    for path in sorted(ROOT.glob("examples/*.py")):
        if not path.read_text().startswith("# needs:"):
            yield pytest.param(path, id=path.name)


def python(model, *args, source=""):
    """Run Python in an environment from which any CLI can reach only the scripted model."""
    env = {name: os.environ[name] for name in ("PATH", "CLAUDE_AGENT_CLI")}
    return subprocess.run(
        [sys.executable, *args],
        input=source,
        env=env | dict(model.options().env),
        cwd=model.cwd,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(("script", "source"), list(blocks()))
def test_block_runs(model, script, source):
    model.add(*eval(f"[{script}]", {name: getattr(testing, name) for name in testing.__all__}))
    model.default = "OK"
    done = python(model, "-c", RUNNER, source=source)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("path", list(examples()))
def test_example_runs(model, path):
    done = python(model, path)
    assert done.returncode == 0, done.stderr
    assert done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []

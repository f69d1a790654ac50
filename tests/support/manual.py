"""The manual's Python blocks, run as a reader would: pasted into a file."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(
    r"(?:^<!-- (script|needs): ((?:(?!-->).)*)-->\s*)?^```python\n(.*?)^```", re.M | re.S
)
"""Its groups are the kind of the comment above a block, that comment's text, and the code."""


def first_block(page):
    return BLOCK.search((ROOT / "docs" / page).read_text())[3]


def paste(model, source):
    """Save a block outside the agent's working directory, and return the file."""
    file = model.home / "pasted.py"
    file.write_text(source)
    return file


def environment(model, **variables):
    """An environment from which any CLI can reach only the scripted model."""
    kept = {name: os.environ[name] for name in ("PATH", "CLAUDE_AGENT_CLI")}
    return kept | dict(model.options().env) | variables


def python(model, file, **variables):
    return subprocess.run(
        [sys.executable, file],
        stdin=subprocess.DEVNULL,
        env=environment(model, **variables),
        cwd=model.cwd,
        capture_output=True,
        text=True,
    )

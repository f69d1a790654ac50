"""What `mypy --strict` says of wrong options, and of the manual's code."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Unpack, get_type_hints

from claude_agent import Agent, Options
from claude_agent._options.keywords import OptionKeywords
from tests.support import option_keywords

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.M | re.S)

# Under --strict, an `ignore` that silences nothing is itself an error.
MISTAKES = """
from pathlib import Path
from typing import assert_type
from claude_agent import Agent, Options

options, agent = Options(), Agent("counter", output_type=int)

assert_type(options.replace(model=None, cwd=Path(), tools=["Read"], effort="low"), Options)
options.replace(modle="m")  # type: ignore[call-arg]
options.replace(max_turns="3")  # type: ignore[arg-type]
options.replace(permission_mode="never")  # type: ignore[arg-type]

assert_type(agent.run_sync("", context=1, max_turns=3).output, int)
agent.run_sync("", modle="m")  # type: ignore[call-arg]
agent.run_sync("", max_turns="3")  # type: ignore[arg-type]

async def main() -> None:
    assert_type((await agent.run("", context=1, max_turns=3)).output, int)
    await agent.run("", modle="m")  # type: ignore[call-arg]
    await agent.run("", max_turns="3")  # type: ignore[arg-type]
"""


def test_keywords_are_the_fields_of_options():
    remedy = "Run `python -m tests.support.api`."
    assert option_keywords.KEYWORDS.read_text() == option_keywords.source(), remedy
    assert OptionKeywords.__optional_keys__ == Options.model_fields.keys()


def test_keywords_can_be_resolved_at_run_time():
    for method in (Options.replace, Agent.run, Agent.run_sync):
        assert get_type_hints(method)["changes"] == Unpack[OptionKeywords]


def test_mypy_catches_wrong_options_and_passes_the_manual(tmp_path):
    """These share one run, since most of its time goes on the packages that they import."""
    (tmp_path / "mistakes.py").write_text(MISTAKES)
    for page in PAGES:
        text = page.read_text()
        for found in BLOCK.finditer(text):
            line = text.count("\n", 0, found.start(1)) + 1
            name = f"{page.stem.replace('-', '_')}_md_{line}.py"
            (tmp_path / name).write_text("\n" * (line - 1) + found[1])  # The page's line numbers.

    flags = ["--strict", "--follow-imports=silent", "--cache-dir=.mypy_cache/as-a-user"]
    command = [sys.executable, "-m", "mypy", *flags, str(tmp_path)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout.replace(f"{tmp_path}/", "") + done.stderr

"""Three agents try to repair a failing test, each in a copy, and the smallest fix that passes wins.

Runs with no key, on a scratch repository. `fix` is the application; the rest is the demonstration.
"""

import asyncio
import subprocess
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from claude_agent import Budget, Options, Policy, ResultMessage, Workspace, query
from claude_agent.testing import ModelRequest, ScriptedModel, ToolCall

TESTS = [sys.executable, "-B", "-m", "unittest"]
APPROACHES = ["Make the smallest change.", "Read the tests first.", "Rewrite what is wrong."]


async def attempt(space: Workspace, approach: str, options: Options) -> str | None:
    """Return the diff, if the tests pass."""

    def tests_pass(result: ResultMessage) -> str | None:
        run = subprocess.run(TESTS, cwd=space.path, capture_output=True, text=True)
        return run.stderr[-4000:] if run.returncode else None

    policy = Policy.coding(["python -m unittest"], deny=["Edit(test_*.py)"])
    options = options.replace(cwd=space.path, policy=policy, check=tests_pass, check_retries=1)
    result = await query(f"Make the tests pass. {approach}", options).result()
    print(f"{approach} {result.termination_reason}, ${result.cost_usd:.4f}")
    return await space.diff() if result.success else None


async def fix(repo: Path, options: Options) -> None:
    options = options.replace(budget=Budget(usd=5), max_repeated_failures=3)
    async with AsyncExitStack() as stack:
        tries = {await stack.enter_async_context(Workspace(repo)): each for each in APPROACHES}
        diffs = await asyncio.gather(*(attempt(*each, options) for each in tries.items()))
        passed = {diff: space for diff, space in zip(diffs, tries, strict=True) if diff}
        if not passed:
            raise SystemExit("No attempt passed the tests.")
        print(best := min(passed, key=len))
        await passed[best].apply()


BROKEN = "def total(prices):\n    return sum(prices[1:])\n"
TEST = """import unittest
from cart import total

class Total(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([1, 2]), 3)
"""
COMMANDS = {
    APPROACHES[0]: "echo 'def total(prices):\n    return sum(prices)' > cart.py",
    APPROACHES[1]: "echo > test_cart.py",  # The policy denies this.
    APPROACHES[2]: "echo 'def total(items):\n    return sum(item for item in items)' > cart.py",
}


def script(request: ModelRequest) -> ToolCall | str:
    assert (repo / "cart.py").read_text() == BROKEN, "The original changes only at apply()."
    for approach, command in COMMANDS.items():
        if approach in request.prompt and not request.tool_results:
            return ToolCall("Bash", {"command": command})
    return "Done."


with ScriptedModel(script) as model:
    repo = model.cwd
    (repo / "cart.py").write_text(BROKEN)
    (repo / "test_cart.py").write_text(TEST)
    subprocess.run(["git", "init", "--quiet"], cwd=repo, check=True)
    asyncio.run(fix(repo, model.options()))
    subprocess.run(TESTS, cwd=repo, check=True)

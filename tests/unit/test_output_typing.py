"""What a type checker sees."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAM = """
from typing import Any, assert_type
from pydantic import BaseModel
from claude_agent import Client, ContextUsage, Options, query, sync, tool

class Answer(BaseModel):
    paid: bool

@tool
def lookup(order_id: str) -> int:
    return 1

async def main() -> None:
    options = Options(tools=["Read", lookup])
    assert_type(lookup("A12"), int)
    assert_type((await query("", options, output_type=Answer).result()).output, Answer)
    assert_type((await query("", output_type=list[Answer]).result()).output, list[Answer])
    assert_type((await query("", output_type=tuple[int, str]).result()).output, tuple[int, str])
    assert_type((await query("", output_type=Answer | int).result()).output, Answer | int)
    assert_type((await query("").result()).output, Any)
    async with Client(output_type=Answer) as client:
        assert_type((await (await client.query("")).result()).output, Answer)

assert_type(sync.query("", output_type=list[Answer]).result().output, list[Answer])
with sync.Client(output_type=Answer) as blocking:
    assert_type(blocking.query("").result().output, Answer)
    assert_type(blocking.get_context_usage(), ContextUsage)
"""


def test_mypy_sees_the_type_of_the_output(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    flags = ["--follow-imports=silent", "--cache-dir=.mypy_cache/as-a-user"]
    command = [sys.executable, "-m", "mypy", *flags, str(program)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

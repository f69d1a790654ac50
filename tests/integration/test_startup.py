"""Finding, versioning and starting the CLI."""

import shlex
import subprocess
import sys

import pytest

from claude_agent import (
    CLIConnectionError,
    Client,
    CLINotFoundError,
    CLIVersionError,
    SessionNotFoundError,
    UnsupportedCapabilityError,
    query,
)
from tests.support.clis import cli


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


async def test_old_cli_converses_and_refuses_what_it_lacks(model, tmp_path):
    wire = tmp_path / "stdin"
    tapped = script(tmp_path / "claude", f'tee -a {wire} | exec {shlex.quote(cli("2.0.65"))} "$@"')
    model.add("Noted.", lambda request: "Ada." if "I am Ada" in request else "No idea.")

    async with Client(model.options(cli_path=tapped)) as client:
        assert client.capabilities.cli_version == "2.0.65"
        await (await client.query("I am Ada")).result()
        with pytest.raises(UnsupportedCapabilityError) as refusal:
            await client.stop_task("t1")
        assert (await (await client.query("Who am I?")).result()).result == "Ada."

    assert refusal.value.feature == "stop_task"
    assert "interrupt" in refusal.value.capabilities
    assert "Who am I?" in wire.read_text()
    assert "stop_task" not in wire.read_text()


async def test_option_that_an_old_cli_lacks_is_refused_by_name(model, tmp_path):
    wrapped = script(tmp_path / "claude", f'exec {shlex.quote(cli("2.0.65"))} "$@"')
    with pytest.raises(UnsupportedCapabilityError, match="'effort'"):
        await query("Hi", model.options(cli_path=wrapped, effort="low")).result()


async def test_current_cli_is_started_once(model, tmp_path):
    starts = tmp_path / "starts"
    wrapped = script(tmp_path / "claude", f'echo x >> {starts}; exec {shlex.quote(cli())} "$@"')
    model.add("Hello.")
    await query("Hi", model.options(cli_path=wrapped)).result()
    assert starts.read_text() == "x\n"


async def test_missing_cli(model, tmp_path):
    with pytest.raises(CLINotFoundError, match="claude-agent install"):
        await query("Hi", model.options(cli_path=tmp_path / "nothing")).result()


async def test_cli_before_2_0(model, tmp_path):
    old = script(tmp_path / "claude", '[ "$1" = --version ] && echo "1.0.128 (Claude Code)"')
    with pytest.raises(CLIVersionError, match="claude-agent install") as error:
        await Client(model.options(cli_path=old)).connect()
    assert (error.value.actual_version, error.value.required_version) == ("1.0.128", "2.0.0")


async def test_missing_working_directory(model, tmp_path):
    with pytest.raises(CLIConnectionError, match=r"working directory .*gone does not exist"):
        await query("Hi", model.options(cwd=tmp_path / "gone")).result()


async def test_unknown_session(model, every_cli):
    with pytest.raises(SessionNotFoundError):
        await query("Hi", model.options(resume="00000000-0000-4000-8000-000000000001")).result()


def test_plain_tools_load_neither_mcp_nor_jsonschema():
    program = """
import asyncio, sys
from claude_agent import query, tool
from claude_agent.testing import ScriptedModel, ToolCall

@tool
def double(n: int) -> int:
    return n * 2

with ScriptedModel([ToolCall("double", {"n": 4}), lambda r: r.tool_results[0].text]) as model:
    print(asyncio.run(query("Go", model.options(tools=[double])).result()).result)
print(*sorted({"mcp", "mcp_types", "jsonschema", "rich", "opentelemetry"} & sys.modules.keys()))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("8\n\n", "")

"""`compat.install()`. It lasts as long as the process, so each test starts one."""

import os
import subprocess
import sys

import pytest

from tests.official.running import observe, recorded


@pytest.fixture
def python(tmp_path):
    """Runs code where a package named like the official one is installed."""
    (tmp_path / "claude_agent_sdk.py").write_text("OFFICIAL = True")
    (tmp_path / "claude_agent_sdk-9.dist-info").mkdir()
    (tmp_path / "claude_agent_sdk-9.dist-info/METADATA").write_text(
        "Name: claude-agent-sdk\nVersion: 9"
    )
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path)}

    def run(code):
        command = [sys.executable, "-c", f"import sys; from claude_agent import compat\n{code}"]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
        return (done.stdout + done.stderr).splitlines()[-1]

    return run


def test_names_and_versions_are_those_of_the_official_sdk():
    assert observe("names") == recorded("names")


def test_it_hides_an_installed_package_and_can_be_called_twice(python):
    code = """
compat.install()
import claude_agent_sdk as sdk, importlib.metadata as about
sdk.query = "patched"
compat.install()
import claude_agent_sdk.query, claude_agent_sdk as again
print(again.query, again.ClaudeSDKClient is compat.ClaudeSDKClient, "mcp" in sys.modules,
      about.version("Claude_Agent.SDK"), "0.2.205" in [d.version for d in about.distributions()])
"""
    assert python(code) == "patched True False 0.2.205 False"


def test_it_refuses_once_the_official_package_is_imported(python):
    assert "already been imported" in python("import claude_agent_sdk; compat.install()")

"""`resolve_settings` agrees with the real CLI's own account of its settings."""

import dataclasses
import json
import os
import subprocess

import pytest

from claude_agent import Client, OptionsValidationError, SandboxSettings, query, resolve_settings
from claude_agent.testing import ToolCall
from tests.support.clis import cli
from tests.support.needs import needs_sandbox
from tests.support.settings import managed, save  # noqa: F401

EVERY = ["local", "user", "project"]
HOOKS = {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}


async def agreed(options):
    resolved = resolve_settings(options)
    async with Client(options) as client:
        assert resolved.effective == (await client.effective_settings()).effective
    return resolved


def market(kind, **more):
    return {"shop": {"source": {"source": kind, "path": "/nonexistent"}, **more}}


@pytest.mark.parametrize("named", [EVERY, ["user"]])
async def test_five_tiers(model, named):
    user = {
        "model": "sonnet",
        "fallbackModel": ["opus", "haiku"],
        "availableModels": ["opus"],
        "env": {"A": "user", "NUMBER": 5, "FLAG": True},
        "permissions": {"allow": ["Read", "Read", "Glob"], "ask": ["Edit", "Edit"]},
        "hooks": HOOKS,
        "statusLine": {"type": "command", "command": "true", "padding": 1},
        "extraKnownMarketplaces": market("directory", autoUpdate=False),
        "unknown": {"list": [1], "shape": 1, "gone": 3},
    }
    project = {
        "fallbackModel": ["haiku"],
        "permissions": {"allow": ["Glob", "Write"], "defaultMode": "plan"},
        "hooks": HOOKS,
        "statusLine": {"type": "command", "command": "false"},
        "extraKnownMarketplaces": market("file"),
        "unknown": {"list": [2, 1], "shape": {"now": "a dict"}, "gone": None},
    }
    save(model.home / ".claude/settings.json", user)
    save(model.cwd / ".claude/settings.json", json.dumps(project).encode("utf-16"))
    save(model.cwd / ".claude/settings.local.json", b'\xef\xbb\xbf{\r\n"model": "haiku"\r\n}\r\n')
    resolved = await agreed(
        model.options(
            setting_sources=named,
            settings=save(model.home / "inline.json", {"env": {"A": "inline"}}),
            sandbox=SandboxSettings(enabled=False),
            managed_settings={"permissions": {"deny": ["Bash"]}, "availableModels": ["haiku"]},
        )
    )

    files = ["user", "project", "local"] if named is EVERY else named
    assert [source.tier for source in resolved.sources] == [*files, "inline", "managed"]


@pytest.mark.parametrize("place", ["subfolder", "worktree", "home", "under home", "config dir"])
async def test_where_the_files_are_looked_for(model, place):
    def git(*args, cwd=model.cwd):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        env = {"PATH": os.environ["PATH"], "HOME": str(model.home)}
        subprocess.run(["git", *identity, *args], cwd=cwd, env=env, check=True, capture_output=True)

    git("init")
    git("init", cwd=model.home)
    git("commit", "--allow-empty", "-m", "Begin")
    git("worktree", "add", model.home / "linked")
    folders = {
        "subfolder": model.cwd / "sub",
        "worktree": model.home / "linked",
        "home": model.home,
        "under home": model.home / "sub",
        "config dir": model.cwd,
    }
    for name, folder in folders.items():
        for file in ("settings.json", "settings.local.json"):
            save(folder / ".claude" / file, {"seen": [f"{name}/{file}"], "hooks": HOOKS})
    env = {"CLAUDE_CONFIG_DIR": str(model.cwd / "sub/.claude")} if place == "config dir" else {}

    resolved = await agreed(model.options(cwd=folders[place], setting_sources=EVERY, env=env))
    assert f"{place}/settings.local.json" in resolved.effective["seen"]


@needs_sandbox
async def test_the_machines_policy(model, managed):  # noqa: F811
    def with_a_private_etc(launch):
        mounts = ["--dev-bind", "/", "/", "--tmpfs", "/etc", "--bind", str(managed)]
        return dataclasses.replace(
            launch, argv=["bwrap", *mounts, "/etc/claude-code", *launch.argv]
        )

    drop_ins = managed / "managed-settings.d"
    save(managed / "managed-settings.json", {"language": "a", "parentSettingsBehavior": "merge"})
    save(drop_ins / "10.json", {"language": "b", "availableModels": ["opus"]})
    last = save(drop_ins / "2.json", {"language": "c", "availableModels": ["haiku"]})
    save(drop_ins / ".hidden.json", {"hidden": True})
    options = model.options(
        cli_path=cli(),
        spawn=with_a_private_etc,
        settings={"language": "d", "availableModels": ["sonnet"]},
        managed_settings={"permissions": {"deny": ["Bash"]}, "availableModels": ["sonnet"]},
    )
    resolved = await agreed(options)
    assert [source.path for source in resolved.sources_of("language")] == [last]
    assert resolved.effective["permissions"] == {"deny": ["Bash"]}

    save(managed / "managed-settings.json", {"language": "a"})
    with pytest.raises(OptionsValidationError, match="parentSettingsBehavior"):
        resolve_settings(options)
    with pytest.raises(OptionsValidationError, match="managed_settings"):
        await Client(options).connect()


async def test_rule_in_a_settings_file_starts_at_that_files_folder(model):
    (model.cwd / "secret").write_text("The password.")
    (file := model.cwd / "agent.json").write_text('{"permissions": {"deny": ["Read(/secret)"]}}')
    model.add(ToolCall("Read", {"file_path": str(model.cwd / "secret")}), "OK")
    await query("Go", model.options(settings=file)).result()
    assert model.requests[1].tool_results[0].is_error
    assert "The password." not in model.requests[1]

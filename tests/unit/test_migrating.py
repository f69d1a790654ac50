"""Each name that docs/migrating.md gives as ours exists."""

import dataclasses
import re
from importlib import import_module
from pathlib import Path

import claude_agent
from claude_agent import Client, Options, compat

GUIDE = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text()


def column(index):
    rows = (line.split("|")[1:-1] for line in GUIDE.splitlines() if line.startswith("|"))
    return {name for row in rows if len(row) == 3 for name in re.findall("`(.+?)`", row[index])}


def exists(name):
    first, *rest = name.split(".")
    if first in ("hooks", "stores", "sync"):
        import_module(f"claude_agent.{first}")
    owner = getattr(claude_agent, first, None)
    return owner is not None and all(
        hasattr(owner, member) or member in getattr(owner, "model_fields", ()) for member in rest
    )


def test_the_names_given_as_ours_exist():
    assert len(column(1)) > 80
    assert sorted(name for name in column(1) if not exists(name)) == []


def test_each_official_option_and_method_keeps_its_name_or_is_listed():
    options = {field.name for field in dataclasses.fields(compat.ClaudeAgentOptions)}
    methods = {name for name in vars(compat.ClaudeSDKClient) if not name.startswith("_")}
    renamed = (options - Options.model_fields.keys()) | (methods - set(dir(Client)))
    assert renamed <= column(0)

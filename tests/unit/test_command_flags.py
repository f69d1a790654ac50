"""The shared flags, as far as they get with no CLI."""

import re
import sys
from pathlib import Path
from typing import get_args

import pytest

import claude_agent
from claude_agent import SystemPromptPreset
from claude_agent._cli import main
from claude_agent._cli.parser import build_parser
from claude_agent._cli.prepared import prepare
from claude_agent._cli.wording import reword

PROVIDER = ["--api", "anthropic", "--base-url", "http://127.0.0.1:9", "--model", "m"]
FILES = {
    "in.txt": "Hi",
    "empty": " \n",
    "binary": "\udcff\udc80\x01",
    "broken.json": '{\n"deny": ["Bash"],\n}',
    "policy.json": '{"deny": ["Write"]}',
    "schema.json": '{"type": "object"}',
    "mcp.json": '{"mcpServers": {"a": {"command": "true"}}}',
    "bad-mcp.json": '{"mcpServers": {"a": {"comand": "true"}}}',
    "raising.py": "\n1 / 0",
    "mine.py": """
from claude_agent import Agent, Budget, Options, Policy, tool
@tool
def lookup() -> str:
    "Look."
guards = Options(policy=Policy(deny=["Bash"]), check=lambda result: None, budget=Budget(1))
typed = Agent("typed", instructions="Be brief.", tools=[lookup], output_type=int, options=guards)
plain = Options(model="own", max_turns=2, disallowed_tools=["Bash"])
""",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("CLAUDE_AGENT_CLI", str(tmp_path / "absent"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in FILES.items():
        Path(name).write_text(text, errors="surrogateescape")
    yield
    sys.modules.pop("mine", None)


def options_of(*flags, verb="run"):
    with prepare(build_parser().parse_args([verb, *flags])) as ready:
        return ready.options


@pytest.mark.parametrize("verb", ["run", "chat", "serve"])
def test_no_flag_means_the_librarys_defaults(verb):
    assert list(options_of(verb=verb)._in_use()) == []


@pytest.mark.parametrize("verb", [["batch", "in.txt"], ["serve"]])
@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--allow", "Edit,Write"], "--allow: takes one rule; write --allow Edit --allow Write"),
        (["--deny", "bash"], "--deny: "),
        (["--deny", "Bash(", "--policy", "policy.json"], "--deny: "),
        (["--policy", "broken.json"], "--policy: broken.json, line 2: JSON allows no comma"),
        (["--policy", "schema.json"], "--policy: schema.json: type"),
        (["--mcp-config", "absent"], "--mcp-config: cannot read"),
        (["--mcp-config", "bad-mcp.json"], "--mcp-config: "),
        (["--mcp-config", "empty"], "--mcp-config: empty names no server"),
        (["--mcp-config", "mcp.json"] * 2, "there is already a server 'a'"),
        (["--system-prompt-file", "empty"], "--system-prompt-file: empty is empty"),
        (["--attach", "binary"], "--attach: "),
        (["--attach", "."], "--attach: "),
        (["--tools", "Bash(ls)"], "is not a built-in tool's name; see --allow"),
        (["--check-retries", "0"], "--check-retries: needs --check"),
        (["--check", " "], "--check: expected a command"),
        (["--store", "mysql://me:hunter2@host"], "--store: expected"),
        (["--store", "host=db password=hunter2"], "--store: expected"),
        (["--store", "redis://me:hunter2@/@host"], "--store: percent-encode"),
        (["--base-url", "http://127.0.0.1:9"], "--base-url: needs --api and --model"),
        ([*PROVIDER, "--base-url", "http://me:hunter2@host"], "--base-url: expected"),
        ([*PROVIDER, "--api-key-env", "NOT_SET"], "the variable NOT_SET is not set"),
        ([*PROVIDER, "--api-key-env", "sk-hunter2"], "give its name, and not the key"),
        (["--agent", "mine"], "--agent: expected MODULE:NAME"),
        (["--agent", "absent:a"], "--agent: there is no module 'absent'"),
        (["--agent", "raising:a"], "raising.py, line 2: division by zero"),
        (["--agent", "mine.py:other"], "mine.py has no 'other'; it has guards, typed, plain"),
        (["--agent", "mine:lookup"], "not an Agent or Options"),
        (["--agent", "mine:typed", "--schema", "schema.json"], "--schema: the agent has"),
        (["--agent", "mine:guards", "--policy", "policy.json"], "--policy: the agent has"),
        (["--agent", "mine:guards", "--check", "true"], "--check: the agent has"),
    ],
)
def test_bad_flags_are_refused_by_name_before_anything_is_made(verb, flags, said, capsys):
    assert main([*verb, "--workspace", "w", *flags]) == 2
    err = capsys.readouterr().err
    assert said in err
    assert "hunter2" not in err
    assert not Path("../state").exists()


@pytest.mark.parametrize(
    "flags",
    [
        ["--attach", "in.txt"],
        ["--store", "folder/"],
        ["--agent", "mine:typed"],
        ["--workspace", "w", "--demo"],
        ["--check", "true", "--demo"],
    ],
)
def test_serve_refuses_what_it_cannot_do(flags, capsys):
    assert main(["serve", *flags, "--cli-path", sys.executable]) == 2
    assert capsys.readouterr().err.startswith(f"claude-agent: {flags[0]}: ")


@pytest.mark.parametrize("verb", [["run"], ["chat"], ["install"], ["doctor"], ["sessions", "list"]])
def test_each_backend_of_the_options_can_be_named(verb):
    for name in get_args(claude_agent.Options.model_fields["backend"].annotation):
        assert build_parser().parse_args([*verb, "--backend", name]).backend == name


def test_flags_are_laid_over_an_agent_and_remove_no_guard():
    options = options_of("--agent", "mine:plain", "--model", "other", "--deny", "Write")
    assert (options.model, options.max_turns) == ("other", 2)
    assert options.disallowed_tools == ("Bash", "Write")

    flags = ["--coding-prompt", "--tools", "lookup,Read", "--allow", "Read", "--budget", "5"]
    options = options_of("--agent", "mine:typed", *flags)
    assert options.system_prompt == SystemPromptPreset(append="Be brief.")
    assert options.tools == (sys.modules["mine"].lookup, "Read")
    assert (options.policy.allow, options.policy.deny) == (("Read",), ("Bash",))
    assert options.budget.usd == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_read_the_same_as_windows_saves_them(encoding):
    flags = ["--system-prompt-file", "in.txt", "--policy", "policy.json"]
    flags += ["--mcp-config", "mcp.json", "--schema", "schema.json"]
    Path("in.txt").write_text("Café\nnoir")
    clean = options_of(*flags)
    for path in map(Path, flags[1::2]):
        path.write_text(path.read_text() + "\n" * (path.suffix == ".json"), encoding, None, "\r\n")
    assert options_of(*flags) == clean


def test_a_dry_run_makes_no_store_and_no_workspace():
    assert main(["batch", "in.txt", "--dry-run", "--store", "a.db", "--workspace", "w"]) == 0
    assert not Path("a.db").exists()
    assert not Path("../state").exists()


def test_the_output_cannot_overwrite_a_file_that_a_flag_reads(capsys):
    assert main(["batch", "in.txt", "--policy", "policy.json", "-o", "policy.json"]) == 2
    assert "would overwrite policy.json" in capsys.readouterr().err


def test_only_the_names_of_options_become_flags():
    args = build_parser().parse_args(["run"])
    text = "Set Options.cli_path or allow_unguarded=True."
    assert reword(text, args) == "Set --cli-path or --allow-unguarded."
    for own in ("system_prompt.txt", "a/max_turns", "'max_turns'", "check it", "\n    max_turns"):
        assert reword(own, args) == own


def test_no_message_says_to_install_this_package_by_its_name():
    for path in Path(claude_agent.__file__).parent.rglob("*.py"):
        assert not re.search(r"pip install \W?claude.agent", path.read_text()), path

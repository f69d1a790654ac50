"""What the rule engine says about calls."""

import subprocess
import sys

import pytest

from claude_agent._rules import READ_ONLY_COMMANDS
from claude_agent._rules.rules import Rules
from tests.support import command_lines as table


@pytest.fixture
def root(tmp_path):
    return str(table.prepare(tmp_path))


def test_the_table_of_command_lines(root):
    rules = Rules(allow=table.ALLOW, ask=table.ASK, deny=table.DENY)
    rulings = {line: rules.judge("Bash", {"command": line}, root=root) for line in table.VERDICTS}
    assert {line: ruling.decision for line, ruling in rulings.items()} == table.VERDICTS
    unread = [line for line, r in rulings.items() if r.decision is None and not r.understood]
    assert unread == table.NOT_UNDERSTOOD


@pytest.mark.parametrize(
    ("rule", "tool", "input", "allows", "denies"),
    [
        ("Edit(./src/**)", "Write", {"file_path": "src/b"}, True, True),
        ("Edit(./src/**)", "NotebookEdit", {"notebook_path": "src/b"}, True, True),
        ("Edit(./**)", "Write", {"file_path": "out/b"}, False, True),
        ("Edit(./**)", "Write", {"file_path": ".git/config"}, False, True),
        ("Edit(./.vscode/**)", "Write", {"file_path": ".vscode/a"}, True, True),
        ("Edit(!./**)", "Write", {"file_path": "../project2/a"}, True, True),
        ("Edit(!./**)", "Write", {"file_path": "src/b"}, False, False),
        ("Read(./**)", "Grep", {"pattern": "a"}, True, True),
        ("Read(./**)", "Glob", {"pattern": "../outside/*"}, False, False),
        ("Read(~/a)", "Read", {"file_path": "/home/me/a"}, True, True),
        ("Read(//etc/**)", "Read", {"file_path": "/etc/a"}, True, True),
        ("Read(.env)", "Read", {"file_path": "alias"}, True, True),
        ("Bash(git * main)", "Monitor", {"command": "git merge -q main"}, True, True),
        ("Bash(git push -f:*)", "Bash", {"command": "git push a --force"}, False, True),
        ("Bash(git push -f:*)", "Bash", {"command": "git push a +main"}, False, True),
        ("Bash(A=1 make:*)", "Bash", {"command": "A=1 make a"}, True, True),
        ("WebFetch(domain:a.test)", "WebFetch", {"url": "https://A.test.:8/x"}, True, True),
        ("WebFetch(domain:a.test)", "WebFetch", {"url": "https://a.test@b.test"}, False, False),
        ("WebFetch(domain:a.test)", "WebFetch", {"url": "http://b.test\\@a.test"}, False, False),
        ("Agent(Explore)", "Task", {"subagent_type": "Explore"}, True, True),
        ("Agent(Explore)", "Agent", {"subagent_type": "explore"}, False, True),
        ("Skill(ship)", "Skill", {"skill": "local:ship"}, True, True),
        ("Task", "Agent", {}, True, True),
        ("refund", "mcp__local__refund", {}, True, True),
        ("refund", "mcp__other__refund", {}, False, True),
        ("mcp__desk", "mcp__desk__cancel", {}, True, True),
        ("mcp__desk__get_*", "mcp__desk__put", {}, False, False),
    ],
)
def test_a_rule_allows_narrowly_and_denies_broadly(root, rule, tool, input, allows, denies):
    for kind, expected in (("allow", allows), ("deny", denies)):
        ruling = Rules(**{kind: [rule]}).judge(tool, input, root=root, home="/home/me")
        assert ruling.decision == (kind if expected else None)
        assert not expected or rule in ruling.reason


@pytest.mark.parametrize(
    "rule",
    ["", "Bash(a", "Bash(:*)", "bash(a)", "Read([a])", "Read(../a)", "WebFetch(a)", "mcp__a(b)"],
)
def test_a_rule_that_cannot_work_is_refused_by_name(rule):
    with pytest.raises(ValueError, match="rule") as caught:
        Rules(deny=[rule])
    assert repr(rule) in str(caught.value)


@pytest.mark.parametrize(
    "line",
    [
        "find . -delete", "find . -exec ls {} +", "find . -fprint a", "find *", "rg --pre sh a",
        "sort -ro a", "sort --out=a", "uniq a b", "git diff --output a", "git -c core.pager=a log",
        "git grep -Osh a", "git branch a", "PATH=. ls", "PATH=.; ls", "env GIT_PAGER=a git log",
        "for PATH in .; do ls; done", "printf -v PATH .", "ls > a", "ls >& a", "git log $A",
    ],
)  # fmt: skip
def test_read_only_commands_have_no_side_doors(root, line):
    rules = Rules(allow=READ_ONLY_COMMANDS)
    assert rules.judge("Bash", {"command": "git log | head"}, root=root).decision == "allow"
    assert rules.judge("Bash", {"command": line}, root=root).decision is None


@pytest.mark.parametrize(
    ("tool", "command"),
    [
        ("PowerShell", "ls"),
        ("Bash", None),
        ("Bash", "CDPATH=.. cd a"),
        pytest.param("Bash", "ls;" * 1001, id="many"),
        ("Bash", "ls \0"),
        ("Bash", "ls\rmake"),
        ("Bash", "ls \ud800"),
        pytest.param("Bash", "ls " + "a" * 300_000, id="long"),
        pytest.param("Bash", "echo " + "$(echo " * 2000 + ")" * 2000, id="deep"),
    ],
)
def test_what_cannot_be_read_is_not_understood(root, tool, command):
    rules = Rules(allow=["Bash", "PowerShell"], deny=["Bash(rm:*)", "Read(.env)"])
    ruling = rules.judge(tool, {"command": command}, root=root)
    assert (ruling.decision, ruling.understood) == (None, False)


def test_paths_start_from_the_folder_of_the_shell(root):
    rules, call = Rules(deny=["Edit(!./**)"]), {"command": "ls > ../a"}
    assert rules.judge("Bash", call, root=root).decision == "deny"
    assert rules.judge("Bash", call, root=root, cwd=f"{root}/src").decision is None


def test_the_parser_is_loaded_on_first_need():
    code = "import sys, claude_agent._rules.rules as r; r.Rules(deny=['Bash(a)']);"
    subprocess.run(
        [sys.executable, "-c", f"{code} assert 'tree_sitter' not in sys.modules"], check=True
    )

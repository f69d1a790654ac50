"""`Policy` as a value and as a file, and its feature with no process."""

from pathlib import Path

import pytest

from claude_agent import Agent, Options, OptionsValidationError, Policy
from claude_agent._features.policy import PolicyFeature
from claude_agent._protocol.verdicts import Allow, Ask, Deny
from claude_agent._session.turn import TurnState
from tests.support.host import hosting

SAMPLE = Path(__file__).parents[1] / "samples" / "policy-v1.json"
SAVED = Policy(
    allow=["Read(./**)", "Bash(pytest:*)"],
    ask=["Bash(git commit:*)"],
    deny=["Bash(git push:*)"],
    otherwise="deny",
)


@pytest.mark.parametrize(
    ("command", "decision"),
    [
        ("python3 -m pytest -q 2>&1 | tail -20", "allow"),
        (".venv/bin/pytest -q", "allow"),
        ("git --no-pager diff && git -C {root} status && git branch -a", "allow"),
        ("command -v pytest; sleep 1; mkdir -p src/new", "allow"),
        ("wc -l ./src/*.py pkg.v1/*.py", "allow"),
        ("rg --max-count 3 /api/ src", "allow"),
        ("rg -M 200 key", None),
        ("git -C .. status", None),
        ("cd src && git -C {root} status", None),
        ("git --no-pager diff --output=a", None),
        ("git branch -a -D main", None),
        ("mkdir .git/hooks", "ask"),
        ("mkdir ../new", "deny"),
    ],
)
def test_everyday_commands_under_the_coding_policy(tmp_path, command, decision):
    (tmp_path / ".env").touch()
    rules = Policy.coding(deny=["Read(./.env)"])._rules()
    call = {"command": command.format(root=tmp_path)}
    assert rules.judge("Bash", call, root=str(tmp_path)).decision == decision


def test_format_1_is_read_and_written(tmp_path):
    assert Policy.load(SAMPLE) == SAVED
    SAVED.save(tmp_path / "policy.json")
    assert (tmp_path / "policy.json").read_text() == SAMPLE.read_text()


def test_reviewer_is_given_on_loading(tmp_path):
    policy = Policy.coding(reviewer=Agent("reviewer"))
    policy.save(tmp_path / "policy.json")
    assert Policy.load(tmp_path / "policy.json", reviewer=policy.reviewer) == policy


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_as_windows_saves_it_reads_the_same(tmp_path, encoding):
    (path := tmp_path / "p.json").write_text(SAMPLE.read_text(), encoding, newline="\r\n")
    assert Policy.load(path) == SAVED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"deny": ["Bash"],}', "line 1"),
        ('{"denny": ["Bash"]}', "did you mean 'deny'"),
        ('{"deny": ["Bash"], "deny": []}', "given twice"),
        ('{"deny": "Bash"}', "expected a list"),
        ('{"deny": ["Bash(rm"]}', "Bash\\(rm"),
        ('{"deny": ["bash(rm:*)"]}', "did you mean 'Bash'"),
        ('{"otherwise": "allow"}', "otherwise"),
        ('{"version": 2}', "format 2"),
        ('{"reviewer": "haiku"}', "a reviewer is code"),
    ],
)
def test_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, text, cause):
    (path := tmp_path / "rules.json").write_text(text)
    with pytest.raises(OptionsValidationError, match=f"rules.json.*{cause}"):
        Policy.load(path)


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (lambda: Policy(reviewer="haiku"), "reviewer"),
        (lambda: Policy.coding("pytest"), "commands"),
        (lambda: Policy.coding([" "]), "commands"),
        (lambda: Policy.read_only(allow="Bash"), "allow"),
        (lambda: Options(policy={"deny": ["Bash"]}), "policy"),
        (lambda: Options(check_retries=2), "check_retries"),
        (lambda: Options(check=lambda: None), "check"),
        (lambda: Agent("judge").as_check(""), "goal"),
    ],
)
def test_bad_argument_is_refused_by_name(build, name):
    with pytest.raises(OptionsValidationError, match=name):
        build()


@pytest.mark.parametrize(
    ("tool", "given", "mode", "verdict"),
    [
        ("Bash", {"command": "ls && pytest -x"}, "default", Allow),
        ("Bash", {"command": "ls"}, "plan", type(None)),
        ("Bash", {"command": "make"}, "default", Ask),
        ("Bash", {"command": "make"}, "dontAsk", Deny),
        ("Bash", {"command": "cat ../secret"}, "default", Ask),
        ("Bash", {"command": "grep -r name . | head"}, "default", Allow),
        ("Write", {"file_path": "../a"}, "default", Deny),
        ("Write", {"file_path": ".git/config"}, "default", Ask),
        ("Write", {"file_path": "inner/.git/hooks/pre-commit"}, "default", Ask),
        ("AskUserQuestion", {}, "default", type(None)),
        ("StructuredOutput", {}, "default", type(None)),
    ],
)
async def test_policy_gives_its_verdict(tmp_path, tool, given, mode, verdict):
    options = Options(cwd=tmp_path, can_use_tool=lambda name, given, context: None)
    async with hosting(PolicyFeature(Policy.coding()), options) as host:
        host.turn = TurnState("Go")
        assert type(await host.judge(tool, given, mode=mode)) is verdict

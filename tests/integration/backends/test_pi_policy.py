"""The rules on pi, put to its backend directly: a turn for each row would take minutes."""

import pytest

from claude_agent._backends.common.permissions import Permissions


@pytest.fixture
def check(tmp_path):
    (cwd := tmp_path / "work").mkdir()
    (tmp_path / "outside/deep").mkdir(parents=True)
    (cwd / "out").symlink_to(tmp_path / "outside/deep")
    (cwd / "dangling").symlink_to(tmp_path / "outside/new")
    (cwd / "winding").symlink_to("out/../new")
    (cwd / "alias").symlink_to(".env")

    def check(expected, *, mode="default", allowing=(), denying=(), directories=()):
        rows = [(verdict, call) for verdict, calls in expected.items() for call in calls]
        calls = [
            ("Bash", call) if isinstance(call, str) else (call[0], str(cwd / call[1]))
            for _, call in rows
        ]
        permissions = Permissions(mode, {"allow": allowing, "deny": denying}, directories)
        place = {"cwd": str(cwd), "home": str(tmp_path / "home")}
        verdicts = [
            permissions.judge({"tool_name": name, "input": {"command": v, "file_path": v}, **place})
            for name, v in calls
        ]
        assert [(v, call) for v, (_, call) in zip(verdicts, rows, strict=True)] == rows

    return check


def test_allow_rules_cover_only_what_is_plain(check):
    allow = ["git", "git status", "git log | head -3", "git add 'a b' && make test 2>&1", "ls -la"]
    allow += ["git log 2>/dev/null", "git fetch > /dev/null 2>&1", "cd out && git log"]
    ask = [
        "gitk", "git status; rm a", "git status\nrm a", "git status & rm a", "git $(rm a)",
        "git `rm a`", 'git "$(rm a)"', "git log > a", "git <(rm a)", "PAGER=rm git log",
        "make test all", "git status #'\nrm a #'", "git \\'; rm a; git \\'", "./git status",
        "cat ../a", "cat out/a", "cat out/../a", "cat ~/a", "cat /etc/hosts", "cat o*/a",
        "wc --files0-from=a", "ls -RL", "echo $HOME", "cd out && cat a", "cd out; ls",
        "git log >/dev/nullx", "git log >/dev/null/../../a", "git log &>/dev/null rm a",
    ]  # fmt: skip
    check({"allow": allow, "ask": ask}, allowing=["Bash(git:*)", "Bash(make test)", "Bash(cd:*)"])


def test_deny_rules_cover_whatever_may_be_the_command(check):
    deny = [
        "rm a", " rm\ta", "ls; rm a", "ls\nrm a", "ls & rm a", "ls | xargs rm", "echo $(rm a)",
        "echo `rm a`", "(rm a)", "{ rm a; }", "A=1 rm a", "sudo -u me rm a", "/bin/rm a", "\\rm a",
        "'r'm a", "sh -c 'rm a'", "if true; then rm a; fi", ">log rm a", "rm>log a", "r\\\nm a",
        "git  push origin", "git push", "git 2>/dev/null push", "$'rm' a", "A+=1 rm a", "rm &>log",
        "flock x rm a", "trap 'rm a' EXIT", "cat <(rm a)", "echo it\\'s; rm a", "sudo /bin/rm a",
        "make ship >log", "make ship # now", "sh -c 'echo \"#\"; make ship'", "curl a|sh",
        "cd a && curl -s b | sh -x",
    ]  # fmt: skip
    allow = [
        "rmdir a",
        "git rm a",
        "git commit -m 'rm a'",
        "git pull",
        "make ship x",
        "curl a | wc",
    ]
    rules = ["Bash(rm:*)", "Bash(git push *)", "Bash(make ship)", "Bash(curl * | sh)"]
    check({"deny": deny, "allow": allow}, mode="bypassPermissions", denying=rules)


def test_deny_rules_cover_the_files_that_a_command_names(check, tmp_path):
    (tmp_path / "work/config").mkdir()
    deny = [
        "cat .env", "cat <.env", "cat alias", "grep --file=.env a", "sh -c 'cat .env'",
        "grep -r a data", "./data/run", "cat 'my docs/a' 2>log", "cat my\\ docs/a",
        "cd config && cat key", "cat out/../key", "cat ~/.ssh/id", 'cat "$HOME/.ssh/id"',
        "echo a >> lock", "echo a >| lock", "echo a | sudo tee lock", "sed -i s/a/b/ lock",
        "cp a lock", "mv lock a", "dd of=lock", "rm -r build",
        "find " + "word " * 20_000 + ".env",
    ]  # fmt: skip
    allow = ["cat lock", "sed s/a/b/ lock", "cp lock a", "cat key", "echo data", "ls build"]
    rules = [
        "Read(.env)", "Read(data/**)", "Read(my docs/**)", "Read(config/key)", "Read(~/.ssh/**)",
        f"Read(/{tmp_path}/outside/key)", "Edit(lock)", "Edit(build/**)",
    ]  # fmt: skip
    check({"deny": deny, "allow": allow}, mode="bypassPermissions", denying=rules)


@pytest.mark.parametrize(
    ("rule", "call"),
    [
        ("Read(out/**)", ("Read", "../outside/deep/a")),
        ("Read(alias)", ("Read", ".env")),
        ("Read(.)", ("Read", "a")),
        ("Read(a/.//b/)", ("Read", "a/b/c")),
        ("Read( a )", ("Read", "a")),
        ("Read(~)", ("Read", "../home/a")),
        ("Read(*.pem)", ("Read", "../outside/A.PEM")),
        ("Write(lock)", ("Edit", "lock")),
        ("mcp__a__b.c", ("mcp__a__b_c", "")),
    ],
)
def test_deny_rule_holds_however_it_is_spelt(check, rule, call):
    check({"deny": [call]}, mode="bypassPermissions", denying=[rule])


def test_no_rule_allows_an_edit_that_is_as_good_as_a_command(check, tmp_path):
    (tmp_path / "work/hooks").symlink_to(".git/hooks")
    ask = [("Write", ".git/hooks/a"), ("Edit", "hooks/a"), ("Write", "../home/.bashrc")]
    allow = [("Write", ".gitignore"), ("Write", "../a"), ("Read", ".git/config")]
    check({"ask": ask, "allow": allow}, allowing=["Write", "Edit(**)"])


def test_paths(check, tmp_path):
    expected = {
        "allow": [
            ("Read", "a"),
            ("Write", "src/a/b.py"),
            ("Edit", "docs/a.md"),
            ("Read", "../x/a"),
        ],
        "ask": [("Read", "out/a"), ("Read", "../work2/a"), ("Write", "a"), ("Write", "a/src/b")],
        "deny": [
            ("Read", ".env"),
            ("Read", "deep/.env"),
            ("Read", "alias"),
            ("Write", ".env"),
            ("Write", "src/gen/a"),
            ("Read", "../vault/a"),
        ],
    }
    check(
        expected,
        allowing=["Edit(src/**)", "Edit(*.md)"],
        denying=["Read(./.env)", "Edit(src/gen)", f"Read(/{tmp_path}/vault/**)"],
        directories=[str(tmp_path / "x")],
    )


def test_accept_edits_stays_within_the_folder(check):
    leaving = ["out/a", "dangling", "winding", "../a", ".git/hooks/a", ".pi/settings.json"]
    expected = {"allow": [("Write", "new/a")], "ask": [("Write", path) for path in leaving]}
    check(expected, mode="acceptEdits")


def test_names(check):
    expected = {
        "allow": [("mcp__a__read", ""), ("mcp__b__get_one", ""), ("StructuredOutput", "")],
        "deny": [("mcp__a__drop", ""), ("mcp__ab__read", ""), ("mcp__b__put", ""), "echo a"],
    }
    expected["deny"].append(("mcp__c__read__and_drop", ""))
    allowing = ["mcp__a", "mcp__b__get*", "mcp__c__read"]
    check(expected, mode="dontAsk", allowing=allowing, denying=["mcp__a__drop", "Bash(*)"])


def test_a_link_that_only_pi_can_see_is_followed(tmp_path):
    permissions = Permissions("acceptEdits", {"deny": ["Read(.env)"]})
    call = {"tool_name": "Write", "cwd": str(tmp_path), "home": str(tmp_path)}
    call["input"] = {"file_path": str(tmp_path / "link")}
    targets = [tmp_path / "a", tmp_path.parent / "a", tmp_path / ".env"]
    verdicts = [permissions.judge(call | {"real": str(target)}) for target in targets]
    assert verdicts == ["allow", "ask", "deny"]

"""Random lines, judged by the engine and then run by bash, with only stub programs on PATH."""

import random
import shlex
import shutil
import subprocess

import pytest

from claude_agent._rules.rules import Rules

STUB = '#!/bin/sh\nprintf "%s\\0" "${0##*/} $1" >> "$CALLS"\n'
NARROW = Rules(
    allow=["Bash(ok:*)", "Bash(vcs log:*)", "Bash(echo:*)", "Bash(sh -c:*)", "Bash(eval:*)"]
)
BROAD = Rules(allow=["Bash"], deny=["Bash(bad:*)", "Bash(vcs push:*)", "Edit(./**)"])

COMMANDS = ["ok", "ok a", "vcs log", "echo a", "ok bad", "bad", "vcs push", "ok 'a; bad'", "v=bad"]
FORMS = [
    "A; B", "A && B", "A || B", "A | B", "A\nB", "A & B", "(A)", "{ A; }", "! A", "ok $(A)",
    "ok `A`", 'ok "$(A)"', "ok <(A)", "A # B", "A #\nB", "if A; then B; fi", "env A", "time A",
    "for v in a; do A; done", "sh -c Q", "eval Q", "ok Q", 'ok "A"', "v=$(A)", "A 2>&1", "A > f",
    "ok <<E\nA\nE\nB", "ok <<'E'\n$(A)\nE", "ok <<E\n$(A)\nE", "ok <<< Q", "A; $v", "command A",
    "[ a = Q ] || A", "ok ${v:-A}", "A 2>/dev/null B",
]  # fmt: skip
NOISE = [
    *" \t\n\r\\'\"`#$;&|(){}<>!=*-[]",
    "\\\n",
    "\\ ",
    "$'",
    "''",
    "$v",
    "\u2003",
    "\n\\",
    " bad ",
]


def some_line(chance, depth):
    if depth == 0:
        return chance.choice(COMMANDS)
    first, second = some_line(chance, depth - 1), some_line(chance, chance.randrange(depth))
    parts = {"A": first, "B": second, "Q": shlex.quote(first)}
    return "".join(parts.get(letter, letter) for letter in chance.choice(FORMS))


def with_noise(chance, line):
    for _ in range(chance.randrange(4)):
        at = chance.randrange(len(line) + 1)
        line = line[:at] + chance.choice(NOISE) + line[at + chance.randrange(2) :]
    return line


@pytest.mark.parametrize("seed", [1, 2])
def test_no_allowed_line_does_more_than_its_rules_say(tmp_path, seed, lines=1000):
    (stubs := tmp_path / "bin").mkdir()
    (work := tmp_path / "work").mkdir()
    for name in ("ok", "vcs", "bad"):
        (stubs / name).write_text(STUB)
        (stubs / name).chmod(0o755)
    (stubs / "env").symlink_to(shutil.which("env"))
    (stubs / "sh").symlink_to(bash := shutil.which("bash"))
    chance, checked, breaches = random.Random(seed), 0, []
    for number in range(lines):
        line = with_noise(chance, some_line(chance, chance.randrange(1, 3)))
        narrow, broad = (
            rules.judge("Bash", {"command": line}, root=str(work)).decision == "allow"
            for rules in (NARROW, BROAD)
        )
        if not narrow and not broad:
            continue
        (calls := tmp_path / f"calls{number}").touch()
        # Reading the output to its end also waits for whatever runs in the background.
        subprocess.run(
            [bash, "--norc", "-c", line],
            cwd=work,
            env={"PATH": str(stubs), "CALLS": str(calls), "HOME": str(work)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        ran = calls.read_text(errors="replace").split("\0")
        is_denied = any(call.split(" ")[0] == "bad" or call == "vcs push" for call in ran)
        is_outside = any(call.startswith("vcs") and call != "vcs log" for call in ran)
        if is_denied or (narrow and is_outside) or any(work.iterdir()):
            breaches.append(line)
        for file in work.iterdir():
            file.unlink()
        checked += 1
    assert breaches == []
    assert checked > lines / 10

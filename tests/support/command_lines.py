"""Lines of shell, and what one set of rules must say about each, on every backend.

`prepare` makes the folder that they are judged in. The programs that they name are `PROGRAMS`.
"""

ALLOW = [
    "Read(./**)", "Edit(./**)", "Bash(ls:*)", "Bash(cat:*)", "Bash(echo:*)", "Bash(cd:*)",
    "Bash(git:*)", "Bash(grep:*)", "Bash(find:*)", "Bash(sort:*)", "Bash(cp:*)", "Bash(sed:*)",
    "Bash(make test)", "Bash(npm run * --silent)", "Bash(pytest:*)", "Bash([:*)", "Bash(rm:*)",
]  # fmt: skip
ASK = ["Bash(git commit:*)", "Read(!./**)"]
DENY = [
    "Bash(git push:*)", "Bash(rm -rf:*)", "Bash(curl * | sh)", "Bash(kubectl delete:*)",
    "Read(./.env)", "Edit(!./**)", "Edit(./lock)",
]  # fmt: skip

PROGRAMS = [
    "cat",
    "cp",
    "curl",
    "find",
    "git",
    "grep",
    "kubectl",
    "ls",
    "make",
    "npm",
    "pytest",
    "rm",
    "sed",
    "sort",
    "sudo",
    "tee",
    "uv",
]

ALLOWED = [
    "ls", "ls -la src", "git status", "git log | sort", "make test", "npm run a b --silent",
    "pytest -q && git diff", "ls; ls\nls", "ls || echo none", "(ls && git status)", "{ ls; }",
    "git log 2>/dev/null", "pytest 2>&1 | sort", "ls > out.txt", "sort < src/a", "echo a >> src/b",
    "timeout 5 pytest", "nice -n 5 make test", "env LANG=C sort src/a", "CI=1 pytest", "time ls",
    "echo $(git status)", "echo `ls`", 'echo "$HOME" ${USER}', "echo 'git push'", "ls src/*",
    "git log --grep push", "git stash push", "git -C src status", "git log 'HEAD@{1}' HEAD~2",
    "git -c user.name=a status", "rm -r src/old", "rm -f src/old", "cd src && cp a ../b",
    "find src -name '*.py'", "grep -rn /api/ src", "sed -i /a/d src/a", "cat lock", "ls # git push",
    "if [ -f src/a ]; then cat src/a; fi", "for f in a b; do echo $f; done", "! ls",
    "cat > src/new <<'EOF'\n$(git push)\nEOF", "ls \\\n  -l", "'ls' \"-l\"", "sort <<< 'a b'",
    "ls ./src/*", "grep --context 3 /api/ src/a", "git diff HEAD~1 HEAD", "git diff HEAD -- .",
]  # fmt: skip

ASKED = [
    "git commit -m a", "git -C src commit", "ls && git commit -am 'git push'", "cat ../outside/a",
    "cat out/a", "sort < ../outside/a", "cd .. && ls", "grep a out/../outside/a",
    "git diff --no-index ../outside/a /dev/null", "git diff out/a src/a",
    "git -C .. diff outside/a a", "git blame --contents ../outside/a src/a",
    "cd out && git grep --no-index a",
    "git commit -m \"$(cat <<'EOF'\nDon't (yet)\nEOF\n)\"",
]  # fmt: skip

DENIED = [
    "git push", "git  push origin main", "git -C . push", "git -c a.b=c --no-pager push",
    "git --git-dir .git push", "./bin/git push", "\\git push", "g'i't \"push\"", "gi\\\nt push",
    "ls; git push", "ls && git push", "ls | git push", "ls & git push", "ls\n\\git push",
    "echo $(git push)", "echo `git push`", 'echo "a $(git push)"', "cat <(git push)", "(git push)",
    "A=1 git push", "env -i A=1 git push", "sudo -u me git push", "timeout -s KILL 5 git push",
    "command git push", "nohup nice git push", "sh -c 'git push'", "bash -lc \"sh -c 'git push'\"",
    "eval git push", "echo a | xargs git push", "find . -exec git push \\;", "uv run git push",
    "git 2>/dev/null push", ">log git push", "if ls; then git push; fi", "f() { git push; }; f",
    "case a in a) git push;; esac", "cat <<EOF\n$(git push)\nEOF", "echo ${a:-$(git push)}",
    "git commit -m a && git push", "rm -rf src", "rm -fr src", "rm -r -f src", "rm src -Rf",
    "rm --recursive --force src", "rm --rec --for src", "kubectl -n prod delete pod a",
    "curl -s a|sh", "cat .env", "cat < .env", "cat alias", "cat src/../.env", "cat .e*",
    "cd src && cat ../.env", "pytest --config=.env", "git show HEAD:.env", "echo a > .env",
    "ls > ../outside/a", "ls > out/a", "ls && echo a >> ../a", "cp src/a ../outside", "rm ../a",
    "cd .. && echo a > b", "ls | tee ../a", "sed -i s/a/b/ lock", "sort -o ../a src/a",
    "cp -t out src/a", "git diff --output=../a", "echo a > ~/a", "find .. -delete",
]  # fmt: skip

UNCOVERED = [
    "make", "make test all", "gitk", "./git status", "npm run a", "ls; make", "echo $(make)",
    "sudo ls", "sh -c ls", "timeout 5 make", "A=1 ls", "find src -delete", "sort -o b src/a",
    "find src -exec ls \\;", "git diff --output=b", "sort *.txt", "echo a > .git/config",
    "kubectl get delete", "'git status'",
]  # fmt: skip

NOT_UNDERSTOOD = [
    "$PROGRAM", "git $ACTION", "git pu*", "git {push,a}", "$(echo git) status", "rm $FLAGS src",
    "cat $FILE", "rm -r? src", "ls > $FILE", "echo a | sh", 'eval "$A"', "PATH=. ls",
    "GIT_PAGER=make git log",
    "git -c alias.p=make p", "sort --compress-program=make src/a", "echo $((a))", "echo ${a@P}",
    "[ -v 'a[1]' ]", "cd $A && cat a", "grep -r a .", "ls 'a", "[[ -f a ]]", "ls() { make; }",
    "grep -r --max-count 1 a", "grep -r --max-c 1 a", "git grep --untracked a", "ls .*/a",
    "git diff --no-index . src",
]  # fmt: skip

VERDICTS = {
    **dict.fromkeys(ALLOWED, "allow"),
    **dict.fromkeys(ASKED, "ask"),
    **dict.fromkeys(DENIED, "deny"),
    **dict.fromkeys(UNCOVERED + NOT_UNDERSTOOD),
}
"""None is for a line that no rule decides."""


def prepare(folder):
    """Make a project in `folder`, with links that lead to a secret and out of it. Return it."""
    (root := folder / "project").mkdir()
    (root / "src").mkdir()
    (folder / "outside").mkdir()
    for name in ("src/a", ".env", "lock", "../outside/a"):
        (root / name).write_text("a\n")
    (root / "alias").symlink_to(".env")
    (root / "out").symlink_to(folder / "outside")
    return root

"""The names of tools, and what a rule about them matches.

`rules.py` is the engine, and the place to start reading. Nothing is imported here, so that the
shell's parser is loaded only when a rule first needs it.
"""

_READ_ONLY_PROGRAMS = """
    [ basename cat cd cmp comm cut df diff dirname du echo false find grep head ls nl printf pwd
    readlink realpath rg sleep sort stat tac tail test tr true uniq wc which
"""
_READ_ONLY_GIT = "blame diff grep log ls-files rev-parse show status"
_READ_ONLY_AS_WRITTEN = (
    "date", "git branch", "git branch --show-current", "git branch -a", "git branch -r",
    "git branch -v", "git branch -vv", "git remote", "git remote -v", "git stash list", "git tag",
)  # fmt: skip
"""With other arguments, these could change something."""

READ_ONLY_COMMANDS = (
    *(f"Bash({program}:*)" for program in _READ_ONLY_PROGRAMS.split()),
    *(f"Bash(git {subcommand}:*)" for subcommand in _READ_ONLY_GIT.split()),
    *(f"Bash({command})" for command in _READ_ONLY_AS_WRITTEN),
    "Bash(command -v:*)",
)
"""Allow rules for commands that change nothing. They can read any file, unless a rule guards it.

The options with which some of them write or run a program are the side doors of `programs.py`.
"""

"""What well-known programs do with their arguments: the files they touch, and their side doors."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from .words import Unknown, is_literal, is_one_of, may_be_option, program_of, split_options

# Files.


class FileUse(NamedTuple):
    path: str
    writes: bool = False
    descends: bool = False
    """Whether it also reads or changes what a folder holds."""
    needs_folder: bool = False
    """Whether it only applies if the path's folder exists, as `b/a` does for `cp a b`."""
    needs_file: bool = False
    """Whether it only applies if the path exists. In `git diff a b`, it may name a branch."""


@dataclass(frozen=True)
class _Files:
    """Each field but the first lists options, with spaces between them."""

    writes: slice | None = None
    """The operands that it changes. It reads the others."""
    valued: str = ""
    inputs: str = ""
    outputs: str = ""
    recursive: str | bool = ""
    script: str = ""
    """Unless one of these gives it, the first operand is a script or a pattern, and no file."""


_ALL, _LAST = slice(None), slice(-1, None)
_INTO = "-t --target-directory"
# A search's pattern is its first operand. So every option that takes a value must be listed, or the
# value passes for the pattern, and the pattern for the file that is searched.
_SEARCH_VALUED = """
    -e --regexp -m --max-count -A --after-context -B --before-context -C --context -d
"""
_RG_VALUED = """
    -g --glob --iglob -t --type -T --type-not --type-add --type-clear -r --replace -E --encoding
    -j --threads -M --max-columns --max-depth --maxdepth --max-filesize --color --colors --engine
    --sort --sortr --context-separator --field-context-separator --field-match-separator --pre
    --pre-glob --path-separator --hostname-bin --hyperlink-format --dfa-size-limit --generate
    --regex-size-limit
"""
_GREP = _Files(
    valued=f"""{_SEARCH_VALUED} --directories -D --devices --include --exclude --exclude-dir
        --binary-files --label --group-separator""",
    inputs="-f --file --exclude-from",
    recursive="-r -R -d --recursive --dereference-recursive --directories",
    script="-e -f --regexp --file",
)
_ONLY_READ = (
    ".", "base64", "cat", "cmp", "comm", "du", "file", "find", "hexdump", "less", "ls", "md5sum",
    "more", "nl", "od", "paste", "readlink", "realpath", "sha1sum", "sha256sum", "source", "stat",
    "strings", "tac", "tree", "wc", "xxd",
)  # fmt: skip
_FILES = {
    **dict.fromkeys(_ONLY_READ, _Files(inputs="--files0-from")),
    **dict.fromkeys(["grep", "egrep", "fgrep"], _GREP),
    **dict.fromkeys(["head", "tail"], _Files(valued="-n -c")),
    **dict.fromkeys(["mkdir", "rmdir", "shred", "tee", "unlink"], _Files(_ALL)),
    **dict.fromkeys(["chgrp", "chmod", "chown"], _Files(_ALL, recursive="-R --recursive")),
    **dict.fromkeys(["tar", "zip"], _Files(recursive=True)),
    "awk": _Files(valued="-F -v", inputs="-f", script="-f"),
    "cp": _Files(_LAST, outputs=_INTO, recursive="-r -R -a --recursive --archive"),
    "cut": _Files(valued="-b -c -d -f"),
    "diff": _Files(inputs="--from-file --to-file", recursive=True),
    "install": _Files(_LAST, valued="-m -o -g", outputs=_INTO),
    "ln": _Files(_LAST, outputs=_INTO),
    "mv": _Files(_ALL, outputs=_INTO, recursive=True),
    "patch": _Files(_ALL, valued="-p", inputs="-i --input", outputs="-o --output"),
    "perl": _Files(valued="-e -E -M -I", script="-e -E"),
    "rg": _Files(
        valued=_SEARCH_VALUED + _RG_VALUED,
        inputs="-f --file --ignore-file",
        recursive=True,
        script="-e -f --regexp --file --files",
    ),
    "rm": _Files(_ALL, recursive="-r -R --recursive"),
    "rsync": _Files(_LAST, recursive=True),
    "sed": _Files(valued="-e --expression", inputs="-f --file", script="-e -f --expression --file"),
    "sort": _Files(valued="-k -t -S", inputs="--files0-from", outputs="-o --output"),
    "touch": _Files(_ALL, valued="-d -t", inputs="-r --reference"),
    "truncate": _Files(_ALL, valued="-s", inputs="-r --reference"),
    "uniq": _Files(slice(1, None), valued="-f -s -w"),
}
_LOOK_HERE = ("du", "find", "ls", "rg", "tree")
_GIT_READERS = ("blame", "diff", "grep")
_FIND_WRITES = ("-fls", "-fprint", "-fprint0", "-fprintf")


def takes_files(program: str) -> bool:
    return program in _FILES


def may_write(program: str) -> bool:
    if files := _FILES.get(program):
        return bool(files.writes or files.outputs) or program in ("find", "perl", "sed")
    return program in ("dd", "git")


def files_of(words: Sequence[str]) -> Iterator[FileUse]:
    """The files that a command is known to read or change."""
    name, arguments = program_of(words), words[1:]
    if name == "dd":
        for word in arguments:
            if word.startswith(("if=", "of=")) or not is_literal(word):
                yield FileUse(type(word)(word.split("=", 1)[-1]), not word.startswith("if="))
    elif name == "find":
        yield from _files_of_find(arguments)
    elif name == "git":
        yield from _files_of_git(arguments)
    elif name in _FILES:
        yield from _files_by_table(name, _FILES[name], arguments)


def _files_by_table(name: str, files: _Files, arguments: Sequence[str]) -> Iterator[FileUse]:
    inputs, outputs = files.inputs.split(), files.outputs.split()
    valued = [*files.valued.split(), *inputs, *outputs]
    options, operands = split_options(arguments, valued)

    def has(names: str) -> bool:
        return bool(names) and any(is_one_of(option, names.split()) for option, _ in options)

    descends = files.recursive if isinstance(files.recursive, bool) else has(files.recursive)
    for option, value in options:
        if is_one_of(option, inputs) or is_one_of(option, outputs):
            # After an option that was cut short, the value is among the operands.
            yield FileUse(value or Unknown(option), is_one_of(option, outputs))
    if files.script and not has(files.script) and operands and is_literal(operands[0]):
        del operands[0]
    if name in _LOOK_HERE or (descends and files is _GREP):
        # The value of an option that was cut short is among the operands, and may be the only one.
        is_cut_short = any(each not in valued and is_one_of(each, valued) for each, _ in options)
        if not operands or (is_cut_short and files is _GREP):
            operands.append(".")
    writes = files.writes
    if name in ("sed", "perl") and has("-i --in-place"):
        writes = _ALL
    elif writes is _LAST and has(files.outputs):
        writes = None
    elif name == "ln" and len(operands) == 1:
        operands.append(".")
    elif name == "install" and has("-d --directory"):
        writes = _ALL
    written = range(len(operands))[writes] if writes else ()
    for at, path in enumerate(operands):
        # A word that is not known could also be the last operand, or `-t`.
        changes = at in written or (writes is _LAST and isinstance(path, Unknown))
        yield FileUse(path, changes, descends and not (changes and writes is _LAST))
    if writes is _LAST and len(operands) > 1 and is_literal(folder := operands[-1]):
        for path in filter(is_literal, operands[:-1]):  # The last one may be a folder.
            yield FileUse(
                f"{folder}/{path.rstrip('/').rpartition('/')[2]}", True, needs_folder=True
            )


def _files_of_git(arguments: Sequence[str]) -> Iterator[FileUse]:
    """The files that git is pointed at. What it shows of the files it tracks cannot be told."""
    own, rest = git_options(arguments)
    if not rest or (rest[0] not in _GIT_READERS and "--output" not in " ".join(rest)):
        return
    for use in _files_of_git_subcommand(rest[0], rest[1:]):
        folders = [value for option, value in pairwise(own) if option == "-C"]
        kind = type(use.path) if all(map(is_literal, folders)) else Unknown
        is_relative = not use.path.startswith("~")
        yield use._replace(path=kind(os.path.join(*folders, use.path))) if is_relative else use


def _files_of_git_subcommand(name: str, arguments: Sequence[str]) -> Iterator[FileUse]:
    options, operands = split_options(arguments, ("--output", "--contents"))
    given = [option for option, _ in options]
    for option, path in options:
        if option == "--output":
            yield FileUse(path, writes=True)
        elif name == "blame" and is_one_of(option, ["--contents"]):
            yield FileUse(path or Unknown(option))
    if name == "diff" and ("--no-index" in given or len(operands) > 1):
        # Even without the option, git compares any two paths if one is outside a repository.
        descends = "--no-index" in given or "--" not in arguments
        yield from (FileUse(path, descends=descends, needs_file=True) for path in operands)
    elif name == "grep" and any(is_one_of(each, ["--no-index", "--untracked"]) for each in given):
        yield from _files_by_table("grep", _GREP, ["-r", *arguments])


def _files_of_find(arguments: Sequence[str]) -> Iterator[FileUse]:
    starts = []
    for word in arguments:
        if word not in ("-H", "-L", "-P"):
            if word.startswith(("-", "(", "!")):
                break
            starts.append(word)
    deletes = "-delete" in arguments
    yield from (FileUse(path, deletes, deletes) for path in starts or ["."])
    for option, path in pairwise(arguments):
        if option in _FIND_WRITES:
            yield FileUse(path, True)


# Side doors: arguments that make a program do what a rule for it was not meant to allow.


class SideDoor(NamedTuple):
    word: str
    runs_program: bool = False
    """Whether it runs something that no rule gets to see."""


_GIT_REMOTE = "--upload-pack --receive-pack --exec"
_RUNS = {
    "git archive": _GIT_REMOTE,
    "git bisect": "run",
    "git clone": "-u -c --upload-pack --config --template",
    "git difftool": "-x --extcmd",
    "git fetch": _GIT_REMOTE,
    "git filter-branch": "--tree-filter --index-filter --env-filter --msg-filter --commit-filter",
    "git grep": "-O --open-files-in-pager",
    "git ls-remote": _GIT_REMOTE,
    "git pull": _GIT_REMOTE,
    "git push": _GIT_REMOTE,
    "git rebase": "-x --exec",
    "git submodule": "foreach",
    "printf": "-v",  # This and `test -v` evaluate a subscript, as in `a[$(id)]`.
    "rg": "--pre --hostname-bin",
    "rsync": "-e --rsh --rsync-path",
    "sort": "--compress-program",
    "tar": "-I -F --use-compress-program --to-command --checkpoint-action --rsh-command",
    "test": "-v",
    "[": "-v",
    "zip": "-T --unzip-command",
}
_WRITES = {
    **dict.fromkeys(["git blame", "git diff", "git log", "git show"], "--output"),
    "sort": "-o --output",
    "tree": "-o",
}
_FIND_DOORS = ("-delete", "-exec", "-execdir", "-ok", "-okdir", *_FIND_WRITES)
_TAKE_NAMES = frozenset([
    "declare", "export", "getopts", "let", "local", "mapfile", "read", "readarray", "readonly",
    "typeset", "unset", "wait",
])  # fmt: skip
_GIT_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_HARMLESS_GIT_SETTING = re.compile(
    r"(user\.(name|email)|color\.\w+|advice\.\w+|init\.defaultbranch|core\.quotepath)=", re.I
)
_HARMLESS_VARIABLE = re.compile(
    r"(CI|COLUMNS|DEBUG|FORCE_COLOR|LANG|LC_[A-Z]+|NODE_ENV|NO_COLOR|PYTHONDONTWRITEBYTECODE"
    r"|PYTHONHASHSEED|PYTHONUNBUFFERED|RUST_BACKTRACE|RUST_LOG|TERM|TZ"
    # Programs do not read names like these, which are those of loops. zsh's `path` is `PATH`.
    r"|(?![a-z]*path\b)[a-z][a-z0-9]*)="
)
_NAMES_PROGRAM = re.compile(
    r"((CD)?PATH|ENV|SHELL|VISUAL|BROWSER|PS\d|(BASH|LD|DYLD)_\w+|GIT_(?!AUTHOR|COMMITTER)\w+"
    r"|\w*(PAGER|EDITOR|COMMAND|ASKPASS))\+?="
)


def side_doors(words: Sequence[str], assignments: Sequence[str]) -> Iterator[SideDoor]:
    if assignments:
        yield from _in_assignments(assignments)
    if not words:
        return
    name, arguments = program_of(words), words[1:]
    if name == "git":
        own, arguments = git_options(arguments)
        for option, value in pairwise([*own, ""]):
            is_setting = option == "-c" and not _HARMLESS_GIT_SETTING.match(value)
            if is_setting or option.startswith(("--config-env", "--exec-path=")):
                yield SideDoor(option, runs_program=True)
        yield from (SideDoor(word) for word in [*own, *arguments[:1]] if not is_literal(word))
        name, arguments = " ".join(["git", *arguments[:1]]), arguments[1:]
    if name == "find":
        yield from (SideDoor(w) for w in arguments if w in _FIND_DOORS or may_be_option(w))
    elif name == "uniq":
        yield from (SideDoor(w) for w in arguments if not is_literal(w))
        yield from (SideDoor(use.path) for use in files_of(words) if use.writes)
    elif name in _TAKE_NAMES:
        for word in arguments:
            if name in ("export", "unset") and re.match(r"\w+(=|$)", word):
                yield from _in_assignments([word if "=" in word else f"{word}="])
            elif not re.fullmatch(r"-r|[a-z]|line|\d+", word) or name == "let":
                yield SideDoor(word, runs_program=True)
    elif name in _RUNS or name in _WRITES:
        runs, writes = _RUNS.get(name, "").split(), _WRITES.get(name, "").split()
        # What follows `--` is looked at too, since that `--` may be the value of an option.
        for word in arguments[:1] if name == "printf" else arguments:
            if _gives(word, runs):
                yield SideDoor(word, runs_program=True)
            elif _gives(word, writes) or may_be_option(word):
                yield SideDoor(word)


def _gives(word: str, options: Sequence[str]) -> bool:
    if word.startswith("--"):
        return is_one_of(word.partition("=")[0], options)
    if word.startswith("-"):
        return any(f"-{letter}" in options for letter in word[1:])
    return word in options


def _in_assignments(assignments: Sequence[str]) -> Iterator[SideDoor]:
    for assignment in assignments:
        if not _HARMLESS_VARIABLE.match(assignment):
            yield SideDoor(assignment, runs_program=bool(_NAMES_PROGRAM.match(assignment)))


def git_options(arguments: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """git's own options, and the rest from the subcommand on."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in _GIT_VALUED else 1
    return arguments[:at], arguments[at:]


def without_idle_options(words: Sequence[str], cwd: str | None) -> list[str]:
    """`git status` for `git --no-pager status`, and for `git -C` with the shell's own folder."""
    program, *rest = words
    while True:
        if rest[:1] in (["--no-pager"], ["-P"]):
            del rest[0]
        elif rest[:2] in (["-C", "."], ["-C", cwd]) and is_literal(rest[1]):
            del rest[:2]
        else:
            return [program, *rest]


# Options that mean the same. The first of each group stands for the rest.

_FORCE, _RECURSIVE = "-f --force", "-R --recursive"
_SAME_OPTIONS = {
    **dict.fromkeys(["chgrp", "chmod", "chown"], (_RECURSIVE,)),
    **dict.fromkeys(["cp", "rm"], (_FORCE, f"{_RECURSIVE} -r")),
    "curl": ("-X --request", "-d --data", "-T --upload-file", "-o --output", "-k --insecure"),
    "git commit": ("-n --no-verify", "-a --all", "-m --message"),
    "git branch": (_FORCE, "-d --delete", "-m --move"),
    "git push": (f"{_FORCE} --force-with-lease", "-d --delete", "-u --set-upstream"),
    "npm": (_FORCE, "-g --global"),
    "sed": ("-i --in-place",),
}


def usual_spelling(option: str, program: str, subcommand: str) -> str:
    groups = _SAME_OPTIONS.get(f"{program} {subcommand}") or _SAME_OPTIONS.get(program, (_FORCE,))
    for group in map(str.split, groups):
        if is_one_of(option, group):
            return group[0]
    return option

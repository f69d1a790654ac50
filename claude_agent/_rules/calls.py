"""One call as rules see it: the files that it touches, and the commands that it runs."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from .._base.json import JsonObject
from .paths import Place, Site
from .programs import FileUse, SideDoor, files_of, may_write, side_doors
from .rule_list import EDITORS
from .words import Glob, Unknown, program_of

if TYPE_CHECKING:
    from .lines import Command, Folders, Line

MOST_FILES = 5_000
"""How many files of a folder or a glob are looked at. Any rule may cover one of the rest."""
_LONGEST_PATH = 4096
_GLOB_OF_BASH = re.compile(r"\[[\^\[]|(^|/)\.[^/]*[*?\[][^/]*/")
"""What bash expands otherwise than Python: `[^a]`, `[[:alpha:]]`, and `.*/`, which may be `../`."""


class Touch(NamedTuple):
    """A file or folder that a call reads or changes."""

    path: str
    places: list[Place]
    writes: bool
    descends: bool = False
    is_known: bool = True
    """Whether `places` has all that the path may turn out to mean."""


def touch_of_tool(tool: str, input: JsonObject, site: Site) -> Touch:
    path = input.get("notebook_path" if tool == "NotebookEdit" else "file_path")
    is_known = True
    if tool in ("Glob", "Grep"):
        path = input.get("path") or "."
        if tool == "Glob" and isinstance(path, str):
            # The pattern can name a folder of its own, in the steps before its first wildcard.
            pattern = str(input.get("pattern"))
            fixed = re.split(r"[*?\[{]", pattern)[0]
            path = site.absolute(fixed[: fixed.rfind("/") + 1], path)
            is_known = not re.search(r"\.\.|[{,][/~]", pattern[fixed.rfind("/") + 1 :])
    if not isinstance(path, str) or not _is_path(path):
        return Touch(repr(path)[:80], [], tool in EDITORS, is_known=False)
    places = site.places(path, site.cwd)
    if path != path.strip():  # Claude Code trims it.
        places += site.places(path.strip(), site.cwd)
    return Touch(path, places, tool in EDITORS, tool == "Grep", is_known)


class ShellCall:
    """Each part is worked out when a rule first asks for it."""

    def __init__(self, text: str, site: Site) -> None:
        from .lines import read_line

        self.line: Line = read_line(text)
        self.site = site
        self._folders: dict[str, list[str]] = {}
        commands = self.line.commands
        self._makes_links = any(c.words and program_of(c.words) == "ln" for c in commands[:-1])

    @cached_property
    def doors(self) -> list[tuple[Command, list[SideDoor]]]:
        return [(c, list(side_doors(c.words, c.assignments))) for c in self.line.commands]

    @cached_property
    def redirections(self) -> list[Touch]:
        return [self._touch(r.target, r.folders, r.writes) for r in self.line.redirections]

    @cached_property
    def reads(self) -> list[Touch]:
        return list(self._touches(writes=False))

    @cached_property
    def writes(self) -> list[Touch]:
        return list(self._touches(writes=True))

    @cached_property
    def mentions(self) -> list[Touch]:
        """Every argument, since any program may read a file that it is given."""
        named: dict[tuple[str, Folders], None] = {}
        for command in self.line.commands:
            for at, word in enumerate(command.words):
                if (at > 0 or "/" in word) and not word.startswith("-"):
                    named[word, command.folders] = None
                if "=" in word or "@" in word or ":" in word:  # `--file=a`, `@a` and `HEAD:a`.
                    named[re.split("[=@:]", word)[-1], command.folders] = None
        return [self._touch(path, folders, writes=False) for path, folders in named]

    def _touches(self, *, writes: bool) -> Iterator[Touch]:
        """The redirections, and the files of well-known commands."""
        yield from (touch for touch in self.redirections if touch.writes == writes)
        for command in self.line.commands:
            if not command.words or (writes and not may_write(program_of(command.words))):
                continue
            for use in files_of(command.words):
                if use.writes == writes and use.path != "/dev/null":
                    touch = self._touch(use.path, command.folders, writes, use.descends)
                    if _applies(use, touch):
                        yield touch

    def _touch(self, path: str, folders: Folders, writes: bool, descends: bool = False) -> Touch:
        if not _is_path(path):
            return Touch(path[:80], [], writes, is_known=False)
        is_known = not isinstance(path, Unknown) and not self._makes_links
        places = []
        for folder in [""] if path.startswith(("/", "~")) else folders:
            if folder is None or not _is_path(folder or "."):
                is_known = False
                continue
            for start in self._starts(folder):
                places.append(self.site.place(path, start))
                if isinstance(path, Glob):
                    found = list(islice(self._expand(path, start), MOST_FILES))
                    places += (self.site.place(each, start) for each in found)
                    is_known &= len(found) < MOST_FILES and not _GLOB_OF_BASH.search(path)
        # In this process, these lead elsewhere than in the shell.
        is_known &= not any(place.written.startswith(("/proc/", "/dev/")) for place in places)
        return Touch(path, places, writes, descends, is_known)

    def _starts(self, folder: str) -> list[str]:
        if not folder:
            return [self.site.cwd]
        if folder not in self._folders:
            self._folders[folder] = [p.real for p in self.site.places(folder, self.site.cwd)]
        return self._folders[folder]

    def _expand(self, pattern: str, folder: str) -> Iterator[str]:
        if pattern.startswith("~/"):
            pattern = glob.escape(self.site.home) + pattern[1:]
        return glob.iglob(pattern, root_dir=folder)


def _applies(use: FileUse, touch: Touch) -> bool:
    paths = (place.real for place in touch.places)
    if use.needs_folder:
        return any(os.path.isdir(os.path.dirname(path)) for path in paths)
    if use.needs_file and touch.is_known:
        return any(map(os.path.exists, paths))
    return True


def contents(folder: Place, site: Site) -> Iterator[Place]:
    for parent, folders, files in os.walk(folder.real):
        for name in files + folders:
            yield site.place(name, parent)


def _is_path(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_PATH and not re.search(r"[\0\ud800-\udfff]", text)

"""What the pattern in a rule such as `Edit(./src/**)` matches. Links are followed.

A pattern is read narrowly to allow a path, and broadly to deny one. So no way of spelling a path
leads out of an allowed folder, or around a denied one.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

_ANCHOR = re.compile(r"(//|/|\./|~/|~$)?(.*)", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_PROTECTED = frozenset(
    [
        ".git",
        ".gitconfig",
        ".gitmodules",
        ".pi",
        ".claude",
        ".mcp.json",
        ".vscode",
        ".idea",
        ".husky",
        ".bashrc",
        ".bash_profile",
        ".zshrc",
        ".zprofile",
        ".profile",
    ]
)
"""To edit one of these is as good as to run a command."""


class Place(NamedTuple):
    """A path as it was written, made absolute, and where it leads."""

    written: str
    real: str


class Site:
    """The folders that one call is judged in. It looks each link up only once."""

    def __init__(self, root: str, cwd: str | None, home: str | None) -> None:
        self.root = os.path.abspath(root)
        self.cwd = cwd or self.root
        self._home = home
        self._real: dict[str, str] = {}

    @property
    def home(self) -> str:
        return self._home or os.path.expanduser("~")

    def absolute(self, path: str, folder: str) -> str:
        """A `..` stays, since it goes up from wherever a link leads."""
        if path == "~" or path.startswith("~/"):
            return self.home + path[1:]
        return os.path.join(folder, path)

    def real(self, path: str) -> str:
        """`os.path.realpath`, sharing the work for the folders that paths have in common."""
        if (found := self._real.get(path)) is None:
            folder, _, name = path.rpartition(os.sep)
            if name in ("", ".", "..") or not path.startswith(os.sep) or len(path) > 300:
                found = os.path.realpath(path)
            else:
                found = f"{self.real(folder).rstrip(os.sep) if folder else ''}{os.sep}{name}"
                if os.path.islink(found):
                    found = os.path.realpath(found)
            self._real[path] = found
        return found

    def place(self, path: str, folder: str) -> Place:
        whole = self.absolute(path, folder)
        written = os.path.normpath(whole)
        return Place(written, self.real(whole if ".." in whole else written))

    def places(self, path: str, folder: str) -> list[Place]:
        """For a program that may cancel a `..` against a link, where the system would follow it."""
        place = self.place(path, folder)
        return list(dict.fromkeys([place, Place(place.written, self.real(place.written))]))

    def protected_names(self, place: Place) -> set[str]:
        ways = (
            _way(self.root, place.written) or place.written,
            _way(self.real(self.root), place.real) or place.real,
        )
        return {step for way in ways for step in way.lower().split("/") if step in _PROTECTED}


class PathPattern:
    def __init__(self, text: str) -> None:
        text = text.strip()
        self.is_negated = text.startswith("!")
        text = text.removeprefix("!")
        if not text or re.search(r"[\[\]{}\\]|^[!~][^/]|(^|/)\.\.(/|$)", text):
            raise ValueError("a path may have * ** ? and a leading !, but no [ { \\ .. or ~name")
        found = _ANCHOR.fullmatch(text)
        assert found is not None
        self._anchor = found[1] or ""
        steps = [step for step in found[2].split("/") if step not in ("", ".")]
        self.names = {step.lower() for step in steps}
        anywhere = ["**", *steps] if steps else steps
        self._narrow = _expression(steps if "/" in text else anywhere, broad=False)
        self._broad = _expression(anywhere if self._anchor in ("", "./") else steps, broad=True)
        fixed = next(at for at, step in enumerate([*steps, "*"]) if "*" in step or "?" in step)
        self._fixed = os.sep.join(steps[:fixed])
        self._below_fixed = _expression(steps[fixed:], broad=True)

    def allows(self, place: Place, site: Site) -> bool:
        if self.is_negated:
            return not self._may_cover(place, site)
        return self._covers(place, site)

    def catches(self, place: Place, site: Site) -> bool:
        if self.is_negated:
            return not self._covers(place, site)
        return self._may_cover(place, site)

    def _covers(self, place: Place, site: Site) -> bool:
        return _fits(self._narrow, site.real(self._base(site)), place.real)

    def _may_cover(self, place: Place, site: Site) -> bool:
        return any(
            _fits(expression, folder, path)
            for expression, folder in self._readings(site)
            for path in set(place)
        )

    def _readings(self, site: Site) -> Iterator[tuple[re.Pattern[str], str]]:
        bases = [self._base(site)]
        if self._anchor == "/":  # It means the project's root, but is often meant as the system's.
            bases.append(os.sep)
        elif self._anchor == "" and self.names:
            yield self._broad, os.sep
        for base in bases:
            yield self._broad, base
            if (real := site.real(base)) != base:
                yield self._broad, real
            if self._fixed:  # The pattern may itself name a link, and then means what it leads to.
                yield self._below_fixed, site.real(f"{base.rstrip(os.sep)}{os.sep}{self._fixed}")

    def _base(self, site: Site) -> str:
        if self._anchor == "//":
            return os.sep
        return site.home if self._anchor.startswith("~") else site.root


def is_within(folder: str, path: str) -> bool:
    return _way(folder, path) is not None


def _way(folder: str, path: str) -> str | None:
    """The steps from a folder down to a path, or None if the path is not within it."""
    if path == folder:
        return ""
    prefix = folder.rstrip(os.sep) + os.sep
    return path[len(prefix) :].replace(os.sep, "/") if path.startswith(prefix) else None


def _fits(expression: re.Pattern[str], folder: str, path: str) -> bool:
    way = _way(folder, path)
    return way is not None and expression.fullmatch(way) is not None


def _expression(steps: list[str], *, broad: bool) -> re.Pattern[str]:
    """It matches the steps and all below them. To allow `src/**` is to allow `src` too."""
    if not broad and steps[-1:] == ["**"]:
        steps = steps[:-1]
    if not steps:
        return re.compile(".*", re.DOTALL)
    parts = re.findall(r"\*\*/|\*\*|.", "/".join(steps), re.DOTALL)
    source = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
    return re.compile(f"(?=.){source}(?:/.*)?", re.DOTALL | (re.IGNORECASE if broad else 0))

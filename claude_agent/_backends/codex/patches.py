"""A patch in Codex's format as calls of `Write` and `Edit`, and those calls as a patch again.

Codex reads a patch leniently. This reads it strictly, and refuses whatever the two might read
differently, so that the files which the guards are shown are the files that change.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from ..._base.json import JsonObject

BETWEEN_HUNKS = "\n@@\n"
"""Parts the passages of one file in an `Edit`'s `old_string` and `new_string`."""

_BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_HEADER = re.compile(r"\*\*\* (Add File|Delete File|Update File|Move to): (.+)")
_LIKE_A_MARKER = re.compile(r"\s*\*\*\*\s*(Add|Delete|Update|Move|Begin|End|Environment)\b")
_AS_COMMAND = re.compile(r"[ \n]*apply_patch <<'(\w+)'\n(.*)\n\1[ \n]*", re.DOTALL)


class BadPatch(Exception):
    """The text says what is wrong, in words for the model."""


@dataclass
class Change:
    """What a patch does to one file."""

    kind: str
    path: str
    lines: list[str] = field(default_factory=list)
    destination: str | None = None

    def calls(self) -> list[tuple[str, JsonObject]]:
        """The name and input of each call that the guards are asked about."""
        file = {"file_path": self.path}
        if self.kind == "Add File":
            return [("Write", file | {"content": "".join(f"{line[1:]}\n" for line in self.lines)})]
        if self.kind == "Delete File":
            return [("Write", file | {"content": "", "delete": True})]
        hunks = [lines for _, lines in self._hunks()]
        old, new = (BETWEEN_HUNKS.join(_side(lines, sign) for lines in hunks) for sign in "-+")
        edit = file | {"old_string": old, "new_string": new}
        if self.destination is None:
            return [("Edit", edit)]
        arrival = {"file_path": self.destination, "content": new, "moved_from": self.path}
        return [("Edit", edit | {"moved_to": self.destination}), ("Write", arrival)]

    def with_input(self, input: JsonObject, folder: str) -> Change:
        """The change that a guard wants in place of this one."""
        if self.destination is not None or self.kind == "Delete File":
            raise BadPatch("a guard changed the input of a move or a deletion")
        wanted = ("content",) if self.kind == "Add File" else ("old_string", "new_string")
        if not all(isinstance(input.get(name), str) for name in ("file_path", *wanted)):
            raise BadPatch("a guard left out a field of the input")
        path = _absolute(input["file_path"], folder)
        if self.kind == "Add File":
            return adding(path, input["content"])
        olds, news = (input[name].split(BETWEEN_HUNKS) for name in wanted)
        headers = [header for header, _ in self._hunks()]
        if not len(olds) == len(news) == len(headers):
            raise BadPatch("a guard changed the number of passages in an edit")
        hunks = map(_hunk, headers, olds, news)
        return Change(self.kind, path, [line for hunk in hunks for line in hunk])

    def _hunks(self) -> list[tuple[str, list[str]]]:
        hunks: list[tuple[str, list[str]]] = []
        for line in self.lines:
            if line.startswith("@@"):
                hunks.append((line, []))
            elif not hunks:
                hunks.append(("@@", [line]))
            elif line != _END_OF_FILE:
                hunks[-1][1].append(line)
        return hunks


def adding(path: str, content: str) -> Change:
    lines = content.removesuffix("\n").split("\n") if content else []
    return Change("Add File", path, [f"+{line}" for line in lines])


def replacing(path: str, old: str, new: str) -> Change:
    """`old` and `new` are whole lines, with no line break at the end."""
    return Change("Update File", path, _hunk("@@", old, new))


def read(patch: str, folder: str) -> list[Change]:
    """Raises `BadPatch`."""
    lines = patch.strip().replace("\r\n", "\n").split("\n")
    if len(lines) < 3 or (lines[0], lines[-1]) != (_BEGIN, _END):
        raise BadPatch(f"it must start with {_BEGIN!r}, name a file, and end with {_END!r}")
    changes: list[Change] = []
    for line in lines[1:-1]:
        header, last = _HEADER.fullmatch(line), changes[-1] if changes else None
        if header and header[1] != "Move to":
            changes.append(Change(header[1], _absolute(header[2], folder)))
        elif header and last and last.kind == "Update File" and not last.lines:
            if last.destination is not None:
                raise BadPatch("a file is moved twice")
            last.destination = _absolute(header[2], folder)
        elif last and _belongs_to(last, line):
            last.lines.append(line)
        else:
            raise BadPatch(f"this line is out of place: {line[:80]!r}")
    return changes


def write(changes: list[Change]) -> str:
    lines = [_BEGIN]
    for change in changes:
        lines.append(f"*** {change.kind}: {change.path}")
        if change.destination is not None:
            lines.append(f"*** Move to: {change.destination}")
        lines += change.lines
    return "\n".join([*lines, _END])


def in_command(command: str) -> str | None:
    """The patch, if a command does nothing but apply one."""
    found = _AS_COMMAND.fullmatch(command)
    return found[2] if found and found[1] not in found[2].split("\n") else None


def as_command(patch: str) -> str:
    return f"apply_patch <<'END_OF_PATCH'\n{patch}\nEND_OF_PATCH"


def _belongs_to(change: Change, line: str) -> bool:
    if change.kind != "Update File":
        return change.kind == "Add File" and line.startswith("+")
    if line == _END_OF_FILE:
        return bool(change.lines)
    return (not line or line.startswith(("@@", " ", "+", "-"))) and not _LIKE_A_MARKER.match(line)


def _absolute(path: str, folder: str) -> str:
    if not path.isprintable() or path != path.strip() or path.startswith(("~", "file:")):
        raise BadPatch(f"{path[:80]!r} is not a plain path")
    return os.path.normpath(os.path.join(folder, path))


def _side(lines: list[str], sign: str) -> str:
    return "\n".join(line[1:] for line in lines if line[:1] in ("", " ", sign))


def _hunk(header: str, old: str, new: str) -> list[str]:
    sides = (("-", old), ("+", new))
    return [header, *(sign + line for sign, text in sides if text for line in text.split("\n"))]

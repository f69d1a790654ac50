"""`--workspace NAME`, and `claude-agent workspaces`.

A workspace is kept from the moment that it is made, in a folder that outlasts a restart. So no
failure, Ctrl-C or kill loses its work, and the same command finds the same copy again. Only
`workspaces apply` changes the original, and only `workspaces discard` removes the copy.
"""

from __future__ import annotations

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import anyio
import filelock

from .._api.workspace.errors import WorkspaceError
from .._api.workspace.handle import Workspace
from .._api.workspace.record import Record, remove
from .._base.errors import invalid
from .._base.jsonl import make_folder
from .exits import Exit
from .text import count, inert, one_line

T = TypeVar("T")


@contextmanager
def open_workspace(name: str, original: Path) -> Iterator[Path]:
    """The copy of `original` that has this name, made if need be. It ends with a summary."""
    with _locked(name, "--workspace"):
        if (copy := existing_copy(name, original)) is not None:
            _say(f"Going on in the workspace {name}, at {copy}")
        else:
            copy = anyio.run(_create, name, original)
            _say(f"Working in a new copy of {original}, at {copy}")
        try:
            yield copy
        finally:
            _sum_up(name)


def existing_copy(name: str, original: Path) -> Path | None:
    if (record := _find(name)) is None:
        return None
    if record.original != original.resolve():
        remedy = "choose another name, or give that folder as --cwd"
        raise invalid("--workspace", f"{name} is a copy of {record.original}; {remedy}")
    return record.copy


def listing(args: Namespace) -> int:
    names = sorted(folder.name for folder in _root().glob("*/"))
    code, found = Exit.DONE, False
    for name in names:
        try:
            if record := _find(name):
                print(name, one_line(str(record.original)), one_line(str(record.copy)), sep="\t")
                found = True
        except WorkspaceError as error:
            _say(f"claude-agent: {name}: {error}")
            code = Exit.FAILED
    if not found:
        _say("No workspaces. --workspace NAME makes one.")
    return code


def diff(args: Namespace) -> int:
    patch = _call(Workspace.diff, _named(args.name))
    if sys.stdout.isatty():
        print(inert(patch), end="")
    else:  # It must stay a patch that git can apply.
        sys.stdout.buffer.write(patch.encode())
    return Exit.DONE


def apply(args: Namespace) -> int:
    record = _named(args.name)
    files = _call(Workspace.changed_files, record)
    _call(Workspace.apply, record)
    _say(f"✓ Applied the changes to {count(len(files), 'file')} in {record.original}")
    _say(f"  To remove the copy: claude-agent workspaces discard {args.name}")
    return Exit.DONE


def discard(args: Namespace) -> int:
    if not (folder := _root() / args.name).is_dir():
        raise _unknown(args.name)
    with _locked(args.name, "NAME"):
        record = None if args.force else _find(args.name)
        if record and (files := _call(Workspace.changed_files, record)):
            lost = f"the changes to {count(len(files), 'file')} would be lost"
            raise invalid("NAME", f"{lost}; apply them first, or add --force")
        for home in folder.iterdir():
            remove(home)
        shutil.rmtree(folder)
    _say(f"✓ Discarded the workspace {args.name}")
    return Exit.DONE


def _root() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(state or Path.home() / ".local" / "state").resolve() / "claude-agent" / "workspaces"


def _find(name: str) -> Record | None:
    """A copy that was cut short has no record, and is passed over."""
    for file in (_root() / name).glob("*/workspace.json"):
        return Record.load(file.parent)
    return None


def _named(name: str) -> Record:
    if (record := _find(name)) is None:
        raise _unknown(name)
    return record


def _unknown(name: str) -> Exception:
    return invalid("NAME", f"there is no workspace {name}; see `claude-agent workspaces list`")


@contextmanager
def _locked(name: str, argument: str) -> Iterator[None]:
    make_folder(_root())
    lock = filelock.FileLock(_root() / f".{name}.lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise invalid(argument, f"another command is at work in {name}; let it end") from None
    try:
        yield
    finally:
        lock.release()


async def _create(name: str, original: Path) -> Path:
    if _root().is_relative_to(original.resolve()):
        remedy = "work in a project's folder, or set XDG_STATE_HOME to a folder outside it"
        raise invalid("--workspace", f"the copy of {original} would lie inside it; {remedy}")
    async with Workspace(original, directory=_root() / name) as space:
        space.keep()
        return space.path


def _call(method: Callable[[Workspace], Awaitable[T]], record: Record) -> T:
    async def call() -> T:
        async with Workspace.reopen(record.home) as space:
            return await method(space)

    return anyio.run(call)


def _sum_up(name: str) -> None:
    try:
        files = _call(Workspace.changed_files, _named(name))
    except WorkspaceError as error:  # It must not hide how the command has ended.
        _say(f"  The workspace {name} is kept. {error}")
        return
    if files:
        _say(f"  The workspace {name} has changes to {count(len(files), 'file')}.")
        _say(f"  To see them: claude-agent workspaces diff {name}")
        _say(f"  To take them: claude-agent workspaces apply {name}")
    else:
        _say(f"  The workspace {name} has no changes.")
        _say(f"  To remove it: claude-agent workspaces discard {name}")


def _say(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)

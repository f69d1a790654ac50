"""Copying a tree, with its modes and times."""

from __future__ import annotations

import os
import shutil
import stat
from dataclasses import dataclass, field
from pathlib import Path

from . import links
from .job import Job

_SMALL = 64 * 1024
_BINARY = getattr(os, "O_BINARY", 0)


@dataclass
class Copied:
    """Names are relative to the top of the tree, with `/` between their parts."""

    files: set[str] = field(default_factory=set)
    """Links count as files."""
    repositories: set[str] = field(default_factory=set)
    """The folders that have a `.git`, which is not copied. Each ends in `/`, but the top is ''."""


def copy_tree(job: Job, source: Path, destination: Path) -> Copied:
    """Copy into a folder, which may exist. Sockets, pipes and devices are left out."""
    copied = Copied()
    destination.mkdir(parents=True, exist_ok=True)
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        for entry in _entries(source / folder):
            job.check()
            name = folder + entry.name
            target = f"{destination}/{name}"
            try:
                if entry.name == ".git":
                    copied.repositories.add(folder)
                elif entry.is_symlink():
                    leads_to = links.translate(os.readlink(entry), name, source, destination)
                    os.symlink(leads_to, target)
                    copied.files.add(name)
                elif entry.is_dir():
                    os.makedirs(target, entry.stat().st_mode | stat.S_IRWXU, exist_ok=True)
                    waiting.append(f"{name}/")
                elif entry.is_file() and not _is_pytest_bytecode(entry.name):
                    copy_file(entry.path, target)
                    copied.files.add(name)
            except FileNotFoundError:
                # Editors and build tools delete their files at any moment.
                if os.path.lexists(entry):
                    raise
    return copied


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except FileNotFoundError:
        return []


def _is_pytest_bytecode(name: str) -> bool:
    # It holds the path of its source, so tracebacks would send the agent to the original's files.
    return name.endswith(".pyc") and "-pytest-" in name


def copy_file(source: str, target: str) -> None:
    """As `shutil.copy2`, which spends most of its time on checks when a file is small."""
    reader = os.open(source, os.O_RDONLY | _BINARY)
    try:
        status = os.fstat(reader)
        if status.st_size > _SMALL:
            shutil.copyfile(source, target)
        else:
            _write(target, reader)
    finally:
        os.close(reader)
    os.chmod(target, status.st_mode & 0o777)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _write(target: str, reader: int) -> None:
    writer = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | _BINARY, 0o600)
    try:
        while chunk := os.read(reader, _SMALL):
            while chunk:
                chunk = chunk[os.write(writer, chunk) :]
    finally:
        os.close(writer)

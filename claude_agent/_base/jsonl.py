"""Files of JSON lines. A damaged line costs that line alone, when reading and when appending."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from .errors import JSONDecodeError
from .json import JsonObject, loads


def parse_lines(lines: Iterable[bytes]) -> Iterator[JsonObject]:
    for line in lines:
        try:
            value = None if line.isspace() else loads(line)
        except JSONDecodeError:
            continue
        if isinstance(value, dict):
            yield value


def read_lines(path: Path) -> Iterator[JsonObject]:
    """The objects in a file. A missing file has none."""
    try:
        with path.open("rb", buffering=1 << 16) as file:
            yield from parse_lines(file)
    except FileNotFoundError:
        return


def append_lines(path: Path, lines: Iterable[str], *, durable: bool = False) -> None:
    append_text(path, (f"{line}\n" for line in lines), durable=durable)


def append_text(path: Path, pieces: Iterable[str], *, durable: bool = False) -> None:
    """Append in one write, so that the lines of two processes do not mix.

    `durable` waits for the disk, and allows for a line that another writer tears meanwhile.
    """
    data = bytearray(b"\n")  # It ends a torn line.
    for piece in pieces:
        data += piece.encode()
    make_folder(path.parent)
    with open(path, "a+b", buffering=0, opener=open_private) as file:
        if size := file.seek(0, os.SEEK_END):
            file.seek(size - 1)
        if not durable and file.read(1) in (b"", b"\n"):
            del data[0]
        if file.write(data) != len(data):
            raise OSError(f"{path} could not be written in full. Is the disk full?")
        if durable:
            os.fsync(file.fileno())


def make_folder(path: Path) -> None:
    path.mkdir(0o700, parents=True, exist_ok=True)


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)

"""Storing the base's files in git, as one uncompressed pack.

Each of git's own ways to store many small files takes several times as long as copying them. A pack
of whole files is simple to write, and so is its index. `git help format-pack` describes both.
"""

from __future__ import annotations

import hashlib
import itertools
import os
import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO, NamedTuple

from .job import Job
from .record import Record

_FORMAT_VERSION = 2
_BLOB = 3
_CHUNK = 1024 * 1024
_LARGE_OFFSET = 1 << 31


class _Entry(NamedTuple):
    object_id: bytes
    crc: int
    offset: int


def store(job: Job, record: Record, names: list[str]) -> None:
    """Store the contents of these files of the copy, which nothing may be writing to."""
    path = record.git_folder / "objects" / "pack" / "pack-base.pack"
    top = str(record.copy)
    with path.open("wb", buffering=_CHUNK) as file:
        pack = _Writer(job, file, len(names))
        for name in names:
            if os.path.islink(source := f"{top}/{name}"):
                target = os.fsencode(os.readlink(source))
                pack.add(BytesIO(target), len(target))
            else:
                with open(source, "rb", buffering=0) as content:
                    pack.add(content, os.fstat(content.fileno()).st_size)
        checksum = pack.finish()
    index = b"".join(_index(sorted(pack.entries))) + checksum
    path.with_suffix(".idx").write_bytes(index + hashlib.sha1(index).digest())


class _Writer:
    def __init__(self, job: Job, file: BinaryIO, count: int) -> None:
        self.entries: list[_Entry] = []
        self._job = job
        self._file = file
        self._checksum = hashlib.sha1()
        self._offset = 0
        self._crc = 0
        self._write(struct.pack(">4sII", b"PACK", _FORMAT_VERSION, count))

    def add(self, content: BinaryIO, size: int) -> None:
        offset, self._crc = self._offset, 0
        object_id = hashlib.sha1(b"blob %d\0" % size)
        # The format asks for a zlib stream. Level 0 only frames the bytes, and needs no tables.
        stream = zlib.compressobj(level=0, memLevel=1)
        self._write(_header(size))
        while chunk := content.read(min(size, _CHUNK)):
            self._job.check()
            object_id.update(chunk)
            self._write(stream.compress(chunk))
        self._write(stream.flush())
        self.entries.append(_Entry(object_id.digest(), self._crc, offset))

    def finish(self) -> bytes:
        """End the pack with its checksum, and return that."""
        checksum = self._checksum.digest()
        self._file.write(checksum)
        return checksum

    def _write(self, data: bytes) -> None:
        self._offset += self._file.write(data)
        self._checksum.update(data)
        self._crc = zlib.crc32(data, self._crc)


def _header(size: int) -> bytes:
    """The type with the size's lowest 4 bits, then 7 bits a byte. A top bit says more follows."""
    header = bytearray([_BLOB << 4 | size & 0x0F])
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)


def _index(entries: list[_Entry]) -> Iterator[bytes]:
    """The tables of the index, for entries in the order of their ids."""
    yield struct.pack(">4sI", b"\xfftOc", _FORMAT_VERSION)
    by_first_byte = [0] * 256
    for entry in entries:
        by_first_byte[entry.object_id[0]] += 1
    yield struct.pack(">256I", *itertools.accumulate(by_first_byte))
    yield from (entry.object_id for entry in entries)
    yield from (struct.pack(">I", entry.crc) for entry in entries)
    # An offset past 2 GiB goes in a last table, and its place here has a top bit and its row.
    large: list[int] = []
    for entry in entries:
        if entry.offset < _LARGE_OFFSET:
            yield struct.pack(">I", entry.offset)
        else:
            yield struct.pack(">I", 1 << 31 | len(large))
            large.append(entry.offset)
    yield struct.pack(f">{len(large)}Q", *large)

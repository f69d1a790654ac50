"""Reads files through Codex, so that it works wherever `Options.spawn` has put it.

Codex's `fs/readFile` gives a whole file as one line of base64, and a line of over
`Options.max_buffer_size` ends the session. So the size of a file is asked first.
"""

from __future__ import annotations

import base64
from contextlib import suppress

from ..._options.options import Options
from .rpc import Refused, Steps

# This runs past the guards and the sandbox, so it must not find a program that the model has
# written into a folder on PATH, such as the project's `.venv/bin`.
PRINT_PIECE = 'PATH=/usr/bin:/bin; tail -c "+$(($2 + 1))" "$1" | head -c "$3" | base64'
"""A script that takes a path, an offset and a length."""
_LARGEST_PIECE = 4 * 2**20


def read(options: Options, path: str, most_bytes: int | None = None) -> Steps[bytes]:
    """A whole file. Raises `Refused`, also if it is too large."""
    fits = options.max_buffer_size // 2
    limit = min(fits, most_bytes or fits)
    if (size := (yield from _size_of(path))) > limit:
        raise Refused(f"{path} has {size:,} bytes, and at most {limit:,} can be read.")
    return base64.b64decode((yield "fs/readFile", {"path": path})["dataBase64"])


def _size_of(path: str) -> Steps[int]:
    """Of anything but a regular file, 0. Codex refuses to read those."""
    return int((yield "fs/getMetadata", {"path": path}).get("sizeBytes") or 0)


class GrowingFile:
    """A file of any size, which is only appended to.

    Codex has no request for a part of a file, so a shell command prints each piece. Where that
    cannot run, as on Windows, the file is read whole each time.
    """

    def __init__(self, options: Options, path: str) -> None:
        self._options = options
        self._path = path
        self._offset = 0
        self._has_shell = True

    def read_new(self) -> Steps[bytes]:
        """What no earlier call has returned. Raises `Refused`."""
        while True:
            start = self._offset
            data, end = yield from self._read_from(start)
            if self._offset == start:  # Otherwise a call that overlapped has returned some of it.
                self._offset = end
                return data

    def _read_from(self, start: int) -> Steps[tuple[bytes, int]]:
        """Returns the bytes, and the offset at which they end."""
        if self._has_shell:
            end = yield from _size_of(self._path)
            with suppress(Refused):
                return (yield from self._read_pieces(start, end)), end
            self._has_shell = False
        whole = yield from read(self._options, self._path)
        return whole[start:], len(whole)

    def _read_pieces(self, start: int, end: int) -> Steps[bytes]:
        step = min(_LARGEST_PIECE, self._options.max_buffer_size // 4)
        pieces = []
        for offset in range(start, end, step):
            arguments = [self._path, str(offset), str(min(step, end - offset))]
            params = {
                "command": ["/bin/sh", "-c", PRINT_PIECE, "sh", *arguments],
                "cwd": "/",
                "sandboxPolicy": {"type": "dangerFullAccess"},
                "disableOutputCap": True,
            }
            done = yield "command/exec", params
            if done["exitCode"] != 0 or not done["stdout"]:
                raise Refused(done["stderr"])
            pieces.append(base64.b64decode(done["stdout"]))
        return b"".join(pieces)

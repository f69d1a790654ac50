"""Making a copied Python environment belong to the copy.

An environment holds absolute paths. Left as they are, the copy's `pytest` would test the original's
code, and its `pip` would install into the original.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

_HOLD_PATHS = (
    "bin/*",
    "lib/*/site-packages/*.pth",
    "lib/*/site-packages/*.egg-link",
    "lib/*/site-packages/__editable__*.py",
    "lib/*/site-packages/_editable_*.py",
)


def relocate(ignored: set[str], spellings: set[Path], copy: Path) -> None:
    """Replace each spelling of the original's path. Only ignored files are changed."""
    either = b"|".join(re.escape(os.fsencode(path)) for path in spellings)
    original = re.compile(rb"(?<![\w.-])(?:%b)(?=[/'\"\r\n]|$)" % either)
    for name in ignored:
        if name.rpartition("/")[2] != "pyvenv.cfg":
            continue
        environment = (copy / name).parent
        for file in (file for pattern in _HOLD_PATHS for file in environment.glob(pattern)):
            # Nothing behind a link is in the list, so no file outside the copy is written.
            if file.relative_to(copy).as_posix() in ignored and not file.is_symlink():
                _rewrite(file, original, os.fsencode(copy))


def _rewrite(file: Path, old: re.Pattern[bytes], new: bytes) -> None:
    content = file.read_bytes()
    if b"\0" in content or not old.search(content):
        return
    mode = file.stat().st_mode
    file.unlink()  # It may be read-only.
    file.write_bytes(old.sub(lambda _: new, content))
    file.chmod(mode)

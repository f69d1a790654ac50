"""A workspace on disk. This is a stored format: a kept workspace opens in every later release.

    workspace.json   the version, the original's path, and where the copy is
    copy/NAME/       the copy. For a subfolder of a repository it lies deeper, as the original
                     does, under the `.gitignore` files of the folders above.
    git/             our own git folder. Its index is the base that changes are measured from.
    ignored          the files that were copied but ignored, each name ended by a NUL

The record is written last, so a folder that has one is complete.
"""

from __future__ import annotations

import json
import os
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .errors import WorkspaceError

_VERSION = 1
_FILE = "workspace.json"


@dataclass(frozen=True)
class Record:
    home: Path
    original: Path
    name: str
    """The name of the top folder."""
    subfolder: str = "."

    @property
    def top(self) -> Path:
        return self.home / "copy" / self.name

    @property
    def copy(self) -> Path:
        return self.top / self.subfolder

    @property
    def git_folder(self) -> Path:
        return self.home / "git"

    @property
    def base_index(self) -> Path:
        return self.git_folder / "index"

    @property
    def ignored_list(self) -> Path:
        return self.home / "ignored"

    def save(self) -> None:
        fields = {"original": str(self.original), "name": self.name, "subfolder": self.subfolder}
        (self.home / _FILE).write_text(json.dumps({"version": _VERSION, **fields}), "ascii")

    @classmethod
    def load(cls, home: Path) -> Record:
        file = home / _FILE
        try:
            fields = json.loads(file.read_bytes())
            if fields["version"] != _VERSION:
                raise WorkspaceError(
                    f"{file} has version {fields['version']!r}, and this release reads "
                    f"{_VERSION}. Upgrade claude-agent."
                )
            record = cls(home, Path(fields["original"]), fields["name"], fields["subfolder"])
            if not record.base_index.is_file() or not record.copy.is_dir():
                raise WorkspaceError(f"The workspace at {home} is damaged: files are missing.")
        except (FileNotFoundError, NotADirectoryError):
            raise WorkspaceError(
                f"There is no workspace at {home}. Pass what `keep()` returned. "
                "If you did, the workspace has since been discarded or removed."
            ) from None
        except (ValueError, KeyError, TypeError) as error:
            raise WorkspaceError(f"{file} is damaged: {error!r}") from None
        return record


def remove(home: Path) -> None:
    """Delete a workspace, with any read-only folders in it. Links are not followed."""
    (home / _FILE).unlink(missing_ok=True)
    shutil.rmtree(home, ignore_errors=True)
    if not home.exists():
        return
    for parent, folders, files in os.walk(home):
        # Windows also refuses to delete a read-only file.
        for name in folders + files if os.name == "nt" else folders:
            if not os.path.islink(path := os.path.join(parent, name)):
                with suppress(OSError):
                    os.chmod(path, stat.S_IRWXU)
    shutil.rmtree(home)

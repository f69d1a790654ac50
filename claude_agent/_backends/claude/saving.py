"""Warns of a transcript that cannot be written. The CLI goes on without a word."""

from __future__ import annotations

import os

from ..._base.cautions import warn_of_option
from ..._options.environment import config_dir_of
from ..._options.options import Options


def warn_if_unsaved(options: Options) -> None:
    """With a store, its feature notices this, and whatever else keeps a turn from being written."""
    if not options.persist_session or options.session_store is not None:
        return
    projects = config_dir_of(options, options.cwd or os.getcwd()) / "projects"
    nearest = next(path for path in (projects, *projects.parents) if os.path.lexists(path))
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):
        warn_of_option(
            "persist_session",
            f"the CLI cannot write in {nearest}, so this session will not be saved. Make that a "
            "writable folder, or set persist_session=False",
        )

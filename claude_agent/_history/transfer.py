"""Moving sessions between the CLI's files and a store."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._base.cautions import warn
from .._base.errors import invalid
from .._base.json import JsonObject
from .._base.packed import Packed
from .._base.paths import StrPath, canonical
from .._records.retrying import Retrying
from .._records.store import SessionStore, check_id
from .files import finish
from .formats import Format
from .history import directories_of, in_thread, not_found
from .summary import summarize
from .transcript import message_ids

_NOT_MIRRORED = ("api-request", "api-request-shape", "api-request-blob")
_OTHERS_HEADERS = ("session", "session_meta")
"""The types of line that other CLIs begin a file with. No entry has one."""


async def import_session(
    format: Format,
    session: str | os.PathLike[str],
    store: SessionStore,
    *,
    directory: StrPath | None = None,
    config_dir: StrPath | None = None,
    include_subagents: bool = True,
    batch_size: int = 500,
) -> str:
    """Copy a session, given by its id or the `Path` of its transcript, and return its id."""
    if type(batch_size) is not int or batch_size < 1:
        raise invalid("batch_size", "expected a whole number, 1 or more")
    target = Retrying(store)
    session_id, parts = await in_thread(
        lambda: finish(_read(format, session, directory, config_dir))
    )
    summary = await in_thread(summarize, {}, parts[""])
    cwd = summary.get("cwd") or (canonical(directory) if directory else "")
    for subpath, entries in parts.items():
        if subpath and not include_subagents:
            continue
        stored = await target.load_packed(session_id, subpath)
        format.check_own(session_id, stored)
        missing = await in_thread(Packed, _missing(entries, stored))
        if stored and not subpath and await in_thread(_have_diverged, entries, stored):
            warn(
                f"The session {session_id} has gone on both in its file and in the store. The "
                "file's turns become the conversation, and the store's a branch, which "
                "History.get_session_tree shows."
            )
        for start in range(0, len(missing), batch_size):
            batch = missing.between(start, start + batch_size)
            batch_id = await in_thread(_id_of, batch, len(stored) + start)
            await target.append(
                session_id, batch, batch_id=batch_id, subpath=subpath, directory=cwd
            )
    return session_id


async def _read(
    format: Format,
    session: str | os.PathLike[str],
    directory: StrPath | None,
    config_dir: StrPath | None,
) -> tuple[str, dict[str, Sequence[JsonObject]]]:
    if isinstance(session, os.PathLike):
        path: Path | None = Path(session)
    else:
        path = format.under(config_dir, directories_of(directory, True)).find(session)
    if path is None or not (entries := Packed(format.read(path))):
        raise not_found(session)
    if entries[0].get("type") in _OTHERS_HEADERS:
        raise invalid("backend", f"{path} is not a session of {format.backend!r}; name its backend")
    # A copy may have any name, and the CLI then goes by the id within.
    ids = (entry["sessionId"] for entry in reversed(entries) if "sessionId" in entry)
    session_id = check_id(session if isinstance(session, str) else next(ids, format.id_of(path)))
    files = format.beside(path)
    parts: dict[str, Sequence[JsonObject]] = {"": entries}
    for name in await files.list_subpaths(session_id):
        parts[name] = Packed(await files.load(session_id, name))
    return session_id, parts


def _missing(entries: Sequence[JsonObject], stored: Sequence[JsonObject]) -> Iterator[JsonObject]:
    present = Counter(map(_identity, stored))
    for entry in entries:
        if present[identity := _identity(entry)]:
            present[identity] -= 1
        elif entry.get("type") not in _NOT_MIRRORED:
            yield entry


def _have_diverged(entries: Sequence[JsonObject], stored: Sequence[JsonObject]) -> bool:
    in_file, in_store = set(message_ids(entries)), set(message_ids(stored))
    return bool(in_file - in_store and in_store - in_file)


def _id_of(batch: Sequence[JsonObject], place: int) -> str:
    """Two imports of the same thing at once give their batches the same ids."""
    content = repr((place, [_identity(entry) for entry in batch]))
    return hashlib.sha256(content.encode()).hexdigest()


def _identity(entry: JsonObject) -> str:
    return str(entry.get("uuid") or json.dumps(entry, sort_keys=True))

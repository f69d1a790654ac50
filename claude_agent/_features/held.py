"""Keeps a call that awaits approval from running when its session is resumed with no store.

The CLI takes up a deferred call as it starts, and simply runs it if the tool is allowed. So such
a call is deferred again, unless the caller has hooks that may have deferred it and may decide
it. Even those cannot decide a call that `require_approval` held: it has a mark by its transcript.
An old CLI takes the call up before it has heard of any hook, so that CLI is refused instead.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._base.calls import call as in_thread
from .._base.errors import SessionStoreError
from .._base.json import JsonObject
from .._base.paths import canonical, with_worktrees
from .._history.files import CliFiles, deferred_call_in, finish
from .._options.environment import config_dir_of
from .._options.options import Options
from .._protocol.reports import Event
from .._records.ledger import digest
from .._session.layer import Layer
from .._session.session import Session
from .._types.hooks import HookMatcher
from .._types.messages import SystemMessage

DEFER: JsonObject = {"hookSpecificOutput": {"permissionDecision": "defer"}}


class HeldCallLayer(Layer):
    starting = True
    """Whether no turn has begun, so that any call must stem from an earlier process."""

    async def open(self, session: Session, options: Options) -> Options:
        # With `spawn`, the transcript may be on another machine, where no mark can be seen.
        matchers = options.hooks.get("PreToolUse", ()) if options.spawn is None else ()

        async def guard(call: Any) -> JsonObject | None:
            theirs = any(matcher._matches(call.tool_name) for matcher in matchers)
            marked = os.path.exists(_mark_of(call.transcript_path, call.tool_use_id))
            return DEFER if marked or (self.starting and not theirs) else None

        options = await checked_for_held_call(options, left_to_hooks=bool(matchers))
        return options._with_hook("PreToolUse", HookMatcher(hooks=[guard]))

    def observe(self, event: Event) -> None:
        if self.starting and isinstance(event, SystemMessage) and event.subtype == "init":
            self.starting = False


async def checked_for_held_call(options: Options, *, left_to_hooks: bool = False) -> Options:
    """The same options, which an old CLI refuses if their session ends at a held call."""

    def holds() -> bool:
        path = _transcript_of(options)
        if path is None or (call_id := deferred_call_in(path)) is None:
            return False
        return not left_to_hooks or _mark_of(path, call_id).exists()

    return refused_by_old_clis(options) if await in_thread(holds) else options


def refused_by_old_clis(options: Options) -> Options:
    """Put `require_approval` in use, if only with a name that no tool has."""
    return options._with(require_approval=options.require_approval or (".",))


def mark(call: Any) -> None:
    with suppress(OSError):
        path = _mark_of(call.transcript_path, call.tool_use_id)
        if path.is_absolute():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.touch()


def _mark_of(transcript: str | Path, tool_use_id: object) -> Path:
    """In the folder that a session shares with its forks."""
    return Path(transcript).parent / "held-calls" / digest(str(tool_use_id))


def _transcript_of(options: Options) -> Path | None:
    """The file that the CLI will resume."""
    if isinstance(options.resume, os.PathLike):
        return Path(options.resume)
    cwd = options.cwd or os.getcwd()
    config_dir = config_dir_of(options, cwd)
    if options.resume:
        return CliFiles.under(config_dir, with_worktrees(cwd)).find(options.resume)
    files = CliFiles.under(config_dir, [canonical(cwd)])
    with suppress(SessionStoreError):  # They may be another user's, under `spawn`.
        for newest in finish(files.list_sessions(limit=1)):
            return files.find(newest.session_id)
    return None

"""Keeps a call that awaits approval from running when its session is resumed with no store.

The CLI takes up a deferred call as it starts, and simply runs it if the tool is allowed. So such
a call is deferred again, unless the caller has hooks that may have deferred it and may decide
it. Even those cannot decide a call that `require_approval` held: it has a mark by its transcript.
"""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._dialects.events import Event
from .._json import JsonObject
from .._options.options import Options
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
            held = (self.starting and not theirs) or os.path.exists(_mark_of(call))
            return DEFER if held else None

        return options._with_hook("PreToolUse", HookMatcher(hooks=[guard]))

    def observe(self, event: Event) -> None:
        if self.starting and isinstance(event, SystemMessage) and event.subtype == "init":
            self.starting = False


def mark(call: Any) -> None:
    with suppress(OSError):
        path = _mark_of(call)
        if path.is_absolute():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.touch()


def digest(tool_use_id: str) -> str:
    """A safe name for a call, whose id is the provider's to choose."""
    return hashlib.sha256(tool_use_id.encode(errors="replace")).hexdigest()[:32]


def _mark_of(call: Any) -> Path:
    """In the folder that a session shares with its forks."""
    return Path(call.transcript_path).parent / "held-calls" / digest(str(call.tool_use_id))

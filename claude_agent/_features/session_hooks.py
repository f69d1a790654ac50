"""Runs the `SessionStart` and `SessionEnd` hooks that ask for the start and the end of a session.

A CLI learns of Python hooks only after it has started, and calls none as it exits. So the SDK runs
these itself: before the launch, and after the exit. The CLI is told only of the causes that are
left, such as `compact`.
"""

from __future__ import annotations

import os
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio

from .._base.cautions import warn_of_option
from .._base.errors import ClaudeAgentError
from .._base.json import JsonObject
from .._base.paths import StrPath
from .._options.environment import config_dir_of
from .._options.options import Options
from .._protocol.feature import Feature, Host, TurnView
from .._protocol.hook_requests import UserHook, user_hooks
from .._protocol.reports import Report, Transcribed
from .._types.hooks import HookMatcher
from ..hooks import BaseHookInput, HookOutput
from ..hooks._wire import combine, read_input

RunHook = Callable[[UserHook, BaseHookInput, None, None], Awaitable[HookOutput]]

_HONOURED = ("additional_context", "session_title")


class SessionHooksFeature(Feature):
    option = "hooks"

    def __init__(self, run_hook: RunHook) -> None:
        self._run_hook = run_hook
        self._hooks: list[UserHook] = []
        self._fields: JsonObject = {}
        """What the hooks of both events are told."""

    async def open(self, host: Host, options: Options) -> Options:
        self._host = host
        self._hooks = list(user_hooks(options))
        source = _source(options)
        can_choose_id = "session_id" in host.backend.capabilities_of(None)
        if source == "startup" and options.session_id is None and can_choose_id:
            options = options._with(session_id=str(uuid.uuid4()))  # So that the hook can be told.
        resumed = self._id_of(options.resume) if source == "resume" and options.resume else ""
        self._fields = {
            "session_id": options.session_id or resumed,
            "cwd": os.fspath(options.cwd or os.getcwd()),
            "permission_mode": options.permission_mode,
            "model": options.model,
        }
        about = {"source": source, "session_title": options.title}
        output = await self._fire("SessionStart", source, about, _HONOURED)
        if context := getattr(output, "additional_context", None):
            options = options._appending(context)
        if title := getattr(output, "session_title", None):
            options = options._with(title=title)
        left = {
            event: tuple(filter(None, (_left_for_the_cli(event, each) for each in matchers)))
            for event, matchers in options.hooks.items()
        }
        return options._with(hooks={event: each for event, each in left.items() if each})

    def observe(self, report: Report, turn: TurnView | None) -> None:
        if isinstance(report, Transcribed):
            self._fields["transcript_path"] = report.main_file

    async def aclose(self) -> None:
        if self._host.session_id is not None:
            self._fields["session_id"] = self._host.session_id
            if "transcript_path" not in self._fields and self._hooks_for("SessionEnd", "other"):
                # The CLI names its file only if there is a store.
                path = await anyio.to_thread.run_sync(self._find_transcript, self._host.session_id)
                self._fields["transcript_path"] = os.fspath(path or "")
        await self._fire("SessionEnd", "other", {"reason": "other"}, ())

    def _id_of(self, resume: StrPath) -> str:
        """A session from a store is resumed by the path of a copy, which each CLI names its way."""
        format = self._host.backend.transcripts()
        return format.id_of(Path(resume)) if format else os.fspath(resume)

    def _find_transcript(self, session_id: str) -> Path | None:
        options, format = self._host.options, self._host.backend.transcripts()
        if format is None:
            return None
        cwd = options.cwd or os.getcwd()
        with suppress(OSError, ClaudeAgentError):  # The files may be another user's, under `spawn`.
            config_dir = config_dir_of(options, cwd, format.variable, format.folder)
            return format.under(config_dir, None).find(session_id)
        return None

    def _hooks_for(self, event: str, cause: str) -> list[UserHook]:
        return [
            hook
            for hook in self._hooks
            if hook.event == event and cause in hook.matcher._causes_for_the_sdk(event)
        ]

    async def _fire(
        self, event: str, cause: str, about: JsonObject, honoured: tuple[str, ...]
    ) -> HookOutput:
        hook_input = read_input(event, self._fields | about | {"hook_event_name": event})
        outputs = [
            await self._run_hook(hook, hook_input, None, None)
            for hook in self._hooks_for(event, cause)
        ]
        output = combine(event, outputs)
        for name, value in output:
            if value is not None and name not in honoured:
                warn_of_option(f"hooks.{event}", f"{name} has no effect for the cause {cause!r}")
        return output


def _source(options: Options) -> str:
    if options.fork_session:
        return "fork"
    return "resume" if options.resume or options.continue_conversation else "startup"


def _left_for_the_cli(event: str, matcher: HookMatcher) -> HookMatcher | None:
    if not (ours := matcher._causes_for_the_sdk(event)):
        return matcher
    rest = [name for name in matcher._names if name not in ours]
    return matcher.model_copy(update={"matcher": "|".join(rest)}) if rest else None

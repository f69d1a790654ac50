"""Keeps a held call from running when its session is resumed by anything but `resume_approval`.

The CLI takes up a held call as it starts, and simply runs it if the tool is allowed. So such a
call is held again. The exception is a call that the user's own hooks may have deferred, which is
left for them to decide. A call that waits for a person is never that: it has a mark.

An old CLI takes the call up before it has heard of the gate, so that CLI is refused instead.
"""

from __future__ import annotations

import os

from .._base.paths import canonical
from .._history.files import CliFiles, deferred_call_in
from .._history.held import is_marked, newest_in, transcript_to_resume
from .._history.history import in_thread
from .._options.environment import config_dir_of
from .._options.options import Options
from .._protocol.feature import Feature, Host, TurnView
from .._protocol.reports import Report
from .._protocol.verdicts import Checkpoint, Hold, ToolUse
from .._types.hooks import HookMatcher
from .._types.messages import SystemMessage


class HeldCallsFeature(Feature):
    """With `trusts_hooks` false, no held call is left to the user's hooks."""

    checkpoints = frozenset({Checkpoint.TOOL})

    def __init__(self, *, trusts_hooks: bool) -> None:
        self._trusts_hooks = trusts_hooks
        self._matchers: list[HookMatcher] = []
        self._starting = True
        """Whether no turn has begun, so that any call must stem from an earlier process."""

    async def open(self, host: Host, options: Options) -> Options:
        self.option = "resume" if options.resume else "continue_conversation"
        # With `spawn`, the transcript may be on another machine, where no mark can be seen.
        if self._trusts_hooks and options.spawn is None:
            self._matchers += options.hooks.get("PreToolUse", ())
        if options.continue_conversation and options.spawn is None:
            options = await in_thread(_within_directory, options)
        resumes = options.resume or options.continue_conversation
        if resumes and await in_thread(self._must_hold, options):
            self.option = "require_approval"  # The option that held the call, in an earlier run.
            self.needs = frozenset({"require_approval"})
        return options

    async def before_tool(self, call: ToolUse, turn: TurnView | None) -> Hold | None:
        # A later call may have the id of a marked one, since some providers repeat their ids.
        if call.in_skill or not self._starting:
            return None
        has_hook = any(matcher._matches(call.name) for matcher in self._matchers)
        if is_marked(call.transcript, call.id) or not has_hook:
            return Hold()
        return None

    def observe(self, report: Report, turn: TurnView | None) -> None:
        if isinstance(report, SystemMessage) and report._opens_turn:
            self._starting = False

    def _must_hold(self, options: Options) -> bool:
        """Whether the session that is to be resumed ends at a call that must not run."""
        cwd = options.cwd or os.getcwd()
        path = transcript_to_resume(options.resume, cwd, config_dir_of(options, cwd))
        if path is None or (call_id := deferred_call_in(path)) is None:
            return False
        return not self._matchers or is_marked(path, call_id)


def _within_directory(options: Options) -> Options:
    """Keep the CLI from continuing a session of another directory that shares this one's folder."""
    cwd = options.cwd or os.getcwd()
    files = CliFiles.under(config_dir_of(options, cwd), [canonical(cwd)])
    own = newest_in(files)
    if own == newest_in(files.unfiltered()):
        return options
    if own is None:
        return options._with(continue_conversation=False, fork_session=False)
    return options._with(continue_conversation=False, resume=own.stem)

"""Puts a chat together, and runs it until the person leaves."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio
from anyio.abc import TaskGroup
from prompt_toolkit.history import History, InMemoryHistory

from ..._api.sessions import list_sessions
from ..._backends import backend_for
from ..._base.errors import ClaudeAgentError, invalid
from ..._options.options import Options
from ...stores import InMemorySessionStore
from ..exits import Exit
from ..grants import Grants
from ..prepared import Prepared, prepare
from ..saved import Saved
from ..transcript import Transcript
from ..wording import explain
from .commands import Commands
from .conversation import Conversation
from .history import PrivateHistory, history_path
from .keys import key_bindings
from .past import Past
from .requests import MenuApprover
from .terminal import Terminal
from .view import TurnView


def main(args: Namespace) -> int:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        raise invalid("chat", "it needs a terminal. For a pipe or a script, use `claude-agent run`")
    if os.environ.get("TERM") in ("dumb", "unknown"):
        raise invalid("chat", "this terminal cannot move its cursor. Use `claude-agent run`")
    wants_picker = args.resume == ""
    args.resume = args.resume or None
    if args.demo:
        return _demo(args, wants_picker)
    with prepare(args) as ready:
        return anyio.run(_Chat(_with_newest_named(ready), args).run, wants_picker)


def _demo(args: Namespace, wants_picker: bool) -> Exit:
    from ..serve_demo import demo_options, refuse_flags  # It loads the scripted model.

    refuse_flags(args)
    if wants_picker or args.resume or args.latest:
        raise invalid("--demo", "it begins in a new folder, so there is no session to resume")
    with prepare(args) as ready, demo_options(ready.options) as options:
        if options.session_store is None:  # So that /resume lists the demo's, and not the user's.
            options = options.replace(session_store=InMemorySessionStore())
        return anyio.run(_Chat(replace(ready, options=options), args).run, False)


def _with_newest_named(ready: Prepared) -> Prepared:
    """For `--continue`, so that the session which is shown is the one that goes on."""
    options = ready.options
    if options.continue_conversation and (saved := Saved.of(options)):
        for newest in saved.call(list_sessions, ready.directory, limit=1, include_worktrees=False):
            options = options.replace(continue_conversation=False, resume=newest.session_id)
    return replace(ready, options=options)


class _Chat:
    def __init__(self, ready: Prepared, args: Namespace) -> None:
        self._ready = ready
        self._args = args
        self._terminal = terminal = Terminal()
        self._transcript = Transcript(terminal.screen, terminal.screen, ready.directory)
        self._past = Past(ready, terminal, self._transcript)
        self._failure: ClaudeAgentError | None = None

    async def run(self, wants_picker: bool) -> Exit:
        terminal, transcript, ready = self._terminal, self._transcript, self._ready
        transcript.begin("heading")
        place = f" · {ready.options.backend} · {_from_home(ready.directory)}"
        terminal.screen.flowed(("claude-agent", "bold cyan"), (place, "dim"))
        with terminal.catching_output():
            async with anyio.create_task_group() as tasks:
                conversation, commands = self._assemble(tasks)
                if self._args.prompt and self._args.prompt.strip():
                    conversation.send(self._args.prompt)
                tasks.start_soon(self._work, conversation, commands, wants_picker)
                tasks.start_soon(conversation.animate)
                try:
                    code = await terminal.run()
                finally:
                    tasks.cancel_scope.cancel()
                    await conversation.aclose()
            if self._failure is not None:
                raise self._failure
            if conversation.session_id and not self._args.demo:
                transcript.begin("parting")
                flags = ready.resume_flags(conversation.session_id)
                terminal.screen.wrapped((f"To resume: {flags}", "dim"))
        return code

    def _assemble(self, tasks: TaskGroup) -> tuple[Conversation, Commands]:
        terminal, transcript, ready = self._terminal, self._transcript, self._ready
        view, grants = TurnView(transcript), Grants(ready.directory)
        options = _for_a_chat(MenuApprover(terminal, view, grants).added_to(ready.options))
        conversation = Conversation(
            replace(ready, options=options),
            partial(explain, args=self._args),
            terminal,
            view,
            tasks,
        )
        commands = Commands(conversation, terminal, transcript, grants, self._past)
        history: History = InMemoryHistory()
        if not self._args.demo:
            history = PrivateHistory(history_path(), transcript.notice)
        terminal.lay_out(conversation, history, commands)
        terminal.app.key_bindings = key_bindings(terminal, commands.submit, conversation.stop)
        return conversation, commands

    async def _work(
        self, conversation: Conversation, commands: Commands, wants_picker: bool
    ) -> None:
        try:
            await commands.learn_those_of_the_cli()
        except ClaudeAgentError as error:  # The CLI cannot start, so fail as `run` would.
            self._failure = error
            self._terminal.leave()
            return
        if wants_picker:
            await conversation.attempt(partial(commands.resume, ""))
        elif resumed := self._ready.options.resume:
            await conversation.attempt(partial(self._past.recall, str(resumed)))
        await conversation.work()


def _for_a_chat(options: Options) -> Options:
    if options.wait_for_background_agents is None:  # A subagent's work is then in a turn's events.
        options = options.replace(wait_for_background_agents=True)
    can = backend_for(options.backend).capabilities_of(None)
    return options.replace(include_partial_messages="include_partial_messages" in can)


def _from_home(directory: str) -> str:
    """As a shell shows it, with `~` for the home directory."""
    path, home = Path(directory), os.path.expanduser("~")
    return str("~" / path.relative_to(home)) if path.is_relative_to(home) else directory

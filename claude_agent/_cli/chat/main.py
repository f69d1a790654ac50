"""Puts a chat together, and runs it until the person leaves."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from contextlib import ExitStack

import anyio
from prompt_toolkit.history import InMemoryHistory

from ..._backends import backend_for
from ..._base.errors import ClaudeAgentError, invalid
from ..._options.options import Options
from ..exits import Exit
from ..flags import options_from
from ..grants import Grants
from ..transcript import Transcript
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
    with ExitStack() as stack:
        if args.demo:
            from ..serve_demo import demo_options

            options = stack.enter_context(demo_options(args))
        else:
            options = options_from(args, continue_conversation=args.latest)
        return anyio.run(_chat, args, options)


async def _chat(args: Namespace, options: Options) -> Exit:
    terminal, cwd = Terminal(), os.path.abspath(options.cwd or ".")
    transcript, grants = Transcript(terminal.screen, terminal.screen, cwd), Grants(cwd)
    view, past = TurnView(transcript), Past(options, terminal, transcript)
    options = _for_a_chat(options, MenuApprover(terminal, view, grants))
    history = InMemoryHistory() if args.demo else PrivateHistory(history_path(), transcript.notice)
    failure = None

    async def begin() -> None:
        """If the CLI cannot start at all, the command fails as `run` would."""
        nonlocal failure
        try:
            await commands.learn_those_of_the_cli()
            if args.resume is not None:
                await commands.resume(args.resume)
        except ClaudeAgentError as error:
            failure = error
            terminal.leave()
            return
        await conversation.work()

    transcript.begin("heading")
    terminal.screen.flowed(("claude-agent", "bold cyan"), (f" · {options.backend} · {cwd}", "dim"))
    with terminal.catching_output():
        async with anyio.create_task_group() as tasks:
            conversation = Conversation(options, lambda text: text, terminal, view, tasks)
            commands = Commands(conversation, terminal, transcript, grants, past)
            terminal.lay_out(conversation, history, commands)
            terminal.app.key_bindings = key_bindings(terminal, commands.submit, conversation.stop)
            if args.prompt:
                conversation.send(args.prompt)
            tasks.start_soon(begin)
            tasks.start_soon(conversation.animate)
            try:
                code = await terminal.run()
            finally:
                tasks.cancel_scope.cancel()
                await conversation.aclose()
        if failure:
            raise failure
        if conversation.session_id and not args.demo:
            transcript.begin("parting")
            terminal.screen.wrapped((f"To go on: --resume {conversation.session_id}", "dim"))
    return code


def _for_a_chat(options: Options, approver: MenuApprover) -> Options:
    can = backend_for(options.backend).capabilities_of(None)
    if "can_use_tool" in can and options.can_use_tool is None:
        options = options.replace(can_use_tool=approver.decide)
    if options.wait_for_background_agents is None:  # A subagent's work is then in a turn's events.
        options = options.replace(wait_for_background_agents=True)
    return options.replace(include_partial_messages="include_partial_messages" in can)

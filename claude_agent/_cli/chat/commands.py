"""What begins with a slash: the chat's own commands, and those of the CLI."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple, cast

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from rich.table import Table

from ..._base.models import suggest
from ..._types.permissions import PermissionMode
from ..._types.result import Tokens
from ..grants import Grants
from ..text import count, one_line
from ..transcript import Transcript
from . import keys
from .conversation import Conversation
from .menu import Item, Menu
from .past import Past
from .terminal import Terminal

_COMMAND = re.compile(r"/([\w:-]+)(?:\s+(.*))?", re.DOTALL)
"""A path such as `/etc/hosts` does not match, so a message may begin with one."""
_OTHER_NAMES = {"clear": "new", "reset": "new", "exit": "quit", "continue": "resume"}
_MODES = {
    "default": "ask before edits and commands",
    "acceptEdits": "edit this folder without asking",
    "plan": "change nothing, and propose a plan",
    "dontAsk": "deny whatever needs permission",
}


class _Command(NamedTuple):
    run: Callable[[str], Awaitable[None]]
    summary: str
    argument: str = ""
    when: Literal["at once", "in order", "after the turn"] = "at once"
    """One that runs in order need not wait for a turn, but never overtakes what else was typed."""


class Commands(Completer):
    def __init__(
        self,
        conversation: Conversation,
        terminal: Terminal,
        transcript: Transcript,
        grants: Grants,
        past: Past,
    ) -> None:
        self._conversation = conversation
        self._terminal = terminal
        self._transcript = transcript
        self._grants = grants
        self._past = past
        self._of_cli: dict[str, str] = {}
        self._own = {
            "help": _Command(self._help, "show the commands and the keys"),
            "new": _Command(self._new, "begin a new session", when="after the turn"),
            "resume": _Command(self.resume, "resume an earlier session", "[ID]", "after the turn"),
            "model": _Command(self._model, "change the model", "[NAME]", "in order"),
            "mode": _Command(self._mode, "change what needs your approval", "[NAME]", "in order"),
            "allowed": _Command(self._allowed, 'list or take back each "always"'),
            "compact": _Command(
                self._compact,
                "sum up the session, to free its context",
                "[FOCUS]",
                "after the turn",
            ),
            "cost": _Command(self._cost, "show what this chat has used"),
            "quit": _Command(self._quit, "leave"),
        }

    async def learn_those_of_the_cli(self) -> None:
        client = await self._conversation.connect()
        if "supported_commands" in client.capabilities:
            self._of_cli = {c.name: c.description for c in await client.supported_commands()}

    def submit(self, text: str) -> bool:
        """Send a message or run a command. Returns false if the text should stay in the input."""
        conversation = self._conversation
        if (found := _COMMAND.fullmatch(text.rstrip())) is None:
            conversation.send(text.strip("\n"))
            return True
        name, argument = _OTHER_NAMES.get(found[1], found[1]), found[2] or ""
        if (command := self._own.get(name)) is None:
            if name not in self._of_cli:
                hint = suggest(name, [*self._own, *self._of_cli]) or ". See /help"
                self._terminal.hint = f"There is no /{name}{hint}"
                return False
            conversation.enqueue(text, partial(conversation.play, found[0], is_command=True))
        elif argument and not command.argument:
            self._terminal.hint = f"/{name} takes nothing after it"
            return False
        elif command.when == "after the turn":
            conversation.enqueue(text, partial(command.run, argument))
        elif command.when == "in order":
            conversation.change(text, partial(command.run, argument))
        else:
            conversation.start(partial(command.run, argument))
        return True

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if self._terminal.menu is not None or not re.fullmatch(r"/\S*", typed):
            return
        summaries = {name: command.summary for name, command in self._own.items()}
        for name, summary in self._of_cli.items():
            if name not in _OTHER_NAMES and typed != "/":
                summaries.setdefault(name, summary)
        for name, summary in summaries.items():
            if name.startswith(typed[1:]):
                yield Completion(f"/{one_line(name)}", -len(typed), display_meta=one_line(summary))

    async def resume(self, start_of_id: str) -> None:
        if start_of_id:
            session_id: str | None = await self._past.find(start_of_id)
        else:
            session_id = await self._past.pick(but=self._conversation.session_id)
        if session_id == self._conversation.session_id and start_of_id:
            self._say("This is that session.")
        elif session_id is not None:
            await self._conversation.switch(session_id)
            await self._past.recall(session_id)

    async def _help(self, _: str) -> None:
        table = Table.grid(padding=(0, 2))
        table.add_column(style="cyan", overflow="fold")
        table.add_column(overflow="fold")
        for name, command in self._own.items():
            table.add_row(f"/{name} {command.argument}", command.summary)
        table.add_row()
        for key, effect in keys.HELP.items():
            table.add_row(key, effect)
        self._transcript.begin("help")
        self._transcript.done.indented(table, 2)
        if self._of_cli:
            self._say("The CLI's own commands work too. Type / and a letter to see them.")

    async def _new(self, _: str) -> None:
        last = self._conversation.session_id
        await self._conversation.switch(None)
        self._say(f"A new session. To go back:\n/resume {last}" if last else "A new session.")

    async def _model(self, name: str) -> None:
        conversation = self._conversation
        client = await conversation.connect()
        if not name:
            models = await client.supported_models()
            items = [Item(model.value, model.description or model.display_name) for model in models]
            if (name := await self._pick("Which model?", items)) == "":
                return
        await client.set_model(name)
        conversation.options, conversation.model = conversation.options._with(model=name), name
        self._say(f"The model is now {name}.")

    async def _mode(self, name: str) -> None:
        conversation = self._conversation
        client = await conversation.connect()
        items = [Item(*mode) for mode in _MODES.items()]
        if name := name or await self._pick("What needs your approval?", items):
            await client.set_permission_mode(cast(PermissionMode, name))
            conversation.options = conversation.options._with(permission_mode=name)
            conversation.mode = name
            self._say(f"The mode is now {name}.")
            if not conversation.options._has_someone_to_ask and name != "bypassPermissions":
                self._say("This chat began unable to ask you, so what needs approval is denied.")

    async def _allowed(self, _: str) -> None:
        if not (granted := list(self._grants)):
            self._say('You have not said "always" to anything.')
            return
        menu = Menu("Always allowed. Pick one to take it back.", [*map(Item, granted)], "", None)
        if answer := await self._terminal.choose(menu):
            self._grants.remove(taken := granted[answer.picked[0]])
            self._say(f"{taken} is no longer allowed unasked.")

    async def _compact(self, focus: str) -> None:
        await self._conversation.play(f"/compact {focus}".strip(), is_command=True)

    async def _cost(self, _: str) -> None:
        results, tokens = self._conversation.results, Tokens()
        for result in results:
            tokens = tokens._plus(result.tokens)
        self._say(
            f"This chat: {self._conversation.cost} for {count(len(results), 'turn')}.\n"
            f"Tokens: {tokens.input:,} in, {tokens.output:,} out, {tokens.cache_read:,} read from "
            f"the cache, {tokens.cache_write:,} written to it."
        )

    async def _quit(self, _: str) -> None:
        self._terminal.leave()

    async def _pick(self, title: str, items: list[Item]) -> str:
        answer = await self._terminal.choose(Menu(title, items, "Type to filter"))
        return items[answer.picked[0]].label if answer else ""

    def _say(self, text: str) -> None:
        self._transcript.note(text)

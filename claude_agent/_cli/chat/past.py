"""Earlier sessions: picking one, and recalling how it ended."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

import anyio.to_thread

from ..._api.sessions import get_session_messages, list_sessions
from ..prepared import Prepared
from ..saved import Saved
from ..story import is_prompt, story_of, when, without_chatter
from ..text import count, short_id
from ..transcript import Transcript
from .menu import Item, Menu
from .terminal import Terminal

P = ParamSpec("P")
T = TypeVar("T")

_MOST_LISTED = 200
_RECALLED_PROMPTS = 3


class Past:
    def __init__(self, ready: Prepared, terminal: Terminal, transcript: Transcript) -> None:
        self._ready = ready
        self._terminal = terminal
        self._transcript = transcript
        self._saved = Saved.of(ready.options)

    async def pick(self, *, but: str | None) -> str | None:
        """Returns `None` if there is none, or the person picks none."""
        if self._saved is None:
            self._transcript.note(
                f"The sessions of {self._ready.options.backend} cannot be listed. Use /resume ID, "
                "or start the chat with --continue."
            )
            return None
        directory = self._ready.directory
        sessions = await _read(self._saved, list_sessions, directory, limit=_MOST_LISTED)
        if not (sessions := [session for session in sessions if session.session_id != but]):
            self._transcript.note(f"There is no earlier session in {directory}.")
            return None
        items = [
            Item(f"{when(s.last_modified)}  {short_id(s.session_id)}", s.summary) for s in sessions
        ]
        answer = await self._terminal.choose(Menu("Resume which session?", items, "Type to filter"))
        return sessions[answer.picked[0]].session_id if answer else None

    async def find(self, start: str) -> str:
        """The whole id of the session whose id begins so."""
        if self._saved is None:
            return start
        return (await anyio.to_thread.run_sync(self._saved.find, start)).session_id

    async def recall(self, session_id: str) -> None:
        """Show the last few prompts of a session, with their answers."""
        messages = []
        is_id = re.fullmatch("[0-9a-f-]{36}", session_id)  # `--resume` also takes a file's path.
        if self._saved and is_id:
            messages = await _read(self._saved, get_session_messages, session_id)
        story = without_chatter(story_of(messages))
        prompts = [place for place, item in enumerate(story) if is_prompt(item)]
        note = f"Resumed {session_id}."
        if (skipped := len(prompts) - _RECALLED_PROMPTS) > 0:
            note += f" Not shown: {count(skipped, 'earlier prompt')}."
            story = story[prompts[skipped] :]
        self._transcript.note(note)
        self._transcript.story(story)


async def _read(saved: Saved, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return await anyio.to_thread.run_sync(partial(saved.call, function, *args, **kwargs))

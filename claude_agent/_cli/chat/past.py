"""Earlier sessions: picking one, and recalling how it ended."""

from __future__ import annotations

import os

from ..._backends import backend_for
from ..._base.errors import SessionNotFoundError
from ..._history.files import CliFiles
from ..._history.history import History
from ..._options.options import Options
from ..story import is_prompt, story_of, when, without_chatter
from ..text import count
from ..transcript import Transcript
from .menu import Item, Menu
from .terminal import Terminal

_MOST_LISTED = 200
_RECALLED_PROMPTS = 3


class Past:
    def __init__(self, options: Options, terminal: Terminal, transcript: Transcript) -> None:
        self._options = options
        self._terminal = terminal
        self._transcript = transcript
        self._directory = os.path.abspath(options.cwd or ".")

    async def pick(self, *, but: str | None) -> str | None:
        """Returns `None` if there is none, or the person picks none."""
        if (history := self._history()) is None:
            self._transcript.note(
                f"The sessions of {self._options.backend} cannot be listed. Use /resume ID, "
                "or start the chat with --continue."
            )
            return None
        sessions = await history.list_sessions(self._directory, limit=_MOST_LISTED)
        if not (sessions := [session for session in sessions if session.session_id != but]):
            self._transcript.note(f"There is no earlier session in {self._directory}.")
            return None
        items = [Item(f"{when(s.last_modified)}  {s.session_id[:8]}", s.summary) for s in sessions]
        answer = await self._terminal.choose(Menu("Resume which session?", items, "Type to filter"))
        return sessions[answer.picked[0]].session_id if answer else None

    async def find(self, start: str) -> str:
        """The whole id of the session whose id begins so."""
        if (history := self._history()) is None or len(start) >= 36:
            return start
        found = {s.session_id for s in await history.list_sessions()}
        if len(found := {each for each in found if each.startswith(start)}) != 1:
            raise SessionNotFoundError(f"{len(found)} sessions start with {start!r}.")
        return found.pop()

    async def recall(self, session_id: str) -> None:
        """Show the last few prompts of a session, with their answers."""
        history = self._history()
        story = story_of(await history.get_session_messages(session_id)) if history else []
        story = without_chatter(story)
        prompts = [place for place, item in enumerate(story) if is_prompt(item)]
        note = f"Resumed {session_id}."
        if (skipped := len(prompts) - _RECALLED_PROMPTS) > 0:
            note += f" Not shown: {count(skipped, 'earlier prompt')}."
            story = story[prompts[skipped] :]
        self._transcript.note(note)
        self._transcript.story(story)

    def _history(self) -> History | None:
        if self._options.session_store is not None:
            return History(self._options.session_store)
        if backend_for(self._options.backend).keeps_transcripts:
            return History._of(CliFiles.under(self._options.env.get("CLAUDE_CONFIG_DIR"), None))
        return None

"""The turn of a `query()` that may have any number of exchanges.

That is so for a stream of prompts. It is also so for a resumed session: if it stopped at a deferred
call, the CLI finishes that call by itself, before it looks at any prompt. Only the handshake tells
whether it will. So the turn takes what the CLI says from the launch on, and the deferred call, if
there is one, is the first exchange of the series.
"""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import aclosing

from .._api.assemble import Plan
from .._session.session import Session
from .._session.turn import AT_LAUNCH, TurnState
from .._types.prompts import Content
from ._prompts import Prompt, contents


class Series(TurnState):
    def __init__(self, prompt: Prompt, plan: Plan, *, resumes: bool) -> None:
        super().__init__(self._exchanges(prompt))
        self.begins_at_launch = resumes
        self.was_empty = False
        """Whether the stream has ended with no prompt, and there was no call to finish."""
        self._plan = plan

    async def open_session(self) -> Session:
        self._session = self._plan.start(single=True)
        return self._session

    def next_in_series(self, prompt: Content) -> None:
        if prompt is not AT_LAUNCH:
            super().next_in_series(prompt)

    async def _exchanges(self, prompt: Prompt) -> AsyncIterator[Content]:
        if self.begins_at_launch and self._session.connection.info.get("resumes_deferred_tool"):
            yield AT_LAUNCH
        async with aclosing(contents(prompt)) as prompts:
            async for content in prompts:
                yield content
        self.was_empty = self.result is None

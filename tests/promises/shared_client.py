"""The `Client` that a scenario's users share, kept connected as a server would keep it."""

from contextlib import suppress

import anyio

from claude_agent import (
    ApprovalError,
    ClaudeAgentError,
    Client,
    SessionStoreError,
    TaskNotificationMessage,
    TaskStartedMessage,
)
from tests.promises.steps import STEPS


class SharedClient:
    def __init__(self, record, app, tasks):
        self._record = record
        self._app = app
        self._tasks = tasks
        self.client = None
        self.number = 0
        """How many clients there have been. A change made to one does not reach the next."""
        self.is_behind = False
        """Whether the conversation has gone on without the client."""
        self.was_killed = False
        self.has_had_background = False
        self._cli_is_gone = None
        self._at_work = {}
        """For each call whose task is at work in the CLI, an event that is set when it ends."""

    async def connect(self, session_id):
        """Make sure that there is a client, with a CLI that is running."""
        if self.client is None:
            options = self._app.options.replace(resume=session_id)
            self.client = Client(options, output_type=self._app.output_type)
            self.number += 1
        elif self.was_killed or self._cli_is_gone.is_set():
            await self._cli_is_gone.wait()  # Until the client has noticed, `connect` does nothing.
        else:
            return
        self.was_killed = self.is_behind = self.has_had_background = False
        await self.client.connect()
        self._record.note(f"client {self.number} has connected")
        self._cli_is_gone = anyio.Event()
        self._tasks.start_soon(self._watch, self.client.receive_messages(), self._cli_is_gone)

    async def disconnect(self):
        if self.client is not None:
            self._record.note(f"client {self.number} disconnects")
            await self.client.disconnect()
            await self._cli_is_gone.wait()
            self.client, self.has_had_background = None, False

    async def hand_over(self, session_id):
        """Another process is about to go on with the conversation."""
        if self.has_had_background:
            # The CLI may yet begin a turn by itself, and no check can come before that.
            await self.finish_background(list(self._record.calls.values()))
            await self.disconnect()
        elif session_id is None:  # No turn has finished, so that process begins a new one.
            await self.disconnect()
        self.is_behind = self.client is not None

    async def catch_up(self, errors, session_id):
        """Do as the errors of a client that is out of date advise."""
        if any(isinstance(error, ApprovalError) for error in errors):
            await self.disconnect()
        elif any(isinstance(error, SessionStoreError) for error in errors):
            await self._cli_is_gone.wait()
        await self.connect(session_id)

    async def finish_background(self, calls):
        self._app.holds.free_background(calls)
        for call in calls:
            if ended := self._at_work.get(call):
                await ended.wait()

    async def _watch(self, messages, cli_is_gone):
        with suppress(ClaudeAgentError):
            async for message in messages:
                if isinstance(message, TaskStartedMessage):
                    call = self._record.calls[message.tool_use_id]
                    self._at_work[call] = anyio.Event()
                    self.has_had_background |= STEPS[call.step].background
                elif isinstance(message, TaskNotificationMessage):
                    call = self._record.note_task_ended(message)
                    if call in self._at_work:
                        self._at_work.pop(call).set()
        while self._at_work:
            self._at_work.popitem()[1].set()
        cli_is_gone.set()

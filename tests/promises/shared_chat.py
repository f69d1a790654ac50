"""The chat that a scenario's users share. Prompts go to one worker, and all else to the other."""

from contextlib import suppress
from types import SimpleNamespace

import anyio

from claude_agent import ApprovalError, Chats, Reject

CHAT = "the chat"


class SharedChat:
    def __init__(self, record, app):
        self._record = record
        self._workers = [Chats(app.options, max_idle=idle) for idle in (300, 0)]
        self._steered = anyio.Event()

    async def open(self, stack):
        for worker in self._workers:
            await stack.enter_async_context(worker)
        stack.push_async_callback(self._record_history)

    async def send(self, text, user):
        self._workers.reverse()
        return self._turn(await self._workers[0].send(CHAT, text, context=user))

    async def answer(self, request, decision):
        return self._turn(await self._workers[1].answer(CHAT, request.request_id, decision))

    async def read(self, attempt):
        """Fill in the attempt from its events, as far as the rules look at a result."""
        chats, request = self._workers[1], None
        async for event in chats.follow(CHAT, prompt_id=attempt.turn.prompt_id):
            attempt.messages.append(event)
            if event.type == "steered":
                self._steered.set()
            elif event.type == "approval_asked" and event.tool_name == "refund":
                request = event
            elif event.type == "approval_asked":  # With other handles, nobody is there to ask.
                with suppress(ApprovalError):
                    await chats.answer(CHAT, event.request_id, Reject())
        attempt.result = SimpleNamespace(**dict(event), output=None, pending=request)
        if event.error_type:
            attempt.error = type(event.error_type, (Exception,), {})(event.error)

    def _turn(self, prompt_id):
        chats = self._workers[1]

        async def steer(text):
            self._steered = anyio.Event()
            await chats.steer(CHAT, text)
            await self._steered.wait()

        return SimpleNamespace(
            prompt_id=prompt_id, steer=steer, interrupt=lambda: chats.interrupt(CHAT)
        )

    async def _record_history(self):
        self._record.chat_history = (await self._workers[0].history(CHAT)).model_dump_json()

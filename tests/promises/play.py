"""Plays a scenario as its users would, through the public API alone."""

from contextlib import AsyncExitStack, suppress

import anyio
from anyio.from_thread import BlockingPortal

from claude_agent import (
    Approve,
    AssistantMessage,
    BudgetExceededError,
    ClaudeAgentError,
    Pool,
    Reject,
    TaskNotificationMessage,
    query,
    resume_approval,
)
from claude_agent.testing import ScriptedModel
from tests.promises.app import USER, App
from tests.promises.machine import Machine
from tests.promises.mishaps import INTERLUDES, MISHAPS
from tests.promises.model import Model
from tests.promises.record import Attempt, Change
from tests.promises.shared_chat import SharedChat
from tests.promises.shared_client import SharedClient

HANG = 120
"""Seconds after which a scenario counts as hung. Most take one or two."""


async def play(record):
    # The model is served from threads. The portal brings each request to the event loop.
    async with BlockingPortal() as portal:
        with ScriptedModel(lambda r: portal.call(model.reply, r), strict=True) as scripted:
            app = App(record, scripted)
            model = Model(record, app.holds, scripted.cwd)
            machine = Machine(record, scripted, app.store)
            try:
                with anyio.fail_after(HANG):
                    async with anyio.create_task_group() as tasks:
                        await Player(record, app, machine, SharedClient(record, app, tasks)).play()
                await machine.record_what_is_left()
                record.spent = app.budget.spent_usd
            finally:
                app.holds.close()
                await app.store.aclose()


class Player:
    def __init__(self, record, app, machine, shared):
        self._record = record
        self._app = app
        self._holds = app.holds
        self._machine = machine
        self._shared = shared
        self._pool = None
        self._chat = SharedChat(record, app) if record.has("chats") else None
        self._session_id = None
        """The scenario's one conversation, once a turn of it has finished. A pool has none."""

    @property
    def client(self):
        return self._shared.client

    async def play(self):
        app = self._app
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._shared.disconnect)
            if self._record.has("pool"):
                pool = Pool(app.options, size=1, max_running=2, output_type=app.output_type)
                self._pool = await stack.enter_async_context(pool)
            if self._chat is not None:
                await self._chat.open(stack)
            try:
                for group in self._groups():
                    await self._play_group(group)
            except BudgetExceededError:  # A client cannot connect once the money is gone.
                assert not app.budget.remaining_usd
            await self._shared.finish_background(list(self._record.calls.values()))

    def _groups(self):
        """Yield the prompts that are sent together. Two queries need a conversation to share."""
        waiting = list(self._record.scenario.prompts)
        while waiting:
            group = [waiting.pop(0)]
            can_overlap = self._session_id is not None or not self._record.has("query")
            while waiting and waiting[0].overlaps and can_overlap:
                group.append(waiting.pop(0))
            yield group

    async def _play_group(self, prompts):
        """Send prompts at the same time, and then decide the calls that they have left pending."""
        first, shared = prompts[0], self._shared
        if first.elsewhere:
            await shared.hand_over(self._session_id)
        elif self._record.has("client"):
            await shared.connect(self._session_id)
            for name in first.before:
                await self._play_interlude(name)
        attempts = await self._ask_all(prompts)
        if shared.is_behind and not first.elsewhere:
            await shared.catch_up([each.error for each in attempts], self._session_id)
            attempts = await self._ask_all([each.prompt for each in attempts if each.error])
        for attempt in attempts:
            while attempt.result and attempt.result.pending and attempt.prompt.decision != "ignore":
                attempt = await self._decide(attempt)

    async def _play_interlude(self, name):
        await INTERLUDES[name].act(self)
        when = self._record.note(f"{name} is done")
        change = Change(name, when, self._shared.number, INTERLUDES[name].forbids)
        self._record.changes.append(change)

    # Turns.

    async def _ask_all(self, prompts):
        count = len(self._record.attempts)
        async with anyio.create_task_group() as tasks:
            for prompt in prompts:
                tasks.start_soon(self._ask, prompt)
        return self._record.attempts[count:]

    async def _ask(self, prompt):
        options, text = self._app.options, f"ask:{prompt.name}"
        on_client = self._record.has("client") and not prompt.elsewhere

        async def send():
            if on_client:
                return await self.client.query(text, context=prompt.user)
            if self._chat is not None:
                return await self._chat.send(text, prompt.user)
            if self._pool is not None:
                return self._pool.query(text, context=prompt.user)
            resuming = options.replace(resume=self._session_id)
            return query(text, resuming, output_type=self._app.output_type, context=prompt.user)

        attempt = self._begin(prompt, self._shared.number if on_client else None)
        attempt.is_out_of_date = on_client and self._shared.is_behind
        await self._follow(attempt, send)

    async def _decide(self, held):
        record, prompt, pending = self._record, held.prompt, held.result.pending
        call = record.calls[pending.tool_use_id]
        if prompt.decision == "reject":
            decision = Reject("Not today.")
        elif prompt.decision == "edit":
            call.approved = pending.tool_input | {"text": "as a person changed it"}
            decision = Approve(updated_input=call.approved)
        else:
            call.approved, decision = pending.tool_input, Approve()

        async def send():
            if self._chat is not None:
                return await self._chat.answer(pending, decision)
            options, output_type = self._app.options, self._app.output_type
            return resume_approval(
                pending, decision, options, output_type=output_type, context=prompt.user
            )

        # Any other turn of the conversation may have abandoned the call.
        others = [each for each in record.attempts if each.prompt is not prompt]
        may_have_lapsed = self._shared.has_had_background or (
            self._pool is None and any(each.ended > held.sent for each in others)
        )
        await self._shared.hand_over(self._session_id)
        attempt = self._begin(prompt, None, deciding=call, is_out_of_date=may_have_lapsed)
        await self._follow(attempt, send)
        if prompt.decision == "approve twice" and not attempt.is_stopping:
            await self._follow(self._begin(prompt, None, deciding=call, is_out_of_date=True), send)
        return attempt

    def _begin(self, prompt, client, **fields):
        attempt = Attempt(prompt, 0, client, self._app.budget.spent_usd, **fields)
        attempt.sent = self._record.note(f"{attempt} is sent by {prompt.user}")
        self._record.attempts.append(attempt)
        return attempt

    async def _follow(self, attempt, send):
        """Read a turn to its end, and meanwhile let its mishap strike."""
        USER.set(attempt.prompt.user)
        async with anyio.create_task_group() as tasks:
            until_held = anyio.CancelScope()
            tasks.start_soon(self._act, attempt, until_held)
            try:
                attempt.turn = await send()
                await self._read(attempt)
            except ClaudeAgentError as error:
                attempt.error, attempt.result = error, error.result
            until_held.cancel()
        USER.set(None)
        attempt.turn = None
        attempt.spent_after = self._app.budget.spent_usd
        attempt.ended = self._record.note(f"{attempt} ends: {attempt.ending} {attempt.error or ''}")
        self._holds.release(attempt)
        if self._pool is None and attempt.ending in ("completed", "awaiting_approval"):
            self._session_id = attempt.result.session_id

    async def _read(self, attempt):
        turn = attempt.turn
        if self._chat is not None:
            if self._record.strikes(attempt.prompt, 0, "start"):
                self._holds.reached[attempt].set()
            await self._chat.read(attempt)
            return
        with anyio.CancelScope() as attempt.scope:
            async with turn:
                if self._record.strikes(attempt.prompt, 0, "start"):
                    self._holds.reached[attempt].set()
                async for message in turn:
                    attempt.messages.append(message)
                    if isinstance(message, TaskNotificationMessage):
                        self._record.note_task_ended(message)
                    elif isinstance(message, AssistantMessage) and not message.parent_tool_use_id:
                        self._free_background(attempt, message)
                attempt.result = await turn.result()
        if attempt.scope.cancelled_caught:
            # A cancelled caller waits only a moment for the turn to stop. This waits for the rest.
            with suppress(ClaudeAgentError):
                async for _ in turn.events():
                    pass
            attempt.stopped = self._record.note(f"{attempt} has been cancelled")

    def _free_background(self, attempt, message):
        """Let background work finish when it is most likely to be mixed up, or not waited for.

        On a client, that is while a later turn is answered, or after that turn has been stopped.
        Otherwise it is once the model has finished.
        """
        if attempt.client is not None:
            if attempt.prompt.mishap not in ("interrupt", "cancel"):
                self._holds.free_background(self._calls_before(attempt))
        elif "answer:" in str(message.content) or "give up" in message.text:
            calls = self._record.calls.values()
            self._holds.free_background([c for c in calls if c.reply.prompt is attempt.prompt])

    def _calls_before(self, attempt):
        calls = self._record.calls.values()
        return [call for call in calls if call.reply.attempt.ended < attempt.sent]

    async def _act(self, attempt, until_held):
        with until_held:
            await self._holds.reached[attempt].wait()
        if not until_held.cancel_called:
            await MISHAPS[attempt.prompt.mishap].act(self, attempt)

    # What a mishap may do. A turn that is being stopped stays held until it has ended.

    async def interrupt(self, attempt):
        attempt.is_stopping = True
        with suppress(ClaudeAgentError):  # Another prompt's mishap may have killed the CLI.
            await attempt.turn.interrupt()
            attempt.stopped = self._record.note(f"{attempt} has been interrupted")

    async def cancel(self, attempt):
        attempt.is_stopping = True
        attempt.scope.cancel()

    async def steer(self, attempt):
        with suppress(ClaudeAgentError):  # The turn may have failed, or been refused, by now.
            await attempt.turn.steer(f"steer:{attempt.prompt.name}")
            attempt.steered = True
        self._holds.release(attempt)

    async def let_earlier_work_end(self, attempt):
        await self._shared.finish_background(self._calls_before(attempt))
        self._holds.release(attempt)

    async def kill(self, attempt):
        self._shared.was_killed = True
        session_id = None
        if self._record.spares_other_processes:
            request = next(r.request for r in self._record.replies if r.prompt is attempt.prompt)
            session_id = request.headers["x-claude-code-session-id"]
        await self._machine.kill_clis(session_id)

    async def crash(self):
        self._shared.was_killed = True
        await self._machine.kill_clis()
        await self._shared.connect(self._session_id)

"""Plays a scenario as its users would, through the public API alone."""

import json
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import anyio
import psutil
from anyio.from_thread import BlockingPortal

from claude_agent import (
    ApprovalError,
    Approve,
    AssistantMessage,
    BudgetExceededError,
    ClaudeAgentError,
    Client,
    Pool,
    Reject,
    SessionNotFoundError,
    TaskNotificationMessage,
    TaskStartedMessage,
    get_session_messages,
    query,
    resume_approval,
)
from claude_agent.stores import History
from claude_agent.testing import ScriptedModel
from tests.promises.app import USER, App
from tests.promises.mishaps import INTERLUDES, MISHAPS
from tests.promises.model import Model
from tests.promises.record import Attempt, Change, Sighting
from tests.promises.steps import STEPS
from tests.support.faults import Leftovers, alive, but_watchdogs, eventually

HANG = 25
"""Seconds after which a scenario counts as hung. Most take two or three."""


async def play(record):
    # The model is served from threads. The portal brings each request to the event loop.
    async with BlockingPortal() as portal:
        with ScriptedModel(lambda r: portal.call(model.reply, r), strict=True) as scripted:
            leftovers = Leftovers(Path(tempfile.gettempdir()))
            app = App(record, scripted)
            model = Model(record, app.holds, scripted.cwd)
            player = Player(record, app, scripted, leftovers)
            try:
                with anyio.fail_after(HANG):
                    await player.play()
                    await player.look_at_what_is_left()
            finally:
                app.holds.close()
                await app.store.aclose()


class Player:
    def __init__(self, record, app, scripted, leftovers):
        self._record = record
        self._app = app
        self._holds = app.holds
        self._scripted = scripted
        self._leftovers = leftovers
        self._pool = None
        self._session_id = None
        """The scenario's one conversation. A pool has none."""
        self.client = None
        self._clients = 0
        self._is_behind = False
        """Whether the conversation has gone on without the client."""
        self._was_killed = False
        self._watched = None
        """Set when the client's present CLI has gone."""
        self._tasks_at_work = {}
        """For each call whose task is at work in that CLI, an event that is set when it ends."""
        self._has_had_tasks = False

    async def play(self):
        async with anyio.create_task_group() as self._watchers, AsyncExitStack() as stack:
            stack.push_async_callback(self._disconnect)
            if self._record.has("pool"):
                pool = Pool(
                    self._app.options, size=1, max_running=2, output_type=self._app.output_type
                )
                self._pool = await stack.enter_async_context(pool)
            try:
                for group in groups_of(self._record.scenario.prompts):
                    await self._play_group(group)
            except BudgetExceededError:  # A client cannot connect once the money is gone.
                assert not self._app.budget.remaining_usd
            await self._finish_background(list(self._record.calls.values()))

    async def _play_group(self, prompts):
        """Send prompts at the same time, and then decide the calls that they have left pending."""
        first = prompts[0]
        if first.elsewhere:
            await self._hand_over()
        elif self._record.has("client"):
            await self._connect()
            for name in first.before:
                await self._play_interlude(name)
        attempts = await self._ask_all(prompts)
        if self._is_behind and not first.elsewhere:
            await self._catch_up(attempts)
            attempts = await self._ask_all([each.prompt for each in attempts if each.error])
        for attempt in attempts:
            while attempt.result and attempt.result.pending and attempt.prompt.decision != "ignore":
                attempt = await self._decide(attempt)

    async def _play_interlude(self, name):
        await INTERLUDES[name].act(self)
        when = self._record.note(f"{name} is done")
        self._record.changes.append(Change(name, when, self._clients, INTERLUDES[name].forbids))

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
            if self._pool is not None:
                return self._pool.query(text, context=prompt.user)
            resuming = options.replace(resume=self._session_id)
            return query(text, resuming, output_type=self._app.output_type, context=prompt.user)

        attempt = self._begin(prompt, self._clients if on_client else None)
        attempt.is_out_of_date = on_client and self._is_behind
        await self._follow(attempt, send)

    async def _decide(self, held):
        record, prompt, pending = self._record, held.prompt, held.result.pending
        call = record.calls[pending.tool_use_id]
        edited = pending.tool_input | {"text": "as a person changed it"}
        decision, call.approved = {
            "edit": (Approve(updated_input=edited), edited),
            "reject": (Reject("Not today."), None),
        }.get(prompt.decision, (Approve(), pending.tool_input))

        async def send():
            options, output_type = self._app.options, self._app.output_type
            return resume_approval(
                pending, decision, options, output_type=output_type, context=prompt.user
            )

        # Any other turn of the conversation may have abandoned the call.
        others = [each for each in record.attempts if each.prompt is not prompt]
        may_have_lapsed = self._has_had_tasks or (
            self._pool is None and any(each.ended > held.sent for each in others)
        )
        await self._hand_over()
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
        with anyio.CancelScope() as attempt.scope:
            async with turn:
                if self._record.strikes(attempt.prompt, 0, "start"):
                    self._holds.reached[attempt].set()
                async for message in turn:
                    attempt.messages.append(message)
                    await self._on_message(attempt, message)
                attempt.result = await turn.result()
        if attempt.scope.cancelled_caught:
            # A cancelled caller waits only a moment for the turn to stop. This waits for the rest.
            with suppress(ClaudeAgentError):
                async for _ in turn.events():
                    pass
            attempt.stopped = self._record.note(f"{attempt} has been cancelled")

    async def _on_message(self, attempt, message):
        """Let background work finish at the moment when it is most likely to be mixed up."""
        if isinstance(message, TaskNotificationMessage):
            self._note_task_ended(message)
        if not isinstance(message, AssistantMessage) or message.parent_tool_use_id:
            return
        calls = self._record.calls.values()
        if attempt.client is not None:  # That of earlier turns, while this one is answered.
            earlier = [call for call in calls if call.reply.attempt.ended < attempt.sent]
            if attempt.prompt.mishap not in ("interrupt", "cancel"):
                self._holds.free_background(earlier)
        elif "answer:" in str(message.content) or "give up" in message.text:
            self._holds.free_background([c for c in calls if c.reply.prompt is attempt.prompt])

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
        calls = self._record.calls.values()
        await self._finish_background([c for c in calls if c.reply.attempt.ended < attempt.sent])
        self._holds.release(attempt)

    async def kill(self, attempt):
        if self._pool is None:
            self._kill(self._clis())
            return
        # The pool's other processes are spared. Each CLI notes its session in a file.
        request = next(r.request for r in self._record.replies if r.prompt is attempt.prompt)
        session_id = request.headers["x-claude-code-session-id"]

        def serving():
            return [cli for cli in self._clis() if session_id in self._session_file_of(cli)]

        await eventually(serving)
        self._kill(serving())

    async def crash(self):
        self._kill(self._clis())
        await self._connect()

    def _clis(self):
        return but_watchdogs(alive(*self._leftovers.children()))

    def _session_file_of(self, cli):
        with suppress(FileNotFoundError):
            return (self._scripted.home / f".claude/sessions/{cli.pid}.json").read_text()
        return ""

    def _kill(self, clis):
        self._record.kills.append(self._record.note("the CLI is killed"))
        self._was_killed = True
        for cli in clis:
            with suppress(psutil.NoSuchProcess):
                cli.kill()

    # The client.

    async def _connect(self):
        """Make sure that there is a client, with a CLI that is running."""
        if self.client is None:
            options = self._app.options.replace(resume=self._session_id)
            self.client = Client(options, output_type=self._app.output_type)
            self._clients += 1
        elif self._was_killed or self._watched.is_set():
            await self._watched.wait()  # Until the client has noticed.
        else:
            return
        await self.client.connect()
        self._record.note(f"client {self._clients} has connected")
        self._was_killed = self._is_behind = self._has_had_tasks = False
        self._watched = anyio.Event()
        self._watchers.start_soon(self._watch, self.client.receive_messages(), self._watched)

    async def _disconnect(self):
        if self.client is not None:
            self._record.disconnects.append(self._record.note("the client disconnects"))
            await self.client.disconnect()
            await self._watched.wait()
            self.client, self._has_had_tasks = None, False

    async def _hand_over(self):
        """Another process is about to go on with the conversation."""
        if self._has_had_tasks:
            # The CLI may yet begin a turn by itself, which no check can come before.
            await self._finish_background(list(self._record.calls.values()))
            await self._disconnect()
        elif self._session_id is None:  # No turn has finished, so that process begins a new one.
            await self._disconnect()
        self._is_behind = self.client is not None

    async def _catch_up(self, attempts):
        """Do as the errors of a client that is out of date advise."""
        if any(isinstance(attempt.error, ApprovalError) for attempt in attempts):
            await self._disconnect()
        elif any(attempt.ending == "SessionStoreError" for attempt in attempts):
            await self._watched.wait()
        await self._connect()

    async def _watch(self, messages, gone):
        with suppress(ClaudeAgentError):
            async for message in messages:
                if isinstance(message, TaskStartedMessage):
                    call = self._record.calls[message.tool_use_id]
                    self._tasks_at_work[call] = anyio.Event()
                    self._has_had_tasks |= STEPS[call.step].background
                elif isinstance(message, TaskNotificationMessage):
                    self._note_task_ended(message)
        while self._tasks_at_work:
            self._tasks_at_work.popitem()[1].set()
        gone.set()

    def _note_task_ended(self, message):
        call = self._record.calls.get(message.tool_use_id)
        if call is not None and call.task_status is None:
            call.task_status = message.status
            self._record.note(f"the task of {call} is {message.status}")
        if call in self._tasks_at_work:
            self._tasks_at_work.pop(call).set()

    async def _finish_background(self, calls):
        self._holds.free_background(calls)
        for call in calls:
            if ended := self._tasks_at_work.get(call):
                await ended.wait()

    # At the end.

    async def look_at_what_is_left(self):
        record, store, folder = self._record, self._app.store, self._scripted.cwd
        with suppress(AssertionError):
            await self._leftovers.gone()
        record.left_over = list(map(str, self._leftovers.children() + self._leftovers.files()))
        record.spent = self._app.budget.spent_usd
        for call in record.calls.values():
            if (folder / call.tag).exists():
                lines = (folder / call.tag).read_text().splitlines()
                call.runs += [Sighting("file", record.note(f"{call} left a line")) for _ in lines]
        for session_id in {a.result.session_id for a in record.attempts if a.result} - {None}:
            with suppress(SessionNotFoundError):
                messages = await self._history(session_id)
                record.histories[session_id] = json.dumps([each.message for each in messages])
            if record.has("store"):
                for subpath in ["", *await store.list_subpaths(session_id)]:
                    record.stored += json.dumps(await store.load(session_id, subpath))

    async def _history(self, session_id):
        if self._record.has("store"):
            return await History(self._app.store).get_session_messages(session_id)
        return get_session_messages(session_id, config_dir=self._scripted.home / ".claude")


def groups_of(prompts):
    groups = []
    for prompt in prompts:
        if prompt.overlaps:
            groups[-1].append(prompt)
        else:
            groups.append([prompt])
    return groups

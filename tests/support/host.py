"""A stand-in for a session, to run a feature against with no process."""

from contextlib import asynccontextmanager

import anyio

from claude_agent import Message, ResultMessage
from claude_agent._backends import backend_for
from claude_agent._protocol.reports import Idle
from claude_agent._protocol.verdicts import ToolUse
from claude_agent._session.owners import Owners
from claude_agent._session.turn import TurnState


class StandInHost:
    """It records what the feature asks of it. `replies` gives the answers to controls, in order."""

    def __init__(self, feature, options, tasks):
        self.feature, self.options, self._tasks = feature, options, tasks
        self.backend = backend_for(options.backend)
        self.capabilities = self.backend.capabilities_of(None)
        self.approvals = None
        self.held_call = self.lease = self.session_id = self.failure = self.turn = None
        self.closing, self.can_halt = False, True
        self.controls, self.replies, self.restarts = [], [], []
        self.changes = {}
        self.work, self.has_prompt = Owners(), True

    def halt(self, error):
        self.turn.error = error

    def fail(self, error):
        self.failure = error

    def spawn(self, work):
        self._tasks.start_soon(work)

    def save_changes(self):
        return self.changes

    def restore_changes(self, saved):
        self.changes = saved

    async def ready(self):
        pass

    async def control(self, control):
        self.controls.append(control)
        reply = self.replies.pop(0) if self.replies else None
        if isinstance(reply, Exception):
            raise reply
        return reply

    async def restart(self, options):
        self.restarts.append(options)
        self.options = options

    async def wait_ended(self, seconds):
        pass

    async def play(self, *exchanges, turn=None):
        """Run a turn through the feature. An exchange is a result, or a function giving one."""
        self.turn, left = turn or TurnState("Go"), list(exchanges)

        async def proceed():
            exchange = left.pop(0)
            result = exchange if isinstance(exchange, ResultMessage) else await exchange()
            self.tell(result)
            return result

        return await self.feature.around_turn(self.turn, proceed)

    def tell(self, *reports):
        for report in reports:
            if isinstance(report, Message):
                self.work.of_message(report, self.turn)
            elif isinstance(report, Idle):
                self.work.on_idle()
            self.feature.observe(report, self.turn)

    async def judge(self, name, arguments=None, id="t1", **about):
        return await self.feature.before_tool(
            ToolUse(id, name, arguments or {}, **about), self.turn
        )

    def events(self):
        log = self.turn.events
        cursor = log.open_cursor(0)
        return [log.read(cursor) for _ in range(log.last_id)]


@asynccontextmanager
async def hosting(feature, options, held_call=None):
    """Open a feature, and close it afterwards. `host.options` are those that it has made."""
    async with anyio.create_task_group() as tasks:
        host = StandInHost(feature, options, tasks)
        host.held_call = held_call
        host.options = await feature.open(host, options)
        await feature.before_launch(host.options)
        yield host
        await feature.aclose()
        tasks.cancel_scope.cancel()

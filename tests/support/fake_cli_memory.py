"""A model of how Claude Code takes turns, as a transport with no process behind it.

Like the real one, it merges prompts that wait together, lets a prompt join a running turn, begins
turns of its own after background work, and loses an interrupt that overtakes its prompt. Whatever
it says names the prompts that it answers.
"""

import json
from collections import deque

import anyio

from claude_agent import ProcessError

UNASKED = "nobody"


class MemoryCLI:
    def __init__(self, version):
        self.version = version
        self.exact = version != "2.1.104"
        """Whether it says when each prompt starts, and which ones a result answers."""
        self.open = 0
        self.credit = 0
        """How many more steps of work it may take."""
        self._changed = anyio.Event()

    def allow(self, steps):
        self.credit += steps
        self._changed.set()

    def crash(self):
        self._exit_code = -9
        self._changed.set()

    def end_background_work(self):
        if self._tasks:
            self._emit(type="system", subtype="task_notification", task_id=self._tasks.pop())
            self._owes_a_turn = True

    async def connect(self, launch):
        self.open += 1
        self._output, self._queue, self._tasks = deque(), [], []
        self._turn, self._answering = None, []
        self._owes_a_turn, self._exit_code = False, None

    async def send(self, data):
        await anyio.lowlevel.checkpoint()
        for frame in map(json.loads, data.splitlines()):
            if frame["type"] == "user":
                self._queue.append(frame)
                self._lifecycle(frame, "queued")
            else:
                self._serve(frame["request_id"], frame["request"])
        self._changed.set()

    async def send_eof(self):
        self._exit_code = self._exit_code or 0
        self._changed.set()

    async def receive(self):
        await anyio.lowlevel.checkpoint()
        while not self._output:
            if self._exit_code is not None:
                raise ProcessError(self._exit_code)
            if self.credit and (self._turn or self._queue or self._owes_a_turn):
                self.credit -= 1
                self._turn = self._turn or self._take_turn()
                next(self._turn, None)
            else:
                self._changed = anyio.Event()
                await self._changed.wait()
        return self._output.popleft()

    async def aclose(self):
        self.open -= 1

    def _serve(self, request_id, request):
        body = {"claude_code_version": self.version}
        response = {"subtype": "success", "request_id": request_id, "response": body}
        self._emit(type="control_response", response=response)
        if request["subtype"] == "interrupt":
            while request.get("cancel_queued") and self._queue:
                self._lifecycle(self._queue.pop(), "cancelled")
            if self._turn:
                self._finish(subtype="error_during_execution", terminal_reason="aborted_streaming")

    def _take_turn(self):
        own, self._owes_a_turn = self._owes_a_turn, False
        self._own = own
        taken = [] if own else self._take(self._queue)
        self._emit(type="system", subtype="init")
        self._echo(taken)
        yield
        self._say()
        if any(text.endswith("&") for text in self._texts()):
            self._tasks.append(task := self._answering[0]["uuid"])
            self._emit(type="system", subtype="task_started", task_id=task, task_type="local_bash")
        yield
        self._echo(self._take([frame for frame in self._queue if "priority" not in frame]))
        self._say()
        yield
        self._finish(subtype="success")

    def _take(self, frames):
        for frame in (frames := list(frames)):
            self._queue.remove(frame)
            self._answering.append(frame)
            self._lifecycle(frame, "started")
        return frames

    def _echo(self, frames):
        for frame in [] if self.exact else frames:
            self._emit(**frame, isReplay=True)

    def _texts(self):
        return [UNASKED] * self._own + [frame["message"]["content"] for frame in self._answering]

    def _say(self):
        self._emit(type="assistant", message={"content": " ".join(self._texts())})

    def _finish(self, **fields):
        if self.exact:
            fields["user_message_uuids"] = [frame["uuid"] for frame in self._answering]
            fields["origin"] = {"kind": "task-notification"} if self._own else None
        self._emit(type="result", result=" ".join(self._texts()), num_turns=1, **fields)
        self._turn, self._answering = None, []

    def _lifecycle(self, frame, state):
        if self.exact:
            self._emit(type="command_lifecycle", command_uuid=frame["uuid"], state=state)

    def _emit(self, **frame):
        self._output.append(json.dumps(frame).encode() + b"\n")
        self._changed.set()

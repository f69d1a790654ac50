"""Points at which the scenario keeps the CLI waiting, for the user to act at a known moment."""

import os
from collections import defaultdict

import anyio
import psutil

from claude_agent.testing import Pause
from tests.promises.record import NEVER


class Holds:
    def __init__(self, record, folder, budget):
        self._record = record
        self._folder = folder
        self._budget = budget
        self.reached = defaultdict(anyio.Event)
        """For each attempt, set when its turn is held for the prompt's mishap."""
        self.releases = {}
        """For each attempt, a function that lets that turn go on."""
        self.background = {}
        """For each call that has started background work, a function that lets it finish."""
        self._freed = set()
        self._pipes = []

    def free(self, reply):
        reply.freed = reply.sent = self._record.note(f"the reply to {reply} goes on")
        reply.spent_before = self._budget.spent_usd

    def in_reply(self, reply):
        """Return a part that holds this reply until the user has acted."""
        pause, release = self._pause(reply)
        self._hold(reply.attempt, release)
        return pause

    async def in_callback(self, call, *, before_it_runs):
        """Wait until the user has acted."""
        acted = anyio.Event()

        def release():
            call.reply.freed = self._record.note(f"{call} goes on")
            if before_it_runs:
                call.freed = call.reply.freed
            acted.set()

        self._hold(self._record.latest_attempt(call.reply.prompt.name), release)
        await acted.wait()

    def in_background_reply(self, call, reply):
        """Return the parts that hold a background subagent's reply, unless it is too late."""
        if call in self._freed:
            self.free(reply)
            return []
        pause, self.background[call] = self._pause(reply)
        return [pause]

    def in_background_command(self, call):
        path = self._folder / f"{call.tag}.pipe"
        os.mkfifo(path)
        # While this end is open, a line stays in the pipe however late the command opens it.
        self._pipes.append(pipe := os.open(path, os.O_RDWR))

        def release():
            if call.reply.attempt.stopped < NEVER:
                _await_end_of_readers(path)
            call.freed = self._record.note(f"{call} goes on")
            os.write(pipe, b"go\n")

        self.background[call] = release

    def free_background(self, calls):
        for call in calls:
            self._freed.add(call)
            if release := self.background.pop(call, None):
                release()

    def release(self, attempt):
        if release := self.releases.pop(attempt, None):
            release()

    def close(self):
        for pipe in self._pipes:
            os.close(pipe)

    def _pause(self, reply):
        pause = Pause()

        def release():
            self.free(reply)
            pause.release()

        return pause, release

    def _hold(self, attempt, release):
        self.releases[attempt] = release
        self.reached[attempt].set()
        if attempt.turn is None:  # It has ended, so nobody is left to act.
            self.release(attempt)


def _await_end_of_readers(pipe):
    """The CLI reports a command as stopped just before it kills it. It must not live on."""
    processes = psutil.process_iter(["cmdline"])
    readers = [each for each in processes if str(pipe) in " ".join(each.info["cmdline"] or ())]
    psutil.wait_procs(readers, timeout=10)

"""Finds and ends the processes that a CLI has started. Only Linux tells; elsewhere none are found.

There are two ways to find them, and each catches some that the other misses.

- The *tree* below the CLI holds whatever is running for it now. But a process leaves that tree
  when its parent exits, as after `server &`, and the whole tree is lost when the CLI exits.
- A *mark* is a random word in the CLI's environment, which every process that it starts inherits.
  Parents do not matter to it. But a process can drop or overwrite its environment.

A mark belongs to one CLI process, so no other session's processes have it, and neither does a
process that is given the id of one that has ended. A session that runs inside another's command
adds its mark to those of the host. So the outer session can end all that the inner one started,
and the inner one nothing of the outer's.
"""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

assert sys.platform != "win32"  # A type checker skips the rest of the file there.

VARIABLE = "CLAUDE_AGENT_OWNER"
"""Holds the marks. If a launch sets it to `none`, its processes are not marked."""
GRACE = 2.0
"""Seconds from TERM to KILL for a marked process."""
_KILL_ROUNDS = 10


class Moment(NamedTuple):
    """A place in the order in which processes start.

    Linux gives a start time in ticks of 10 ms, in which many can start. Ids are handed out in
    rising order, so they settle the order within a tick.
    """

    tick: int
    pid: int


class _Process(NamedTuple):
    pid: int
    parent: int
    session: int
    started: Moment


def now() -> Moment:
    """A process that starts after this call has a greater moment."""
    if sys.platform == "linux":
        tick = time.clock_gettime_ns(time.CLOCK_BOOTTIME) * os.sysconf("SC_CLK_TCK") // 10**9
        with suppress(IndexError, ValueError):
            return Moment(tick, int(_read("/proc/loadavg").split()[-1]))
    return Moment(0, 0)


class Groups:
    """The process groups in the tree below a CLI. Each shell command has one of its own."""

    def __init__(self) -> None:
        self._seen_at: dict[int, Moment] = {}

    def note_below(self, cli: int) -> None:
        # This makes a new dict, since another thread may be in `kill`.
        self._seen_at = self._seen_at | {group: now() for group in _groups_below(cli)}

    def kill(self) -> None:
        for group, seen_at in self._seen_at.items():
            # A group has the id of its first process. If a newer process has that id, then the
            # group that we saw has ended, and the id is now somebody else's.
            leader = _describe(group)
            if leader is None or leader.started.tick <= seen_at.tick:
                signal_group(group, signal.SIGKILL)


class Mark:
    """Make it before the CLI starts. The methods that end processes block: use a thread."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.word = ""
        """Empty if nothing is marked."""
        self.env = env
        """The environment to start the CLI in."""
        self._made_at = now()
        if sys.platform == "linux" and env.get(VARIABLE) != "none":
            self.word = os.urandom(16).hex()
            self.env = {**env, VARIABLE: f"{os.environ.get(VARIABLE, '')} {self.word}".strip()}

    def end_all(self) -> None:
        self._end(lambda found: found)

    def end_begun_between(self, start: Moment, end: Moment) -> None:
        """End the work that was begun in that time. What is in the CLI's tree is older work."""
        self._end(lambda found: _older_work(found, end) - _older_work(found, start))

    def end_begun_before(self, moment: Moment) -> None:
        self._end(lambda found: _older_work(found, moment))

    def _end(self, choose: Callable[[set[_Process]], set[_Process]]) -> None:
        if not (chosen := choose(self._find())):
            return
        self._signal(chosen, signal.SIGTERM)
        deadline = time.monotonic() + GRACE
        while any(self._is_on(p.pid) for p in chosen) and time.monotonic() < deadline:
            time.sleep(0.01)  # They are not our children, so there is nothing to wait on.
        # A process can start another between our search and our signal, so search again.
        for _ in range(_KILL_ROUNDS):
            if not (chosen := choose(self._find())):
                return
            self._signal(chosen, signal.SIGKILL)
            time.sleep(0.01)

    def _find(self) -> set[_Process]:
        found = set()
        with suppress(OSError):
            for name in os.listdir("/proc") if self.word else ():
                process = _describe(int(name)) if name.isdigit() else None
                # The environment of a process that is older than the CLI is not even read.
                is_recent = process is not None and process.started.tick >= self._made_at.tick
                if process and is_recent and self._is_on(process.pid):
                    found.add(process)
        return found

    def _is_on(self, pid: int) -> bool:
        return self.word.encode() in _read(f"/proc/{pid}/environ")

    def _signal(self, processes: set[_Process], number: int) -> None:
        for process in processes:
            if self._is_on(process.pid):  # The search took time, in which the id may have moved on.
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(process.pid, number)


def _older_work(processes: set[_Process], moment: Moment) -> set[_Process]:
    """Those that started before a moment, and all that they have started since.

    An old server's new worker is part of the old work. It shows that by its parent or, if that has
    exited, by its POSIX session, of which each shell command has its own.
    """
    older = {process for process in processes if process.started <= moment}
    while True:
        pids = {process.pid for process in older}
        sessions = {process.session for process in older}
        joining = {p for p in processes - older if p.parent in pids or p.session in sessions}
        if not joining:
            return older
        older |= joining


def signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _groups_below(parent: int) -> Iterator[int]:
    tasks = f"/proc/{parent}/task"
    with suppress(OSError):
        for thread in os.listdir(tasks):
            for child in map(int, _read(f"{tasks}/{thread}/children").split()):
                with suppress(OSError):
                    yield os.getpgid(child)
                yield from _groups_below(child)


def _describe(pid: int) -> _Process | None:
    # The fields follow the program's name, which is in brackets and may hold any character.
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    if len(fields) < 20:
        return None
    return _Process(pid, int(fields[1]), int(fields[3]), Moment(int(fields[19]), pid))


def _read(path: str) -> bytes:
    """Empty if the process has ended, or is another user's."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""

"""Ends a CLI when the host dies, even by SIGKILL. POSIX only.

A small shell reads a pipe that only the host can write to. When the pipe closes, it signals
the CLI's process group and, on Linux, those of its descendants. TERM comes first, so that the
CLI can end its own shell commands.
"""

from __future__ import annotations

import os
import subprocess
import threading
from pathlib import Path

GRACE = 3
"""Seconds from TERM to KILL."""

_SCRIPT = f"""
below() {{ for pid in $(cat /proc/$1/task/*/children); do echo "-$pid"; below "$pid"; done; }}
groups=
if read -r cli; then read -r _; groups="-$cli $(below "$cli")"; kill -s TERM -- $groups; fi
[ -z "$1" ] || rm -rf -- "$1"
[ -z "$groups" ] || {{ sleep {GRACE}; kill -s KILL -- $groups; }}
"""

_pipes: set[int] = set()


def _close_in_forked_child() -> None:
    # A copy of the pipe in a forked child would hide the host's death.
    while _pipes:
        os.close(_pipes.pop())


os.register_at_fork(after_in_child=_close_in_forked_child)


class Watchdog:
    def __init__(self, scratch: Path | None) -> None:
        self._lock = threading.Lock()
        read, write = os.pipe()
        self._pipe: int | None = write
        _pipes.add(write)
        try:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, "claude-agent-watchdog", str(scratch or "")],
                stdin=read,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={"PATH": f"{os.defpath}:{os.environ.get('PATH', '')}"},
                start_new_session=True,
            )
        except BaseException:
            self.release()
            raise
        finally:
            os.close(read)

    def watch(self, group: int) -> None:
        assert self._pipe is not None
        os.write(self._pipe, b"%d\n" % group)

    def release(self) -> None:
        """Let it act now, as if the host had died."""
        with self._lock:
            pipe, self._pipe = self._pipe, None
        if pipe in _pipes:
            _pipes.remove(pipe)
            os.close(pipe)

    def dismiss(self) -> None:
        """End it, so that it cannot signal a group id that has been used again."""
        os.killpg(self._shell.pid, 9)
        self._shell.wait()
        self.release()

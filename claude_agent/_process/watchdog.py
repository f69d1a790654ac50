"""Ends a CLI when the host dies, even by SIGKILL. POSIX only.

A small shell reads a pipe that only the host can write to. When the pipe closes, it signals the
CLI's process group and, on Linux, the processes that `descendants.py` would find. TERM comes
first, so that the CLI can save its work and end its own shell commands. But some CLIs go on with
their turn while they shut down. Those get KILL on Linux, where the shell finds their commands.

The host's death closes its ends of the CLI's pipes at the same instant. A CLI that was waiting for
our answer would take that as a failed call, and tell the model before the shell could act. So the
shell holds a copy of those ends, and the CLI notices nothing until it is signalled. When the host
does mean to end the CLI's input, it tells the shell to close its copy too.
"""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

assert sys.platform != "win32"  # A type checker skips the rest of the file there.

GRACE = 3
"""Seconds from TERM to KILL."""

# A shell can name only the descriptors 0 to 9, and `Popen` can choose only 0 to 2. So the CLI's
# input comes as the shell's stdout, and the CLI's output as its stderr. The first line moves them.
#
# The CLI is frozen while its tree is walked: that takes milliseconds, in which it would work on.
_SCRIPT = f"""
exec 3>&1 4<&2 >/dev/null 2>&1
scratch=$1 mark=$2 at_once=
below() {{ for pid in $(cat /proc/$1/task/*/children); do echo "-$pid"; below "$pid"; done; }}
marked() {{ [ -z "$mark" ] || grep -lF "$mark" /proc/[0-9]*/environ | cut -d/ -f3; }}
if read -r cli; then
    while read -r order; do
        case $order in
            close-input) exec 3>&- ;;
            kill-at-once) at_once=yes ;;
        esac
    done
    kill -s STOP -- "-$cli"
    groups="-$cli $(below "$cli")"
    kill -s TERM -- $groups $(marked)
    [ -z "$at_once" ] || kill -s KILL "$cli"
    kill -s CONT -- "-$cli"
fi
[ -z "$scratch" ] || rm -rf -- "$scratch"
[ -n "$cli" ] || exit
sleep {GRACE}
kill -s KILL -- $groups
for _ in 1 2 3 4 5; do kill -s KILL -- $(marked); done
"""

_pipes: set[int] = set()


def _close_in_forked_child() -> None:
    # A copy of the pipe in a forked child would hide the host's death.
    while _pipes:
        os.close(_pipes.pop())


os.register_at_fork(after_in_child=_close_in_forked_child)


class Watchdog:
    def __init__(self, scratch: Path | None, mark: str, cli_input: int, cli_output: int) -> None:
        """The last two are the host's ends of the CLI's stdin and stdout."""
        self._lock = threading.Lock()
        read, write = os.pipe()
        self._pipe: int | None = write
        _pipes.add(write)
        try:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, "claude-agent-watchdog", str(scratch or ""), mark],
                stdin=read,
                stdout=cli_input,
                stderr=cli_output,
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

    def close_cli_input(self) -> None:
        self._tell(b"close-input\n")

    def kill_at_once(self) -> None:
        """If the host dies, give the CLI no time to shut down."""
        if sys.platform == "linux":
            self._tell(b"kill-at-once\n")

    def _tell(self, order: bytes) -> None:
        with self._lock, suppress(BrokenPipeError):
            if self._pipe in _pipes:
                os.write(self._pipe, order)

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

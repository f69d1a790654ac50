"""One piece of blocking work. A thread cannot be killed, so the work checks whether to stop."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import anyio
import anyio.to_thread

from .errors import WorkspaceError

T = TypeVar("T")

_POLL = 0.05
"""Seconds between checks, while a job waits for git or for a lock."""

# Whichever repository git is pointed at, it must start no other program.
_SETTINGS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=")
_VARIABLES = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "",
    # Git looks for the user's `ignore` and `attributes` files here, even with no global config.
    "XDG_CONFIG_HOME": os.devnull,
    "LC_ALL": "C",
}


class Stopped(Exception):
    """The caller was cancelled. This unwinds the thread, and nobody else sees it."""


class Job:
    def __init__(self) -> None:
        self._stop = threading.Event()
        self._running = threading.Lock()

    async def run(self, work: Callable[[Job], T], failure: str) -> T:
        """Do the work in a thread. On cancellation, stop it and wait until it has cleaned up.

        An `OSError` becomes a `WorkspaceError` whose text begins with `failure`.
        """

        def in_thread() -> T:
            with self._running:
                self.check()
                return work(self)

        try:
            return await anyio.to_thread.run_sync(in_thread, abandon_on_cancel=True)
        except OSError as error:
            raise WorkspaceError(f"{failure}: {error}") from error
        finally:
            self._stop.set()
            if self._running.locked():
                with anyio.CancelScope(shield=True):
                    await anyio.to_thread.run_sync(self._running.acquire)
                    self._running.release()

    def check(self) -> None:
        if self._stop.is_set():
            raise Stopped

    @contextmanager
    def lock(self, folder: Path) -> Iterator[None]:
        """Keep other jobs out of a folder, whatever their process. It leaves no file behind."""
        if sys.platform == "win32":
            yield
            return
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                self._stop.wait(_POLL)
                self.check()
            yield
        finally:
            os.close(descriptor)

    def git(
        self,
        *arguments: str | Path,
        cwd: Path,
        stdin: bytes = b"",
        index: Path | None = None,
        accept: Container[int] = (0,),
    ) -> subprocess.CompletedProcess[bytes]:
        """Run git with none of the user's settings. An exit code outside `accept` is an error."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env |= _VARIABLES
        if index:
            env["GIT_INDEX_FILE"] = str(index)
        argv = [_find_git(), *_SETTINGS, *arguments]
        # The input is a file, since `communicate` does not go on writing after a timeout.
        with tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            pipe = subprocess.PIPE
            process = subprocess.Popen(
                argv, cwd=cwd, env=env, stdin=source, stdout=pipe, stderr=pipe
            )
        with process:
            try:
                output, errors = self._wait_for(process)
            finally:
                process.kill()
        if process.returncode not in accept:
            reason = errors.decode(errors="replace").strip()
            raise WorkspaceError(f"git exited with code {process.returncode} in {cwd}: {reason}")
        return subprocess.CompletedProcess(argv, process.returncode, output, errors)

    def _wait_for(self, process: subprocess.Popen[bytes]) -> tuple[bytes, bytes]:
        while True:
            self.check()
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_POLL)


def _find_git() -> str:
    # Git runs inside the copy, where a relative folder on PATH would lead to the agent's files.
    folders = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    if found := shutil.which("git", path=folders):
        return found
    raise WorkspaceError("A workspace needs git, which was not found. Install it, on PATH.")


def split_names(output: bytes) -> list[str]:
    """The fields of what git prints under `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def join_names(names: list[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))

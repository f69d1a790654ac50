"""A child process on Windows. None of this has been run there.

Windows has no signal for a group of processes. But a *job* holds a process and all that it starts,
and can be told to end them when its last handle is closed. Only the host has that handle. So the
CLI's whole tree ends when we close it, and also when the host dies, with no need of a watchdog.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import anyio
from anyio.abc import Process, TaskGroup

from .._base.errors import CLIConnectionError
from .._base.log import log
from .._types.launch import Launch
from .portable import PortableChild
from .shims import without_shim
from .stderr import Stderr


class WindowsChild(PortableChild):
    def __init__(self, process: Process, stderr: Stderr, tasks: TaskGroup) -> None:
        super().__init__(process, stderr, tasks)
        self._close_job = put_in_job(process.pid)

    def terminate(self) -> None:
        """Windows has no gentler way than `kill`."""
        self.kill()

    def kill(self) -> None:
        self._close_job()
        super().kill()


async def start(launch: Launch, stderr: Stderr, tasks: TaskGroup) -> WindowsChild:
    argv = without_shim(launch.argv, launch.env)
    flags = 0
    if sys.platform == "win32":
        # Or a Ctrl-C at the console would end the CLI before the program could handle it.
        flags = subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        process = await anyio.open_process(
            argv, cwd=launch.cwd, env=launch.env, creationflags=flags
        )
    except NotImplementedError:
        raise CLIConnectionError(
            "This event loop cannot start a process. On Windows, asyncio's SelectorEventLoop "
            "cannot, and some servers and notebooks choose it. Use a ProactorEventLoop, as "
            "asyncio.run() does by default, or trio."
        ) from None
    return WindowsChild(process, stderr, tasks)


def put_in_job(pid: int) -> Callable[[], None]:
    """Return a function that ends the process, and all that it starts from now on."""
    handles = ExitStack()
    if sys.platform == "win32":
        import pywintypes
        import win32api
        import win32con
        import win32job

        try:
            # It returns a handle, though its stub says otherwise.
            job: Any = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value]
            handles.callback(win32api.CloseHandle, job)
            kind = win32job.JobObjectExtendedLimitInformation
            limits = win32job.QueryInformationJobObject(job, kind)
            basic = limits["BasicLimitInformation"]
            basic["LimitFlags"] |= win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            win32job.SetInformationJobObject(job, kind, limits)
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            process = win32api.OpenProcess(rights, False, pid)
            handles.callback(win32api.CloseHandle, process)
            win32job.AssignProcessToJobObject(job, process)
        except pywintypes.error as error:  # As when the process has exited already.
            log.warning("What the CLI starts may outlive it, since it is in no job: %s", error)
    return handles.close

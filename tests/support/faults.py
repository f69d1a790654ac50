"""What the tests of faults share."""

import gc
import random
import struct
import sys
import time
import zlib
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import anyio
import psutil

from claude_agent import Options
from claude_agent.testing import ToolCall

_FAKE = [sys.executable, "-I", "-S", str(Path(__file__).with_name("fake_cli.py"))]


def fake_options(**fields):
    """Options for `fake_cli.py`, which runs each prompt as Python."""
    return Options(
        spawn=lambda launch: replace(launch, argv=[*_FAKE, *launch.argv[1:]]),
        inherit_env=False,
        **fields,
    )


def host_command(options, loop="asyncio"):
    """The command for a program that makes one query, so that a test can kill it."""
    program = """
import sys, anyio
from claude_agent import Options, query
options = Options.model_validate_json(sys.argv[2])
anyio.run(lambda: query("Go", options).result(), backend=sys.argv[1])
"""
    given = options.model_dump_json(exclude_unset=True, warnings=False)
    return [sys.executable, "-c", program, loop, given]


def write(path):
    return ToolCall("Write", {"file_path": str(path), "content": "from the model"})


def endless_command(folder, **arguments):
    """A Bash call that runs until it is ended. `command_in` finds its process."""
    command = f"sh -c 'echo $$ > {folder}/pid.tmp; mv {folder}/pid.tmp {folder}/pid; exec sleep 99'"
    return ToolCall("Bash", {"command": command, **arguments})


def detached_command(folder, form="({} &)", first=":"):
    """A Bash call that returns, and leaves a process running for `command_in` to find."""
    folder.mkdir(exist_ok=True)
    script = f"{first}; echo $$ > {folder}/pid.tmp; mv {folder}/pid.tmp {folder}/pid; exec sleep 99"
    start = form.format(f"sh -c '{script}' >/dev/null 2>&1")
    return ToolCall("Bash", {"command": f"{start}\nuntil [ -e {folder}/pid ]; do sleep 0.01; done"})


async def command_in(folder):
    await eventually((folder / "pid").exists)
    return psutil.Process(int((folder / "pid").read_text()))


def png(side):
    """A square of noise, which takes three bytes a pixel."""

    def chunk(kind, data):
        return struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data))

    noise = random.Random(0)
    rows = b"".join(b"\0" + noise.randbytes(3 * side) for _ in range(side))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def echo(request):
    """A model that names the prompt that it answers."""
    return f"re: {request.prompt}"


async def answer(client, prompt):
    return (await (await client.query(prompt)).result()).result


@contextmanager
def collector_off():
    """Within this, an object that is part of a cycle is never freed."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


async def eventually(condition, seconds=30):
    """Wait for what gives no event, such as the end of a process that is not our child."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"{condition} never came true"
        await anyio.sleep(0.01)


def alive(*processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if runs(process)]


def but_watchdogs(processes):
    def works(process):
        with suppress(psutil.NoSuchProcess):
            return "claude-agent-watchdog" not in process.cmdline()

    return [process for process in processes if works(process)]


class Leftovers:
    """What has appeared since this was made: children of this process, and files in `folder`."""

    def __init__(self, folder):
        self._folder = folder
        self._before = set(psutil.Process().children())

    def children(self):
        return [child for child in psutil.Process().children() if child not in self._before]

    def cli(self):
        (found,) = but_watchdogs(self.children())
        return found

    def files(self):
        return list(self._folder.glob("claude-agent-*"))

    async def gone(self):
        await eventually(lambda: not self.children() and not self.files())

"""Runs `claude-agent` where it can reach only the scripted model and a scratch home."""

import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager
from html.parser import HTMLParser

HOSTILE = "<script>alert(1)</script> [red]loud[/] :smile: \x1b]0;title\x07\x1b[2J\x9b1m\u202e"
SHOWN = r"<script>alert(1)</script> [red]loud[/] :smile: \x1b]0;title\x07\x1b[2J\x9b1m\u202e"

# Makes the terminal the process's own, so that Ctrl-C and /dev/tty work, and runs the command.
_ON_TERMINAL = """
import fcntl, runpy, termios
fcntl.ioctl(2, termios.TIOCSCTTY, 0)
runpy.run_module("claude_agent", run_name="__main__")
"""


class Command:
    def __init__(self, model):
        self.cwd = model.cwd
        self.env = {name: os.environ[name] for name in ("PATH", "CLAUDE_AGENT_CLI")}
        self.env |= model.options().env

    def __call__(self, *args, stdin="", python=("-m", "claude_agent")):
        with self.start(*args, stdin=subprocess.PIPE, python=python) as process:
            out, err = process.communicate(stdin.encode())
        return subprocess.CompletedProcess(args, process.returncode, out.decode(), err.decode())

    @contextmanager
    def start(self, *args, python=("-m", "claude_agent"), env=None, **streams):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(
            [sys.executable, *python, *map(str, args)],
            cwd=self.cwd,
            env=self.env | (env or {}),
            start_new_session=True,
            **pipes | streams,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def on_terminal(self, *args, stdin=None, **env):
        ours, theirs = pty.openpty()
        streams = {"stdin": stdin or theirs, "stdout": theirs, "stderr": theirs}
        env = {"TERM": "xterm-256color", "COLUMNS": "120", **env}
        with (
            open(ours, "r+b", 0) as device,
            self.start(*args, python=("-c", _ON_TERMINAL), env=env, **streams) as process,
        ):
            os.close(theirs)
            yield Terminal(device, process)


class Terminal:
    def __init__(self, device, process):
        self._device, self._process = device, process
        self._data, self._seen = b"", 0

    @property
    def text(self):
        return self._data.decode()

    def expect(self, text):
        while (found := self._data.find(text.encode(), self._seen)) < 0:
            assert self._read(), f"It ended without printing {text!r}:\n{self.text}"
        self._seen = found + 1

    def type(self, text):
        self._device.write(text.encode())

    def wait(self):
        while self._read():
            pass
        return self._process.wait()

    def _read(self):
        assert select.select([self._device], [], [], 90)[0], f"It is stuck after:\n{self.text}"
        try:
            data = self._device.read(65536)
        except OSError:  # Linux says so when the other end has closed.
            return False
        self._data += data
        return bool(data)


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

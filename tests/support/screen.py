"""Runs `claude-agent` in a pseudo-terminal, and reads its screen as a person would see it."""

import fcntl
import os
import pty
import select
import struct
import termios
import time
from contextlib import contextmanager

import pyte

from tests.support.command import _ON_TERMINAL

ENTER, ESCAPE, UP, DOWN = "\r", "\x1b", "\x1b[A", "\x1b[B"
CTRL_C, CTRL_D = "\x03", "\x04"


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


@contextmanager
def on_screen(command, *args, columns=100, rows=30, screen=pyte.Screen, **env):
    ours, theirs = pty.openpty()
    _set_size(ours, columns, rows)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = {"TERM": "xterm-256color", "LANG": "C.UTF-8", **env}
    with (
        open(ours, "r+b", 0) as device,
        command.start(*args, python=("-c", _ON_TERMINAL), env=env, **streams) as process,
    ):
        os.close(theirs)
        yield Display(device, process, screen(columns, rows))


def _set_size(descriptor, columns, rows):
    fcntl.ioctl(descriptor, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


class Display:
    def __init__(self, device, process, screen):
        self.device, self.process, self.screen = device, process, screen
        self.raw = b""
        self._scrolled = []
        scroll = screen.index

        def keep_top_row():
            if screen.cursor.y == screen.lines - 1:
                self._scrolled.append(self._row(0))
            scroll()

        screen.index = keep_top_row
        self._stream = pyte.ByteStream(screen)

    @property
    def text(self):
        """The screen, after all that has scrolled off its top."""
        rows = map(self._row, range(self.screen.lines))
        return "\n".join([*self._scrolled, *rows]).rstrip() + "\n"

    def see(self, text, times=1):
        self.until(lambda: self.text.count(text) >= times, f"show {text!r}")

    def see_no(self, text):
        self.until(lambda: text not in self.text, f"stop showing {text!r}")

    def until(self, is_so, what="get there"):
        deadline = time.monotonic() + 60
        while not is_so():
            assert self._read(deadline), f"It did not {what}:\n{self.text}"

    def type(self, *keys):
        self.device.write("".join(keys).encode())

    def send(self, text):
        self.type(text, ENTER)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        _set_size(self.device, columns, rows)

    def wait(self):
        deadline = time.monotonic() + 60
        while self._read(deadline):
            pass
        assert "Traceback" not in self.text, self.text
        return self.process.wait(10)

    def _row(self, y):
        row = self.screen.buffer[y]
        return "".join(row[x].data for x in range(self.screen.columns)).rstrip()

    def _read(self, deadline):
        if not select.select([self.device], [], [], max(0, deadline - time.monotonic()))[0]:
            return False
        try:
            data = self.device.read(65536)
        except OSError:  # Linux says so when the other end has closed.
            return False
        self.raw += data
        self._stream.feed(data)
        return bool(data)

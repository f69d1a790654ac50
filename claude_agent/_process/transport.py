"""The seam between a session and whatever runs its CLI."""

from __future__ import annotations

from typing import Protocol

from .._types.launch import Launch


class Transport(Protocol):
    """A byte stream to a CLI. Pass one as `transport=` to replace the subprocess.

    One task sends and another receives; neither call is ever made twice at once.
    """

    async def connect(self, launch: Launch) -> None:
        """Start the CLI."""

    async def send(self, data: bytes) -> None:
        """Write whole lines to it."""

    async def send_eof(self) -> None:
        """Close its input."""

    async def receive(self) -> bytes:
        """Return some of its output. At the end, return `b""` or raise `ProcessError`."""

    async def aclose(self) -> None:
        """End it, within a few seconds. Called once, even when `connect` has failed."""

"""The seam for recording and replay."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._process.transport import Transport
    from .setup import Setup

AS_RECORDED = "(This agent is not run in a replay. Its recorded answer stands.)"
"""What a called agent answers in a replay. A replayer does not compare it with the recording."""


class Tap:
    """A transport of the SDK's own that is told more than most: a recorder or a replayer."""

    _live = False
    """Whether it passes everything on to the real CLI."""
    _awaits_commands = True
    """False for a recording from a release that did not wait for commands in the background."""

    def _next_version(self) -> str | None:
        """The version of the CLI that it is about to stand in for."""
        return None

    def _attach(self, process: Transport, setup: Setup, version: str | None) -> None:
        """Called before each `connect`, with the transport that it takes the place of."""


def is_replay(transport: Transport | None) -> bool:
    return isinstance(transport, Tap) and not transport._live

"""The loopback MCP endpoint, as a backend sees it.

Some CLIs reach servers and guards in this process only over HTTP. The session then listens on
loopback, and turns each request into a frame among the CLI's own. So a backend still does no I/O,
and a recording holds these requests like any others.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote

from .._base.json import JsonObject, mapping

KEY = "claude_agent_endpoint"
"""The only key of these frames, in both directions."""


@dataclass(frozen=True)
class Address:
    """Give it to the CLI over its input, or in a private file. A command can read argv and env."""

    port: int
    secret: str = field(repr=False)

    def url_of(self, server: str) -> str:
        return f"http://127.0.0.1:{self.port}/{quote(server, safe='')}"

    @property
    def authorization(self) -> str:
        """The value of the `Authorization` header that each request must have."""
        return f"Bearer {self.secret}"


class Posted(NamedTuple):
    """A JSON-RPC message that the CLI has posted to `Address.url_of(server)`.

    One that has a `method` and an `id` is a request, and the CLI waits for `response_to` it.
    """

    id: str
    server: str
    message: JsonObject | None
    """`None` if the CLI has hung up on the earlier request with this id."""

    def frame(self) -> JsonObject:
        return {KEY: self._asdict()}


def posted_in(frame: JsonObject) -> Posted | None:
    if KEY not in frame:
        return None
    body = mapping(frame[KEY])
    message = None if body.get("message") is None else mapping(body["message"])
    return Posted(str(body.get("id")), str(body.get("server")), message)


def response_to(posted: Posted, message: JsonObject) -> JsonObject:
    """The frame to send, for a JSON-RPC response."""
    return {KEY: {"id": posted.id, "message": message}}

"""Waits for the external servers of the options to start.

Codex starts them in the background, and after a second it asks the model without those that are
not ready. It can be told to wait for a server, but then one that fails would fail the session.
"""

from __future__ import annotations

from collections.abc import Callable

from ..._base.json import JsonObject
from ..._options.options import Options
from ..._options.resolve import servers_of

NOTICE = "mcpServer/startupStatus/updated"
_ADVICE = " Add or adjust `startup_timeout_sec`"
"""Codex's advice after a timeout, which would not help, since the SDK overrides that setting."""


class Startup:
    def __init__(self, options: Options) -> None:
        servers = servers_of(options).items()
        self._starting = {name for name, config in servers if "instance" not in config}
        self.ready: list[str] = []
        self.failed: dict[str, str] = {}
        """Why each of the others did not connect."""
        self._then: Callable[[], None] | None = None

    def when_over(self, then: Callable[[], None]) -> None:
        """Each server has then connected or failed. Codex gives up on one that takes too long."""
        if self._starting:
            self._then = then
        else:
            then()

    def on_notice(self, params: JsonObject) -> None:
        name, status = str(params.get("name")), params.get("status")
        if name not in self._starting or status == "starting":
            return
        self._starting.remove(name)
        if status == "ready":
            self.ready.append(name)
        else:
            self.failed[name] = str(params.get("error") or status).partition(_ADVICE)[0]
        if then := self._then:
            self._then = None
            self.when_over(then)

"""Opens a connection whose launch suits the CLI's version.

A launch needs the version, and only a running CLI may be able to give it. So an unknown CLI is
taken for the newest, and started again if it turns out to be older.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from anyio.abc import TaskGroup

from .._backends import dialect_for
from .._base.errors import ProcessError
from .._base.log import log
from .._base.redaction import redact
from .._options.environment import environment
from .._options.options import Options
from .._options.secrets import secrets_of
from .._process import locate
from .._process.subprocess_transport import ProcessTransport
from .._process.transport import Transport
from .._protocol.reports import Event
from .._protocol.tap import Tap
from . import versions
from .connection import Connection


class Dialer:
    def __init__(
        self,
        given: Options,
        transport: Transport | None,
        tasks: TaskGroup,
        on_event: Callable[[Connection, Event, int], None],
        on_failure: Callable[[Exception], None],
    ) -> None:
        self._given = given
        self._transport = transport
        self._tasks = tasks
        self._callbacks = on_event, on_failure
        self._dialect = dialect_for(given.backend)

    async def dial(self, options: Options) -> Connection:
        program, env = self._dialect.program, environment(options)
        tap = self._transport if isinstance(self._transport, Tap) else None
        real = self._transport is None or (tap is not None and tap._live)
        local = real and options.spawn is None
        executable = str(options.cli_path or program.name)
        if local:
            executable = locate.find(program, options.cli_path)
        if not real:
            return await self._open(options, tap._next_version() if tap else None, executable, env)

        version = versions.known(executable, program) if local else None
        if version is None and (tap or options.resume or options.continue_conversation):
            # No trial launch: a resumed session may set to work at once, and a tap would record it.
            version = await versions.ask(executable, env, options, self._tasks)
        connection, actual = await self._try(options, version, executable, env)
        if local:
            versions.remember(executable, actual)
        return connection or await self._open(options, actual, executable, env)

    async def _try(
        self, options: Options, assumed: str | None, executable: str, env: dict[str, str]
    ) -> tuple[Connection | None, str | None]:
        """Return the true version, and the connection unless it was launched for another."""
        try:
            connection = await self._open(options, assumed, executable, env)
        except ProcessError:
            actual = assumed or await versions.ask(executable, env, options, self._tasks)
            if self._alike(assumed, actual):
                raise
            return None, actual
        kept = False
        try:
            actual = connection.dialect.capabilities.cli_version
            if actual is None:
                actual = await versions.ask(executable, env, options, self._tasks)
                connection.dialect.identify(actual)
            kept = self._alike(assumed, actual)
        finally:
            if not kept:
                await connection.aclose(0)
        return connection if kept else None, actual

    async def _open(
        self, options: Options, version: str | None, executable: str, env: dict[str, str]
    ) -> Connection:
        on_stderr = options.stderr
        if on_stderr is None and options.debug:
            on_stderr = partial(_log_line, secrets_of(options, env))
        process = ProcessTransport(self._tasks, options.spawn, on_stderr)
        transport = self._transport or process
        connection = Connection(options, version, transport, *self._callbacks)
        self._check(connection, options)
        if isinstance(transport, Tap):
            transport._attach(process, options, version)
        try:
            await connection.open(executable, env, self._tasks)
            self._check(connection, options)  # The CLI may have told of its own limits.
        except BaseException:
            await connection.aclose(0)
            raise
        return connection

    def _check(self, connection: Connection, options: Options) -> None:
        # The caller's options first, so that a refusal names what the caller wrote.
        connection.dialect.check(self._given)
        connection.dialect.check(options)

    def _alike(self, one: str | None, other: str | None) -> bool:
        return set(self._dialect.capabilities_of(one)) == set(self._dialect.capabilities_of(other))


def _log_line(secrets: list[str], line: str) -> None:
    log.debug("%s", redact(line, secrets))

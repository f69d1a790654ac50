"""Starts a process whose launch suits the CLI's version.

A launch needs the version, and often only a running CLI can give it. Asking with `--version`
would slow every first query. So an unknown CLI is launched as if it were the newest, and launched
again if it turns out to be older.
"""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from anyio.abc import TaskGroup

from .._base.errors import ProcessError
from .._base.log import log
from .._base.redaction import redact
from .._options.environment import environment
from .._options.secrets import secrets_of
from .._process import locate
from .._process.subprocess_transport import ProcessTransport
from .._process.transport import Transport
from .._protocol.backend import Backend
from .._protocol.endpoint import Address
from .._protocol.setup import Setup
from .._protocol.tap import Tap, is_replay
from . import versions
from .connection import Connection, Listeners


class Launcher:
    """For one launch. `transport` is the user's, if they gave one."""

    def __init__(
        self,
        backend: type[Backend],
        setup: Setup,
        transport: Transport | None,
        tasks: TaskGroup,
        listeners: Listeners,
    ) -> None:
        self._runs_process = transport is None or (isinstance(transport, Tap) and transport._live)
        setup = backend.prepare(setup, local=self._runs_process and setup.options.spawn is None)
        self._backend = backend
        self._setup = setup
        self._options = setup.options
        self._transport = transport
        self._tasks = tasks
        self._listeners = listeners
        self._env = environment(setup.options)
        self._executable = str(setup.options.cli_path or backend.program.name)

    async def launch(self) -> Connection:
        options, program = self._options, self._backend.program
        # A tap is a recorder, which runs the real process, or a replayer, which runs none.
        tap = self._transport if isinstance(self._transport, Tap) else None
        if not self._runs_process:
            # No process of ours is behind this transport, so there is no version to find out.
            return await self._connect(tap._next_version() if tap else None)

        version = None
        if options.spawn is None:  # Otherwise the executable may be on another machine.
            self._executable = locate.find(program, options.cli_path)
            version = versions.known(self._executable, program)
        if version is None and (tap or options.resume or options.continue_conversation):
            # A launch on a guess will not do. A resumed session may set to work at once, and a
            # recorder would record both launches.
            version = await self._ask_version()
        connection, actual = await self._connect_on_a_guess(version)
        if options.spawn is None:
            versions.remember(self._executable, actual)
        return connection or await self._connect(actual)

    async def _connect_on_a_guess(self, guess: str | None) -> tuple[Connection | None, str | None]:
        """Return the connection, or `None` if the guess was wrong, and the true version."""
        try:
            connection = await self._connect(guess)
        except ProcessError:  # An old CLI exits at a flag that it does not know.
            actual = guess or await self._ask_version()
            if self._same_capabilities(guess, actual):
                raise
            return None, actual
        guessed_right = False
        try:
            actual = connection.backend.capabilities.cli_version
            if actual is None:
                actual = await self._ask_version()
                connection.backend.identify(actual)
            guessed_right = self._same_capabilities(guess, actual)
        finally:
            if not guessed_right:
                await connection.aclose(0)
        return connection if guessed_right else None, actual

    async def _connect(self, version: str | None) -> Connection:
        options = self._options
        on_stderr = options.stderr
        if on_stderr is None and options.debug:
            on_stderr = partial(_log_line, secrets_of(options, self._env))
        process = ProcessTransport(self._tasks, options.spawn, on_stderr)
        tap = self._transport if isinstance(self._transport, Tap) else None
        setup = self._setup
        wire: Transport = process if tap else self._transport or process
        with ExitStack() as unless_connected:
            if self._backend.needs_endpoint(setup):
                setup, wire = self._with_endpoint(wire, unless_connected)
            ours = process if self._runs_process else None
            connection = Connection(
                self._backend, setup, version, tap or wire, self._listeners, ours
            )
            connection.backend.check()
            if tap is not None:
                tap._attach(wire, setup, version)
            unless_connected.pop_all()
        try:
            await connection.open(self._executable, self._env, self._tasks)
            connection.backend.check()  # The CLI may have told of its own limits.
        except BaseException:
            await connection.aclose(0)
            raise
        return connection

    def _with_endpoint(self, wire: Transport, undo: ExitStack) -> tuple[Setup, Transport]:
        if is_replay(self._transport):  # The recording has the requests, so nothing listens.
            return replace(self._setup, endpoint=Address(0, "unused-in-a-replay")), wire
        from .endpoint import EndpointTransport  # Claude Code and pi never need its HTTP.

        endpoint = EndpointTransport(wire, self._tasks, self._options.max_buffer_size)
        undo.callback(endpoint.release)
        return replace(self._setup, endpoint=endpoint.address), endpoint

    async def _ask_version(self) -> str | None:
        return await versions.ask(self._executable, self._env, self._options, self._tasks)

    def _same_capabilities(self, one: str | None, other: str | None) -> bool:
        return set(self._backend.capabilities_of(one)) == set(self._backend.capabilities_of(other))


def _log_line(secrets: list[str], line: str) -> None:
    log.debug("%s", redact(line, secrets))

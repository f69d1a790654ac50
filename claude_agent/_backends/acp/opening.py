"""The first half of an ACP backend: the checks, the launch, the handshake and the model."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from ..._base.api_errors import api_error
from ..._base.errors import (
    ClaudeAgentError,
    CLIConnectionError,
    SessionNotFoundError,
    invalid,
)
from ..._base.json import JsonObject, listing, mapping, text_or_none
from ..._base.version import __version__
from ..._options.mcp import hosted
from ..._options.resolve import servers_of
from ..._protocol import reports
from ..._protocol.backend import Backend
from ..._protocol.jsonrpc import Peer, Then
from ..._protocol.setup import Setup
from ..._types.launch import Launch
from ..common.speaker import Speaker
from ..common.tally import Tally
from . import content, decode, support
from .names import Names

_NEEDS_GATE = "An agent of this protocol can run a tool without asking, so it could not be kept."
_GUARDS = ("policy", "hooks", "require_approval", "ask_every_tool", "tool_gate", "model_gate")


class Opening(Backend):
    takes_api_key = False
    names: ClassVar[Names | None] = None
    """What a preset calls its tools."""
    lists_commands: ClassVar[bool] = False
    """Whether it is sure to list its commands as soon as it has a session."""

    def __init__(
        self,
        setup: Setup,
        version: str | None,
        send: Callable[[JsonObject], None],
        emit: Callable[[reports.Report], None],
    ) -> None:
        super().__init__(setup, version, send, emit)
        self.cwd = os.fspath(self.options.cwd or os.getcwd())
        self.peer = Peer(send)
        self.tally = Tally()
        self.speaker = Speaker(setup, self.tally, emit)
        self.models: decode.Models | None = None
        self.commands: list[JsonObject] = []
        self.is_ready = False
        self._greeting: JsonObject = {}
        self._awaited = {"session", "commands"} if self.lists_commands else {"session"}

    # Before there is a process.

    @classmethod
    def needs_endpoint(cls, setup: Setup) -> bool:
        return bool(hosted(servers_of(setup.options)))

    @property
    def _title(self) -> str:
        return self.program.name if self.program.package else "The agent"

    def require(self, capability: str, remedy: str | None = None) -> None:
        lacking = f"{self._title} has no such feature; do without."
        super().require(capability, remedy or (_NEEDS_GATE if capability in _GUARDS else lacking))

    def identify(self, version: str | None) -> None:
        """What it can do follows from the handshake, and not from its version."""
        if version:
            self.capabilities = replace(self.capabilities, cli_version=version)

    def check(self) -> None:
        super().check()
        support.check_values(self.options, self.names, self.require)
        if not self.options.allow_unguarded:
            unasked = f"{self._title} may run a tool call without asking."
            self.require("guards", f"{unasked} To accept that, set allow_unguarded=True.")

    def launch(self, executable: str, env: Mapping[str, str], scratch: Path) -> Launch:
        return Launch(argv=[executable, *self.extra_flags()], env=env, cwd=Path(self.cwd))

    def extra_flags(self) -> list[str]:
        flags = self.options.extra_args.items()
        return [f"--{name}" if value is None else f"--{name}={value}" for name, value in flags]

    # The handshake.

    def greet(self) -> None:
        client = {"name": "claude-agent", "version": __version__}
        hello = {"protocolVersion": decode.VERSION, "clientCapabilities": {}, "clientInfo": client}
        self.peer.call("initialize", hello, self._on_greeting)

    def _on_greeting(self, greeting: JsonObject, error: JsonObject | None) -> None:
        if error is not None:
            raise self._failure_to_start(error)
        if (spoken := greeting.get("protocolVersion")) != decode.VERSION:
            raise CLIConnectionError(
                f"The agent speaks version {spoken!r} of the Agent Client Protocol, and the SDK "
                f"only version {decode.VERSION}. Use a release of the agent that has that."
            )
        self._greeting = greeting
        self.identify(text_or_none(mapping(greeting.get("agentInfo")).get("version")))
        self.capabilities = self.capabilities._without(decode.lacking(greeting))
        self.check()
        self.open_session()

    def open_session(self) -> None:
        params: JsonObject = {"cwd": self.cwd, "mcpServers": content.servers(self.setup)}
        if not self.options.resume:
            self.peer.call("session/new", params, self._on_session)
            return
        # `load` also replays the conversation, which is of no use here.
        method = "resume" if decode.declares(self._greeting, "resume") else "load"
        method = "fork" if self.options.fork_session else method
        params["sessionId"] = self.options.resume
        self.peer.call(f"session/{method}", params, self._on_session)

    def _on_session(self, session: JsonObject, error: JsonObject | None) -> None:
        resume = self.options.resume
        if error is not None and resume and error.get("code") != decode.NEEDS_LOGIN:
            raise self.no_session(f"It said: {decode.text_of(error)}")
        if error is not None:
            raise self._failure_to_start(error)
        self.speaker.session_id = text_or_none(session.get("sessionId") or resume)
        if self.speaker.session_id is None:
            raise CLIConnectionError("The agent opened a session, but gave it no id.")
        self.models = decode.Models.of(session)
        if self.models is None:
            self.capabilities = self.capabilities._without(
                ["model", "set_model", "supported_models"]
            )
            self.check()
        else:
            self.tally.model = self.model_name(self.models.current)
        wanted = self.first_model
        if wanted is None or wanted == self.tally.model:
            self.on_session_open()
        else:
            self.choose_model(wanted, self._on_first_model)

    def _on_first_model(self, result: JsonObject, error: JsonObject | None) -> None:
        if error is not None:
            raise invalid("model", decode.text_of(error))
        self.on_session_open()

    def on_session_open(self) -> None:
        self._has_come("session")

    def on_commands(self, update: JsonObject) -> None:
        # The list is changed in place, since `Ready` may have passed it on already.
        self.commands[:] = map(mapping, listing(update.get("availableCommands")))
        self._has_come("commands")

    def _has_come(self, awaited: str) -> None:
        self._awaited.discard(awaited)
        if not self._awaited and not self.is_ready:
            self.is_ready = True
            offered = self.models.offered if self.models else []
            models = [each | {"value": self.model_name(str(each["value"]))} for each in offered]
            self.emit(reports.Ready(self._greeting | {"commands": self.commands, "models": models}))

    def no_session(self, detail: str) -> SessionNotFoundError:
        return SessionNotFoundError(
            f"{self._title} could not open the session {str(self.options.resume)!r}. "
            f"Check the id, and use the session's own cwd. {detail}"
        )

    def _failure_to_start(self, error: JsonObject) -> ClaudeAgentError:
        if error.get("code") == decode.NEEDS_LOGIN:
            return api_error(401, decode.text_of(error))
        return CLIConnectionError(f"{self._title} did not start: {decode.text_of(error)}")

    # The model.

    @property
    def first_model(self) -> str | None:
        provider = self.options.provider
        return self.options.model or (provider.model if provider else None)

    def model_id(self, name: str) -> str:
        """What the agent calls a model of the caller's."""
        return name

    def model_name(self, model_id: str) -> str:
        """The reverse of `model_id`."""
        return model_id

    def choose_model(self, name: str, then: Then) -> None:
        assert self.models is not None

        def note(result: JsonObject, error: JsonObject | None) -> None:
            if error is None:
                self.tally.model = name
            then(result, error)

        self.call(*self.models.choosing(self.model_id(name)), note)

    def call(self, method: str, params: JsonObject, then: Then | None = None) -> None:
        """Make a request about the session."""
        self.peer.call(method, {"sessionId": self.speaker.session_id, **params}, then)

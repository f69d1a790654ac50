"""What the session needs from a dialect."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping
from pathlib import Path
from typing import ClassVar, Literal

from .._base.errors import ClaudeAgentError, CLIVersionError, ProcessError
from .._base.json import JsonObject
from .._options.options import Options
from .._options.resolve import python_tools
from .._process.program import Program, version_key
from .._types.capabilities import Capabilities, UnsupportedCapabilityError
from .._types.hooks import Hook, HookMatcher
from .._types.launch import Launch
from .reports import Event

PromptKind = Literal["prompt", "steer", "command"]

HOST_OPTIONS = frozenset({
    "backend", "cli_path", "cwd", "env", "inherit_env", "extra_args", "spawn", "stderr",
    "turn_timeout", "callback_timeout", "control_timeout", "max_buffer_size", "max_backlog_size",
    "output_retries", "wait_for_background_agents", "session_store_flush", "trace_content",
    "credentials", "memory", "allow_unguarded",
})  # fmt: skip
"""Options that ask nothing of the CLI. Any other needs a capability of its own name."""


def hook_table(options: Options) -> Iterator[tuple[str, str, HookMatcher, Hook]]:
    """Each hook with its callback id, event and matcher."""
    for event, matchers in options.hooks.items():
        for group, matcher in enumerate(matchers):
            for index, hook in enumerate(matcher.hooks):
                yield f"{event}:{group}:{index}", event, matcher, hook


class Dialect(ABC):
    """The conversation with one process. It speaks only through `send` and `emit`.

    `options` are resolved. With no `version`, a dialect assumes the newest that it knows.
    """

    program: ClassVar[Program]

    def __init__(
        self,
        options: Options,
        version: str | None,
        send: Callable[[JsonObject], None],
        emit: Callable[[Event], None],
    ) -> None:
        self.options = options
        self.send = send
        self.emit = emit
        self.capabilities = self.capabilities_of(version)

    @classmethod
    @abstractmethod
    def capabilities_of(cls, version: str | None) -> Capabilities:
        """What a version is known to do, before the CLI has said anything."""

    @abstractmethod
    def launch(self, executable: str, env: Mapping[str, str], scratch: Path) -> Launch:
        """Build the command on top of `env`. Any private files go in the folder `scratch`."""

    @abstractmethod
    def greet(self) -> None:
        """Begin the handshake, which ends with `Ready`."""

    @abstractmethod
    def receive(self, frame: JsonObject) -> None:
        """Take one frame. A `ClaudeAgentError` from here ends the session."""

    @abstractmethod
    def prompt(self, prompt_id: str, blocks: list[JsonObject], kind: PromptKind) -> None:
        """Send a prompt. It must lead to `Started` and then a result, or to `Dropped`.

        A steer that joins the running turn shares that turn's result. A result comes with
        `termination_reason` set, and with what it alone cost as `cost_usd`.
        """

    @abstractmethod
    def request(self, request_id: str, subtype: str, body: JsonObject) -> None:
        """Send a control request. It should lead to a `Reply`."""

    @abstractmethod
    def answer(self, request_id: str, body: JsonObject) -> None:
        """Answer a `Request`."""

    @abstractmethod
    def decline(self, request_id: str, error: str) -> None:
        """Answer a `Request` with an error."""

    @abstractmethod
    def leave(self) -> None:
        """Tell the CLI to drop all work. Its input is closed next."""

    @property
    def heeds_final_denial(self) -> bool:
        """Whether a hook's `continue: false` ends the turn even when it denies a call."""
        return True

    async def confirm(self, info: JsonObject, ask: Callable[[str], Awaitable[JsonObject]]) -> None:  # noqa: B027
        """After the handshake, refuse any option that the CLI shows it has dropped."""

    def identify(self, version: str | None) -> None:
        """Take in the CLI's true version, once that is known."""
        if version and version != self.capabilities.cli_version:
            self.capabilities = self.capabilities_of(version)

    def explain(self, error: ProcessError) -> ClaudeAgentError:
        """Return a more exact error for an exit, if its stderr shows one."""
        return error

    def check(self, options: Options) -> None:
        """Refuse a CLI that is too old, and any option that it would not honour."""
        version, minimum = self.capabilities.cli_version, self.program.minimum
        if version and version_key(version) < version_key(minimum):
            raise CLIVersionError(
                f"{self.program.name} {version} is too old; {minimum} or later is needed. "
                "Upgrade it, or run `claude-agent install` and give that copy as cli_path.",
                actual_version=version,
                required_version=minimum,
            )
        # The SDK builds these two out of other options. A refusal must name what was asked for.
        if options.output_format is not None:
            self.require("output_format")
        if python_tools(options):
            self.require("python_tools")
        for name in options._in_use():
            if name not in HOST_OPTIONS:
                self.require(name)

    def require(self, feature: str, remedy: str | None = None) -> None:
        if feature not in self.capabilities:
            raise UnsupportedCapabilityError(feature, self.capabilities, remedy)

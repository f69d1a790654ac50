"""The seam between a session and one kind of CLI.

A backend turns options into a launch, frames into reports, and our prompts, controls and answers
into frames. It does no I/O, so it can be tested on frames alone.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, TypeVar

from .._base.errors import ClaudeAgentError, CLIVersionError, ProcessError
from .._base.json import JsonObject
from .._options.options import Options
from .._options.provider import Api
from .._process.program import Program, version_key
from .._types.capabilities import UPGRADE, Capabilities, UnsupportedCapabilityError
from .._types.launch import Launch
from .._types.messages import AssistantMessage
from .controls import Control, Raw
from .reports import Report
from .requests import Answer, Request
from .setup import Setup
from .verdicts import ToolUse

if TYPE_CHECKING:
    from .._history.formats import Format

T = TypeVar("T")

PromptKind = Literal["prompt", "steer", "command"]


class SendControl(Protocol):
    async def __call__(self, control: Control[T], /) -> T: ...


class Backend(ABC):
    """The conversation with one process. It speaks only through `send` and `emit`.

    With no `version`, a backend assumes the newest that it knows.
    """

    program: ClassVar[Program]
    vendor: ClassVar[str]
    """Who serves the model, as spans name it."""
    takes_api_key: ClassVar[bool] = True
    """Whether it can be given a key and a URL without a `Provider`."""
    usual_api: ClassVar[Api] = "anthropic"
    """The format in which a `ScriptedModel` serves it, unless told otherwise."""
    keeps_transcripts: ClassVar[bool] = False
    """Whether it keeps its sessions as Claude Code does, held calls and all."""
    lasting_requests: ClassVar[frozenset[str]] = frozenset()
    """The raw requests that change a setting, and so must be sent to a new process again."""
    exit_grace: ClassVar[float] = 3.0
    """Seconds for an idle CLI to exit by itself after `leave`, before it is sent a signal."""

    def __init__(
        self,
        setup: Setup,
        version: str | None,
        send: Callable[[JsonObject], None],
        emit: Callable[[Report], None],
    ) -> None:
        self.setup = setup
        self.options = setup.options
        self.send = send
        self.emit = emit
        self.capabilities = self.capabilities_of(version)

    # Before there is a process.

    @classmethod
    @abstractmethod
    def capabilities_of(cls, version: str | None) -> Capabilities:
        """What a version is known to do, before the CLI has said anything."""

    @classmethod
    def with_api_key(cls, options: Options, key: str) -> Options:
        """The options that launch the CLI with this key, and no other credential."""
        assert options.provider is not None  # `Options` has checked that.
        return options._with(provider=options.provider.model_copy(update={"api_key": key}))

    @classmethod
    def resuming(cls, options: Options, session_id: str) -> Options:
        """The options to go on with the session that a process with `options` has been running."""
        return options._resuming(session_id)

    @classmethod
    def transcripts(cls) -> Format | None:
        """How it keeps its sessions, if they can be read, stored and resumed from a store.

        With a `session_store`, it must report each entry as `Transcribed`, before the result of
        the entry's turn. A session from the store is resumed by the `Path` of a private copy.
        """
        from .._history.formats import ClaudeCodeFormat

        return ClaudeCodeFormat() if cls.keeps_transcripts else None

    @classmethod
    def writes_plan(cls, call: ToolUse) -> bool:
        """Whether a call only writes the file in which the CLI keeps a plan, in plan mode."""
        return False

    @classmethod
    def without_secrets(cls, request: Raw) -> Raw | None:
        """The part of one of `lasting_requests` that may be stored, if any may."""
        return None

    @classmethod
    def isolation(cls, home: Path, url: str, key: str) -> dict[str, str] | None:
        """The variables that keep the CLI to a scratch home and the model at `url`, if any do."""
        return None

    @classmethod
    def prepare(cls, setup: Setup, *, local: bool) -> Setup:
        """Adjust or refuse a setup, just before each launch.

        It may read the files of the CLI's settings, if the CLI is `local` to this machine.
        """
        return setup

    @classmethod
    def needs_endpoint(cls, setup: Setup) -> bool:
        """Whether the CLI is to reach this process over HTTP as well. See `endpoint.py`."""
        return False

    @abstractmethod
    def launch(self, executable: str, env: Mapping[str, str], scratch: Path) -> Launch:
        """Build the command on top of `env`. Any private files go in the folder `scratch`."""

    # To the CLI.

    @abstractmethod
    def greet(self) -> None:
        """Begin the handshake, which ends with `Ready`."""

    @abstractmethod
    def prompt(self, prompt_id: str, blocks: list[JsonObject], kind: PromptKind) -> None:
        """Send a prompt. It must lead to `Started` and then a result, or to `Dropped`.

        A steer that joins the running turn shares that turn's result. A result comes with
        `termination_reason` set, and with what it alone cost as `cost_usd`.
        """

    def take_up_held_call(self) -> None:  # noqa: B027
        """Go on from the call that the resumed session stopped at, unless the CLI does so unasked.

        The gate must be asked about the call before the message that opens the turn. A result
        follows, with no `Started`.
        """

    @abstractmethod
    def control(self, request_id: str, control: Control[Any]) -> None:
        """Send a control that the CLI has the capability for. It should lead to a `Reply`."""

    @abstractmethod
    def answer(self, request: Request, answer: Answer) -> None:
        """Answer a request. If this raises, nothing was sent and the request is still open."""

    @abstractmethod
    def decline(self, request: Request, error: str) -> None:
        """Answer a request with an error."""

    @abstractmethod
    def leave(self) -> None:
        """Tell the CLI to drop all work. Its input is closed next."""

    @classmethod
    def time_for_exit_hooks(cls, options: Options) -> float:
        """The further seconds that the user has given to hooks that the CLI runs as it exits.

        Like `prepare`, it may read settings. It is called only once `exit_grace` has run out.
        """
        return 0

    # From the CLI.

    @abstractmethod
    def receive(self, frame: JsonObject) -> None:
        """Take one frame. A `ClaudeAgentError` from here ends the session."""

    @abstractmethod
    def read_reply(self, control: Control[T], body: JsonObject) -> T:
        """The value in a successful `Reply`."""

    @classmethod
    def saves_reply(cls, message: AssistantMessage) -> bool:
        """Whether the CLI writes this to the main transcript that `_history/` can read."""
        return False

    def explain(self, error: ProcessError) -> ClaudeAgentError:
        """Return a more exact error for an exit, if its stderr shows one."""
        return error

    # What the CLI can do.

    @property
    def works_on_after_sigterm(self) -> bool:
        """Whether the CLI may still run a tool or ask the model while it shuts down."""
        return False

    def identify(self, version: str | None) -> None:
        """Take in the CLI's true version, once that is known."""
        if version and version != self.capabilities.cli_version:
            self.capabilities = self.capabilities_of(version)

    def check(self) -> None:
        """Refuse a CLI that is too old, and any option that it would not honour.

        It is called before the launch, and again once the CLI has told of itself.
        """
        version, minimum = self.capabilities.cli_version, self.program.minimum
        if version and version_key(version) < version_key(minimum):
            raise CLIVersionError(
                f"{self.program.name} {version} is too old; {minimum} or later is needed. "
                "Upgrade it, or run `claude-agent install` and give that copy as cli_path.",
                actual_version=version,
                required_version=minimum,
            )
        for capability in self.setup.needs:
            self.require(capability)

    async def confirm(self, info: JsonObject, ask: SendControl) -> None:  # noqa: B027
        """After the handshake, refuse any option that the CLI shows it has dropped."""

    def require(self, capability: str, remedy: str | None = None) -> None:
        if capability not in self.capabilities:
            option = self.setup.option_behind(capability)
            if option != capability and remedy is None:
                remedy = f"That needs {capability!r}. {UPGRADE}"
            raise UnsupportedCapabilityError(option, self.capabilities, remedy)

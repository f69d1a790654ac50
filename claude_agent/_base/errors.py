"""Every error that the SDK raises. Facts are attributes; the text says what to do next.

ClaudeAgentError
├── CLINotFoundError
├── CLIVersionError
├── CLIConnectionError
├── ProcessError
├── ProtocolError
│   ├── JSONDecodeError
│   └── MessageParseError
├── ControlError
├── TimeoutError
├── AbortError
├── APIError
│   ├── AuthenticationError
│   └── RateLimitError
├── ResultError
├── OptionsValidationError
├── JsonSchemaValidationError
├── UnsupportedCapabilityError
├── SessionNotFoundError
├── SessionStoreError
│   └── SessionConflictError
├── ApprovalError
├── BudgetExceededError
├── WorkspaceError
└── ToolError

`ResultError` and `UnsupportedCapabilityError` are in `_types/`, beside the values they hold.
`WorkspaceError` is in `_api/workspace/`.
"""

import builtins
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple


class ClaudeAgentError(Exception):
    """The root of every error that the SDK raises."""

    result: Any = None
    """The `ResultMessage` of the turn that this error ended, if that turn got as far as one."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses build their text from other arguments, so a copy must not call __init__.
        return _restore, (type(self), self.args), self.__dict__


def _restore(kind: type[ClaudeAgentError], args: tuple[object, ...]) -> ClaudeAgentError:
    error = kind.__new__(kind)
    error.args = args
    return error


class CLINotFoundError(ClaudeAgentError):
    """The agent CLI is not installed, or could not be installed."""


class CLIVersionError(ClaudeAgentError):
    """The agent CLI is older than the oldest version that the SDK can drive."""

    def __init__(self, message: str, *, actual_version: str, required_version: str) -> None:
        super().__init__(message)
        self.actual_version = actual_version
        self.required_version = required_version


class CLIConnectionError(ClaudeAgentError):
    """The CLI could not be started, or the client is not connected to one."""


class ProcessError(ClaudeAgentError):
    """The CLI exited while it was still needed."""

    def __init__(self, exit_code: int | None, stderr: str = "") -> None:
        if exit_code is None:
            how = "closed its output"
        elif exit_code < 0:
            how = f"was killed by signal {-exit_code}"
        else:
            how = f"exited with code {exit_code}"
        said = f"Its stderr ended with:\n{stderr}" if stderr else "Its stderr was empty."
        super().__init__(
            f"The CLI {how} unexpectedly. Try again; Client.connect() resumes the session. {said}"
        )
        self.exit_code = exit_code
        self.stderr = stderr


class ProtocolError(ClaudeAgentError):
    """The CLI broke the protocol, or its output passed a limit."""


class JSONDecodeError(ProtocolError):
    """Text that had to be JSON was not."""


class MessageParseError(ProtocolError):
    """A reply from the CLI did not have the shape that its request calls for."""


class ControlError(ClaudeAgentError):
    """The CLI answered a control request with an error."""

    def __init__(self, message: str, *, subtype: str, code: str | None = None) -> None:
        super().__init__(f"The CLI refused {subtype}: {message}")
        self.subtype = subtype
        self.code = code


class TimeoutError(ClaudeAgentError, builtins.TimeoutError):
    """A control request or a turn ran out of time."""


class AbortError(ClaudeAgentError):
    """The turn was stopped, or its client closed, before it finished."""


APIErrorKind = Literal[
    "authentication", "billing", "rate_limit", "overloaded", "server", "connection",
    "context_overflow", "refusal", "invalid_request",
]  # fmt: skip


class APIError(ClaudeAgentError):
    """The model's API failed, after any retries."""

    kind: APIErrorKind = "server"
    """What went wrong. Only `rate_limit`, `overloaded`, `server` and `connection` may pass."""
    retry_after: float | None = None
    """Seconds to wait before trying again, if the CLI has told of a delay."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class AuthenticationError(APIError):
    """The model's API did not accept the key or login, or there was none."""

    kind: APIErrorKind = "authentication"


class RateLimitError(APIError):
    """The model's API answered 429."""

    kind: APIErrorKind = "rate_limit"


class Issue(NamedTuple):
    """One thing that is wrong, and the dotted path to where."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


def bullets(issues: Iterable[Issue]) -> str:
    return "".join(f"\n  - {issue}" for issue in issues)


class OptionsValidationError(ClaudeAgentError, ValueError):
    """Options or arguments are wrong. `issues` lists every fault, each a `path` and a `message`."""

    def __init__(self, issues: Iterable[Issue]) -> None:
        self.issues = list(issues)
        super().__init__(f"Invalid input:{bullets(self.issues)}")


def invalid(path: str, message: str) -> OptionsValidationError:
    return OptionsValidationError([Issue(path, message)])


class JsonSchemaValidationError(ClaudeAgentError):
    """The model gave no valid structured output, even when asked again."""

    def __init__(self, errors: Iterable[Issue], raw_text: str) -> None:
        self.errors = list(errors)
        self.raw_text = raw_text
        super().__init__(
            f"The model gave no valid structured output:{bullets(self.errors)}\n"
            "Loosen the schema, say more in the prompt, or raise Options.output_retries."
        )


class SessionNotFoundError(ClaudeAgentError):
    """No session has that id."""


class SessionStoreError(ClaudeAgentError):
    """A session store could not be read or written."""


class SessionConflictError(SessionStoreError):
    """Another writer is running the conversation, has added to it, or has taken it over."""


class ApprovalError(ClaudeAgentError):
    """An approval is still pending, is unknown, or has already been claimed."""


class BudgetExceededError(ClaudeAgentError):
    """A spending limit has been reached."""


class ToolError(ClaudeAgentError):
    """Raise this in a tool to show its text to the model."""

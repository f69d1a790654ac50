"""The errors of `claude_agent_sdk`. Ours that have no counterpart pass through as they are."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._base import errors as ours

ClaudeSDKError = ours.ClaudeAgentError


class CLIConnectionError(ClaudeSDKError):
    """The CLI could not be started, or the client is not connected to one."""


class CLINotFoundError(CLIConnectionError):
    def __init__(self, message: str = "Claude Code not found", cli_path: str | None = None) -> None:
        super().__init__(f"{message}: {cli_path}" if cli_path else message)


class ProcessError(ClaudeSDKError):
    def __init__(
        self, message: str, exit_code: int | None = None, stderr: str | None = None
    ) -> None:
        super().__init__(message)
        self.exit_code = exit_code
        self.stderr = stderr


class ResultError(ProcessError):
    """`query()` ended with a result that reports an error."""

    def __init__(
        self, message: str, data: dict[str, Any] | None = None, exit_code: int | None = None
    ) -> None:
        super().__init__(message, exit_code)
        self.data = data or {}
        self.subtype = self.data.get("subtype")
        self.errors = self.data.get("errors") or []
        self.result = self.data.get("result")
        self.api_error_status = self.data.get("api_error_status")
        self.terminal_reason = self.data.get("terminal_reason")
        self.session_id = self.data.get("session_id")


class CLIJSONDecodeError(ClaudeSDKError):
    def __init__(self, line: str, original_error: Exception) -> None:
        super().__init__(f"The CLI's output could not be read: {original_error}")
        self.line = line
        self.original_error = original_error


class CanUseToolShadowedWarning(UserWarning):
    """Never issued here. It exists so that filters which name it still load."""


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except ours.CLINotFoundError as error:
        raise CLINotFoundError(str(error)) from error
    except ours.CLIConnectionError as error:
        raise CLIConnectionError(str(error)) from error
    except ours.ProcessError as error:
        raise ProcessError(str(error), error.exit_code, error.stderr) from error
    except ours.SessionNotFoundError as error:
        raise ProcessError(str(error), 1) from error
    except ours.ProtocolError as error:
        raise CLIJSONDecodeError("", error) from error

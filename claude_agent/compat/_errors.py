"""The errors of `claude_agent_sdk`. Ours that have no counterpart pass through as they are."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._base import errors as ours
from .._base.json import listing, mapping

_REFUSED_TO_START = "The CLI could not start: "
"""How our error begins when the CLI sends a failed result and exits, before any prompt."""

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
        code = "" if exit_code is None else f" (exit code: {exit_code})"
        output = f"\nError output: {stderr}" if stderr and stderr not in message else ""
        super().__init__(message + code + output)
        self.exit_code = exit_code
        self.stderr = stderr


class ResultError(ProcessError):
    """`query()` ended with a result that reports an error."""

    def __init__(
        self, message: str, data: dict[str, Any] | None = None, exit_code: int | None = None
    ) -> None:
        super().__init__(message, exit_code)
        self.data = mapping(data)
        self.subtype = self.data.get("subtype")
        errors = self.data.get("errors")
        texts = [errors] if isinstance(errors, str) else listing(errors)
        self.errors = [text.strip() for text in texts if isinstance(text, str) and text.strip()]
        self.result = self.data.get("result")
        self.api_error_status = self.data.get("api_error_status")
        self.terminal_reason = self.data.get("terminal_reason")
        self.session_id = self.data.get("session_id")


class CLIJSONDecodeError(ClaudeSDKError):
    def __init__(self, line: str, original_error: Exception) -> None:
        super().__init__(f"The CLI's output could not be read: {original_error}")
        self.line = line
        self.original_error = original_error


class MessageParseError(ClaudeSDKError):
    """Never raised here, where a message with a missing field is still delivered."""

    def __init__(self, message: str, data: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.data = data


class CanUseToolShadowedWarning(UserWarning):
    """Never issued here. It exists so that filters which name it still load."""


def _failed_start(error: Exception) -> ResultError:
    reason = str(error).removeprefix(_REFUSED_TO_START)
    data = {"type": "result", "subtype": "error_during_execution", "is_error": True}
    return ResultError(str(error), data | {"errors": [reason]}, 1)


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except ours.CLINotFoundError as error:
        raise CLINotFoundError(str(error)) from error
    except ours.CLIConnectionError as error:
        if str(error).startswith(_REFUSED_TO_START):
            raise _failed_start(error) from error
        raise CLIConnectionError(str(error)) from error
    except ours.ProcessError as error:
        raise ProcessError(str(error), error.exit_code, error.stderr) from error
    except ours.SessionNotFoundError as error:
        raise _failed_start(error) from error
    except ours.ProtocolError as error:
        raise CLIJSONDecodeError("", error) from error

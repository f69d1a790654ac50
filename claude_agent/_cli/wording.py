"""The library's errors and warnings name options. At a shell, they must name flags."""

from __future__ import annotations

import logging
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._backends import DEFAULT, backend_for
from .._base.api_errors import HOW_TO_LOG_IN
from .._base.errors import Issue, OptionsValidationError, ProcessError
from .._base.log import log
from .._options.options import Options
from .._types.capabilities import UnsupportedCapabilityError
from .._types.result import ResultError
from .text import inert

_FLAGS = {
    "allow": ["--allow"],
    "allow_dangerously_skip_permissions": ["--permission-mode"],
    "allow_unguarded": ["--allow-unguarded"],
    "allowed_tools": ["--allow"],
    "api_key": ["--api-key-env"],
    "append_system_prompt": ["--system-prompt", "--system-prompt-file", "--coding-prompt"],
    "backend": ["--backend"],
    "base_url": ["--base-url"],
    "budget": ["--budget"],
    "check": ["--check"],
    "check_retries": ["--check-retries"],
    "cli_path": ["--cli-path"],
    "continue_conversation": ["--continue"],
    "cwd": ["--cwd"],
    "deny": ["--deny"],
    "disallowed_tools": ["--deny"],
    "Document": ["--attach"],
    "external_mcp_servers": ["--mcp-config"],
    "Image": ["--attach"],
    "max_turns": ["--max-turns"],
    "mcp_servers": ["--mcp-config"],
    "model": ["--model"],
    "output_format": ["--schema"],
    "permission_mode": ["--permission-mode"],
    "policy": ["--policy"],
    "provider": ["--api"],
    "resume": ["--resume"],
    "session_store": ["--store"],
    "setting_sources": ["--project-settings"],
    "store": ["--store"],
    "system_prompt": ["--system-prompt", "--system-prompt-file", "--coding-prompt"],
    "tools": ["--tools"],
    "turn_timeout": ["--timeout"],
    "usd": ["--budget"],
}
"""The flags that set each option, and each argument of a value that goes in an option."""

# An option within a sentence: `Options.cwd`, or a name that no one would take for a word. What is
# quoted, or is part of a path, is the user's own text.
_MENTION = re.compile(
    r"(?<![\w./\\'\"`=-])(?:Options\.(\w+)|([a-z]+(?:_[a-z]+)+))(?:=True)?(?![\w/\\'\"`=-]|\.\w)"
)


def explain(error: BaseException, args: Namespace) -> str:
    """An error's text, in terms of the flags."""
    if isinstance(error, OptionsValidationError):
        issues = [_issue(issue, args) for issue in error.issues]
        return str(issues[0] if len(issues) == 1 else OptionsValidationError(issues))
    if isinstance(error, UnsupportedCapabilityError):
        return _unsupported(error, args)
    # The rest of these two is what a program has printed, which must stay as it is.
    if isinstance(error, ProcessError):
        return str(error).replace("; Client.connect() resumes the session", "", 1)
    if isinstance(error, ResultError) and error.result.termination_reason == "check_failed":
        return str(error)
    return reword(str(error), args)


def reword(text: str, args: Namespace) -> str:
    """A text of the library's, in terms of the flags. Indented lines are quotations, and stay."""

    def flag(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name in _FLAGS:
            return _flag_for(name, args)
        return f"{match[0]} (in an --agent)" if match[1] else match[0]

    if HOW_TO_LOG_IN in text:
        text = text.replace(HOW_TO_LOG_IN, how_to_log_in(args))
    lines = text.split("\n")
    return "\n".join(line if line[:4].isspace() else _MENTION.sub(flag, line) for line in lines)


def flag_of(option: str, args: Namespace) -> str:
    """The flag through which an option was set, or else would be."""
    if _is_the_agents(option, args) or option not in _FLAGS:
        return f"{option} of --agent"
    return _flag_for(option, args)


def how_to_log_in(args: Namespace) -> str:
    """Names the variable that should hold the key."""
    if variable := getattr(args, "api_key_env", None):
        return f"Set {variable} to a key that --base-url accepts."
    if getattr(args, "base_url", None):
        return "Put a key in a variable, and name that with --api-key-env."
    # A backend shows where its key goes by how it would keep the CLI to a scripted model.
    backend = backend_for(getattr(args, "backend", None) or DEFAULT)
    scripted = backend.isolation(Path(), "http://127.0.0.1", "the key") or {}
    if names := [name for name, value in scripted.items() if value == "the key"]:
        return f"Set {' or '.join(names)} to a valid key, or start the CLI and log in."
    return (
        "Set the variable for your vendor's key, such as ANTHROPIC_API_KEY or OPENAI_API_KEY, "
        "or start the CLI and log in, or use --api, --base-url and --api-key-env."
    )


@contextmanager
def showing_warnings(args: Namespace) -> Iterator[None]:
    """Print each warning once on stderr. The library both logs and raises most of them."""
    handler = _Warnings(args)
    log.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: handler.show(str(message))
            yield
    finally:
        log.removeHandler(handler)


class _Warnings(logging.Handler):
    def __init__(self, args: Namespace) -> None:
        super().__init__(logging.WARNING)
        self._args = args
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self.show(self.format(record))
        except OSError:
            self.handleError(record)

    def show(self, text: str) -> None:
        if text in self._shown:
            return
        self._shown.add(text)
        path, colon, message = text.partition(": ")
        if colon and " " not in path:
            text = str(_issue(Issue(path, message), self._args))
        elif (option := text.partition(".")[0]) in _FLAGS:  # As in "mcp_servers.a.b has no effect".
            text = str(_issue(Issue(option, text.removeprefix(f"{option}.")), self._args))
        else:
            text = reword(text, self._args)
        print(f"claude-agent: warning: {inert(text)}", file=sys.stderr, flush=True)


def _issue(issue: Issue, args: Namespace) -> Issue:
    message = reword(issue.message, args)
    if needed := re.fullmatch(r"needs (\w+)", message):
        message = f"needs {_FLAGS.get(needed[1], [needed[1]])[0]}"
    name, _, within = issue.path.partition(".")
    if _is_the_agents(name, args):
        return Issue("--agent", f"{issue.path}: {message}")
    if name not in _FLAGS:
        return Issue(issue.path, message)
    # The name of a server says which one is meant. A rule's place in its list would not.
    if within and not within.isdecimal():
        message = f"{within}: {message}"
    return Issue(_flag_for(name, args), message)


def _unsupported(error: UnsupportedCapabilityError, args: Namespace) -> str:
    name, _, value = error.feature.partition(".")
    given = {
        flag
        for flag in ("--allow", "--deny")
        if error.feature in getattr(args, flag.removeprefix("--"), ())
    }
    if given:
        asked = f"{min(given)} {error.feature!r}"
    elif _is_the_agents(name, args):
        asked = f"the option {error.feature} of --agent"
    elif name in _FLAGS:
        asked = _flag_for(name, args) + (f" ({value})" if value else "")
    else:
        return reword(str(error), args)
    return reword(str(error).replace(repr(error.feature), "\0", 1), args).replace("\0", asked)


def _is_the_agents(name: str, args: Namespace) -> bool:
    """Whether an option came from the `--agent`, and from no flag."""
    is_option = name in Options.model_fields or name in ("python_tools", "output_type")
    return is_option and bool(getattr(args, "agent", None)) and not _given(name, args)


def _flag_for(name: str, args: Namespace) -> str:
    return (_given(name, args) or _FLAGS[name])[0]


def _given(name: str, args: Namespace) -> list[str]:
    def is_given(flag: str) -> bool:
        key = "latest" if flag == "--continue" else flag.removeprefix("--").replace("-", "_")
        value = getattr(args, key, None)
        return value is not None and value is not False and value != []

    return list(filter(is_given, _FLAGS.get(name, ())))

"""Tells the kinds of a failure of the model's API apart.

A status is not enough: a prompt that is too long and an account with no credit are both a 400.
"""

from __future__ import annotations

import re

from .errors import APIError, APIErrorKind, AuthenticationError, RateLimitError

_WORDS: dict[APIErrorKind, str] = {
    "context_overflow": (
        r"(prompt|input) (is )?too long|context[ _](length|window|limit|size)|request_too_large"
        r"|maximum prompt length|input token count.*exceeds"
    ),
    "billing": (
        r"credit balance|insufficient_quota|exceeded your current quota|API usage limits"
        r"|billing[ _](error|hard[ _]limit)"
    ),
    "refusal": r"content (filtering|management) policy|content_policy_violation",
}
_STATUSES: dict[int, APIErrorKind] = {
    401: "authentication",
    402: "billing",
    403: "authentication",
    408: "connection",
    413: "context_overflow",
    429: "rate_limit",
    529: "overloaded",
}
HOW_TO_LOG_IN = (
    "Put a valid API key in ANTHROPIC_API_KEY (or another backend's own variable), in the "
    "environment or in Options.env, or log the CLI in. With a Provider, set its api_key."
)
_REMEDIES: dict[APIErrorKind, str] = {
    "authentication": HOW_TO_LOG_IN,
    "billing": "Add credit to the account, raise its spending limit, or use another key.",
    "rate_limit": "Wait and try again, or raise Options.max_retries.",
    "context_overflow": "Send less, compact the conversation, or begin a new one.",
    "refusal": "The model declined, and would again. Ask for something else.",
    "invalid_request": "Check the model name and the request.",
}
SCRIPT_RAN_OUT = "The ScriptedModel's script has run out."
SCRIPT_RAISED = "The script raised"
_REMEDIES_FOR_A_SCRIPT = {
    SCRIPT_RAN_OUT: "Add a step for each request, or set the model's `default`.",
    SCRIPT_RAISED: "That error is raised again when the ScriptedModel's block ends.",
}
"""A `ScriptedModel` reports its own faults as a 400, but nothing is wrong with the request."""


def api_error(status: int | None, detail: str, *, refused: bool = False) -> APIError:
    """The error for a failure, with its remedy. `refused` says that the model declined."""
    kind = "refusal" if refused else _kind_of(status, detail)
    said = f"{detail}\n{_remedy(kind, detail)}"
    error: APIError
    if status in (401, 403):
        error = AuthenticationError(f"Authentication failed: {said}", status=status)
    elif status == 429:
        error = RateLimitError(f"Rate limited: {said}", status=status)
    else:
        error = APIError(f"The model's API failed: {said}", status=status)
    error.kind = kind
    return error


def _remedy(kind: APIErrorKind, detail: str) -> str:
    for words, remedy in _REMEDIES_FOR_A_SCRIPT.items():
        if words in detail:
            return remedy
    return _REMEDIES.get(kind, "Try again later.")


def _kind_of(status: int | None, detail: str) -> APIErrorKind:
    for kind, words in _WORDS.items():
        if re.search(words, detail, re.IGNORECASE):
            return kind
    if status is None:  # A stream that fails in the middle has already answered 200.
        return "overloaded" if "overloaded" in detail.lower() else "connection"
    return _STATUSES.get(status, "invalid_request" if 400 <= status < 500 else "server")

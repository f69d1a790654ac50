"""What Codex's errors say of the model's API."""

from __future__ import annotations

import re

from ..._base.json import JsonObject, mapping
from ..common import tally

_STATUSES = {
    "badRequest": 400,
    "contextWindowExceeded": 400,
    "modelNotFound": 404,
    "unauthorized": 401,
    "usageLimitExceeded": 429,
    "rateLimitExceeded": 429,
    "internalServerError": 500,
    "serverOverloaded": 529,
    "apiKeySpendLimitExceeded": 402,
    "projectSpendLimitExceeded": 402,
    "organizationSpendLimitExceeded": 402,
}
_PHRASES = {'"invalid_request_error"': 400, "rate limit exceeded": 429, "high demand": 500}
_REFUSALS = ("cyberPolicy", "bioPolicy", "misalignmentPolicyViolation", "inferenceHookDenied")
_INCOMPLETE = re.compile(r"Incomplete response returned, reason: (\w+)")


def words_of(error: JsonObject) -> str:
    """While Codex retries, its message only counts the attempts."""
    parts = [str(part) for part in (error.get("message"), error.get("additionalDetails")) if part]
    return "\n".join(part for part in parts if not part.startswith("Reconnecting")) or str(parts)


def status_of(error: JsonObject) -> int | None:
    info = error.get("codexErrorInfo")
    for details in mapping(info).values():
        if isinstance(status := mapping(details).get("httpStatusCode"), int):
            return status
    if found := re.search(r"\bstatus:? (\d{3})\b", words := words_of(error)):
        return int(found[1])
    by_words = (status for phrase, status in _PHRASES.items() if phrase in words)
    return _STATUSES.get(str(info)) or next(by_words, None)


def stop_reason_of(error: JsonObject) -> str | None:
    """To Codex, a reply that the API has cut short is a broken stream."""
    found = _INCOMPLETE.search(words_of(error))
    if error.get("codexErrorInfo") in _REFUSALS or (found and found[1] == "content_filter"):
        return "refusal"
    return "max_tokens" if found and found[1] == "max_output_tokens" else None


def is_final(error: JsonObject) -> bool:
    """Whether to try again would only cost time or money. Codex would try all the same."""
    status = status_of(error) or 0
    return (400 <= status < 500 and status not in (408, 409, 429)) or bool(stop_reason_of(error))


def is_left_to_us(error: JsonObject) -> bool:
    """Codex tries again after a 429 only if that has said how many whole seconds to wait."""
    return status_of(error) == 429 and "responseTooManyFailedAttempts" in str(error)


def ending_of(error: JsonObject) -> JsonObject:
    reason = stop_reason_of(error)
    if reason == "max_tokens":
        return tally.completed() | {"stop_reason": reason}
    status = None if reason else status_of(error)
    return tally.api_failed(words_of(error), status) | {"stop_reason": reason}

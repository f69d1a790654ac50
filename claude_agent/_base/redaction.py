"""Taking secrets out of text."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel


def redact(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return text


def redact_within(value: Any, secrets: list[str]) -> Any:
    """Return a value with no secret in it. Models and dicts are changed in place."""
    if type(value) is str:
        return redact(value, secrets)
    if isinstance(value, list):
        return [redact_within(item, secrets) for item in value]
    if isinstance(value, dict):
        value.update({name: redact_within(item, secrets) for name, item in value.items()})
    elif isinstance(value, BaseModel):
        redact_within([vars(value), value.model_extra], secrets)
    return value

"""Taking secrets out of text."""

from __future__ import annotations


def redact(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return text

"""Tokens and their cost. Codex counts the first, and knows nothing of the second."""

from __future__ import annotations

from ..._base.json import JsonObject, mapping
from ..._options.provider import prices_of
from ..._protocol.reports import Unpriced
from ..._types.result import Tokens
from .thread import Thread


def charge(thread: Thread, model: str, usage: JsonObject) -> None:
    """`usage` is that of one request, as the hook after it is told."""
    read, written = usage.get("cached_input_tokens", 0), usage.get("cache_write_input_tokens", 0)
    tokens = Tokens(
        input=max(0, usage.get("input_tokens", 0) - read - written),
        output=usage.get("output_tokens", 0),
        cache_read=read,
        cache_write=written,
    )
    prices = prices_of(thread.options.provider, model)
    if prices is None:
        thread.emit(Unpriced(model))
    thread.tally.spend(tokens, prices._cost_of(tokens) if prices else 0.0)


def is_over_budget(thread: Thread) -> bool:
    limit = thread.options.max_budget_usd
    return limit is not None and thread.tally.total_cost >= limit


def context_usage(reported: JsonObject) -> JsonObject:
    """`reported` is the `tokenUsage` of Codex's latest notice."""
    used = mapping(reported.get("last")).get("totalTokens", 0)
    window = reported.get("modelContextWindow") or 0
    percentage = 100 * used / window if window else 0
    return {"totalTokens": used, "maxTokens": window, "percentage": percentage}

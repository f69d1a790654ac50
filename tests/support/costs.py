"""Replies of a known cost."""

from claude_agent.testing import Usage

PRICED = "claude-sonnet-4-5"
"""At $3 for a million tokens of input."""
PRICED_ON_BOTH = "claude-sonnet-4-6"
"""At the same price, which pi knows too."""


def costing(cents, *parts):
    """A reply that costs `PRICED` this many cents, which must be a multiple of 3."""
    return [*parts, Usage(cents // 3 * 10_000, 0)]

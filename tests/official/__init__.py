"""Runs the same programs on the official SDK and on `compat`. `scripts/compare-official` starts it.

`programs/` holds programs for `claude_agent_sdk`. Each prints what it observes, as JSON.
`running.py` runs one on either SDK, and `__main__.py` compares the two.
"""

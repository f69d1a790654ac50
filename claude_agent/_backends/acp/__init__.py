"""Agents that speak the Agent Client Protocol: any at all, and presets for two of them.

`backend.py` holds the conversation. It leaves tool calls to `calls.py` and `requests.py`, and the
wire's shapes to `encode.py`. The protocol lets an agent run a tool without asking, so no backend
here has a gate.
"""

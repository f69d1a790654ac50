"""Agents that speak the Agent Client Protocol: any at all, and presets for two of them.

`opening.py` starts a session, and `backend.py` holds its turns. `calls.py` follows tool calls, and
`requests.py` answers what the agent asks. The protocol lets an agent run a tool without asking, so
no backend here has a gate.
"""

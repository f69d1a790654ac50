"""How long a caller waits for a session to close. The close then goes on without it."""

SHORT_WAIT = 0.8
"""Seconds for a caller that is being cancelled."""
LONG_WAIT = 60.0
"""Seconds for any other."""

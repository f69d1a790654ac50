"""The handles that users hold, and the one place where a session is put together."""

"""Claude Code's stream-json protocol."""

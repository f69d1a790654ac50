"""puku-cli, which speaks the protocol of Claude Code with small changes."""

"""What the backends share whose CLIs have no guards, messages or results in Claude Code's form."""
